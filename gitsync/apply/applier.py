"""Carrying out a Plan for real, or not at all."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from gitsync.apply.results import Result, Status
from gitsync.apply.writer import LeaseLost, Writer
from gitsync.kube.errors import ApiError, Unreachable
from gitsync.model.errors import GitsyncError, Problem
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dumps_in_order
from gitsync.model.progress import Progress
from gitsync.plan.steps import Moved, Plan, Step
from gitsync.state.records import aim_at
from gitsync.state.store import State
from gitsync.tools.parallel import for_each


class Applier(ABC):
    """Carries out a Plan, and returns what came of each Step.

    It decides nothing: an object that has moved or was refused is only reported, and the engine plans it again. If
    the cluster goes out of reach or the Lease is lost, the writes that have not begun get no Result.
    """

    status: Status  # of a write that went well
    activity = "checking"

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._counter, self._total = itertools.count(1), 0
        self.warnings: list[Problem] = []  # about the writes so far

    def carry_out(self, plan: Plan) -> list[Result]:
        results = [Result(step, Status.NO_WRITE) for step in plan.steps if not step.verb]
        writes = [step for step in plan.steps if step.verb]
        if writes:
            self._total += len(writes) + len(plan.namespaces)
            self.save_ahead(writes)
            with suppress(Unreachable, LeaseLost):
                self._write_all(plan.namespaces, results)
                self._write_all(writes, results)
        return results

    def save_ahead(self, writes: Sequence[Step] = ()) -> None:  # noqa: B027 - only real writes need it
        """Saves what a kill during these writes must not lose."""

    @abstractmethod
    def _write(self, step: Step) -> Json | None:
        """The object afterwards. It is called from many threads at once."""

    def _write_all(self, steps: Sequence[Step], results: list[Result]) -> None:
        found: dict[ObjectId, Result] = {}

        def write(step: Step) -> None:
            try:
                if step.error:  # its intent was saved all the same, as that may become the only copy of some edits
                    raise GitsyncError(step.error)
                reply = self._write(step)
            except Moved:
                found[step.id] = Result(step, Status.MOVED)
            except (Unreachable, LeaseLost) as error:
                found[step.id] = Result(step, Status.INTERRUPTED, error=error)
                raise
            except GitsyncError as error:
                found[step.id] = Result(step, Status.FAILED, error=error)
            else:
                raw = dumps_in_order(reply) if reply else b""
                found[step.id] = Result(step, self.status, raw)
                self._progress(self.activity, next(self._counter), self._total)

        try:
            for_each(write, steps)
        finally:
            results += (found[step.id] for step in steps if step.id in found)


class WritingApplier(Applier):
    """Writes for real. Before any write, its intent is saved, together with new passwords and Reactions' progress."""

    status, activity = Status.WRITTEN, "writing"

    def __init__(self, writer: Writer, state: State, progress: Progress) -> None:
        super().__init__(progress)
        self._writer, self._state, self.warnings = writer, state, writer.warnings

    def carry_out(self, plan: Plan) -> list[Result]:
        results = super().carry_out(plan)
        for id in (result.step.id for result in results if _was_turned_down(result)):
            self._state.put(id, self._state.get(id).not_landed())
        return results

    def save_ahead(self, writes: Sequence[Step] = ()) -> None:
        for step in writes:
            stored = self._state.get(step.id)
            if step.record and step.verb != "delete" and step.record.write_id != stored.write_id:
                intent = replace(step.record, entry=None, intent=None, aimed_at=aim_at(step.live))
                self._state.put(step.id, replace(stored.recovered(step.live), intent=intent))
        self._state.save(intents_only=True)

    def _write(self, step: Step) -> Json | None:
        return self._writer.write(step)


def _was_turned_down(result: Result) -> bool:
    """A server that fails may have stored the write all the same."""
    is_in_doubt = isinstance(result.error, ApiError) and result.error.code >= 500
    return result.status in (Status.MOVED, Status.FAILED) and not is_in_doubt


class ObservingApplier(Applier):
    """Sends nothing, not even a dry run, since a Sync that only observes may lack the right to write."""

    status = Status.OBSERVED

    def carry_out(self, plan: Plan) -> list[Result]:
        # A Namespace that git does not declare has no record, so its entry would come and go from pass to pass.
        return super().carry_out(replace(plan, namespaces=()))

    def _write(self, step: Step) -> Json | None:
        return step.result
