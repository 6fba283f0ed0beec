"""One chart goes through the real Helm in one namespace, and through gitsync in another."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pytest

from gitsync.tools import process, programs
from tests.support.chart_servers import chart_files
from tests.support.expanding import chart
from tests.support.hooks import documents, helm, job, pod, thing

TAG = {"tag": "{{ .Values.tag }}"}
AROUND = "pre-install,post-install,pre-upgrade,post-upgrade"
KINDS = {"configmaps": "ConfigMap", "secrets": "Secret", "serviceaccounts": "ServiceAccount", "pods": "Pod"}
KINDS |= {"jobs": "Job.batch"}
ONCE = thing("Secret", "once", helm("pre-install", 1))
TEMPLATES = {
    "own.yaml": documents(thing("ConfigMap", "own", data=TAG), thing("ServiceAccount", "own")),
    # Weights compare as numbers, and one that is none counts as 0. Then the name decides, and only then the kind.
    "order.yaml": documents(
        thing("ConfigMap", "ten", helm("pre-install,pre-upgrade", 10), data=TAG),
        thing("ConfigMap", "nine", helm("pre-install, PRE-UPGRADE", 9, "hook-succeeded"), data=TAG),
        thing("ConfigMap", "same", helm("pre-install", "heavy"), data=TAG),
        thing("Secret", "same", helm("pre-install"), stringData=TAG),
        pod("a-pod", helm("pre-install", 0, "hook-succeeded")),
        thing("ServiceAccount", "helper", helm(AROUND, -5, "before-hook-creation,hook-succeeded")),
    ),
    "runs.yaml": documents(
        job("migrate", helm("post-install,pre-upgrade", 1), "job:{{ .Values.tag }}", ttlSecondsAfterFinished=600),
        pod("check", helm("post-upgrade", 2, "hook-succeeded,hook-failed"), "job:{{ .Values.check }}"),
        thing("ConfigMap", "last", helm("post-upgrade", 3), data=TAG),
    ),
    "once.yaml": "{{ if .Release.IsInstall }}\n" + documents(ONCE) + "\n{{ end }}",
    "rollback.yaml": documents(
        thing("ConfigMap", "before-rollback", helm("pre-rollback"), data=TAG),
        pod("after-rollback", helm("post-rollback", 0, "hook-succeeded")),
    ),
    "delete.yaml": documents(
        pod("drain", helm("pre-delete", 0, "hook-succeeded")), thing("ConfigMap", "gone", helm("post-delete"), data=TAG)
    ),
    "never.yaml": documents(pod("test", helm("test")), pod("unknown", helm("pre-install,some-day"))),
}


def is_compared(name):
    """Not either tool's records, nor what the cluster makes."""
    return not name.startswith(("sh.helm.", "app.", "kube-root-ca", "default", "migrate-"))


def objects(kube, namespace):
    found = {}
    for kind in KINDS.values():
        for each in (each for each in kube.list(kind, namespace) if is_compared(each["metadata"]["name"])):
            spec, notes = each.get("spec", {}), each["metadata"].get("annotations", {})
            containers = spec.get("template", {}).get("spec", spec).get("containers")
            found[kind, each["metadata"]["name"]] = (
                each.get("data"),
                containers and containers[0]["image"],
                spec.get("ttlSecondsAfterFinished"),
                {key: value for key, value in notes.items() if not key.startswith("meta.helm.sh/")},
            )
    return found


def order(audit, namespace, user):
    """Each creation and deletion of a hook. The chart's own objects go side by side, and so count as one."""
    writes = (each for each in audit.writes(namespace, user) if each.resource in KINDS and is_compared(each.name))
    lines = (
        "own objects"
        if each.name == "own"
        else f"{'delete' if each.verb == 'delete' else 'create'} {each.resource}/{each.name}"
        for each in writes
        if (each.name, each.resource) != ("own", "serviceaccounts") or each.code == 201 or each.verb == "delete"
        if each.name == "own" or each.verb == "delete" or each.code == 201
    )
    return [line for line, _ in groupby(lines)]


@pytest.mark.long
def test_hooks_run_as_helm_runs_them(plane, gitsync, kube, repo, audit, ns, tmp_path):
    theirs, ours = kube.namespace(f"{ns}-helm"), kube.namespace(ns)
    repo.commit(chart_files("web", TEMPLATES))
    environment = {"HOME": str(tmp_path), "KUBECONFIG": str(plane.kubeconfig)}

    def both(helm_arguments, arguments=(), *, fails=False):
        audit.mark()
        with ThreadPoolExecutor(1) as pool:
            command = [programs.find("helm4"), *helm_arguments, "--namespace", theirs]
            running = pool.submit(process.run, command, timeout=180, env=environment)
            gitsync(*(arguments or ("sync", ns, "--repo", repo, "--wait")), expect=int(fails))
        assert bool(running.result().returncode) == fails, running.result().stderr
        assert order(audit, ours, "gitsync") == order(audit, theirs, "person") != []
        assert objects(kube, ours) == objects(kube, theirs)

    def release(tag, check="ok", *, fails=False):
        commit = repo.commit({"web.yaml": chart("web", "web", ours, values={"tag": tag, "check": check})})
        both(["upgrade", "--install", "web", repo.path / "web", f"--set=tag={tag},check={check}"], fails=fails)
        return commit

    release("one")
    second = release("two")
    release("fail", fails=True)
    release("three", "fail", fails=True)
    release("one")
    both(["rollback", "web", "2"], ("rollback", ns, "--to", second))
    repo.commit({"web.yaml": None, "other.yaml": thing("ConfigMap", ns)})
    both(["uninstall", "web"])
