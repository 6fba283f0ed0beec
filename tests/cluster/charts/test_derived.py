"""Values that come from other objects or from encrypted files, and what happens when their source fails."""

import shlex

from gitsync.tools import programs
from tests.support.chart_servers import chart_files
from tests.support.database_chart import umbrella_chart
from tests.support.expanding import chart, template
from tests.support.kube_objects import config_map
from tests.support.reading import age_key, manifest

CONFIG = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {word: {{ quote .Values.word }} }"


def decryption_secret(kube, ns):
    kube.namespace("gitsync-system")
    metadata = {"namespace": "gitsync-system"}
    kube.create(manifest("Secret", ns, metadata=metadata, stringData={"keys.txt": age_key().secret}))
    return ns


def encrypted_sources(ns):
    def sealed(name):
        return age_key().encrypt(manifest("Secret", name, stringData={"word": f"Marker-{name}"}), only="^stringData$")

    generator = {"name": "generated", "envs": ["words.env"], "options": {"disableNameSuffixHash": True}}
    return chart_files("web", {"config.yaml": CONFIG}) | {
        "plain.yaml": sealed("plain"),
        "overlay/built.yaml": sealed("built"),
        "overlay/words.env": age_key().encrypt("word=Marker-generated\n", "dotenv"),
        "overlay/kustomization.yaml": {"resources": ["built.yaml"], "secretGenerator": [generator]},
        "word.bin": age_key().encrypt("Marker-filed", "binary"),
        "filed.yaml": template("Secret", "filed", ns, stringData={"word": '${{ file("word.bin") }}'}),
        "values.yaml": age_key().encrypt({"word": "Marker-values"}),
        "web.yaml": chart("web", "web", ns, valuesFiles=["values.yaml"]),
    }


def test_derived_values_follow_their_inputs_in_one_pass_and_wait_for_a_missing_one(sync, kube, audit, ns):
    def derived(name, expression):
        return template("ConfigMap", name, ns, data={"word": "${{ " + expression + " }}"})

    def word(name):
        return kube.data(f"ConfigMap/{ns}/{name}")["word"]

    files = chart_files("web", {"config.yaml": CONFIG}) | {
        "a.yaml": derived("last", 'configmap("web", "word") + "!"'),
        "b.yaml": chart("web", "web", ns, values={"word": '${{ configmap("middle", "word") }}'}),
        "c.yaml": derived("middle", 'configmap("first", "word") + secret("absent", "k", "?")'),
        "d.yaml": config_map(ns, "first", word="git"),
        "e.yaml": [derived("copy", f'secret("{ns}/outside", "word")'), config_map(ns, "sibling")],
    }
    report = sync(files)
    assert word("last") == "git?!" and len(audit.written(ns)) == len(set(audit.written(ns)))
    held = report.objects[f"ConfigMap/{ns}/copy"]
    assert (report.json["phase"], held["action"]) == ("Progressing", "held")
    assert f"Secret/{ns}/outside does not exist" in held["reason"]

    kube.create(manifest("Secret", "outside", metadata={"namespace": ns}, stringData={"word": "found"}))
    kube.set_data(f"ConfigMap/{ns}/first", {"word": "edited"})
    assert sync().json["phase"] == "Synced"
    assert (word("copy"), word("last")) == ("found", "edited?!")

    kube.delete(f"Secret/{ns}/outside")
    sync({"e.yaml": files["e.yaml"][0]})
    assert audit.written() == [] and word("copy") == "found"

    cycle = sync({"d.yaml": derived("first", 'configmap("last", "word")')}, expect=1).json["errors"][0]["message"]
    assert all(name in cycle for name in ("cycle", "a.yaml", "b.yaml", "c.yaml", "d.yaml"))
    assert audit.written() == []


def test_encrypted_files_are_decrypted_everywhere_and_a_failing_source_prunes_nothing(sync, gitsync, kube, audit, ns):
    files = encrypted_sources(ns) | {"spare.yaml": config_map(ns, "spare")}
    assert sync(files, expect=1).json["reason"] == "DecryptionFailed" and audit.written() == []
    outputs = [sync(None, "--decryption-secret", decryption_secret(kube, ns)).output]
    for name in ("plain", "built", "generated", "filed"):
        assert kube.data(f"Secret/{ns}/{name}") == {"word": f"Marker-{name}"}
    assert kube.data(f"ConfigMap/{ns}/web") == {"word": "Marker-values"}

    for path, broken, cause in (
        ("overlay/built.yaml", files["overlay/built.yaml"].replace("name: built", "name: other"), "MAC"),
        ("web/templates/config.yaml", "{{ fail .Values.word }}", "***"),
    ):
        refused = sync(files | {path: broken, "spare.yaml": "# dropped"}, expect=1)
        (error,) = refused.json["errors"]
        assert error["source"].startswith(path) and cause in error["message"]
        assert audit.written() == []
        outputs.append(refused.output)

    # With the key gone, not even the applied revision renders.
    kube.set_data(f"Secret/gitsync-system/{ns}", {"keys.txt": age_key("other").secret})
    kube.delete(f"Secret/{ns}/built")
    outputs.append(sync(expect=1).output)
    assert audit.written() == [f"patch secrets/{ns}/built"]
    assert "Marker" not in "".join(outputs)
    left = (file for file in (gitsync.cache / "gitsync").rglob("*") if file.is_file())
    assert not any(b"Marker-" in file.read_bytes() for file in left)


def test_a_controller_runs_a_program_only_when_its_inputs_change(gitsync, kube, repo, ns, tmp_path, eventually):
    log, shims = tmp_path / "started", tmp_path / "bin"
    shims.mkdir()
    for name in ("helm", "kustomize", "sops"):
        real = shlex.quote(str(programs.find(name)))
        (shims / name).write_text(f'#!/bin/sh\necho {name} >> {shlex.quote(str(log))}\nexec {real} "$@"\n')
        (shims / name).chmod(0o755)

    def started_by(files):
        log.write_text("")
        repo.commit(files)
        gitsync("sync", ns, "--wait", expect=0)  # the controller makes this pass
        return set(log.read_text().split())

    repo.commit(encrypted_sources(ns) | umbrella_chart() | {"db.yaml": chart("r", "umbrella", ns)})
    options = ("--target-namespace", ns, "--decryption-secret", decryption_secret(kube, ns), "--interval", "1h")
    gitsync.start("run", ns, "--repo", repo, *options, env={"PATH": f"{shims}:/usr/bin:/bin"})
    eventually(lambda: kube.get(f"Deployment.apps/{ns}/db"))
    gitsync("sync", ns, "--wait", expect=0)
    assert set(log.read_text().split()) == {"helm", "kustomize", "sops"}

    kube.label(f"Secret/{ns}/db-credentials", "only", "metadata")
    kube.set_data(f"ConfigMap/{ns}/db-config", {"level": "debug"})
    assert started_by({"unrelated.yaml": config_map(ns, "unrelated")}) == set()
    assert started_by({"db.yaml": chart("r", "umbrella", ns, values={"db": {"tag": "two"}})}) == {"helm"}
