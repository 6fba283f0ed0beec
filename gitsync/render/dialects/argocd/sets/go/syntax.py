"""Parsing a Go template."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from gitsync.render.dialects.argocd.sets.go.values import TemplateError

_SPACE = " \t\r\n"
_OPENING = re.compile(r"\{\{(?P<trim>-[ \t\r\n])?(?P<comment>/\*.*?(?:\*/|\Z))?", re.DOTALL)
_CLOSING = re.compile(r"(?P<trim>[ \t\r\n]++-)?\}\}")
_FIELDS = r"(?P<fields>(?>(?:\.[^\W\d]\w*+)*))"
_TOKEN = re.compile(
    r"""(?P<space>[ \t\r\n]++)|(?P<string>"(?>(?:[^"\\\n]++|\\.)*)"|`[^`]*+`)|(?P<char>'(?>(?:[^'\\\n]++|\\.)+)')"""
    r"|(?P<number>[+-]?\.?\d(?>(?:[eE][+-]|[\w.])*))|(?P<mark>:=|[=|(,])"
    rf"|(?P<head>\$\w*+|[^\W\d]\w*+|\)|\.(?![^\W\d])|(?=\.)){_FIELDS}"
)
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|([0-3][0-7]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))")
_ESCAPED = dict(zip(b"abfnrtv\\\"'", b"\a\b\f\n\r\t\v\\\"'", strict=True))
_CONSTANTS = {"true": True, "false": False, "nil": None}


@dataclass(frozen=True, slots=True)
class Term:
    """A constant, a `function` or `variable` by its name (the dot is one), or a `pipeline`; then fields of it."""

    kind: str
    value: Any
    fields: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Pipeline:
    commands: list[list[Term]]
    variables: list[str]
    assigns: bool  # with `=`, to variables that exist


@dataclass(frozen=True, slots=True)
class Action:
    keyword: str  # empty for one that prints
    pipeline: Pipeline | None = None
    body: "list[Node]" = field(default_factory=list)
    otherwise: "list[Node]" = field(default_factory=list)
    name: str = ""  # of the template that it calls


Node = str | Action


@dataclass(frozen=True, slots=True)
class Template:
    nodes: list[Node]
    defined: dict[str, list[Node]]
    functions: set[str]


@lru_cache(maxsize=4096)
def parse(text: str) -> Template:
    parser = _Parser(text)
    nodes, ending = parser.nodes()
    if ending:
        raise TemplateError(f"it has a stray {{{{{ending}}}}}")
    return Template(nodes, parser.defined, parser.functions)


def _pieces(text: str) -> Iterator[str | list[Term]]:
    """Plain texts, and the tokens of each action, last one first."""
    at, trim = 0, False
    while True:
        opening = _OPENING.search(text, at)
        plain = text[at : opening.start() if opening else None]
        plain = plain.lstrip(_SPACE) if trim else plain
        yield plain.rstrip(_SPACE) if opening and opening["trim"] else plain
        if not opening:
            return
        at, tokens = opening.end(), []
        while not (closing := _CLOSING.match(text, at)):
            if opening["comment"] or not (token := _TOKEN.match(text, at)):
                line = text.count("\n", 0, opening.start()) + 1
                raise TemplateError(f"the {{{{ in its line {line} is not closed, or holds a character that Go refuses")
            at = token.end()
            tokens += [] if token["space"] else [_term(token)]
        at, trim = closing.end(), bool(closing["trim"])
        if not opening["comment"]:
            yield tokens[::-1]


def _term(token: re.Match[str]) -> Term:
    if text := token["string"]:
        return Term("constant", text[1:-1].replace("\r", "") if text[0] == "`" else _unquoted(text))
    if token["char"] or token["number"]:
        return Term("constant", _number(token[0]))
    head, fields = token["mark"] or token["head"] or ".", tuple((token["fields"] or "").split(".")[1:])
    if head in _CONSTANTS:
        return Term("constant", _CONSTANTS[head], fields)
    kind = "mark" if token["mark"] or head == ")" else "variable" if head[0] in "$." else "function"
    return Term(kind, head, fields)


def _unquoted(text: str) -> str:
    def plain(found: re.Match[bytes]) -> bytes:
        if found[1] or found[2]:
            return bytes([int(found[1], 16) if found[1] else int(found[2], 8)])
        return bytes([_ESCAPED[found[5][0]]]) if found[5] else chr(int(found[3] or found[4], 16)).encode()

    try:
        return _ESCAPE.sub(plain, text[1:-1].encode()).decode(errors="replace")
    except (KeyError, ValueError):
        raise TemplateError(f"the string {text} has an escape that Go does not know; double the backslash") from None


def _number(text: str) -> int | float:
    try:
        if text[0] == "'":
            return ord(_unquoted(text))
        if re.fullmatch(r"[+-]?0[0-9_]+", text):
            return int(text, 8)
        return float(text) if re.fullmatch(r"[^xX]*[.eE].*", text) else int(text, 0)
    except (TypeError, ValueError):
        raise TemplateError(f"{text} is not a number") from None


class _Parser:
    def __init__(self, text: str) -> None:
        self._pieces = _pieces(text)
        self._tokens: list[Term] = []
        self.defined: dict[str, list[Node]] = {}
        self.functions: set[str] = set()

    def nodes(self) -> tuple[list[Node], str]:
        """Up to an `else` or an `end`, and which it was."""
        nodes: list[Node] = []
        for piece in self._pieces:
            if isinstance(piece, str):
                nodes += [piece] if piece else []
                continue
            self._tokens = piece
            if ending := self._take("function", "else", "end"):
                return nodes, ending
            if keyword := self._take("function", "if", "with", "range"):
                nodes.append(self._branch(keyword))
            elif keyword := self._take("function", "define", "block", "template"):
                nodes += self._named(keyword)
            elif keyword := self._take("function", "break", "continue"):
                nodes.append(Action(keyword))
            else:
                nodes.append(Action("", self._pipeline()))
        return nodes, ""

    def _take(self, kind: str, *values: str) -> str:
        is_next = self._tokens and self._tokens[-1].kind == kind and self._tokens[-1].value in values
        return str(self._tokens.pop().value) if is_next else ""

    def _branch(self, keyword: str) -> Action:
        pipeline = self._pipeline()
        body, ending = self.nodes()
        otherwise: list[Node] = []
        if ending == "else":
            if keyword != "range" and self._take("function", keyword):
                return Action(keyword, pipeline, body, [self._branch(keyword)])
            otherwise, ending = ([], "") if self._tokens else self.nodes()
        self._expect_end(keyword, ending)
        return Action(keyword, pipeline, body, otherwise)

    def _named(self, keyword: str) -> list[Node]:
        if not self._tokens or (name := self._tokens.pop()).kind != "constant" or not isinstance(name.value, str):
            raise TemplateError(f"{{{{{keyword}}}}} needs a name in quotes")
        call = Action("template", self._pipeline() if self._tokens else None, name=name.value)
        if keyword != "template":
            self.defined[name.value], ending = self.nodes()
            self._expect_end(keyword, ending)
        return [] if keyword == "define" else [call]

    def _expect_end(self, keyword: str, ending: str) -> None:
        if ending != "end" or self._tokens:
            raise TemplateError(f"its {{{{{keyword}}}}} has no matching {{{{end}}}}")

    def _pipeline(self, *, nested: bool = False) -> Pipeline:
        variables, sign = self._declaration()
        commands: list[list[Term]] = [[]]
        while self._tokens and (self._tokens[-1].kind, self._tokens[-1].value) != ("mark", ")"):
            if self._take("mark", "|"):
                commands.append([])
            elif self._take("mark", "("):
                commands[-1].append(Term("pipeline", self._pipeline(nested=True), self._tokens.pop().fields))
            elif (term := self._tokens.pop()).kind == "mark":
                raise TemplateError(f"it has a stray {term.value}")
            else:
                commands[-1].append(term)
                self.functions.update([term.value] if term.kind == "function" else ())
        if bool(self._tokens) != nested:
            raise TemplateError("its parentheses do not match")
        if len(commands) > 1 and not commands[-1]:
            commands.pop()
        if not all(commands):
            raise TemplateError("an action lacks its value")
        return Pipeline(commands, variables, sign == "=")

    def _declaration(self) -> tuple[list[str], str]:
        ahead = [term.value if term.kind == "mark" else term.kind for term in self._tokens[:-5:-1]]
        for names in (["variable"], ["variable", ",", "variable"]):
            if ahead[: len(names) + 1] in ([*names, ":="], [*names, "="]):
                taken = [self._tokens.pop().value for _ in range(len(names) + 1)]
                return taken[:-1:2], taken[-1]
        return [], ""
