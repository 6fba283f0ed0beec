"""Other programs run within limits, and end when we do."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gitsync.model.errors import GitsyncError
from gitsync.tools import process
from tests.support.processes import alive


def python(code, **options):
    return process.run([sys.executable, "-c", code], timeout=60, **options)


def test_large_input_and_output_pass_whole_beside_the_exit_status():
    data = os.urandom(3_000_000)
    done = process.run(["sh", "-c", "cat; echo trouble >&2; exit 3"], timeout=60, stdin=data)
    assert (done.returncode, done.stdout, done.stderr) == (3, data, b"trouble\n")
    assert process.run(["true"], timeout=60, stdin=data).returncode == 0


def test_a_program_sees_only_the_variables_that_it_needs_or_is_given(monkeypatch):
    monkeypatch.setenv("CLOUD_TOKEN", "made-up")
    names = {
        line.partition("=")[0] for line in process.run(["env"], timeout=60, env={"GIVEN": "1"}).stdout.decode().split()
    }
    assert {"PATH", "GIVEN"} <= names
    assert not names & {"CLOUD_TOKEN", "HOME", "KUBECONFIG"}


def test_the_deadline_ends_a_program_and_its_children(tmp_path, eventually):
    with pytest.raises(GitsyncError, match="sh did not finish within 1s"):
        process.run(["sh", "-c", "sleep 300 & echo $! > pid; wait"], timeout=1, cwd=tmp_path)
    eventually(lambda: not alive(int((tmp_path / "pid").read_text())))


def test_endless_output_is_refused_and_only_the_end_of_stderr_is_kept(monkeypatch):
    monkeypatch.setattr(process, "STDOUT_BYTES", 1 << 20)
    with pytest.raises(GitsyncError, match="yes printed more than 1 MiB"):
        process.run(["yes"], timeout=60)
    stderr = python("import sys; sys.stderr.write('x' * 3_000_000 + 'the cause')").stderr
    assert len(stderr) == process.STDERR_BYTES
    assert stderr.endswith(b"the cause")


def test_the_memory_cap_stops_only_a_program_that_exceeds_it():
    assert python("bytearray(10 << 20)", memory=200 << 20).returncode == 0
    assert b"MemoryError" in python("bytearray(400 << 20)", memory=200 << 20).stderr


def test_a_missing_program_is_named():
    with pytest.raises(GitsyncError, match="cannot run no-such-program"):
        process.run(["no-such-program"], timeout=60)


def test_a_private_folder_is_closed_to_others_and_goes_after_a_failure():
    with pytest.raises(ZeroDivisionError), process.private_folder() as folder:
        assert folder.stat().st_mode & 0o777 == 0o700
        raise ZeroDivisionError
    assert not folder.exists()


def test_after_kill_9_children_end_and_the_next_process_sweeps_only_the_abandoned_folder(tmp_path, eventually):
    holder = (
        "from gitsync.tools import process\n"
        "with process.private_folder() as folder, process.started(['sleep', '300']) as child:\n"
        "    print(folder, child.pid, flush=True)\n"
        "    child.wait()"
    )
    sweeper = "from gitsync.tools import process\nwith process.private_folder(): pass"
    environment = {"TMPDIR": str(tmp_path)}
    with process.started([sys.executable, "-c", holder], stdout=subprocess.PIPE, env=environment) as parent:
        folder, pid = parent.stdout.readline().decode().split()
        assert python(sweeper, env=environment).returncode == 0
        assert Path(folder).is_dir()
        parent.send_signal(signal.SIGKILL)
        eventually(lambda: not alive(int(pid)))
    python(sweeper, env=environment)
    assert list(tmp_path.iterdir()) == []
