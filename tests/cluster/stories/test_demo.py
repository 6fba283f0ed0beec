"""`gitsync demo`, which has a control plane of its own."""

import re
import signal

import urllib3

from gitsync.model.paths import bundled
from gitsync.tools import process
from tests.support.processes import alive, descendants


def test_the_sample_repository_passes_its_checks_as_committed(offline):
    offline("check", bundled("sample-repo"), expect=0)


def test_the_demo_tells_its_story_lets_you_play_and_leaves_nothing_behind(offline, tmp_path, eventually):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    demo = offline.start("demo", "--keep", env={"TMPDIR": str(temporary)})
    demo.wait_for("Press Ctrl-C", timeout=280)
    for said in ("No containers run", "ok: the hotfix is kept", "$ gitsync resolve", "ok: git's value is live"):
        assert said in demo.stdout

    dashboard = re.search(r"The dashboard: +(\S+)", demo.stdout)[1]
    eventually(lambda: b"sample" in urllib3.request("GET", dashboard, timeout=60).data)

    advice = demo.stdout.partition("In another terminal:")[2].partition("Press Ctrl-C")[0]
    environment = {**offline.env, "TMPDIR": str(temporary)}
    played = process.run(["sh", "-ec", advice], timeout=200, env=environment, cwd=tmp_path)
    assert played.returncode == 0, played.stdout + played.stderr

    family = descendants(demo.pid)
    assert len(family) >= 4
    assert demo.stop(signal.SIGINT).status == 0
    eventually(lambda: not any(map(alive, family)))
    assert list(temporary.iterdir()) == []
