"""Telling a form that the dashboard drew from one that another site has made a browser send."""

import hmac
import secrets
from collections.abc import Mapping
from urllib.parse import parse_qsl

from starlette.requests import Request

from gitsync.web.refusal import Refusal
from gitsync.web.rights import Person


class Forms:
    """Each form holds a token that only this process can make, and that serves only one sign-in."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)

    def token(self, person: Person | None) -> str:
        return hmac.digest(self._key, repr(person).encode(), "sha256").hex()

    async def read(self, request: Request, person: Person | None) -> Mapping[str, str]:
        """Its fields. What the browser says of its origin is checked too."""
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "same-origin")
        if site != "same-origin" or (origin is not None and origin.partition("://")[2] != request.headers["host"]):
            raise Refusal(403, "The request is refused", "It came from another site, so nothing was done.")
        fields = dict(parse_qsl((await request.body()).decode(errors="replace")))
        if not hmac.compare_digest(fields.get("token", "").encode(), self.token(person).encode()):
            text = "Its form was not drawn by this dashboard for you, so nothing was done. Open the page again."
            raise Refusal(403, "The request is refused", text)
        return fields
