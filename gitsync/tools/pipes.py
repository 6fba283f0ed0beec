"""Feeding a child process and reading its output, with bounds on time and size."""

import math
import os
import selectors
import subprocess
import time

_CHUNK = 256 * 1024


class TooMuchOutput(Exception):
    pass


def exchange(
    child: subprocess.Popen[bytes], stdin: bytes, *, timeout: float, silence: float = math.inf, limits: tuple[int, int]
) -> tuple[bytes, bytes]:
    """Like Popen.communicate. More stdout than the first of `limits` is an error; of stderr, only the end is kept."""
    assert child.stdin and child.stdout and child.stderr
    stdout, stderr, unsent = bytearray(), bytearray(), memoryview(stdin)
    deadline = time.monotonic() + timeout
    os.set_blocking(child.stdin.fileno(), False)
    with selectors.PollSelector() as selector:
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, stdout)
        selector.register(child.stderr, selectors.EVENT_READ, stderr)
        while selector.get_map():
            remaining = deadline - time.monotonic()
            if remaining <= 0 or not (ready := selector.select(min(remaining, silence))):
                raise subprocess.TimeoutExpired("", silence if remaining > silence else timeout)
            for key, _ in ready:
                if key.fileobj is child.stdin:
                    unsent = unsent[_send(key.fd, unsent) :]
                    if not unsent:
                        selector.unregister(child.stdin)
                        child.stdin.close()
                elif chunk := os.read(key.fd, _CHUNK):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            if len(stdout) > limits[0]:
                raise TooMuchOutput
            del stderr[: -limits[1]]
    return bytes(stdout), bytes(stderr)


def _send(descriptor: int, data: memoryview) -> int:
    try:
        return os.write(descriptor, data[:_CHUNK])
    except BlockingIOError:
        return 0
    except BrokenPipeError:  # it does not want the rest
        return len(data)
