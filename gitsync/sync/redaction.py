"""The one place where findings and the server's messages become text that may be shown."""

from collections.abc import Iterable
from typing import Any

from gitsync.merge.findings import Finding
from gitsync.model.fields import ABSENT, FieldPath, get, may_overlap
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.report import Difference
from gitsync.model.secrecy import scalars, scrub

_LAST_APPLIED: FieldPath = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
_LONGEST_MESSAGE = 1500


class Redactor:
    def __init__(self, id: ObjectId, secret: Iterable[FieldPath]) -> None:
        self._paths = [*secret, *((("data",), ("stringData",)) if id.type == SECRET else ())]

    def is_secret(self, path: FieldPath) -> bool:
        return any(may_overlap(secret, path) for secret in (*self._paths, _LAST_APPLIED))

    def differences(self, findings: Iterable[Finding]) -> tuple[Difference, ...]:
        return tuple(
            Difference(found.field, by=found.by, since=found.since, redacted=True)
            if self.is_secret(found.path)
            else Difference(
                found.field, _shown(found.base), _shown(found.git), _shown(found.live), found.by, found.since
            )
            for found in findings
        )

    def message(self, text: str, *bodies: Json | None) -> str:
        """Servers, webhooks and controllers quote the values that they dislike."""
        values = [value for body in bodies for path in self._paths for value in scalars(get(body, path))]
        text = scrub(text, values) if text else text
        return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"


def _shown(value: Any) -> Any:
    return None if value is ABSENT else value
