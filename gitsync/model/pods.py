"""A workload's pods and Warning Events, as they may be shown. They hold nothing that a container has written."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Container:
    name: str
    state: str
    restarts: int
    last_exit: str  # such as "OOMKilled, exit 137"; empty if it has never ended


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    state: str  # as in kubectl's STATUS column
    ready: str  # such as "1/2"
    restarts: int
    created: str
    is_new: bool | None  # of the workload's current revision; None if it has no revisions, or they cannot be read
    is_failing: bool
    cause: str  # why it does not work, if it says so; a pod that only waits for a node has one too
    containers: tuple[Container, ...]  # the init containers come first


@dataclass(frozen=True, slots=True)
class WarningEvent:
    object: str
    reason: str
    message: str
    count: int
    time: str


@dataclass(frozen=True, slots=True)
class Pods:
    pods: tuple[Pod, ...] = ()
    more: int = 0  # how many pods were left out
    warnings: tuple[WarningEvent, ...] = ()  # the latest first
    refused: tuple[str, ...] = ()  # a sentence for each thing that the reader's rights did not suffice for
