"""Telling the Mask what a pass knows: which values are secret, and which text is git's own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from gitsync.engine.access import Access
from gitsync.engine.holdings import Holdings
from gitsync.engine.memory import Memory
from gitsync.masking.mask import Mask
from gitsync.masking.secrets import Copy, Holder, Secrets
from gitsync.masking.stated import COMPUTED, Stated, words_of
from gitsync.masking.text import as_bytes, without_credentials
from gitsync.model.desired import Desired, Manifest
from gitsync.model.fields import parse_path
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import dumps
from gitsync.model.kinds import RepoConfig
from gitsync.model.release import Wanted
from gitsync.model.secrecy import scalars
from gitsync.plan.steps import Step
from gitsync.render.values import masked
from gitsync.report.reporting import PassResult
from gitsync.state.records import Record


class PassMask(Mask):
    """The Mask of one pass. Each entry goes through it before it is remembered, and the result as the pass ends.

    It sends no request: it knows the Secrets that the pass has read anyway.
    """

    def __init__(self, memory: Memory, access: Access) -> None:
        self._memory, self._access = memory, access
        self._revisions: list[Desired] = []
        self._replaced: list[Holder] = []
        self._is_review = False
        super().__init__(self._all_holders, Stated(self._gits_copies, self._words, self._typed), memory.secrets)

    def add(self, desired: Desired) -> None:
        """A revision that the pass works on. In a review, that is a mix of both sides, and so neither's word."""
        if not self._is_review:
            self._revisions.append(desired)
            self.renew(Stated(self._gits_copies, self._words, self._typed))

    def refuse(self, manifests: tuple[Manifest, ...]) -> None:
        """The objects of a revision that does not render, as far as they were read."""
        self.add(Desired(manifests, RepoConfig(), ()))

    def review(self, base: Desired, head: Desired) -> None:
        """For a pull request, both sides of which were rendered with placeholders."""
        self.add(base)
        self.leaves_cluster = self._is_review = True
        self._replaced += map(Copy.of, head.manifests)
        self.renew(proposed=Stated.by(head))

    def before_write(self, step: Step) -> None:
        """The old values of an object stay secret for the rest of the pass."""
        if step.live and (step.id.type == SECRET or step.secret.paths):
            record = self._memory.state.get(step.id)
            self._replaced += [_base(step.id, record)] if record.base else []
            self._replaced += [_live(step.id, dumps(step.live), record)] if step.id.type == SECRET else []

    def finish(self, result: PassResult) -> PassResult:
        """A value may have become secret after an entry that shows it was made, even in an earlier pass."""
        memory = self._memory
        self.renew()
        entries = dict(result.entries)
        telling = [entry for entry in entries.values() if not entry.is_bare]
        if telling and memory.masked_at != self.secrets.changes:
            for entry in telling:
                entries[entry.id] = self.shown(entry)
                if (known := memory.entries.get(entry.id)) and (shown := self.shown(known)) is not known:
                    memory.remember(entry.id, shown, memory.state.get(entry.id))
            memory.masked_at = self.secrets.changes
        rest = self.shown(replace(result, entries={}, wanted=Wanted()))  # what was wanted is git's own
        return replace(rest, entries=entries, wanted=result.wanted)

    def without_guesses(self) -> Mask:
        """It takes no value for a secret merely because someone typed it into a Chart's live values."""
        holders = [each for each in self._all_holders() if not (isinstance(each, Copy) and each.base)]
        return Mask(lambda: holders, Stated(self._gits_copies, self._words, self._typed))

    def _gather(self, secrets: Secrets) -> None:
        """Only from what has changed since the last time, so that a small change to a large Sync stays cheap."""
        now = self._holdings()
        if secrets.is_crowded:
            secrets.update(self._holders_in(now))
        else:
            secrets.add(self._holders_in(now.since(self._memory.gathered)))
        self._memory.gathered = now

    def _all_holders(self) -> Iterator[Holder]:
        return self._holders_in(self._holdings())

    def _holdings(self) -> Holdings:
        manifests = tuple(desired.manifests for desired in self._revisions)
        return Holdings(manifests, self._memory.state.records.copy(), self._memory.live.known(SECRET))

    def _holders_in(self, holdings: Holdings) -> Iterator[Holder]:
        memory = self._memory
        yield from self._replaced
        for of_revision in holdings.manifests:
            manifests = (each for manifest in of_revision for each in (manifest, *manifest.twins))
            yield from (Copy.of(m) for m in manifests if m.secret or m.declared.kind == "Secret")
        for id, stored in holdings.records.items():
            if id.kind == "Secret" or stored.secret:
                yield from (_base(id, record) for record in (stored, stored.intent) if record and record.base)
        yield from self._live_copies(holdings.live_secrets)
        yield from map(as_bytes, memory.state.passwords.values.values())
        yield from memory.expander.values_read(secret=True)
        yield from self._access.values_read

    def _live_copies(self, secrets: Mapping[ObjectId, bytes]) -> Iterator[Copy]:
        return (_live(id, raw, self._memory.state.get(id)) for id, raw in secrets.items())

    def _gits_copies(self) -> Iterator[Copy]:
        spec = self._access.sync.spec
        if spec.substitute and spec.vars_from:  # then any object may be computed
            manifests = (manifest for desired in self._revisions for manifest in desired.manifests)
            yield from (
                Copy.of(each)._replace(origin="template" if each.variables else each.origin) for each in manifests
            )
            return
        for id, record in self._memory.state.records.items():
            # A computed base may repeat a value that the cluster gave it then, and that nothing tells of any more.
            if record.base and record.origin not in COMPUTED:
                yield _base(id, record)
        yield from (Copy.of(manifest) for desired in self._revisions for manifest in desired.manifests)

    def _words(self) -> Iterator[str]:
        yield str(self._memory.sync)
        sync = self._access.sync
        plain = masked({"spec": sync.body.get("spec")}, map(parse_path, sync.spec.secret_fields))
        yield from map(without_credentials, scalars(plain))
        yield from map(str, self._memory.state.records)
        yield from (word for desired in self._revisions for word in words_of(desired))

    def _typed(self) -> Iterator[str]:
        yield from (value.decode(errors="replace") for value in self._memory.expander.values_read(secret=False))
        copies = self._live_copies(self._memory.live.known(SECRET))
        yield from (text for copy in copies if copy.base for text in copy.edits())


def _base(id: ObjectId, record: Record) -> Copy:
    return Copy(id, record.base, record.origin, tuple(map(parse_path, record.secret)))


def _live(id: ObjectId, raw: bytes, record: Record) -> Copy:
    if record.origin == "values" and record.base:
        return _base(id, record)._replace(raw=raw, base=record.base)
    return Copy(id, raw, "values" if id.name.endswith(".values") and not record.base else "file")
