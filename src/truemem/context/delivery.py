"""Working out what a conversation is to be sent next, and recording it in the store once it is."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from truemem.context import render
from truemem.context.notes import NotesContext, notes_tokens
from truemem.context.render import MemoryLine, tokens
from truemem.context.selection import Choice, block_slots, choose_block
from truemem.memories.operation import Operation
from truemem.memories.query import overridden
from truemem.memories.strength import by_usefulness
from truemem.models import SHORT_ID_CHARS, HostTraits, Record, Status, fingerprint, message_digest
from truemem.projects import missing_files
from truemem.store.conversations import LAPSED, Block, Progress

#: With headings and instructions, memories stay within 4,000 tokens.
_MEMORY_TOKENS = 3700
_BLOCK_TOKENS = 2700
_HEADING_TOKENS = 150
#: Of a host's size limit, memories take this share and leave the rest to notes and headings.
_MEMORY_SHARE_OF_LIMIT = 0.55
_WRAPPER_BYTES = 40
_MOST_RETRACTIONS = 12
#: Strength may lift this many further matches into the addition.
_CONTENDERS = 2


class Delivery(Struct):
    """What to send with one request, and what to record once it is sent."""

    block: Block
    #: The store's revision when it was made.
    revision: int
    progress: Progress
    notes_state: str
    #: Each memory that was sent and no longer holds, with its record unless it was deleted.
    withdrawn: dict[str, Record | None]
    #: The block that the conversation had until now, if any.
    former: Block | None
    #: The block is not the one that the store has for this conversation.
    unsaved: bool = False
    #: Nothing of an earlier block or addition is left in the conversation.
    afresh: bool = False
    #: Why each memory is in the block, if it was just built.
    in_block: list[Choice] = []
    #: None for a request that has no new prompt.
    addition: str | None = None
    added: list[Choice] = []
    #: The memories that this prompt recalls, sent now or earlier, with their relevance.
    recalled: dict[str, float] = {}

    @property
    def dropped(self) -> set[str]:
        """The memories of the former block that this one leaves out."""
        return self.former.members.keys() - self.block.members.keys() if self.former else set()


class _Budget:
    def __init__(self, most_tokens: int, max_bytes: int | None) -> None:
        self._tokens = most_tokens
        self._bytes = max_bytes * _MEMORY_SHARE_OF_LIMIT if max_bytes else float("inf")

    def spend(self, text: str) -> bool:
        """Take a line's cost from the budget, if it fits."""
        cost, size = tokens(text) + 1, len(text.encode()) + 1
        if cost > self._tokens or size > self._bytes:
            return False
        self._tokens -= cost
        self._bytes -= size
        return True


class DeliveryBuilder:
    """Prepares one request, and only reads. With no `session`, it shows what a new conversation would be sent."""

    def __init__(
        self, op: Operation, notes: NotesContext, session: str = "", traits: HostTraits = HostTraits()
    ) -> None:
        self._op, self._db, self._notes = op, op.db, notes
        self._session, self._max_bytes, self._append_only = session, traits.max_bytes, traits.append_only
        self._project = op.project_key
        self._revision = op.db.revisions.latest()
        self._overridden = overridden(op)

    def build(self, prompt: str | None, just_said: Collection[str] = ()) -> Delivery:
        """The block and, for a prompt, the addition. `just_said` are the memories that this very prompt gave."""
        conversations = self._db.conversations
        unsaved = conversations.unsaved_block(self._session)
        former = unsaved or conversations.block(self._session)
        if self._append_only and self._max_bytes and prompt is not None and former is None:
            # The block missed the start, and has to share one reply with the addition.
            self._max_bytes = self._max_bytes // 2 - 1
        delivery = self._with_block(former, is_unsaved=unsaved is not None)
        if prompt is not None:
            self._add_for_prompt(delivery, prompt, just_said)
        return delivery

    def line(self, record: Record) -> MemoryLine:
        """A memory with the warnings that it carries in this project."""
        project = self._op.project
        rivals = self._usable(self._db.records.get_many(record.rivals).values()) if record.rivals else []
        missing = missing_files(record.files, project.root) if project and record.project else []
        return MemoryLine(record, rivals, missing)

    def _with_block(self, former: Block | None, *, is_unsaved: bool) -> Delivery:
        """Keep the conversation's block, or build one if there is none or something in it no longer holds."""
        conversations, session = self._db.conversations, self._session
        progress = conversations.progress(session)
        moved = former is not None and former.project != self._project
        sent = dict(former.members) if former and is_unsaved else {}
        if self._revision != progress.revision and not moved:
            sent |= conversations.sent_and_changed(session, progress.revision)
            sent |= conversations.sent_among(session, self._overridden)
        stored = self._db.records.get_many(sent)
        withdrawn = {id_: stored.get(id_) for id_ in sent if not self._holds(stored.get(id_), sent[id_])}
        if former and former.text and not moved and withdrawn.keys().isdisjoint(former.members):
            return Delivery(former, self._revision, progress, progress.notes_state, withdrawn, former, is_unsaved)
        chosen, block, notes_state = self._build_block()
        if self._append_only and former:
            # The host keeps the notes of the first block, so edits to them still count from there.
            notes_state = progress.notes_state
        afresh = moved or not conversations.sent(session)
        return Delivery(block, self._revision, progress, notes_state, withdrawn, former, True, afresh, chosen)

    def _holds(self, record: Record | None, sent_fingerprint: int) -> bool:
        """Whether a memory is still as it was sent. A faded episode is: it is no reason to break a prompt cache."""
        if record is None or record.status not in {Status.ACTIVE, Status.DECAYED}:
            return False
        return self._applies(record) and sent_fingerprint in {LAPSED, fingerprint(record.text)}

    def _applies(self, record: Record) -> bool:
        return record.visible_in(self._project) and record.id not in self._overridden

    def _usable(self, records: Iterable[Record]) -> list[Record]:
        current = (self._op.current(record) for record in records if self._applies(record))
        return [record for record in current if record.is_active and record.text.strip()]

    def _build_block(self) -> tuple[list[Choice], Block, str]:
        records, settings = self._db.records, self._op.settings
        # The stored strength may lag behind the clock, so more are read than can be chosen.
        strongest = records.strongest(self._project, 2 * settings.max_memories)
        read = [*strongest, *records.pinned(self._project), *records.newest_constraints(self._project)]
        active = {record.id: record for record in read if record.is_active}
        pool = self._usable(active.values())
        total = records.count_active(self._project) - (len(active) - len(pool))
        chosen, lines = self._fit(choose_block(pool, total, settings), _Budget(_BLOCK_TOKENS, self._max_bytes))
        memories = render.memories_section(lines, max(0, total - len(lines)))
        room = self._max_bytes - len(memories.encode()) - _WRAPPER_BYTES if self._max_bytes else None
        notes, notes_state = self._notes.standing(room)
        return chosen, Block(self._project, _fingerprints(chosen), render.standing(memories, notes)), notes_state

    def _fit(self, choices: Iterable[Choice], budget: _Budget) -> tuple[list[Choice], list[MemoryLine]]:
        """The choices that the budget allows, and their lines."""
        kept, lines = [], []
        for choice in choices:
            line = self.line(choice.record)
            if budget.spend(str(line)):
                kept.append(choice)
                lines.append(line)
        return kept, lines

    def _add_for_prompt(self, delivery: Delivery, prompt: str, just_said: Collection[str]) -> None:
        settings, progress, block = self._op.settings, delivery.progress, delivery.block
        room = settings.max_memories - min(len(block.members), block_slots(settings))
        spent = min(tokens(block.text) - notes_tokens(delivery.notes_state), _BLOCK_TOKENS + _HEADING_TOKENS)
        budget = _Budget(_MEMORY_TOKENS - spent, self._max_bytes)
        retractions = [line for line in self._retractions(delivery) if budget.spend(line)]
        entered = self._entered(delivery, budget) if self._append_only else []
        delivery.added, news = self._fit(self._news(delivery, max(1, room)), budget)
        recalled = self._recall(delivery, prompt, room - len(news), just_said, budget)
        notes, notes_state = self._notes.addition(
            prompt, state=delivery.notes_state, prompt_number=progress.prompts + 1, recall=bool(settings.injection_mode)
        )
        ask = render.ASK if settings.ask_agent and progress.doubtful == message_digest(prompt) else ""
        memories = render.changes(retractions, entered, news, recalled)
        delivery.addition = render.update(*memories, notes, ask)
        if self._max_bytes and len(delivery.addition.encode()) > self._max_bytes:
            delivery.addition = render.update(*memories, ask)
        else:
            delivery.notes_state = notes_state

    def _retractions(self, delivery: Delivery) -> list[str]:
        lines = []
        for id_, record in delivery.withdrawn.items():
            reworded = bool(record and self._usable([record]))
            lines.append(render.retraction(id_[:SHORT_ID_CHARS], record, reworded=reworded))
        if len(lines) <= _MOST_RETRACTIONS:
            return lines
        others = " ".join(render.id_tag(id_[:SHORT_ID_CHARS]) for id_ in list(delivery.withdrawn)[_MOST_RETRACTIONS:])
        return [*lines[:_MOST_RETRACTIONS], f"- Likewise {others}"]

    def _entered(self, delivery: Delivery, budget: _Budget) -> list[MemoryLine]:
        """What a rebuilt block holds and the conversation lacks, for a host that cannot replace the former block."""
        if delivery.former is None:
            return []
        members = delivery.block.members
        sent = self._db.conversations.sent_among(self._session, members)
        new = [choice for choice in delivery.in_block if sent.get(choice.record.id) != members[choice.record.id]]
        kept, lines = self._fit(new, budget)
        # What does not fit is not sent, so a later prompt may recall it.
        for choice in new:
            if choice not in kept:
                del members[choice.record.id]
        return lines

    def _news(self, delivery: Delivery, room: int) -> list[Choice]:
        """What takes the place of withdrawn memories, and then the rules that are new since the last prompt."""
        since, session, recalls = delivery.progress.revision, self._session, self._op.settings.injection_mode
        if delivery.afresh or since == self._revision:
            return []
        successors = {record.superseded_by or record.id for record in delivery.withdrawn.values() if record}
        successors -= self._db.conversations.held_among(session, successors - delivery.withdrawn.keys())
        records = self._db.records.get_many(successors)
        if recalls or delivery.withdrawn:
            for record in self._db.revisions.unsent_news(session, self._project, since, 2 * room):
                if recalls or record.overrides:
                    records.setdefault(record.id, record)
        unsent = self._usable(record for record in records.values() if record.id not in delivery.block.members)
        return [
            Choice(record, "corrects what was sent" if record.id in successors else "new since the last prompt")
            for record in unsent[:room]
        ]

    def _recall(
        self, delivery: Delivery, prompt: str, room: int, just_said: Collection[str], budget: _Budget
    ) -> list[MemoryLine]:
        """Add the memories that match the prompt and have not been sent."""
        settings, room = self._op.settings, max(0, room)
        if not settings.injection_mode:
            return []
        hits = self._op.searcher.search(prompt, project=self._project, limit=settings.max_memories, floor=True)
        relevance = {
            hit.id: hit.relevance for hit in hits if hit.id not in just_said and hit.id not in self._overridden
        }
        if not relevance:
            return []
        sent = {*delivery.block.members, *(choice.record.id for choice in delivery.added)}
        if not delivery.afresh:
            sent |= self._db.conversations.held_among(self._session, relevance) - delivery.dropped
        unsent = [id_ for id_ in relevance if id_ not in sent][: room + _CONTENDERS]
        stored = self._db.records.get_many(unsent)
        usable = self._usable(stored[id_] for id_ in unsent if id_ in stored)
        best = by_usefulness(usable, relevance, self._op.now)[:room]
        offered = [Choice(record, f"matches the prompt (relevance {relevance[record.id]:.2f})") for record in best]
        kept, lines = self._fit(offered, budget)
        delivery.added += kept
        # A leading match counts as recalled even if the conversation already has it.
        leading = [id_ for id_ in list(relevance)[: max(1, room)] if id_ in sent]
        delivery.recalled = {id_: relevance[id_] for id_ in [*leading, *(choice.record.id for choice in kept)]}
        return lines


def is_outdated(op: Operation, delivery: Delivery) -> bool:
    """Whether another process has changed a memory of a new block. A purged text must not be written back."""
    changes = op.db.revisions.changes(delivery.revision) if delivery.unsaved else []
    return any(memory_id in delivery.block.members for memory_id, _ in changes)


def record_delivery(op: Operation, session: str, delivery: Delivery) -> None:
    """Write down what a conversation was sent, inside the caller's transaction."""
    conversations, before = op.db.conversations, delivery.progress
    if delivery.afresh:
        conversations.forget_sent(session)
    if delivery.unsaved:
        conversations.mark_lapsed(session, delivery.dropped)
    if delivery.addition is None:
        revision = delivery.revision if delivery.afresh else before.revision
        progress = before._replace(revision=revision, notes_state=delivery.notes_state)
    else:
        conversations.mark_unsent(session, delivery.withdrawn)
        conversations.mark_sent(session, _fingerprints(delivery.added))
        added_tokens = before.added_tokens + tokens(delivery.addition)
        progress = Progress(delivery.revision, before.prompts + 1, added_tokens, delivery.notes_state)
    if delivery.unsaved:
        conversations.save_block(session, delivery.block)
        conversations.mark_sent(session, delivery.block.members)
    conversations.save_progress(session, op.project_key, progress, op.now)
    op.db.metadata.note_activity(op.change.source, op.now, delivered=True)


def _fingerprints(choices: Iterable[Choice]) -> dict[str, int]:
    return {choice.record.id: fingerprint(choice.record.text) for choice in choices}
