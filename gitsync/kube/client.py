"""The Kubernetes API over plain dicts."""

import copy
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import orjson

from gitsync.kube.discovery import Discovery, Resource
from gitsync.kube.errors import ApiError, BadKubeconfig, UnknownKind, Unreachable, parse_status
from gitsync.kube.kubeconfig import Context, load_context
from gitsync.kube.shapes import Shapes
from gitsync.kube.transport import USUAL, Call, Patience, Transport
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import CRD, ObjectId
from gitsync.model.jsondata import Json, dig, loads_map
from gitsync.model.marks import FIELD_MANAGER
from gitsync.model.shape import Shape

CREATE_ONLY = {"resourceVersion": "1"}  # no object has it, so an apply with it fails if one exists
JSON = "application/json"
METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_PAGE = 500
_WRITE_MAX_AGE = 0.25  # of discovery, when the kind to write is unknown: its CRD may have only just come
_URL_PUNCTUATION = "/?&=%:,+@!$'()*;"
# The server reads an apply as YAML, which refuses or alters some of these. Higher ones must stay raw,
# because it also refuses surrogate pairs.
_UNSAFE_IN_YAML = re.compile("[\x7f-\uffff]")

JsonPatch = list[Any]


class Client:
    """Reads and writes the objects of one cluster, as one user. It is safe to share between threads.

    An object is reported as gone only when the server says so of the object or its kind. Any other failure raises, so
    that an outage is never taken for a deletion.
    """

    other_remedy = "name another with --service-account-name, or move the Sync to the trusted namespace"

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.user = ""
        self._acting_as = _configured_impersonation(transport.credentials.context)
        self._shapes = Shapes(self._fetch)
        self.discovery = Discovery(self._fetch, self._shapes.forget)

    @classmethod
    def load(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        """Makes no request."""
        from gitsync.kube.credentials import Credentials  # slow to import

        return cls(Transport(Credentials(lambda: load_context(kubeconfig, context))))

    def impersonating(self, user: str, groups: Iterable[str] = ()) -> Self:
        """Shares the connections, discovery and Shapes, which hold nothing that a tenant may not see."""
        other = copy.copy(self)
        other.user, other._acting_as = user, (_header("Impersonate-User", user),)
        other._acting_as += tuple(_header("Impersonate-Group", group) for group in groups)
        return other

    def call(
        self, method: str, target: str, accept: str = JSON, body: bytes | None = None, content_type: str = JSON
    ) -> Call:
        described = () if body is None else (("Content-Type", content_type),)
        return Call(method, target, (*self._acting_as, ("Accept", accept), *described), body)

    def request(
        self, method: str, target: str, *, body: bytes | None = None, accept: str = JSON, patience: Patience = USUAL
    ) -> bytes:
        return self._send(self.call(method, quote(target, _URL_PUNCTUATION), accept, body), patience)

    def raw_get(self, path_with_query: str, accept: str) -> tuple[int, str, bytes]:
        """Code, content type and body, of a refusal too."""
        accept = accept if accept and accept.isascii() and accept.isprintable() else JSON
        return self.transport.send(self.call("GET", quote(path_with_query, _URL_PUNCTUATION), accept))

    def refusal(self, code: int, body: bytes) -> ApiError:
        """The error for an answer, with its remedy."""
        status = parse_status(code, body)
        origin = self.transport.credentials.context.origin
        if code == 401:
            status["message"] = f"the API server at {self.transport.url} rejects the credentials of {origin}"
            return ApiError(code, status, "log in again, or choose others with --kubeconfig or --context")
        message = str(status.get("message"))
        if code != 403 or not re.search(r'User ".*" cannot |attempting to grant RBAC', message):
            return ApiError(code, status)
        if self.user and "cannot impersonate" not in message:
            remedy = f"this Sync acts as that account: grant it the right with a RoleBinding, {self.other_remedy}"
            return ApiError(code, status, remedy)
        return ApiError(code, status, "grant that right with RBAC, or use other credentials")

    def shape(self, resource: Resource) -> Shape:
        return self._shapes.of(resource)

    def get(self, id: ObjectId, version: str = "") -> Json | None:
        """None if it is gone, or its kind is. A version that is not served gives way to the preferred one."""
        answer = self._if_there("GET", id, version)
        return None if answer is None else self._parse(answer)

    def list(
        self, resource: Resource, namespace: str = "", *, labels: str = "", metadata_only: bool = False
    ) -> Iterator[Json]:
        for page in self.pages(resource, namespace, labels, "", metadata_only):
            yield from page["items"]

    def pages(
        self, resource: Resource, namespace: str, labels: str, fields: str, metadata_only: bool
    ) -> Iterator[Json]:
        """One consistent list, page by page. Raises ApiError 410 if it takes so long that the server forgets it."""
        query = {"limit": _PAGE, "labelSelector": labels, "fieldSelector": fields}
        while True:
            page = self._fetch(resource.listing(namespace, query), _METADATA_LIST if metadata_only else JSON)
            page["items"] = page.get("items") or []
            for item in page["items"]:
                item["apiVersion"], item["kind"] = resource.api_version, resource.kind
            query["continue"] = dig(page, "metadata", "continue")
            yield page
            if not query["continue"]:
                return

    def apply(self, body: Json, *, dry_run: bool = False, manager: str = FIELD_MANAGER) -> Json:
        """Forced server-side apply.

        It refuses unknown fields whatever `fieldValidation` says. All that `Strict` adds is a second parse
        on the server, in search of duplicate keys, which a dict cannot have.
        """
        data = orjson.dumps(body)
        if not data.isascii() or b"\x7f" in data:
            data = _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()
        resource, path = self._place_of(body)
        target = f"{path}?{_write_options(manager, dry_run)}&force=true&fieldValidation=Ignore"
        return self._write(resource, self.call("PATCH", target, JSON, data, "application/apply-patch+yaml"))

    def create(self, body: Json, *, dry_run: bool = False, strict: bool = True) -> Json:
        """Unless it is `strict`, the server drops unknown fields. The same goes for `replace`."""
        return self._write_whole("POST", body, dry_run, strict)

    def replace(self, body: Json, *, dry_run: bool = False, strict: bool = True) -> Json:
        return self._write_whole("PUT", body, dry_run, strict)

    def patch(
        self,
        id: ObjectId,
        patch: Json | JsonPatch,
        *,
        version: str = "",
        subresource: str = "",
        dry_run: bool = False,
        manager: str = FIELD_MANAGER,
    ) -> Json:
        """A merge patch, or a JSON patch if it is a list."""
        resource = self.discovery.require(id.group, id.kind, version)
        path = resource.path(id.namespace, _named(id.name)) + (f"/{subresource}" if subresource else "")
        content_type = "application/merge-patch+json" if isinstance(patch, dict) else "application/json-patch+json"
        target = f"{path}?{_write_options(manager, dry_run)}"
        return self._write(resource, self.call("PATCH", target, JSON, orjson.dumps(patch), content_type))

    def delete(self, id: ObjectId, *, uid: str = "", resource_version: str = "", dry_run: bool = False) -> bool:
        """False if it was gone. What it owns is deleted in the background."""
        preconditions = {"uid": uid or None, "resourceVersion": resource_version or None}
        options = {"propagationPolicy": "Background", "preconditions": preconditions, "dryRun": ["All"] * dry_run}
        # The server goes by the body, but an audit log may record only the URL.
        return self._if_there("DELETE", id, "", orjson.dumps(options), "?dryRun=All" * dry_run) is not None

    def _if_there(
        self, method: str, id: ObjectId, version: str, body: bytes | None = None, query: str = ""
    ) -> bytes | None:
        resource = self._served(id, version)
        while resource:
            try:
                return self._send(self.call(method, resource.path(id.namespace, _named(id.name)) + query, JSON, body))
            except ApiError as error:
                if error.code != 404:
                    raise
                if error.missing_name:
                    return None
                # It is the path that is unknown. The object may live on in another version of its CRD.
                self.discovery.refresh()
                tried, resource = resource, self._served(id, version)
                if resource == tried:
                    if self._crd_is_gone(tried):
                        return None
                    raise
        return None

    def _crd_is_gone(self, resource: Resource) -> bool:
        """Discovery lags a moment behind a CRD's deletion."""
        return "." in resource.group and not self.get(ObjectId(*CRD, "", f"{resource.plural}.{resource.group}"))

    def _served(self, id: ObjectId, version: str) -> Resource | None:
        for wanted in (version, "") if version else ("",):
            with suppress(UnknownKind):
                return self.discovery.require(id.group, id.kind, wanted)
        return None

    def _place_of(self, body: Json, *, named: bool = True) -> tuple[Resource, str]:
        group, _, version = body["apiVersion"].rpartition("/")
        resource = self.discovery.require(group, body["kind"], version, max_age=_WRITE_MAX_AGE)
        name = _named(body["metadata"].get("name")) if named else ""
        return resource, resource.path(body["metadata"].get("namespace") or "", name)

    def _write_whole(self, method: str, body: Json, dry_run: bool, strict: bool) -> Json:
        resource, path = self._place_of(body, named=method == "PUT")
        target = f"{path}?{_write_options(FIELD_MANAGER, dry_run)}&fieldValidation={'Strict' if strict else 'Ignore'}"
        return self._write(resource, self.call(method, target, JSON, orjson.dumps(body)))

    def _write(self, resource: Resource, call: Call) -> Json:
        try:
            return self._parse(self._send(call))
        finally:
            if (resource.group, resource.kind) == CRD:
                self._shapes.forget()

    def _fetch(self, target: str, accept: str = JSON) -> Json:
        return self._parse(self._send(self.call("GET", target, accept)))

    def _send(self, call: Call, patience: Patience = USUAL) -> bytes:
        code, _, body = self.transport.send(call, patience)
        if code >= 300:
            raise self.refusal(code, body)
        return body

    def _parse(self, answer: bytes) -> Json:
        if (document := loads_map(answer)) is None:
            raise Unreachable(f"{self.transport.url} does not answer as a Kubernetes API server; check the URL")
        return document


def _named(name: str | None) -> str:
    """With no name, a request would go to the whole collection."""
    if not name:
        raise GitsyncError("an object has no name", reason="Invalid")
    return name


def _write_options(manager: str, dry_run: bool) -> str:
    return f"fieldManager={quote(manager, '')}" + "&dryRun=All" * dry_run


def _header(name: str, value: Any) -> tuple[str, str]:
    if not (isinstance(value, str) and value and value.isprintable()):
        raise BadKubeconfig(f"cannot impersonate {value!r}", reason="Invalid")
    return name, value.encode().decode("latin-1")  # urllib3 sends Latin-1, and the server reads UTF-8


def _configured_impersonation(context: Context) -> tuple[tuple[str, str], ...]:
    """The kubeconfig's own `as`. Leaving it out would use rights that its owner has set aside."""
    user = context.user
    pairs = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    pairs += [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        pairs += [(f"Impersonate-Extra-{quote(key, '')}", value) for value in values]
    return tuple(_header(name, value) for name, value in pairs if value)
