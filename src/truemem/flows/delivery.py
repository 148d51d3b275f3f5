"""Sending a conversation its memories, and writing down what it was sent."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from truemem.context.render import tokens
from truemem.errors import StoreError
from truemem.flows.briefing import Audience, Briefer, Briefing
from truemem.flows.notes_context import NotesContext
from truemem.flows.projects import key_of
from truemem.flows.recalls import Recalls
from truemem.flows.workspace import Workspace
from truemem.log import log
from truemem.models import Record, Status, fingerprint
from truemem.store.conversations import Block, Progress

#: A prompt gets its memories even if that cannot be written down.
_TIMEOUT = 0.1
_UNSAVED_KEPT = 100
_ATTEMPTS = 3


class Courier:
    def __init__(self, workspace: Workspace, notes: NotesContext, recalls: Recalls) -> None:
        self._workspace = workspace
        self._notes = notes
        self._recalls = recalls
        #: Blocks that were sent while the store was locked. They must stay the same all the same.
        self._unsaved: dict[str, Block] = {}

    def preview(self, audience: Audience, prompt: str | None, just_said: Collection[str] = ()) -> Briefing:
        """With no prompt, only the standing block."""
        briefer = Briefer(self._workspace, self._notes, audience)
        briefing = briefer.standing(self._unsaved.get(audience.session))
        if prompt is not None:
            briefer.prompt(briefing, prompt, just_said=just_said)
        return briefing

    def deliver(self, audience: Audience, prompt: str | None, source: str, just_said: Collection[str] = ()) -> Briefing:
        for _ in range(_ATTEMPTS):
            briefing = self.preview(audience, prompt, just_said)
            if prompt is None and not briefing.rebuilt:
                break
            try:
                with self._workspace.db.transaction(timeout=_TIMEOUT, durable=False):
                    if self._is_outdated(briefing):
                        continue
                    self._write(audience, briefing, source, is_prompt=prompt is not None)
                self._unsaved.pop(audience.session, None)
            except StoreError as error:
                log.warning("cannot note what was sent", exc_info=error)
                self._hold(audience.session, briefing)
            break
        self._recalls.note(audience.session, briefing.recalled, source)
        return briefing

    def start_afresh(self, session: str) -> None:
        self._unsaved.pop(session, None)
        with self._workspace.transaction(durable=False):
            self._workspace.db.conversations.start_afresh(session)

    def told(self, session: str, fingerprints: Mapping[str, int]) -> None:
        """A tool's result has shown these memories, so they are not sent again, and are retracted if they change."""
        db = self._workspace.db
        with suppress(StoreError), db.transaction(timeout=_TIMEOUT, durable=False):
            db.conversations.touch(session, self._workspace.now())
            known = db.conversations.held_among(session, fingerprints)
            db.conversations.mark_sent(session, {id_: fingerprints[id_] for id_ in fingerprints.keys() - known})

    def retracted(self, session: str, memory_id: str) -> None:
        """A tool's result has told the agent to disregard it, so it is sent again if it is brought back."""
        db = self._workspace.db
        with suppress(StoreError), db.transaction(timeout=_TIMEOUT, durable=False):
            db.conversations.mark_lapsed(session, [memory_id])

    def sent(self, session: str) -> list[Record]:
        """The memories that a conversation was given and that still hold."""
        db = self._workspace.db
        records = db.records.get_many(db.conversations.sent(session)).values()
        live = (self._workspace.live(record) for record in records if record.status is Status.ACTIVE)
        return sorted(live, key=lambda record: -record.strength)

    def _hold(self, session: str, briefing: Briefing) -> None:
        if briefing.rebuilt:
            self._unsaved[session] = briefing.block
            if len(self._unsaved) > _UNSAVED_KEPT:
                del self._unsaved[next(iter(self._unsaved))]

    def _is_outdated(self, briefing: Briefing) -> bool:
        """Another process may have purged a memory since we read it, and its text must not be written back."""
        changes = self._workspace.db.revisions.changes(briefing.revision) if briefing.rebuilt else ()
        return any(memory_id in briefing.block.members for memory_id, _ in changes)

    def _write(self, audience: Audience, briefing: Briefing, source: str, *, is_prompt: bool) -> None:
        db, session, now = self._workspace.db, audience.session, self._workspace.now()
        before = briefing.progress
        if briefing.afresh:
            db.conversations.start_afresh(session)
        if briefing.dropped:
            db.conversations.mark_lapsed(session, briefing.dropped)
        if is_prompt:
            db.conversations.mark_unsent(session, briefing.withdrawn)
            db.conversations.mark_sent(session, {c.record.id: fingerprint(c.record.text) for c in briefing.added})
            added = before.added_tokens + tokens(briefing.addition)
            progress = Progress(briefing.revision, before.prompts + 1, added, briefing.notes_state)
        else:
            revision = briefing.revision if briefing.afresh else before.revision
            progress = before._replace(revision=revision, notes_state=briefing.notes_state)
        if briefing.rebuilt:
            db.conversations.save_block(session, briefing.block)
            db.conversations.mark_sent(session, briefing.block.members)
        db.conversations.save_progress(session, key_of(audience.project), progress, now)
        db.facts.note_activity(source, now, heard=False, captured=False, delivered=True)
