"""The oracle of the kind `replicas` objects to each thing that it is there for. A real run is too long for here."""

import base64
import itertools

import pytest

from tests.soak.replicas.history import Committed, GivenUp, Hotfix, Removed, Seen, Settled
from tests.soak.replicas.leaks import check_secrecy
from tests.soak.replicas.oracle import judge
from tests.soak.tracked import Violation

_VERSIONS = itertools.count(1)


def seen(name, kind="ConfigMap", *, gone=False, **fields):
    metadata = {"name": name, "uid": name, "resourceVersion": next(_VERSIONS), "labels": {"gitsync.dev/sync-name": "a"}}
    return Seen({"kind": kind, "metadata": metadata, **fields}, gone)


def git(*names):
    return Committed(dict.fromkeys(name if "/" in name else f"ConfigMap/{name}" for name in names))


def auth(password, token, *, gone=False):
    data = {"password": base64.b64encode(password), "token": base64.b64encode(token)}
    return seen("db-auth", "Secret", gone=gone, data=data)


HOTFIX = Hotfix("conf", "a", "h1", 0)
EDITED = [git("conf-1"), HOTFIX, seen("conf-1", data={"a": "h1"})]
OVERWRITTEN, GONE = seen("conf-1", data={"a": "g1"}), seen("conf-1", gone=True)
POD = {"spec": {"containers": [{"envFrom": [{"configMapRef": {"name": "conf-1"}}]}]}}
INSTALLED = [git("Secret/db-auth"), auth(b"p1", b"t1"), Removed("db-auth")]


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        ([*EDITED, OVERWRITTEN], "lost edit"),
        ([*EDITED, GivenUp(HOTFIX), OVERWRITTEN], ""),
        ([*EDITED, git("conf-2"), seen("conf-2", data={"a": "g0"}), GONE], "lost edit"),
        ([*EDITED, git("conf-2"), seen("conf-2", data={"a": "h1"}), GONE], ""),
        ([*EDITED, git(), seen("conf-1", gone=True, immutable=True), Settled()], "lost edit"),
        ([git("conf-1"), GONE], "wrong deletion"),
        ([git("conf-1"), Removed("conf-1"), GONE], ""),
        ([git(), git("conf-1"), GONE], ""),
        ([git(), git("conf-1"), Settled(), GONE], "wrong deletion"),
        ([git(), seen("web", "Deployment", spec={"template": POD}), GONE], "wrong deletion"),
        ([*INSTALLED, auth(b"p1", b"t2")], "repeated password"),
        ([*INSTALLED, auth(b"p1", b"t1", gone=True), auth(b"p1", b"t2")], "repeated password"),
        ([*INSTALLED, git(), auth(b"p1", b"t1", gone=True), auth(b"p1", b"t2")], ""),
        ([*INSTALLED, git(), auth(b"p1", b"t1", gone=True), auth(b"p2", b"t2")], "repeated password"),
    ],
)
def test_a_history_is_judged_by_what_git_and_people_had_allowed(facts, verdict):
    found = ""
    try:
        judge(facts, lambda body: (body["metadata"]["name"].partition("-")[0], body.get("data", {})), is_whole=True)
    except Violation as violation:
        found = str(violation).partition(":")[0]
    assert found == verdict


@pytest.mark.parametrize("before", [b"", b"a", b"ab"])
def test_a_secret_is_found_inside_base64_at_any_offset(before):
    with pytest.raises(Violation, match="the token is in a log"):
        check_secrecy(
            {"correct horse battery": "the token"}, [("a log", base64.b64encode(before + b"correct horse battery!"))]
        )
