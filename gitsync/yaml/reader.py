"""A YAML or JSON file's documents, read as kubectl reads them. No error or warning quotes a value."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import orjson
from ruamel.yaml.error import YAMLError
from ruamel.yaml.reader import Reader, ReaderError

from gitsync.model import limits
from gitsync.model.errors import Problem, Refused
from gitsync.model.fields import FieldPath, Item, get
from gitsync.model.location import Location
from gitsync.model.random_values import RandomFields
from gitsync.yaml.events import (
    REPEATED_KIND,
    TOO_DEEP,
    Builder,
    Lines,
    Mistake,
    NextEvent,
    OverLimit,
    check_extent,
    events_of,
    extent,
    from_events,
    lines_below,
    repeated_key,
    roots,
)
from gitsync.yaml.explain import explain
from gitsync.yaml.scalars import ScalarError, json_decoder

TOO_LARGE = f"the file is larger than the limit of {limits.FILE_BYTES >> 20} MiB"

_MOST_PROBLEMS = 20  # per file
_SEPARATOR = re.compile(r"---(?<![^\n]---)[ \t]*(?:#[^\n]*)?\n")  # looking behind second keeps the search fast
_ONLY_DIRECTIVES = re.compile(r"(?>(?:(?:%YAML [^\n]*+|[ \t]*+(?:#[^\n]*+)?)\n)*)")
_JSON_START = re.compile(r"\s*[{\[]")
_NOT_SPACE = re.compile(r"\S")


@dataclass(eq=False, repr=False)  # the value may be secret
class Document:
    """One document's value, with where it came from, so that any message about it can name a file and a line."""

    value: Any
    file: str
    line: int
    warnings: tuple[Problem, ...] = ()
    encrypted: bool = False
    secret: tuple[FieldPath, ...] = ()  # the values that were ciphertext
    placeholders: tuple[FieldPath, ...] = ()  # those among them that were not decrypted
    # To find a field's line when asked: the text around the document, its first line, and the document's index in it.
    _place: tuple[str, int, int] = ("", 0, 0)
    random: RandomFields = ()  # the fields that differ from one build to the next

    @property
    def source(self) -> Location:
        return Location(self.file, self.line)

    def locate(self, path: FieldPath) -> Location:
        """`file:line` of a field, or of the nearest thing above it that the file spells out."""
        line, lines, value = self.line, self._lines, self.value
        for step in path:
            if isinstance(step, Item):
                items = value if isinstance(value, list) else []
                step = next((index for index, item in enumerate(items) if step.selects(item)), -1)
            if step not in lines:
                break
            offset, lines = lines[step]
            line, value = self._place[1] + offset, get(value, (step,))
        return Location(self.file, line)

    @cached_property
    def _lines(self) -> Lines:
        text, _, index = self._place
        # JSON allows tabs and escapes that YAML does not; neither moves a line.
        next_event = events_of(text.replace("\t", " ").replace("\\u", "_u"), inner_colons=True)
        try:
            return [lines_below(root, next_event) for root in roots(next_event)][index]
        except (YAMLError, Mistake, IndexError):
            return {}


def read_documents(data: bytes, file: str, note_aliases: Callable[[int], None] | None = None) -> list[Document]:
    """Every document that is not empty. Raises Refused with the first mistake of each broken one.

    `note_aliases` hears how many bytes the file's aliases copied, also if the file is refused.
    """
    if len(data) > limits.FILE_BYTES:
        raise Refused([Problem(TOO_LARGE, file, fault="over-limit")])
    reading, problems = _Reading(file), []
    for part, line in _parts(decode(data, file), file):
        try:
            reading.documents += reading.read(part, line)
        except Mistake as mistake:
            problems.append(Problem(mistake.message, Location(file, line + mistake.line), fault=mistake.fault))
        if reading.alias_bytes > limits.FILE_BYTES or len(problems) >= _MOST_PROBLEMS:
            break
    if note_aliases:
        note_aliases(reading.alias_bytes)
    if problems:
        raise Refused(problems)
    return reading.documents


def read_values(text: str) -> list[Any]:
    """The value of each document that is not empty, for text that is no file of its own."""
    return [document.value for document in read_documents(text.encode(errors="surrogatepass"), "the text")]


class _Decoder(Reader):
    def check_printable(self, data: Any) -> None:
        """Left to the parsers, because JSON allows characters that YAML does not."""


def decode_exactly(data: bytes, file: str) -> tuple[str, str]:
    """The text with its byte order mark and line ends, and the encoding that turns it into the same bytes again."""
    try:
        decoder = _Decoder(data)
    except ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        message = f"the text is not valid {error.encoding.upper()}; save the file as UTF-8"
        raise Refused([Problem(message, Location(file, line))]) from None
    return decoder.buffer.removesuffix("\0"), str(decoder.encoding)


def decode(data: bytes, file: str) -> str:
    """The text with Unix line ends and no byte order mark."""
    text = decode_exactly(data, file)[0].removeprefix("\ufeff").replace("\r\n", "\n")
    return text.replace("\n\ufeff---", "\n---")  # left by joining files with `cat`


def _parts(text: str, file: str) -> Iterator[tuple[str, int]]:
    """The text between `---` lines, each part with its first line's number. kubectl splits before it parses too."""
    line = 1
    most = 2 * limits.OBJECTS  # generators put an empty document beside each real one
    parts = _SEPARATOR.split(text if text.endswith("\n") else text + "\n", most + 1)
    if len(parts) > most + 1:
        raise _too_many_documents(file)
    for part in parts:
        yield part.removeprefix("\ufeff"), line
        line += part.count("\n") + 1


def _too_many_documents(file: str) -> Refused:
    message = f"the file holds more documents than the limit of {limits.OBJECTS:,} objects; split it into several Syncs"
    return Refused([Problem(message, file, fault="over-limit")])


class _Reading:
    def __init__(self, file: str) -> None:
        self.file = file
        self.documents: list[Document] = []
        self.alias_bytes = 0

    def read(self, text: str, first_line: int) -> list[Document]:
        not_json = None
        if _JSON_START.match(text):
            try:
                return self._all(self._json(text, first_line))
            except json.JSONDecodeError as error:
                not_json = Mistake(f"not valid JSON: {error.msg.removesuffix(' at').lower()}", error.lineno - 1)
        try:
            return from_events(text, lambda events: self._all(self._yaml(events, text, first_line)))
        except YAMLError as error:
            if _ONLY_DIRECTIVES.fullmatch(text):
                return []
            raise (not_json if not_json and self.file.lower().endswith(".json") else explain(error, text)) from None

    def _all(self, documents: Iterator[Document | None]) -> list[Document]:
        """Documents can follow each other without a `---` line of their own, so they are counted here too."""
        room = limits.OBJECTS - len(self.documents)
        found = list(islice(documents, room + 2))
        kept = [document for document in found if document]
        if len(found) > room + 1 or len(kept) > room:
            raise _too_many_documents(self.file)
        return kept

    def _yaml(self, next_event: NextEvent, text: str, first_line: int) -> Iterator[Document | None]:
        for index, root in enumerate(roots(next_event)):
            builder = Builder(next_event, self.alias_bytes)
            try:
                value = builder.value(root)
            finally:
                self.alias_bytes = builder.alias_bytes
            if value is None:
                yield None
            else:
                warnings = tuple(Problem(text, Location(self.file, first_line + at)) for text, at in builder.warnings)
                line = first_line + root.start_mark.line
                yield Document(value, self.file, line, warnings, _place=(text, first_line, index))

    def _json(self, text: str, first_line: int) -> Iterator[Document | None]:
        """One JSON value, or several in a row."""
        repeated: list[tuple[dict[str, Any], str]] = []

        def to_map(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            result = dict(pairs)
            if len(result) < len(pairs):
                repeated.extend((result, key) for key, count in Counter(key for key, _ in pairs).items() if count > 1)
            return result

        decoder = json_decoder(to_map)
        end = counted = line = 0
        while found := _NOT_SPACE.search(text, end):
            start = found.start()
            line, counted = line + text.count("\n", counted, start), start
            try:
                value, end = decoder.raw_decode(text, start)
                check_extent(*extent(value), line)
                orjson.dumps(value)
            except orjson.JSONEncodeError:
                raise Mistake("a \\u escape is half of a surrogate pair", line) from None
            except RecursionError:
                raise OverLimit(TOO_DEEP, line) from None
            except ScalarError as error:
                raise Mistake(str(error), line) from None
            if any(holder is value and key == "kind" for holder, key in repeated):
                raise Mistake(REPEATED_KIND, line)
            at = first_line + line
            warnings = tuple(Problem(repeated_key(key), Location(self.file, at)) for _, key in repeated)
            repeated.clear()
            yield None if value is None else Document(value, self.file, at, warnings, _place=(text[start:end], at, 0))
