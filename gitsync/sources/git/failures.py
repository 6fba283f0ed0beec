"""Reading git's complaints: whose fault is it, and what is the remedy?"""

import re

from gitsync.model.errors import GitsyncError

_NOISE = re.compile(
    r"^(remote: )?(\w+ (objects|deltas)|Total \d|Delta compression|Checking connectivity)|^(From|To|hint:|@@@) ?"
    r"|^ [ *+t=-] |^$|^Please make sure you have|^and the repository exists|^fatal: Could not read from remote"
)
_DENIED = "GitAuthFailed"
_DOWN = "GitUnreachable"
_LOGIN_REFUSED = (
    r"Authentication failed|could not read (Username|Password)|returned error: 40[13]|HTTP 40[13]|Access denied"
)
_REMOTE_FAULTS = [
    (r"Host key verification failed", _DENIED, "put the server's key in gitSecret's known_hosts"),
    (r"Permission denied \(|Load key ", _DENIED, "check gitSecret's identity, which must have no passphrase"),
    (
        _LOGIN_REFUSED,
        _DENIED,
        "check gitSecret's username and password, or its token; a mirror's login goes into chartSecret",
    ),
    (r"certificate|CAfile|CA cert", _DOWN, "if the server has its own CA, put that in gitSecret's ca.crt"),
    (r"dubious ownership", _DOWN, "allow it with git's safe.directory setting"),
    (
        r"does not appear to be a git repo|repository .*not found|repository .*does not exist|not a git repository\?",
        _DOWN,
        "check that repo names the repository's root, and that the credentials may see it",
    ),
    (r"couldn't find remote ref|not our ref|unadvertised object", "RefNotFound", ""),
    (
        r"unable to access|Could not read from remote|unable to connect|RPC failed|hung up|early EOF|remote error"
        r"|unexpected disconnect|protocol error|transport '\w+' not allowed|expected flush|unable to update url"
        r"|unable to look up|read error: Connection",
        _DOWN,
        "",
    ),
]
_CUT_OFF = "the server closed the connection before it had answered"
# How curl, ssh and git itself each word a connection that has failed, and what that means. The first match counts.
_CONNECTION_FAULTS = [
    (r"resolve proxy", "the proxy's name does not resolve"),
    (r"from proxy after CONNECT|CONNECT tunnel failed", "the proxy refuses to connect to the server"),
    (r"Could not resolve host|unable to look up", "the server's name does not resolve"),
    (r"No route to host|Network is unreachable", "there is no route to the server"),
    (r"timed out|Timeout was reached", "the connection to the server timed out"),
    (r"Connection refused", "the server refuses the connection"),
    (r"Failed to connect to (\S+) port (\d+)", "nothing accepts a connection at {}:{}"),
    (r"(?:returned error:|HTTP) (429|5\d\d)\b", "the server answers with the error HTTP {}"),
    (r"unexpected TLS packet|wrong version number", "the server does not speak TLS on that port"),
    (r"bad line length|is this a git repository\?", "the answer is not that of a git server"),
    (
        r"Connection (?:reset|closed)|Empty reply from server|non-properly terminated|SSL_ERROR_SYSCALL"
        r"|transfer closed with|early EOF|unexpected disconnect|hung up unexpectedly",
        _CUT_OFF,
    ),
]
_SAID_BY_THE_SERVER = r"^remote: (?!\w+ (objects|deltas)|Total \d)\S|remote error|Permission denied"
_ADDRESS_AGAIN = re.compile(r"^unable to access '[^']*': ")


class Damaged(GitsyncError):
    """The mirror lacks what it should hold, or git cannot use it."""

    reason = "GitUnreachable"


def summary(stderr: str) -> str:
    """What git said, on one line and without its progress meters."""
    lines = [line.rstrip() for line in re.split(r"[\r\n]", stderr)]
    said = [re.sub(r"^(fatal|error): ", "", line).strip(" .") for line in lines if not _NOISE.search(line)]
    said = [_ADDRESS_AGAIN.sub("", line).rstrip(":") for line in said]
    if plain := _connection_fault(stderr, said):
        return plain
    return "; ".join(list(dict.fromkeys(filter(None, said)))[-4:])[:600] or "git gave no reason"


def _connection_fault(stderr: str, said: list[str]) -> str:
    """Empty if there is more to tell than that the connection has failed."""
    if re.search(_SAID_BY_THE_SERVER, stderr, re.M) or is_denied(stderr) or not remote_fault(stderr):
        return ""
    for pattern, meaning in _CONNECTION_FAULTS:
        if found := re.search(pattern, "\n".join(said)):
            return meaning.format(*found.groups())
    return "" if any(said) else _CUT_OFF


def is_disk_full(text: str) -> bool:
    return bool(re.search(r"^(?!remote:).*(No space left on device|Disk quota exceeded|Out of diskspace)", text, re.M))


def is_denied(stderr: str) -> bool:
    """Whether an HTTP server refused the login."""
    return bool(re.search(_LOGIN_REFUSED, stderr, re.I))


def remote_fault(stderr: str) -> tuple[str, str] | None:
    """Reason and remedy if the remote or the way to it is at fault; None if the mirror may be."""
    if is_disk_full(stderr) or re.search(
        r"^(fatal|error): .*(corrupt|bad object|object file|packed-refs)", stderr, re.M
    ):
        return None
    complaints = "\n".join(line for line in stderr.splitlines() if not line.startswith(" "))  # not the ref names
    return next(
        ((reason, remedy) for pattern, reason, remedy in _REMOTE_FAULTS if re.search(pattern, complaints, re.I)), None
    )
