"""Records what this release stores: `python -m tests.cluster.stored.record`, once for each new format."""

import json
import sys
import tempfile
from pathlib import Path

from gitsync.state.secrets import FORMAT
from tests.support.chart_servers import chart_files
from tests.support.cli import Gitsync
from tests.support.control_plane import ControlPlane
from tests.support.kube import Kube
from tests.support.kube_objects import annotated, config_map, deployment
from tests.support.repo import Repo

NAME = "stored"
SYNC = f"Sync.gitsync.dev/gitsync-system/{NAME}"

_RANDOM = "apiVersion: v1\nkind: Secret\nmetadata: {name: random}\nstringData: {token: {{ randAlphaNum 12 | quote }}}\n"


def _ours(kind, name, **spec):
    return {"apiVersion": "gitsync.dev/v1", "kind": kind, "metadata": {"name": name, "namespace": NAME}, "spec": spec}


def files(version):
    generated = config_map(NAME, "generated", password='${{ password("db") }}')
    when = {"object": f"ConfigMap/{NAME}/web", "field": "data.TRIGGER"}
    return chart_files("chart", {"random.yaml": _RANDOM}) | {
        "web.yaml": [
            config_map(NAME, "web", KEPT="git", DELETED="git", TRIGGER="1"),
            deployment(NAME, "web", config="web"),
        ],
        "disputed.yaml": config_map(NAME, "disputed", A=version),
        "spare.yaml": config_map(NAME, "spare"),
        "generated.yaml": annotated(generated, "gitsync.dev/template", "true"),
        "chart.yaml": _ours("Chart", "db", source={"path": "chart"}, values={"size": 1}),
        "reaction.yaml": _ours("Reaction", "reset", when=when, steps=[{"delete": f"ConfigMap/{NAME}/cache"}]),
        "policy.yaml": _ours("Policy", "own", skipLabels=["example.com/hands-off"]),
    }


def _record(folder):
    with ControlPlane() as plane, Gitsync(folder / "gitsync", plane.kubeconfig_for("gitsync")) as gitsync:
        kube, repo = Kube(plane), Repo(folder / "repo")
        repo.commit(files("1"))
        gitsync("sync", NAME, "--repo", repo, "--wait", expect=0)
        kube.set_data(f"ConfigMap/{NAME}/web", {"KEPT": "hotfix", "DELETED": None})
        kube.set_data(f"ConfigMap/{NAME}/disputed", {"A": "hotfix"})
        repo.commit(files("2"))
        gitsync("sync", NAME, expect=3)
        report = gitsync("sync", NAME, "-o", "json", expect=3)
        sync = kube.get(SYNC)
        sync["spec"]["repo"] = "/config"
        state = kube.list("Secret", "gitsync-system", f"gitsync.dev/state-of={NAME}")
        return {
            "files": files("2"),
            "sync": sync,
            "state": [{"apiVersion": "v1", "kind": "Secret", **each} for each in state],
            "objects": [kube.get(id) for id in report.objects],
            "report": report.json["objects"],
        }


if __name__ == "__main__":
    sample = Path(__file__).with_name(f"format-{FORMAT}.json")
    if sample.exists():
        sys.exit(f"{sample.name} exists, and a released sample never changes")
    with tempfile.TemporaryDirectory() as temporary:
        sample.write_text(json.dumps(_record(Path(temporary)), separators=(",", ":")) + "\n")
