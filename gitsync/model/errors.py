"""Errors that are shown to people. Their text never holds a secret value."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    source: str = ""  # "apps/db.yaml:12", from the repository's root

    def __str__(self) -> str:
        return f"{self.source}: {self.message}" if self.source else self.message


class GitsyncError(Exception):
    """An expected failure: says the cause and the remedy, and prints without a traceback.

    `reason` is the CamelCase word that goes into the Sync's conditions.
    """

    reason = "Failed"

    def __init__(self, message: str, *, source: str = "", reason: str = "") -> None:
        self.problems: tuple[Problem, ...] = (Problem(message, source),)
        self.reason = reason or self.reason
        super().__init__(message)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Refused(GitsyncError):
    """A revision that cannot be applied, with everything that is wrong in it."""

    reason = "RenderFailed"

    def __init__(self, problems: Iterable[Problem], *, reason: str = "") -> None:
        super().__init__("", reason=reason)
        self.problems = tuple(dict.fromkeys(problems))


class UsageError(GitsyncError):
    """The command line is wrong: exit status 2."""

    reason = "Usage"
