import gitsync
from tests.unit.promises import reference, snapshot, surface


def test_nothing_that_was_promised_is_gone_or_altered():
    promised = snapshot.promised()
    assert {"command", "crd", "exit", "field", "json", "metric", "route"} <= {line.split()[0] for line in promised}
    broken = sorted(promised - snapshot.offered())
    assert not broken, "users rely on these lines of interface.txt:\n" + "\n".join(broken)


def test_the_tables_of_the_reference_match_the_code():
    text = reference.FILE.read_text()
    assert text == reference.refreshed(text), "run: python -m tests.unit.promises"


def test_the_reference_names_every_key_mark_variable_and_export():
    keys = {path.rpartition(".")[2] for path, _ in snapshot.keys_of(snapshot.full_report().to_json())}
    text = reference.FILE.read_text()
    names = [*keys, *surface.marks(), *surface.variables(), *(f"gitsync.{name}" for name in gitsync.__all__)]
    assert [name for name in names if f"`{name}`" not in text and f"`{name}:" not in text] == []


def test_every_metric_is_documented():
    text = (surface.ROOT / "docs" / "observability.md").read_text()
    names = [family.name + "_total" * (family.type == "counter") for family in snapshot.metric_families()]
    assert [name for name in names if f"`{name}`" not in text] == []
