import base64
import json

import httpx

from tests.support.kube_objects import config_map


def test_the_marker_is_found_plain_and_in_base64_at_any_offset(marker):
    assert marker.is_in(f"a {marker}")
    assert all(marker.is_in(base64.b64encode(f"{'x' * n}{marker}-1".encode()).decode()) for n in range(3))


def test_no_page_metric_event_or_notification_holds_a_secret_or_what_is_made_from_one(
    gitsync, kube, repo, ns, receiver, secret, marker, eventually
):
    def template(name, labels=None, **data):
        body = config_map(ns, name, **data)
        body["metadata"] |= {"annotations": {"gitsync.dev/template": "true"}, "labels": labels or {}}
        return body

    token = f'secret("{ns}/input", "token")'
    derived = {"url": f"db://${{{{ {token} }}}}", "encoded": f"${{{{ b64enc({token}) }}}}"}
    kube.apply(secret("input", token=f"{marker} 0"))
    repo.commit({"db.yaml": secret("db", a=f"{marker}-1", b=f"{marker}-2"), "made.yaml": template("made", **derived)})
    here = ("-n", ns, "--trusted-namespace", ns)  # so that the overview shows this Sync alone
    gitsync("sync", ns, "--repo", repo, "--interval", "1s", *here, expect=0)
    notify = [{"secret": f"{ns}-{format}", "format": format} for format in ("generic", "slack")]
    for each in notify:
        kube.apply(secret(each["secret"], url=f"{receiver.url}/{each['format']}"))
    kube.patch(f"Sync.gitsync.dev/{ns}/{ns}", {"spec": {"notify": notify}})
    address = gitsync.free_address()
    controller = gitsync.start("run", ns, "--ui", address, *here)

    # Kept edits, conflicts, and a refusal in which the server quotes the value.
    kube.set_data(f"Secret/{ns}/db", {"a": f"{marker}-3", "b": f"{marker}-4", "added": f"{marker}-5"})
    kube.set_data(f"ConfigMap/{ns}/made", {"url": f"{marker}-6", "encoded": f"{marker}-7"})
    repo.commit(
        {
            "db.yaml": secret("db", a=f"{marker}-8", b=f"{marker}-2"),
            "made.yaml": template("made", **derived | {"url": "plain"}),
            "refused.yaml": template("refused", {"token": f"${{{{ {token} }}}}"}),
        }
    )
    for path in ("/generic", "/slack"):
        eventually(lambda path=path: {"edit", "conflict", "failed"} <= set(receiver.events(path)))

    def views():
        sync = f"http://{address}/syncs/{ns}/{ns}"
        urls = {name: f"{sync}/objects/ConfigMap/{ns}/{name}" for name in ("made", "refused")}
        urls |= {"db": f"{sync}/objects/Secret/{ns}/db", "sync": sync, "overview": f"http://{address}/"}
        urls["metrics"] = f"{controller.url}/metrics"
        texts = {name: httpx.get(url, trust_env=False, timeout=60).text for name, url in urls.items()}
        texts["events"] = json.dumps(kube.list("Event", ns))
        texts["sent"] = b"".join(each.body for sent in receiver.received.values() for each in sent).decode()
        assert all("metadata.labels" in texts[name] for name in ("refused", "sync", "overview", "events", "sent"))
        assert all("data.url" in texts[name] for name in ("made", "sync", "events", "sent"))
        assert "data.added" in texts["db"] and f"Secret/{ns}/db" in texts["metrics"]
        return texts

    texts = eventually(views) | {"log": controller.stop().output}
    assert [name for name, text in texts.items() if marker.is_in(text)] == []
