"""A connection that fails is told in one sentence, which names the repository once."""

import socket
import threading

import pytest

from gitsync.model.errors import GitsyncError
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.failures import summary
from gitsync.sources.git.remote import Remote

CUT_OFF = "the server closed the connection before it had answered"
BUSY = b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"


def answer_once(server, reply):
    with server.accept()[0] as connection:
        connection.recv(65536)
        connection.sendall(reply)


@pytest.mark.parametrize(
    ("scheme", "reply", "sentence"),
    [
        ("https", None, "nothing accepts a connection at {}"),
        ("ssh", None, "the server refuses the connection"),
        ("git", None, "the server refuses the connection"),
        *((scheme, b"", CUT_OFF) for scheme in ("https", "http", "ssh", "git")),
        ("http", BUSY, "the server answers with the error HTTP 503"),
        ("https", BUSY, "the server does not speak TLS on that port"),
        ("git", BUSY, "the answer is not that of a git server"),
    ],
)
def test_a_real_git_that_cannot_connect(scheme, reply, sentence):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if reply is not None:
            server.listen()
            threading.Thread(target=answer_once, args=(server, reply), daemon=True).start()
        address = f"127.0.0.1:{server.getsockname()[1]}"
        login = {"identity": b"unused", "known_hosts": b"unused"} if scheme == "ssh" else {}
        with pytest.raises(GitsyncError) as raised:
            Remote(url := f"{scheme}://{address}/shop.git", GitAuth.from_secret(login, ambient=True)).fetch()
    assert (raised.value.reason, str(raised.value)) == (
        "GitUnreachable",
        f"cannot fetch {url}: {sentence.format(address)}",
    )


@pytest.mark.parametrize(
    ("stderr", "sentence"),
    [
        ("fatal: unable to access 'https://a/b/': Could not resolve host: a", "the server's name does not resolve"),
        (
            "ssh: Could not resolve hostname a: Name or service not known\r\nfatal: Could not read from remote",
            "the server's name does not resolve",
        ),
        ("fatal: unable to access 'https://a/b/': Could not resolve proxy: p", "the proxy's name does not resolve"),
        ("fatal: unable to access 'https://a/b/': something new", "something new"),
        ("remote: Down until noon\nfatal: early EOF", "remote: Down until noon; early EOF"),
    ],
)
def test_what_git_says_elsewhere(stderr, sentence):
    assert summary(stderr) == sentence
