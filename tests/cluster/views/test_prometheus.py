import json
from pathlib import Path

import httpx

from gitsync.tools import process, programs
from tests.support.kube_objects import config_map

MONITORING = Path(__file__).parents[3] / "monitoring"
VARIABLES = {"$cluster": ".*", "$sync": ".*", "$__rate_interval": "5m"}


def test_every_query_of_the_grafana_dashboard_finds_its_series_in_a_real_prometheus(
    gitsync, kube, repo, ns, secret, marker, eventually, tmp_path
):
    files = {f"{name}.yaml": config_map(ns, name, A="1") for name in ("skipped", "web")}
    repo.commit({**files, "db.yaml": secret("db", password=f"{marker}-1"), "gitsync.yaml": {"version": "1.2.3"}})
    controller = gitsync.start("run", ns, "--repo", repo, "--interval", "1s")
    address, config = gitsync.free_address(), tmp_path / "prometheus.yaml"
    targets = [{"targets": [controller.address], "labels": {"cluster": "eu"}}]
    jobs = [{"job_name": "gitsync", "scrape_interval": "1s", "static_configs": targets}]
    config.write_text(json.dumps({"scrape_configs": jobs, "rule_files": [str(MONITORING / "alerts.yaml")]}))
    flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'data'}", f"--web.listen-address={address}"]

    with process.started([programs.find("prometheus"), *flags]), httpx.Client(trust_env=False, timeout=60) as http:

        def query(expression):
            for variable, value in VARIABLES.items():
                expression = expression.replace(variable, value)
            try:
                reply = http.get(f"http://{address}/api/v1/query", params={"query": expression})
            except httpx.TransportError:
                return {}
            assert reply.is_success, reply.text
            found = reply.json()["data"]["result"]
            return {" ".join(series["metric"].values()): float(series["value"][1]) for series in found}

        eventually(lambda: query('gitsync_sync_phase{phase="Synced"} == 1'))
        kube.label(f"ConfigMap/{ns}/skipped", "gitsync.dev/skip", "true")
        kube.set_data(f"Secret/{ns}/db", {"password": f"{marker}-2"})
        kube.set_data(f"ConfigMap/{ns}/web", {"A": "live"})
        repo.commit({"broken.yaml": "kind: ["})
        eventually(lambda: query("gitsync_errors_total"))
        commit = repo.commit({"broken.yaml": None, "web.yaml": config_map(ns, "web", A="git")})

        panels = json.loads((MONITORING / "grafana-dashboard.json").read_text())["panels"]

        def shows_everything():
            shown = {panel["title"]: [query(target["expr"]) for target in panel["targets"]] for panel in panels}
            for title, results in shown.items():
                assert all(result and all(value >= 0 for value in result.values()) for result in results), title
            sync = f"{ns} gitsync-system"
            expected = {
                "Syncs": {"": 1},
                "Failing Syncs": {"": 0},
                "Objects in conflict": {"": 1},
                "Skipped objects": {"": 1},
                "Edited objects": {"": 1},
                "Skipped and edited objects by cluster": {"eu skipped": 1, "eu edited": 1},
                "Which objects are skipped, edited, in conflict or orphaned": {
                    f"eu ConfigMap/{ns}/skipped skipped {sync}": 1,
                    f"eu ConfigMap/{ns}/web conflict {sync}": 1,
                    f"eu Secret/{ns}/db edited {sync}": 1,
                },
                "Syncs that are not in sync": {f"eu Conflict {sync}": 1},
                "Applied releases": {f"eu {commit} {sync} 1.2.3": 1},
            }
            assert {title: shown[title][0] for title in expected} == expected
            return True

        eventually(shows_everything)
        assert not marker.is_in(http.get(f"{controller.url}/metrics").text)
        assert [http.get(f"{controller.url}/{probe}").status_code for probe in ("healthz", "readyz")] == [200, 200]
