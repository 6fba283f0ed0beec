"""Writing one edit into a draft: each likely place is tried, until a new render proves one right."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

from gitsync.masking.text import scrub
from gitsync.model.caching import cached_property
from gitsync.model.desired import Desired
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import ABSENT, get, key_text
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import map_leaves, same
from gitsync.model.outcome import KeptEdit
from gitsync.model.secrecy import decoded
from gitsync.model.sync_object import SYNC
from gitsync.model.translation import MadeFrom
from gitsync.operations.capture.attempts import Places
from gitsync.operations.capture.draft import Draft, ParsedOnce
from gitsync.operations.capture.embedded import alone_in
from gitsync.operations.capture.kustomized import generator_of
from gitsync.operations.capture.places import Attempt
from gitsync.operations.capture.proof import Render, declared_value, prove
from gitsync.operations.capture.reasons import most_useful
from gitsync.operations.capture.result import (
    FromExpression,
    FromVariable,
    InTemplate,
    NotEncrypted,
    NotInGit,
    Overridden,
    Shared,
    Unmapped,
)
from gitsync.operations.capture.secrecy import is_credential, is_mask, is_secret
from gitsync.operations.capture.settings import Settings
from gitsync.operations.capture.sharing import Readers
from gitsync.operations.capture.spelling import lost_variable, spelt
from gitsync.operations.capture.translated import refuse_our_file, restated, untranslated
from gitsync.operations.capture.variables import Variables, uses_at
from gitsync.operations.capture.writes import Write, written
from gitsync.render.dialects.registry import way_back_of
from gitsync.render.files import Files
from gitsync.yaml.reader import decode_exactly


class Allowed(NamedTuple):
    shared: bool = False  # to change files that others read too
    credentials: bool = False  # to write in the clear what only looks like a credential


class Stage(NamedTuple):
    """The files with some edits written into them."""

    draft: Draft
    render: Render
    files: Mapping[KeptEdit, tuple[str, ...]]  # that each of those edits went into
    reached: Mapping[str, str] = {}  # what has changed for others too, with one of them


class Editor:
    """Takes a Stage and an edit, and gives the Stage that holds the edit too, or raises the reason why there is none.

    A Stage is never changed, so going back to an earlier one undoes everything since.
    """

    def __init__(
        self, start: Draft, own: Files, settings: Settings, readers: Readers, allowed: Allowed, *, in_git: bool = True
    ) -> None:
        """`own` are the files that the Sync renders. If they are `in_git`, they are those of `start`."""
        self.start, self.readers, self._in_git = start, readers, in_git
        self._own, self._options, self._settings, self._allowed = own, own.options, settings, allowed
        self._parsed = partial(ParsedOnce, options=own.options, parsed={})
        self._view: Callable[[Desired], Desired] = lambda desired: desired
        self._desired = lru_cache(maxsize=4)(settings.render)
        self._rendered = lru_cache(maxsize=4)(self._render)
        self.lone_edits: list[KeptEdit] = []  # each is a whole change, so another's write may bring it along
        self.hidden: list[str] = []  # live values that no reason may quote

    def stage_of(self, draft: Draft) -> Stage:
        """Raises Refused if it does not render."""
        return Stage(draft, self._rendered(draft), {})

    def restated(self, draft: Draft, made_from: MadeFrom, writes: Sequence[Write]) -> Stage:
        """With the writes, which are for a Sync or a Chart that a dialect has made, said in its resource."""
        assert self._options.spec
        return restated(self._of_resources, way_back_of(self._options.spec.dialect), draft, made_from, writes)

    @cached_property
    def _of_resources(self) -> "Editor":
        """What it is asked to write has been judged already, and may repeat much that its file holds."""
        allowed = self._allowed._replace(credentials=True)
        editor = Editor(self.start, self._own, self._settings, self.readers, allowed, in_git=self._in_git)
        editor._view, editor._desired, editor.hidden = untranslated, self._desired, self.hidden
        return editor

    def as_written(self, stage: Stage, edit: KeptEdit) -> Sequence[KeptEdit]:
        """A settings file is written whole, comments and all. If something in it may be left, it goes key by key."""
        manifest = stage.render.manifests.get(stage.render.key_of(edit))
        if not edit.parts or manifest is None or same(declared := declared_value(manifest, edit), edit.value):
            return [edit]
        has_own_change = not same(declared, declared_value(edit.manifest, edit))
        suspect = is_secret(edit) or (not self._allowed.credentials and is_credential(edit, declared))
        is_mixed = (suspect and not all(map(is_secret, edit.parts))) or uses_at(manifest, edit)
        return edit.parts if edit.conflict or has_own_change or is_mixed or any(map(is_mask, edit.parts)) else [edit]

    def with_edit(self, stage: Stage, edit: KeptEdit) -> Stage:
        if edit.conflict:
            keep = f"gitsync resolve {self._options.sync.name} {edit.id} --take live"
            raise Unmapped("git has changed it too", f"to keep the edit, first run `{keep}`")
        manifest = stage.render.manifests.get(stage.render.key_of(edit))
        if manifest is None:
            raise Unmapped("these files do not declare the object", "capture into a checkout of the Sync's ref")
        declared = declared_value(manifest, edit)
        if same(declared, edit.live_value):
            return stage
        if not same(declared, declared_value(edit.manifest, edit)):
            raise Unmapped(f"{manifest.source} has its own change to this field", "choose between the two by hand")
        if is_mask(edit):
            raise Unmapped("the live value is a mask that gitsync printed", "put the real value into the cluster first")
        suspect = not self._allowed.credentials and is_credential(edit, declared)
        failures: list[GitsyncError] = []
        for attempt in self._attempts(stage, edit, alone_in(get(manifest.body, edit.field), edit), failures):
            try:
                return self._try(stage, attempt, edit, secret=suspect or is_secret(edit))
            except GitsyncError as error:
                failures.append(error)
        if suspect and not is_secret(edit) and any(isinstance(each, NotEncrypted) for each in failures):
            raise Unmapped(
                "it looks like a credential", "keep it in a file that SOPS encrypts, or pass --allow-credentials"
            )
        raise most_useful(failures) if failures else Unmapped(f"no field near {manifest.source} sets it")

    def _attempts(
        self, stage: Stage, edit: KeptEdit, alone: KeptEdit, failures: list[GitsyncError]
    ) -> Iterator[Attempt]:
        """What produced the field comes first, and a new patch in the Sync's overlay last."""
        spec, manifest = self._settings.spec(stage.draft), stage.render.manifests[stage.render.key_of(edit)]
        places = Places(self._files(stage.draft), self.readers, stage.render, alone, spec)
        yield from self._in_variables(stage, edit, failures)
        for route in (places.where_the_overlay_sets_it, places.in_files, places.on_top_in_overlay):
            if route == places.on_top_in_overlay and (
                places.is_made or not _calls_for_overlay(spec, uses_at(manifest, edit), failures)
            ):
                return
            try:
                for attempt in filter(None, route()):
                    is_filled_in = (
                        spec.get("substitute") and not attempt[0].made_from
                    )  # its resource's Editor spells it
                    yield from self._spellings(stage, attempt, edit) if is_filled_in else [attempt]
            except Unmapped as error:
                failures.append(error)

    def _in_variables(self, stage: Stage, edit: KeptEdit, failures: list[GitsyncError]) -> Iterator[Attempt]:
        """A render with the new value shows whether a variable produced the field, and whether it produces others."""
        variables = Variables(self._settings, stage.draft, stage.render)
        for guess in variables.guesses(edit):
            own, first = variables.in_own_vars(guess), variables.where_it_is_set(guess, self._files(stage.draft))
            try:
                self._prove(stage, stage.draft, [first or own] if guess.secret else [own], edit)
            except Overridden:
                continue
            except Unmapped as error:
                failures.append(FromVariable(guess.name, f", and {error.cause}"))
                continue
            if guess.secret:
                yield [replace(first or own, secret=True, sealable=True)]
            else:
                yield from ([write] for write in (first, own) if write)

    def _spellings(self, stage: Stage, attempt: Attempt, edit: KeptEdit) -> Iterator[Attempt]:
        """A `$` is escaped. If that does not give it back, then nothing is filled in at that place."""
        rendered = get(stage.render.manifests[stage.render.key_of(edit)].body, edit.field)
        if edit.id.type == SECRET and isinstance(rendered, str):
            rendered = decoded(rendered) or rendered
        escaped = [replace(each, value=spelt(each.value, self._now_at(stage, each), rendered)) for each in attempt]
        yield from (escaped, attempt) if escaped != attempt else (attempt,)

    def _now_at(self, stage: Stage, write: Write) -> Any:
        """What the write replaces, as it is written."""
        if write.into:
            return get(self._settings[write.into].body(stage.draft), write.path)
        files = self._files(stage.draft)
        if not write.path:
            return decode_exactly(files.raw([write.file])[write.file], write.file)[0]
        documents = files.documents(write.file)[write.document :]
        return get(documents[0].value, write.path) if documents and write.position is None else ABSENT

    def _try(self, stage: Stage, attempt: Attempt, edit: KeptEdit, *, secret: bool) -> Stage:
        draft, reached, to_settings, to_resource = stage.draft, dict(stage.reached), [], []
        for write in attempt:
            value = self._with_generator_names(write.value, stage)
            write = replace(write, value=value, secret=write.secret or (secret and edit.live_value is not ABSENT))
            if write.made_from:
                to_resource.append(write)
                continue
            reached |= self._check(stage, write, edit)
            if write.into:
                to_settings.append(write)
            else:
                data = written(draft.read([write.file])[write.file], write, self._options)
                draft = draft.with_files({write.file: data})
        if to_resource and (made_from := to_resource[0].made_from):
            said = self.restated(draft, made_from, to_resource)
            draft, reached = said.draft, reached | dict(said.reached)
        if to_settings:
            self._prove(stage, draft, to_settings, edit)
            above = self._settings.written(draft, to_settings)
            draft, reached = above.draft, reached | dict(above.reached)
        after, proved = self._prove(stage, draft, (), edit, [write.into for write in to_settings])
        changed = tuple(file for file, data in draft.changed.items() if stage.draft.read([file])[file] != data)
        draft = stage.draft.with_files(draft.read(changed))
        return Stage(draft, after, {**stage.files, **dict.fromkeys(proved, changed)}, reached)

    def _check(self, stage: Stage, write: Write, edit: KeptEdit) -> dict[str, str]:
        """Raises if the write may not be made. Gives what it changes for others too."""
        names = {use.name for use in stage.render.variables_of(edit)} if edit.live_value is not ABSENT else ()
        if names and (name := lost_variable(self._now_at(stage, write), write.value, names)):
            raise FromVariable(name, f", and {write.file or 'the Sync'} would no longer use that")
        place, reader = write.file, ""
        if write.into is None:
            if self._options.has_dialect:
                refuse_our_file(write)
            if not self._in_git:
                raise NotInGit(f"{write.file} lies in an OCI artifact, which cannot be changed")
            # A child that reads the file of its own declaration is no bystander to a change of that.
            child = f"the Sync {edit.id.namespace}/{edit.id.name}" if edit.id.type == SYNC else ""
            reader = self.readers.other_reader(write.file, child)
        elif write.secret and write.value is not ABSENT and not write.sealable:
            cause = f"the value is secret, and a {write.into.kind} holds it in the clear"
            raise NotEncrypted(cause, "take it from a Secret in varsFrom")
        elif write.into.type != SYNC:
            key, text = str(write.path[-1]), key_text(write.value)
            text = decoded(text) or "" if write.into.type == SECRET else text
            place, reader = f"the key {key} of {write.into}", self._settings.other_user(write.into, key, text)
        if reader and not self._allowed.shared:
            raise Shared(place, reader)
        return {place: reader} if reader else {}

    def _prove(
        self,
        stage: Stage,
        draft: Draft,
        trying: Sequence[Write],
        edit: KeptEdit,
        settings: Sequence[ObjectId | None] = (),
    ) -> tuple[Render, list[KeptEdit]]:
        """The Sync may itself declare the `settings` that have changed. Their own proof has been given."""
        try:
            after = self._render(draft, trying) if trying else self._rendered(draft)
        except GitsyncError as error:
            raise Unmapped(f"the files would no longer render: {scrub(str(error), self.hidden)}") from None
        if self._options.has_dialect and (values := stage.render.values_of(edit)):  # the edit may have gone into them
            settings = [*settings, values.declared]
        return after, prove(stage.render, after, edit, self.lone_edits, settings)

    def _with_generator_names(self, value: Any, stage: Stage) -> Any:
        """A file names a generated object as its generator does, so that kustomize keeps the hash up to date."""

        def plain(text: Any) -> Any:
            for manifest in stage.render.generated if isinstance(text, str) else ():
                if manifest.declared.name in text:
                    name = generator_of(self._files(stage.draft), manifest)
                    text = text.replace(manifest.declared.name, name)
            return text

        return map_leaves(value, plain)

    def _files(self, draft: Draft) -> Files:
        return self._parsed(draft if self._in_git else self._own.tree)

    def _render(self, draft: Draft, trying: Sequence[Write] = ()) -> Render:
        desired = self._settings.render(draft, trying) if trying else self._desired(draft)
        return Render(self._view(desired), self._options.target_namespace)


def _calls_for_overlay(spec: Mapping[str, Any], uses: Sequence[object], failures: Sequence[GitsyncError]) -> bool:
    """A patch would hide a file that is the Sync's alone, or freeze what an expression reads from the cluster."""
    if any(isinstance(each, InTemplate) or (isinstance(each, FromExpression) and not uses) for each in failures):
        return False
    return bool(spec.get("overlay") or uses or any(isinstance(each, Shared | NotInGit) for each in failures))
