"""One conversation. The API and every host go through this, so that all behave alike."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from truemem.arguments import as_text
from truemem.config import Config
from truemem.context import render
from truemem.context.delivery import DeliveryBuilder
from truemem.context.notes import NotesContext
from truemem.context.recalls import RecallCounter
from truemem.context.sent import Delivery, is_outdated, record_delivery, sent_form
from truemem.errors import InputError, PausedError, StoreError
from truemem.log import log
from truemem.memories import edit, query
from truemem.memories.operation import Operation
from truemem.memories.spool import Message, Spool
from truemem.models import Advice, HostTraits, Kind, Memory, Outcome, Record, Scope, Status
from truemem.paths import Folder, is_reflection_folder

if TYPE_CHECKING:
    from truemem.archive.reading import ArchiveView
    from truemem.memories.backing import Backing
    from truemem.memories.observe import Typed

_LIST_WORDS = frozenset({"list-memories", "list-memory", "show-memory"})
#: A host waits 300 ms for us. After this long, a message is left in the spool.
_SAVE_TIMEOUT = 0.15
#: A prompt gets its memories even if that cannot be recorded.
_RECORD_TIMEOUT = 0.1
_ATTEMPTS = 3
_MOST_CLOSE = 3


class EngineParts(Protocol):
    """What a conversation, and doctor, use of the engine."""

    config: Config
    source: str
    spool: Spool
    recalls: RecallCounter

    @property
    def notes_context(self) -> NotesContext: ...

    def now(self) -> datetime: ...

    def view_archive(self, op: Operation) -> "ArchiveView | None": ...

    def read(
        self, project: Folder | None = None, *, allow_paused: bool = False, keep_recalls_of: str | None = None
    ) -> AbstractContextManager[Operation]: ...


class Turn(Struct):
    """The answer to one prompt."""

    #: Empty while memory is paused or off. None after a fault.
    standing: str | None = ""
    addition: str = ""
    #: The store had no block for this conversation, and now has this one.
    is_first_block: bool = False
    #: Those in the block and in the addition.
    memories: list[Record] = []
    outcomes: Sequence[Outcome] = ()
    #: Faults, worded for the user.
    notices: list[str] = []
    #: The fault that left the prompt without memory.
    error: StoreError | None = None


class Conversation(Struct, frozen=True):
    """A handle on a conversation whose state is in the store, so a host may make one for each event."""

    _engine: EngineParts
    session: str
    #: Any folder in the project.
    project: Folder | None
    subagent: bool
    #: A sub-agent's parent conversation.
    parent: str | None
    traits: HostTraits

    def prompt(self, text: str, typed: bool = True, *, requests_only: bool = False) -> Turn:
        """Save what is lasting in a message, and say what to send with it. A fault of the store becomes a notice.

        With `requests_only`, for a script's prompt, nothing is saved but an explicit request to remember.
        """
        text, turn = as_text("prompt", text), Turn()
        wants_list = typed and len(text) < 40 and text.strip().lower() in _LIST_WORDS
        unsaved = None
        if typed and not (self.subagent or wants_list):
            from truemem.memories.observe import read_message

            unsaved = read_message(text, self.project, self.session, self._engine.source, self._engine.now())
            if requests_only:
                unsaved = unsaved.only_requests()
        try:
            with self._read(keep_recalls=unsaved is None) as op:
                if unsaved:
                    self._observe(op, unsaved, turn)
                    unsaved = None
                if self._receives_memory(op):
                    self._answer(op, "" if wants_list else text, turn)
                    if wants_list:
                        turn.addition = "\n".join(filter(None, (turn.addition, self._listing(op))))
        except PausedError:
            if not is_reflection_folder(self.project):
                self._engine.config.note_disabled(self.parent or self.session)
            return Turn()
        except StoreError as error:
            if unsaved:
                self._defer(unsaved.message, error, turn)
            return Turn(None, outcomes=turn.outcomes, notices=turn.notices or [_notice(error)], error=error)
        return turn

    def standing(self) -> str:
        """The block for a request that has no new prompt, such as one after a tool call."""
        with suppress(PausedError), self._read() as op:
            if self._receives_memory(op):
                return self._deliver(op, None).standing
        return ""

    def compacted(self, timeout: float | None = None) -> None:
        """Note that what was sent is gone from the conversation, so that a new block is built and it is sent again."""
        with suppress(PausedError), self._read() as op:
            op.db.conversations.drop_unsaved(self.session)
            with op.transaction(timeout=timeout, durable=False):
                op.db.conversations.forget_sent(self.session)

    @property
    def is_off(self) -> bool:
        with self._engine.read(allow_paused=True) as op:
            return op.db.conversations.is_off(self.session, self.parent)

    def switch(self, on: bool) -> None:
        """Turn memory on or off in this conversation."""
        with self._engine.read(self.project) as op, op.transaction():
            op.db.conversations.switch(self.session, op.now, off=not on)

    def require_active(self) -> None:
        """Raise `PausedError` if memory is paused in the project, or off in this conversation."""
        with self._read():
            pass

    def remember(
        self,
        text: str,
        kind: Kind | None,
        scope: Scope | None,
        replaces: str | None,
        *,
        paths: object = (),
        commands: object = (),
        until: object = None,
    ) -> Outcome:
        """Carry out an agent's request to remember."""
        from truemem.memories.proposals import Proposal, propose

        statement = edit.limited(edit.requested_statement(text, kind), paths, commands, until, self._engine.now())
        with self._read() as op:
            with op.transaction(searches=True):
                backing = None if self.subagent else self._backing(op)
                outcome = propose(self._as_agent(op), Proposal(statement, kind, scope, replaces), backing)
                op.db.metadata.note_activity(op.change.source, op.now, captured=True)
            if outcome.memory.status is Status.ACTIVE:
                self._record_shown(op, [outcome.memory])
            return outcome

    def search(self, words: str, limit: int) -> list[render.MemoryLine]:
        """Carry out an agent's search."""
        with self._read() as op:
            if not self._receives_memory(op):
                raise PausedError("sub-agents do not receive memory, because subagentMode is 0")
            records = query.search(op, words, limit, team_too=True)
            self._record_shown(op, records)
            return list(map(self._builder(op).line, records))

    def lines(self, ids: Sequence[str]) -> list[render.MemoryLine]:
        """Memories with the warnings that they carry in this project."""
        with self._read() as op:
            return list(map(self._builder(op).line, op.db.records.get_many(ids).values()))

    def forget(self, name: str) -> Record:
        """Carry out an agent's request to forget."""
        from truemem.memories.proposals import forget

        with self._read() as op:
            if self.subagent:
                raise InputError("a sub-agent cannot forget memories; report this to the user instead")
            record = query.find_by_name(op, name)
            edit.require_visible(op, record)
            with op.transaction():
                # The tool's result retracts it, so it is sent again if it is brought back.
                op.db.conversations.mark_lapsed(self.session, [record.id])
                return forget(self._as_agent(op), record, self._backing(op))

    def close_to(self, memory: Memory) -> list[Record]:
        """The memories that may say the same as this one in other words."""
        from truemem.memories.similar import find_similar

        with self._read() as op:
            return find_similar(op, memory.text, op.project_key, op.now).close[:_MOST_CLOSE]

    def before_tool(self, *, command: str | None = None, path: str | None = None, writes: bool = False) -> Advice:
        """The advice for a tool call. A pause, or a fault of the store, gives none."""
        from truemem.context.guards import Call, advise

        try:
            with self._read(keep_recalls=True) as op:
                if self._receives_memory(op):
                    return advise(op, Call(command, path, writes), self.session)
        except PausedError:
            pass
        except StoreError as error:
            log.warning("a tool call went without memory: %s", error)
        return Advice()

    def note_fetch(self) -> None:
        """Note that the agent reads content from outside, as does the agent that it reports to."""
        with suppress(PausedError), self._read(keep_recalls=True) as op:
            for session in filter(None, (self.session, self.parent)):
                try:
                    with op.transaction(timeout=_RECORD_TIMEOUT, durable=False):
                        op.db.conversations.mark_fetched(session, op.now)
                except StoreError:
                    op.db.conversations.keep_unsaved_fetch(session)

    def note_command(self, line: str, *, passed: bool) -> None:
        """Note a shell line that the agent has run, which a finding may then quote."""
        from truemem.memories.findings import command_digests, fetches

        if fetches(line):
            self.note_fetch()
        with (
            suppress(PausedError, StoreError),
            self._read(keep_recalls=True) as op,
            op.transaction(timeout=_RECORD_TIMEOUT, durable=False),
        ):
            op.db.conversations.add_commands(self.parent or self.session, command_digests(line), op.now, passed=passed)

    def known_fix(self, line: str, output: str, *, has_failed: bool = True) -> str:
        """What made this error go away in an earlier conversation, if the archive knows."""
        if not (output and self._engine.config.refresh().archive):
            return ""
        from truemem.context import past

        with suppress(PausedError, StoreError), self._read(keep_recalls=True) as op:
            find = partial(past.for_failure, line, output, self.parent or self.session, has_failed)
            fix = past.unfailing(find, lambda: self._engine.view_archive(op)) if self._receives_memory(op) else None
            if fix and fix.text:
                with suppress(StoreError), op.transaction(timeout=_RECORD_TIMEOUT, durable=False):
                    op.db.conversations.touch(self.session, op.now)
                    op.db.conversations.mark_sent(self.parent or self.session, dict.fromkeys(fix.keys, 1))
                return render.update(fix.text)
        return ""

    def search_past(self, words: str, limit: int, since: object, until: object) -> list[str]:
        """The lines for an agent's search of this project's other conversations."""
        from truemem.archive.search import search, timespan
        from truemem.context import past

        with self._read() as op:
            span = timespan(since, until, op.now)

            def find(view: "ArchiveView") -> list[str]:
                return past.results(view, search(view, words, span, limit, besides=self.parent or self.session))

            lines = past.unfailing(find, lambda: self._engine.view_archive(op)) or []
        if lines:
            self.note_fetch()
        return lines

    def read_past(self, name: str) -> str:
        """Carry out an agent's request to open a conversation of this project, named as SESSION#TURN."""
        from truemem.context import past

        with self._read() as op:
            view = self._engine.view_archive(op) if self._receives_memory(op) else None
            if view is None:
                raise InputError("there is no archive of past conversations to read")
            text = past.opened(view, name)
        self.note_fetch()
        return text

    def _backing(self, op: Operation) -> "Backing":
        from truemem.memories.backing import Backing

        return Backing(op, self.session if self.traits.attached else None)

    @contextmanager
    def _read(self, *, keep_recalls: bool = False) -> Iterator[Operation]:
        with self._engine.read(self.project, keep_recalls_of=self.session if keep_recalls else None) as op:
            if op.db.conversations.is_off(self.session, self.parent):
                raise PausedError(f"memory is off in this conversation; `{self.traits.command} on` turns it on")
            yield op

    def _receives_memory(self, op: Operation) -> bool:
        return not self.subagent or bool(op.settings.subagent_mode)

    def _as_agent(self, op: Operation) -> Operation:
        return op._replace(change=op.new_change(f"agent in {op.change.source}", session=self.session))

    def _builder(self, op: Operation) -> DeliveryBuilder:
        archive = None if self.subagent else self._engine.view_archive
        return DeliveryBuilder(op, self._engine.notes_context, self.session, self.traits, archive)

    def _observe(self, op: Operation, typed: "Typed", turn: Turn) -> None:
        from truemem.memories.observe import observe

        try:
            turn.outcomes = observe(op, typed, _SAVE_TIMEOUT)
        except StoreError as error:
            self._defer(typed.message, error, turn)

    def _defer(self, message: Message, error: StoreError, turn: Turn) -> None:
        try:
            self._engine.spool.defer(message, error)
        except StoreError as fault:
            turn.notices.append(_notice(fault))

    def _answer(self, op: Operation, prompt: str, turn: Turn) -> None:
        delivery = self._deliver(op, prompt, [outcome.memory.id for outcome in turn.outcomes])
        turn.standing, turn.addition = delivery.standing, delivery.addition or ""
        turn.is_first_block = delivery.former is None and not delivery.unsaved
        members = op.db.records.get_many(delivery.block.members) | delivery.team.records
        turn.memories = [op.current(members[id_]) for id_ in delivery.block.members if id_ in members]
        turn.memories += [choice.record for choice in delivery.added]
        turn.notices += [*op.config.problems, *delivery.team.problems]

    def _deliver(self, op: Operation, prompt: str | None, just_said: Collection[str] = ()) -> Delivery:
        for _ in range(_ATTEMPTS):
            delivery = self._builder(op).build(prompt, just_said)
            if (prompt is None and not delivery.unsaved) or self._record(op, delivery):
                break
        self._engine.recalls.add(self.session, delivery.recalled, op.change.source, op.now)
        return delivery

    def _record(self, op: Operation, delivery: Delivery) -> bool:
        """Record a delivery if the store allows it. False if it is out of date, and must be built again."""
        try:
            with op.transaction(timeout=_RECORD_TIMEOUT, durable=False):
                if is_outdated(op, delivery):
                    return False
                record_delivery(op, self.session, delivery)
        except StoreError as error:
            log.warning("cannot note what was sent", exc_info=error)
            if delivery.unsaved:
                op.db.conversations.keep_unsaved(self.session, delivery.block)
        else:
            op.db.conversations.drop_unsaved(self.session)
            delivery.unsaved = False
        return True

    def _record_shown(self, op: Operation, shown: Sequence[Memory | Record]) -> None:
        """Record what a tool's result shows, so that it is not sent again, and is retracted if it changes."""
        conversations = op.db.conversations
        with suppress(StoreError), op.transaction(timeout=_RECORD_TIMEOUT, durable=False):
            conversations.touch(self.session, op.now)
            held = conversations.held_among(self.session, [memory.id for memory in shown])
            conversations.mark_sent(self.session, {m.id: sent_form(m) for m in shown if m.id not in held})

    def _listing(self, op: Operation) -> str:
        """The memories that this conversation was given and that still hold, for the agent to show."""
        sent = query.get_many(op, op.db.conversations.sent(self.session)).values()
        held = (op.current(record) for record in sent if record.is_active and not op.is_past(record))
        records = sorted(held, key=lambda record: -record.strength)
        return render.update(render.SHOW_LISTING, render.listing(records, op.now))


def _notice(error: StoreError) -> str:
    log.warning("a prompt went without memory: %s", error)
    return str(error)
