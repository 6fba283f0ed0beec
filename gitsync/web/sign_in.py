"""Signing in with OpenID Connect. Authlib speaks the protocol and checks each token."""

import secrets
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.starlette_client import OAuth
from authlib.oidc.core import CodeIDToken
from joserfc.errors import ExpiredTokenError, JoseError
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from gitsync.tools.proxies import proxy_for
from gitsync.views.words import clipped
from gitsync.web.address import is_loopback
from gitsync.web.links import CALLBACK, SIGN_IN, sign_in_url
from gitsync.web.refusal import Refusal, WayOn
from gitsync.web.rights import Person
from gitsync.web.settings import Provider

_SCOPES = ("email", "profile", "groups")
_MOST_SESSIONS = 10_000
_CLOCK_SKEW = 30
_RESERVED = "system:"  # Kubernetes' own names, among them system:masters
_AGAIN = WayOn("Sign in again", SIGN_IN)


class SignIn:
    """Knows who has signed in. A session lasts as long as its ID token, and is kept only in this process."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._sessions: dict[str, Person] = {}  # oldest first
        connection = {"verify": ssl.create_default_context(), "proxy": proxy_for(provider.issuer), "trust_env": False}
        self._app = OAuth().register(
            "provider",
            client_id=provider.client_id,
            client_secret=provider.client_secret,
            server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "timeout": 10, **connection},
        )

    def with_cookie(self, app: ASGIApp) -> ASGIApp:
        """The cookie holds a session's id, and the state of a sign-in that is under way."""
        key = secrets.token_hex(32)
        plain, secure = (SessionMiddleware(app, key, "gitsync", None, https_only=only) for only in (False, True))

        async def choose(scope: Scope, receive: Receive, send: Send) -> None:
            await (secure if _is_https(Request(scope)) else plain)(scope, receive, send)

        return choose

    async def person(self, request: Request) -> Person | None:
        """None if nobody has signed in. A program, or a proxy in front, may send an ID token with each request."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        person: Person | None
        if scheme.lower() == "bearer":
            with self._refusing():
                claims = await self._app.parse_id_token(
                    {"id_token": token.strip()}, None, claims_cls=CodeIDToken, leeway=_CLOCK_SKEW
                )
            person = self._person_of(claims or {})
        else:
            person = self._sessions.get(request.session.get("id", ""))
        if person and person.expires < time.time():
            raise _expired(sign_in_url(request))
        return person

    async def begin(self, request: Request) -> Response:
        wanted = request.query_params.get("next", "")
        is_ours = wanted.startswith(("/syncs/", "/?")) and len(wanted) < 1000  # it has to fit into the cookie
        request.session["next"] = wanted if is_ours else "/"
        callback = f"{'https' if _is_https(request) else 'http'}://{request.url.netloc}{CALLBACK}"
        with self._refusing():
            offered = (await self._app.load_server_metadata()).get("scopes_supported", _SCOPES)
            scope = " ".join(["openid", *(each for each in _SCOPES if each in offered)])
            response: Response = await self._app.authorize_redirect(request, callback, scope=scope)
        return response

    async def finish(self, request: Request) -> Response:
        with self._refusing():
            token = await self._app.authorize_access_token(request, leeway=_CLOCK_SKEW)
        person, wanted = self._person_of(token.get("userinfo") or {}), request.session.get("next", "/")
        self.end(request)
        if len(self._sessions) >= _MOST_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        request.session["id"] = secrets.token_hex(16)
        self._sessions[request.session["id"]] = person
        return RedirectResponse(wanted, 303)

    def end(self, request: Request) -> None:
        self._sessions.pop(request.session.get("id", ""), None)
        request.session.clear()

    def _person_of(self, claims: Mapping[str, Any]) -> Person:
        provider = self._provider
        name, groups = claims.get(provider.username_claim), claims.get(provider.groups_claim) or []
        if not _is_name(name):
            raise _refused(f"The token has no usable claim {provider.username_claim}; see --oidc-username-claim.")
        if provider.username_claim == "email" and claims.get("email_verified", True) not in (True, "true"):
            raise _refused(f"The provider has not verified the address {name}.")
        if (name := f"{provider.username_prefix}{name}").startswith(_RESERVED):
            raise _refused(f"Kubernetes keeps the user name {name} for itself.")
        listed = groups if isinstance(groups, list) else [groups]
        groups = (provider.groups_prefix + each for each in listed if _is_name(each))
        return Person(name, tuple(each for each in groups if not each.startswith(_RESERVED)), claims["exp"])

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """No message quotes a token."""
        issuer = self._provider.issuer
        try:
            yield
        except MismatchingStateError:
            raise _refused("This sign-in did not begin in this browser, or it took too long.") from None
        except (AuthlibBaseError, JoseError) as error:
            if isinstance(error.__cause__, ExpiredTokenError):
                raise _expired(SIGN_IN) from None
            why = clipped(str(error.description or error.error), 300)
            if isinstance(error.__cause__ or error, JoseError):
                raise _refused(f"This token is not one that {issuer} gave to this dashboard: {why}") from None
            raise _refused(f"The sign-in at {issuer} has failed: {why}") from None
        except (httpx2.HTTPError, ValueError, RuntimeError) as error:
            why = clipped(str(error).partition("\n")[0] or "no answer in time", 300)
            text = f"{issuer} does not answer as an OpenID Connect provider: {why}"
            raise Refusal(502, "The sign-in provider is out of reach", text, _AGAIN) from None
        except (TypeError, LookupError, AttributeError):  # Authlib does not check the shape of what it fetches
            text = f"What {issuer} answers, or the token, does not have the form that OpenID Connect asks for."
            raise Refusal(502, "The sign-in has failed", text, _AGAIN) from None


def _is_https(request: Request) -> bool:
    """Any name but loopback's is taken to have TLS, here or at a proxy, since a sign-in must not travel without."""
    return request.url.scheme == "https" or not is_loopback(request.url.hostname or "")


def _is_name(value: Any) -> bool:
    """A header loses the spaces around its value, and would then name someone else."""
    return isinstance(value, str) and value.isprintable() and value == value.strip() != ""


def _refused(text: str) -> Refusal:
    return Refusal(401, "The sign-in is refused", text, _AGAIN)


def _expired(url: str) -> Refusal:
    text = "The token that you signed in with is no longer valid."
    return Refusal(401, "Your sign-in has expired", text, _AGAIN._replace(url=url))
