"""Ends our children if we die without the chance to do it ourselves.

A small shell reads the list of our children's process groups from a pipe. The kernel closes that pipe however
we end, `kill -9` included, and the shell then kills the groups that it last heard of.
"""

import subprocess
import threading

_SCRIPT = """
trap '' HUP INT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
"""

_lock = threading.Lock()
_groups: set[int] = set()
_shell: subprocess.Popen[bytes] | None = None


def watch(group: int) -> None:
    with _lock:
        _groups.add(group)
        _tell()


def forget(group: int) -> None:
    with _lock:
        _groups.discard(group)
        _tell()


def _tell() -> None:
    global _shell
    if _shell is None or _shell.poll() is not None:
        _shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={},
            start_new_session=True,
        )
    assert _shell.stdin is not None
    _shell.stdin.write(" ".join(map(str, _groups)).encode() + b"\n")
