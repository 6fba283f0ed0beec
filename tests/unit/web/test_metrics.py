import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from gitsync.model.report import Difference
from gitsync.tools import process
from gitsync.web.metrics import OBJECTS_NAMED_PER_STATE, Metrics
from tests.support.outcomes import SHOP, entry, outcome

MONITORING = Path(__file__).parents[3] / "monitoring"


def promtool():
    found = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
    assert found, "promtool is missing; `make programs` gets it"
    return found


def observed(*outcomes):
    metrics = Metrics()
    for each in outcomes:
        metrics.observe(each)
    return metrics


def samples(metrics, name="", **labels):
    families = text_string_to_metric_families(metrics.text().decode())
    found = [sample for family in families for sample in family.samples if name in ("", sample.name)]
    return [sample for sample in found if labels.items() <= sample.labels.items()]


def value(metrics, name, **labels):
    [sample] = samples(metrics, name, **labels)
    return sample.value


def test_series_do_not_grow_with_healthy_objects_and_named_ones_are_capped():
    many = [entry(f"n{n}", "created") for n in range(10_000)]
    assert len(samples(observed(outcome("Synced", *many)))) == len(samples(observed(outcome("Synced", many[0]))))

    metrics = observed(outcome("Synced", *(replace(each, action="skipped") for each in many)))
    assert value(metrics, "gitsync_objects", state="skipped") == 10_000
    assert len(samples(metrics, "gitsync_object_info")) == OBJECTS_NAMED_PER_STATE


def test_an_idle_poll_is_a_success_but_no_pass_and_a_failure_keeps_what_was_known():
    first = outcome("Synced", entry("web", "updated", edits=(Difference("data.a"),)))
    metrics = observed(first)
    before = value(metrics, "gitsync_last_success_timestamp_seconds")
    metrics.observe(replace(first, ran=False))
    fresh = value(metrics, "gitsync_last_success_timestamp_seconds")
    assert fresh > before

    metrics.observe(outcome("Failed", after=first, reason="GitUnreachable"))
    assert value(metrics, "gitsync_last_success_timestamp_seconds") == fresh
    assert value(metrics, "gitsync_passes_total", phase="Synced") == 1
    assert value(metrics, "gitsync_object_writes_total", action="updated") == 1
    assert value(metrics, "gitsync_errors_total", reason="GitUnreachable") == 1
    assert value(metrics, "gitsync_object_info", object="ConfigMap/shop/web", state="edited") == 1

    metrics.forget(SHOP)
    assert samples(metrics, sync="shop") == []


def test_commit_to_applied_counts_each_new_commit_once_but_not_the_first():
    first = replace(outcome("Synced"), committed=1.0)
    second = replace(outcome("Synced", commit="b" * 40, after=first), committed=time.time() - 100)
    metrics = observed(first, second, replace(outcome("Synced", commit="b" * 40, after=second), committed=1.0))
    assert value(metrics, "gitsync_commit_to_applied_seconds_count") == 1
    assert value(metrics, "gitsync_commit_to_applied_seconds_bucket", le="60.0") == 0


def test_promtool_accepts_the_metrics_whatever_an_object_is_called():
    metrics = observed(outcome("Synced", entry('Role/a"} 1\nforged{b="\\\x1b', "skipped")))
    done = process.run([promtool(), "check", "metrics"], timeout=120, stdin=metrics.text())
    assert done.returncode == 0, done
    assert not samples(metrics, "forged")


def test_the_alert_rules_pass_their_promtool_tests():
    done = process.run([promtool(), "test", "rules", "alerts.test.yaml"], timeout=120, cwd=MONITORING)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
