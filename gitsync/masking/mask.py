"""From anything that is about to be shown to what may be shown of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from gitsync.masking.places import hidden_paths, hidden_values, variables_from_secrets
from gitsync.masking.secrets import SHORTEST_ANYWHERE, Copy, Holder, Secrets, parts_of
from gitsync.masking.stated import Stated
from gitsync.masking.text import HIDDEN, Finder, Hit, as_bytes, with_hidden_logins, without, without_credentials
from gitsync.model.credentials import credentials_in, tokens_in
from gitsync.model.desired import Desired, Manifest
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import ABSENT, FieldPath, differing, get, may_overlap, parse_path, put
from gitsync.model.jsondata import Json, clone, leaves, map_leaves
from gitsync.model.report import Difference, Entry
from gitsync.model.secrecy import decoded
from gitsync.model.sync_object import SYNC

_Shown = TypeVar("_Shown")

# Programs read these fields, and they hold only our own words. Every other text is masked, without being named.
_CODES = frozenset({"action", "health", "phase", "result", "fault", "commit", "uid", "since"})
_SIDES = ("base", "git", "live")
_DIFFERENCES = ("edits", "conflicts", "changes", "waiting")
_LONGEST_MESSAGE = 1500
_OWN_GROUP = SYNC[0]  # its kinds name repositories and registries, whose logins are never shown


class Mask:
    """Hides the secret values of one pass, or of one command, in whatever it is given.

    It walks dataclasses, tuples, lists and maps, so a new field needs no code here. Text that git states in plain is
    left alone. Nothing is gathered before there is a text to look at, and an unchanged value stays the same instance.
    """

    def __init__(self, holders: Callable[[], Iterable[Holder]], stated: Stated, secrets: Secrets | None = None) -> None:
        self._holders, self._stated, self._secrets = holders, stated, secrets or Secrets()
        self._is_current = False
        self._proposed: Stated | None = None
        self._messages: dict[str, str] = {}
        self._harmless: set[str] = set()
        self.leaves_cluster = False  # then a live value that looks like a credential is hidden too

    @classmethod
    def of(cls, *revisions: Desired, read: Callable[[], Iterable[bytes]] = tuple) -> "Mask":
        """With no cluster. `read` gives the secret values that rendering has come upon."""
        copies = (Copy.of(manifest) for desired in revisions for manifest in desired.manifests)
        return cls(lambda: (*copies, *read()), Stated.by(*revisions))

    @staticmethod
    def joined(masks: Sequence["Mask"]) -> "Mask":
        """For one text about several Syncs, since one Sync's secret may turn up in another's objects."""
        stated = Stated.joined([mask._stated for mask in masks])
        joined = Mask(lambda: (holder for mask in masks for holder in mask._holders()), stated)
        joined.renew(proposed=Stated.joined([mask._proposed for mask in masks if mask._proposed]))
        joined.leaves_cluster = any(mask.leaves_cluster for mask in masks)
        return joined

    def renew(self, stated: Stated | None = None, proposed: Stated | None = None) -> None:
        """The holders may have changed. `proposed` is what a pull request states.

        That is never masked where the pull request's own text may stand. But it unmasks no live value, or its author
        could try guesses.
        """
        self._stated, self._proposed = stated or self._stated, proposed or self._proposed
        self._is_current, self._messages, self._harmless = False, {}, set()

    @property
    def secrets(self) -> Secrets:
        if not self._is_current:
            self._gather(self._secrets)
            self._is_current = True
        return self._secrets

    def _gather(self, secrets: Secrets) -> None:
        secrets.update(self._holders())

    def shown(self, value: _Shown, hidden_before: Mapping[str, Any] | None = None) -> _Shown:
        """`hidden_before` has the live values, by field, that were masked earlier and have not changed since."""
        shown: _Shown = self._walk(value, hidden_before or {})
        return shown

    def data(self, value: Any, *, live: bool = False) -> Any:
        """A field's value, with the secrets in its strings, numbers and keys masked."""
        if isinstance(value, dict):
            return {self.data(key, live=live): self.data(child, live=live) for key, child in value.items()}
        if isinstance(value, list):
            return [self.data(child, live=live) for child in value]
        if isinstance(value, str | int | float) and len(text := str(value)) >= SHORTEST_ANYWHERE:
            if text in self._harmless:
                return value
            if not (hits := self.secrets.finder.hits(as_bytes(text))):
                self._harmless.add(text)
            masked = self._text(text, hits, live=live)
            if masked != text and live and self.leaves_cluster:  # or a guess would show by how far the mask reaches
                return "\n".join(HIDDEN if HIDDEN in line else line for line in masked.split("\n"))
            return value if masked == text else masked
        return value

    def body(self, manifest: Manifest) -> Json:
        body = manifest.body
        for path in sorted(hidden_paths(manifest, body), key=len, reverse=True):
            stands_in = any(may_overlap(path, other) for other in manifest.placeholders)
            put(body, path, f"{HIDDEN} (placeholder)" if stands_in else HIDDEN)
        if manifest.declared.group == _OWN_GROUP:
            body = with_hidden_logins(body)
        # The rest of an object that takes no secret in is git's own text.
        return self.data(body) if manifest.secret else body

    def chart_values(self, live: Json, in_git: Json, secret: Iterable[str]) -> Json:
        """`secret` are the secret fields of the Secret that holds them."""
        shown = {"": clone(live)}
        for path in hidden_values(secret, in_git, live):
            if get(shown, ("", *path)) is not ABSENT:
                put(shown, ("", *path), HIDDEN)
        if not isinstance(shown[""], dict):
            return dict.fromkeys(live, HIDDEN)
        for path in differing(in_git, live):
            if (edit := get(shown, ("", *path))) is not ABSENT:
                put(shown, ("", *path), self.data(edit, live=True))
        masked: Json = shown[""]
        return masked

    def quote(self, message: str, own: Iterable[str], *bodies: Json | None) -> str:
        """What a server, a webhook or a controller says about an object, of which `own` are the secret values.

        It may go into a notification, so the credentials in the object's `bodies` are masked as well.
        """
        texts = [*own, *(text for body in bodies for text in credentials_in((), body))]
        values = (as_bytes(form) for text in texts for form in (text, decoded(text)) if form)
        finder = Finder(part for value in values for part in parts_of(value))
        message = self._message(message, finder) if finder.values else self.shown(message)
        return message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}…"

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Masks the error that is raised within."""
        try:
            yield
        except GitsyncError as error:
            self.renew()
            self.shown(error)
            raise

    def _walk(self, value: Any, hidden_before: Mapping[str, Any], variables: tuple[str, ...] = ()) -> Any:
        if type(value) is str:  # its subclasses are locations and codes
            if len(value) >= SHORTEST_ANYWHERE and value not in self._messages:
                self._messages[value] = self._message(value)
            return self._messages.get(value, value)
        if type(value) in (tuple, list):  # named tuples are ids, which are never secret
            items = type(value)(self._walk(item, hidden_before, variables) for item in value)
            return value if items == value else items
        if isinstance(value, dict):
            return {key: self._walk(child, hidden_before) for key, child in value.items()}
        if isinstance(value, GitsyncError):
            value.problems = self._walk(value.problems, hidden_before)
        elif is_dataclass(value) and not isinstance(value, type):
            if isinstance(value, Entry) and value.id.group == _OWN_GROUP:
                value = _without_logins(value)
            names = (each.name for each in fields(value) if each.name not in _CODES)
            before = {name: part for name in names if (part := getattr(value, name))}
            if isinstance(value, Entry) and self.leaves_cluster:
                variables = variables_from_secrets(value)
            sides = self._sides(value, hidden_before, variables) if isinstance(value, Difference) else {}
            rest = before.keys() - sides.keys()
            after = {name: self._walk(before[name], hidden_before, variables) for name in rest}
            after |= {name: part for name, part in sides.items() if name in before}
            return value if after == before else replace(value, **after)
        return value

    def _sides(
        self, difference: Difference, hidden_before: Mapping[str, Any], variables: tuple[str, ...]
    ) -> dict[str, Any]:
        sides = {side: getattr(difference, side) for side in _SIDES}
        if sides["live"] is not None:
            sides["live"] = hidden_before.get(difference.field, sides["live"])
        for side, value in sides.items():
            if self.leaves_cluster:
                is_variable = difference.field.startswith(variables)
                value = self._without_credentials(difference.field, value, is_variable, live=side != "git")
            sides[side] = self.data(value, live=side != "git")
        return sides

    def _message(self, text: str, *more: Finder) -> str:
        tokens = Finder(map(as_bytes, tokens_in(text)))
        hits = (hit for finder in (self.secrets.finder, tokens, *more) for hit in finder.hits(as_bytes(text)))
        return without_credentials(self._text(text, hits, live=False))

    def _text(self, text: str, hits: Iterable[Hit], *, live: bool) -> str:
        return without(text, [hit for hit in hits if not self._is_stated(hit.spellings, live=live)])

    def _is_stated(self, spellings: Iterable[bytes], *, live: bool, as_line: bool = False) -> bool:
        sources = [self._stated, *([self._proposed] if self._proposed and not live else [])]
        texts = (spelling.decode(errors="replace") for spelling in spellings)
        return any(source.has(text, as_line=as_line) for text in texts for source in sources)

    def _without_credentials(self, field: str, value: Any, is_variable: bool, *, live: bool) -> Any:
        """Of a value that looks like a credential or stands in for a Secret, only the lines that git states remain."""

        def is_gits(line: str) -> bool:
            return not line.strip() or self._is_stated([as_bytes(line.strip())], live=live, as_line=True)

        path: FieldPath = ()
        with suppress(GitsyncError):
            path = parse_path(field)
        literals = {str(leaf) for at, leaf in leaves(value) if (*path, *at)[-1:] == ("value",)} if is_variable else ()
        suspects = {*credentials_in(path, value), *literals} - {"None"}

        def hide(leaf: Any) -> Any:
            if str(leaf) not in suspects:
                return leaf
            lines = {line: is_gits(line) for line in str(leaf).split("\n")}
            typed = "\n".join(line for line, stated in lines.items() if not stated)
            # A file whose credentials are all git's own, and in which something else was edited.
            is_harmless = len(lines) > 1 and isinstance(value, str) and not (literals or "PRIVATE KEY" in value)
            if not typed or (is_harmless and not any(credentials_in(path, typed))):
                return leaf
            return "\n".join(line if lines[line] else HIDDEN for line in str(leaf).split("\n"))

        return map_leaves(value, hide) if suspects else value


def _without_logins(entry: Entry) -> Entry:
    def hide(difference: Difference) -> Difference:
        return replace(difference, **{side: with_hidden_logins(getattr(difference, side)) for side in _SIDES})

    lists: dict[str, Any] = {name: tuple(map(hide, getattr(entry, name))) for name in _DIFFERENCES}
    return entry if (hidden := replace(entry, **lists)) == entry else hidden
