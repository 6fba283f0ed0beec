"""All that has happened in one sequence, in the order of the cluster's resourceVersions."""

from dataclasses import dataclass

from tests.soak.kinds import Json


@dataclass(frozen=True)
class Seen:
    """One version of an object, or its deletion, whoever brought that about."""

    body: Json
    is_deletion: bool = False

    @property
    def id(self) -> str:
        return f"{self.body['kind']}/{self.body['metadata']['name']}"

    @property
    def version(self) -> int:
        return int(self.body["metadata"]["resourceVersion"])


@dataclass(frozen=True)
class Committed:
    """`wanted` has each object that git declares. For an immutable one it gives the data, and otherwise None."""

    wanted: dict[str, Json | None]


@dataclass(frozen=True, eq=False)
class Hotfix:
    """A person's edit. Its value is used nowhere else, or it is None for a deleted key."""

    stem: str  # what the object's names have in common
    field: str
    value: str | None
    version: int  # of the person's write


@dataclass(frozen=True)
class GivenUp:
    """A person is about to do something that may end this edit."""

    hotfix: Hotfix


@dataclass(frozen=True)
class Removed:
    """A person is about to delete the object."""

    uid: str


@dataclass(frozen=True)
class Settled:
    """The cluster is as the last commit and the hotfixes say, so no earlier commit excuses anything from here on."""


Fact = Seen | Committed | Hotfix | GivenUp | Removed | Settled | str  # a text only tells the story


class History:
    """Facts may be added from any thread, and late: each kind of object has its own watch."""

    def __init__(self) -> None:
        self._facts: list[tuple[float, Fact]] = []

    def add(self, fact: Fact, newest: int = 0) -> None:
        """What has no version of its own comes after `newest`, the highest one that has been seen so far."""
        if isinstance(fact, Seen):
            self._facts.append((fact.version, fact))
        else:
            self._facts.append((fact.version - 0.25 if isinstance(fact, Hotfix) else newest + 0.5, fact))

    def in_order(self) -> list[Fact]:
        return [fact for _, fact in sorted(self._facts[:], key=lambda each: each[0])]

    def __len__(self) -> int:
        return len(self._facts)
