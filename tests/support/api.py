"""Plain requests to the sandbox's API server, sharing no code with the client that they are used to test."""

import json
from collections.abc import Generator
from pathlib import Path
from typing import Any

import urllib3

from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import Json, loads

MERGE_PATCH = "application/merge-patch+json"


class RequestFailed(GitsyncError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code  # 0 if there was no answer


class Api:
    """Sends requests to the sandbox as one user. It is safe to share between threads.

    Nothing is retried, so a test sees exactly what the server did. Every failure raises RequestFailed.
    """

    def __init__(self, url: str, token: str, ca_file: Path) -> None:
        self._pool = urllib3.connection_from_url(
            url, ca_certs=str(ca_file), maxsize=16, retries=False, timeout=urllib3.Timeout(connect=30, read=120)
        )
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": "sandbox"}

    def send(self, method: str, path: str, body: bytes | None = None, content_type: str = "application/json") -> bytes:
        try:
            response = self._pool.urlopen(method, path, body, {**self._headers, "Content-Type": content_type})
        except urllib3.exceptions.HTTPError as error:
            raise RequestFailed(0, f"{method} {path}: {error}") from None
        if response.status >= 400:
            raise RequestFailed(response.status, f"{method} {path}: {response.data.decode(errors='replace')}")
        return response.data

    def request(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Json:
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        reply: Json = loads(self.send(method, path, data, content_type))
        return reply

    def watch(
        self, path: str, name: str = "", silence: float | None = None, seconds: int = 0
    ) -> Generator[tuple[str, Json], None, None]:
        """(type, object): an ADDED for all that exists, then each change, until the connection ends.

        `name` narrows it to one object. It fails after `silence` seconds with no event. The server ends it after
        `seconds`, or else within an hour.
        """
        only = f"&fieldSelector=metadata.name%3D{name}" if name else ""
        try:
            response = self._pool.urlopen(
                "GET",
                f"{path}?watch=1&resourceVersion=0&timeoutSeconds={seconds}{only}",
                headers=self._headers,
                preload_content=False,
                timeout=urllib3.Timeout(connect=30, read=silence),
            )
            with response:
                if response.status >= 400:
                    raise RequestFailed(response.status, f"watch {path}: {response.data.decode(errors='replace')}")
                unfinished = b""
                for chunk in response.stream():
                    *lines, unfinished = (unfinished + chunk).split(b"\n")
                    for event in map(loads, lines):
                        yield event["type"], event["object"]
        except urllib3.exceptions.HTTPError as error:
            raise RequestFailed(0, f"watch {path}: {error}") from None
