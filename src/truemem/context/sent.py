"""What goes with one request, and writing down that it was sent."""

from collections.abc import Iterable

from msgspec import Struct

from truemem.context import render
from truemem.context.render import tokens
from truemem.context.selection import Choice
from truemem.memories.operation import Operation
from truemem.memories.team import Team
from truemem.models import (
    Memory,
    Record,
    fingerprint,
)
from truemem.store.conversations import Block, Progress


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
    #: The candidates that it quotes.
    quoted: list[Record] = []
    #: The prompt is the message last heard, and not a command or a program's.
    typed: bool = False
    #: Where the last conversation left off. The store keeps only that turn's id, so it holds no text of the archive's.
    left_off: str = ""
    #: The keys and values under which what it has from the archive is noted as sent.
    from_archive: dict[str, int] = {}
    #: The addition quotes a past conversation.
    quotes_past: bool = False
    team: Team = Team({})

    @property
    def standing(self) -> str:
        return render.with_section(self.block.text, self.left_off)

    @property
    def dropped(self) -> set[str]:
        """The memories of the former block that this one leaves out."""
        return self.former.members.keys() - self.block.members.keys() if self.former else set()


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
        conversations.mark_sent(session, sent_forms(delivery.added))
        conversations.mark_sent(session, {quotation_key(record): sent_form(record) for record in delivery.quoted})
        if not delivery.typed:
            conversations.begin_untyped_turn(session)
        added_tokens = before.added_tokens + tokens(delivery.addition)
        progress = Progress(delivery.revision, before.prompts + 1, added_tokens, delivery.notes_state)
    if delivery.unsaved:
        conversations.save_block(session, delivery.block)
        conversations.mark_sent(session, delivery.block.members)
    conversations.mark_sent(session, delivery.from_archive)
    conversations.save_progress(session, op.project_key, progress, op.now)
    if delivery.quotes_past:
        conversations.mark_fetched(session, op.now)
    op.db.metadata.note_activity(op.change.source, op.now, delivered=True)


def sent_form(memory: Memory | Record) -> int:
    """A digest of all that must still hold of a memory that was sent."""
    return fingerprint(memory.text, *memory.paths, *([str(memory.until)] if memory.until else []))


def quotation_key(candidate: Record) -> str:
    """Under its own id it would count as a memory that was sent, and so not be sent once it is confirmed."""
    return f"quoted {candidate.id}"


def sent_forms(choices: Iterable[Choice]) -> dict[str, int]:
    return {choice.record.id: sent_form(choice.record) for choice in choices}
