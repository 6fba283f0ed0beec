"""Addresses to listen on, and the host names that belong to them."""

import ipaddress
import re

from gitsync.model.errors import UsageError

_ADDRESS = re.compile(r"(?:(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[^\s:/\[\]]*)):)?(?P<port>[0-9]{1,5})")


def parse_address(address: str) -> tuple[str, int]:
    """`HOST:PORT`, `[::1]:PORT`, `:PORT` for every interface, or `PORT` on loopback. Port 0 takes a free one."""
    found = _ADDRESS.fullmatch(address)
    if not found or int(found["port"]) > 65535:
        raise UsageError(f"{address!r} is not an address to listen on; write it like 127.0.0.1:8080")
    host = "127.0.0.1" if ":" not in address else found["v6"] or found["host"] or "0.0.0.0"
    return host, int(found["port"])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
