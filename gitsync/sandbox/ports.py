"""Free ports on loopback."""

import random
import socket
from contextlib import suppress

LOOPBACK = "127.0.0.1"

# Below the range that the kernel gives to outgoing connections, one of which could take it before its server does.
_CANDIDATES = range(15000, 32000)
_given: set[int] = set()


def free_port() -> int:
    """A port that nothing listens on, and that this process has not been given before."""
    while True:
        port = random.SystemRandom().choice(_CANDIDATES)
        if port not in _given:
            _given.add(port)
            with socket.socket() as probe, suppress(OSError):
                probe.bind((LOOPBACK, port))
                return port
