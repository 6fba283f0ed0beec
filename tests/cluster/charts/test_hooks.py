import json

from gitsync.sandbox.pods import FATE
from tests.support.chart_servers import chart_files
from tests.support.expanding import chart


def job(name, events, weight=0, image="job:1", **spec):
    annotations = {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)}
    pod = {"restartPolicy": "Never", "containers": [{"name": "job", "image": image}]}
    spec = {"backoffLimit": 0, "template": {"spec": pod}, **spec}
    metadata = {"name": name, "annotations": annotations}
    return json.dumps({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})


TEMPLATES = {
    "config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {tag: {{ quote .Values.tag }} }",
    "z.yaml": job("z-first", "pre-install,pre-upgrade", -5, "job:{{ .Values.tag }}"),
    "a.yaml": job("a-second", "pre-install", 10, ttlSecondsAfterFinished=0),
    "installed.yaml": job("installed", "post-install"),
    "notify.yaml": job("notify-{{ randAlpha 6 | lower }}", "post-upgrade"),
    "never.yaml": f"{job('test', 'test')}\n---\n{job('goodbye', 'pre-delete')}",
}


def test_hooks_run_in_order_are_awaited_and_run_once_per_change(sync, kube, audit, ns, eventually):
    def release(tag):
        return {"web.yaml": chart("web", "web", ns, values={"tag": tag})}

    def written():
        return [each.name for each in audit.writes(ns) if each.verb != "delete"]

    kube.namespace(ns)
    first = sync(chart_files("web", TEMPLATES) | release("pending"), "--wait", "--timeout", "1s", expect=1)
    assert written() == ["z-first"]
    assert first.objects[f"ConfigMap/{ns}/web"]["reason"].startswith("waits for the hook")

    (pod,) = eventually(lambda: kube.list("Pod", ns))
    kube.annotate(f"Pod/{ns}/{pod['metadata']['name']}", FATE, "run")
    sync(None, "--wait")
    assert written() == ["a-second", "web", "installed"]
    kube.delete(f"Job.batch/{ns}/installed")
    sync()
    assert audit.written() == []

    failed = sync(release("fail"), "--wait", expect=1)
    assert f"Job.batch/{ns}/z-first" in failed.json["errors"][0]["message"]
    assert written() == ["z-first"] and kube.data(f"ConfigMap/{ns}/web") == {"tag": "pending"}

    sync(release("2"), "--wait")
    assert written() == ["z-first", "web", "web-notify-hook"]
    sync({"unrelated.txt": "x"})
    assert audit.written() == []
