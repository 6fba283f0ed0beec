"""The JSON of the commands that need a cluster or a forge keeps every key that it has had.

With ADD_PROMISES=1, this test adds the keys that are new to the snapshot. It never takes one away.
"""

import os

from tests.support.chart_servers import chart_files
from tests.support.kube_objects import config_map, secret
from tests.unit.promises.snapshot import WITH_CLUSTER, json_lines


def test_no_promised_key_is_gone_or_altered(gitsync, gitea, project, kube, ns):
    web, offered = f"ConfigMap/{ns}/web", set()

    def run(command, *words, expect=0, name=""):
        document = gitsync(command, ns, *words, "-o", "json", expect=expect).json
        offered.update(json_lines(name or command, document))

    chart = {"apiVersion": "gitsync.dev/v1", "kind": "Chart", "metadata": {"name": "db", "namespace": ns}}
    files = chart_files("chart", {}) | {"db.yaml": chart | {"spec": {"source": {"path": "chart"}, "values": {"a": 1}}}}
    project.push(files | {"web.yaml": config_map(ns, "web", A="git", B="1")})
    kube.apply(secret("gitsync-system", ns, token=gitea.token))
    run("sync", "--repo", project.url, "--git-secret", ns, "--manual")
    kube.set_data(web, {"A": "hotfix"})
    project.push({"web.yaml": config_map(ns, "web", A="git", B="2")})
    run("sync")
    run("note", web, "An incident")
    run("status", name="status NAME")
    run("history")
    run("log")
    run("capture", "--pr")
    project.push({"web.yaml": config_map(ns, "web", A="other", B="2")}, "topic", start="main")
    run("review", "--pr", project.open("topic"), expect=3)
    assert gitsync("values", ns, "db", "-o", "json", expect=0).json == {"a": 1}

    promised = set(WITH_CLUSTER.read_text().splitlines())
    if os.environ.get("ADD_PROMISES"):
        WITH_CLUSTER.write_text("\n".join(sorted(promised := promised | offered)) + "\n")
    assert {line.split()[1] for line in promised} >= {"history", "log", "capture", "review"}
    assert sorted(promised - offered) == [], f"users rely on these lines of {WITH_CLUSTER.name}"
