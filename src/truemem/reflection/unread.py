"""The typed messages that no model has read yet, as they may be sent to one."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from truemem.archive.cleaning import WITHHELD, Cleaner
from truemem.archive.policy import Policy
from truemem.context.render import tokens
from truemem.memories.operation import Operation
from truemem.models import fingerprint
from truemem.projects.registry import Project
from truemem.text.times import EPOCH
from truemem.turns import LOG_DELAY, HistoryTurn, Role

MESSAGE_CHARS, BEFORE_CHARS = 1500, 300
#: With the instructions and the memories, a request then fits a context of 8,000 tokens.
_BATCH_TOKENS, _BATCH_MESSAGES = 4000, 50
_TOKENS_FOR_FIELDS = 15
_TURNS_BEFORE = 3
_DONE = {Role.ASSISTANT: "", Role.COMMAND: "ran: ", Role.FILE: "changed: "}


class UnreadMessage(NamedTuple):
    text: str
    #: The end of the agent's turn before it.
    before: str
    at: datetime
    session: str
    host: str
    project: Project
    #: Of its whole redacted text.
    digest: str
    #: With its middle, which may open the code block that its end lies in.
    whole: str = ""

    @property
    def tokens(self) -> int:
        return tokens(self.text + self.before) + _TOKENS_FOR_FIELDS

    @property
    def places(self) -> tuple[str, str]:
        """What it is marked as read under. A fork of its conversation has it with the same time."""
        return f"reflected in {self.session}", f"reflected at {self.at.timestamp()}"


class Unread:
    """Collects them from the hosts' histories. `again` takes those that have been read too."""

    def __init__(self, *, since: datetime | None, again: bool) -> None:
        self._since, self._again = since, again
        self._cleaner = Cleaner()
        self._taken: dict[tuple[str, str], datetime] = {}
        self._projects: dict[str, Project] = {}
        self.messages: list[UnreadMessage] = []

    def take(self, policy: Policy, host: str, turns: Iterable[HistoryTurn]) -> None:
        """Go through the turns of one file."""
        latest: dict[str, deque[HistoryTurn]] = {}
        withheld: set[str] = set()
        for turn in turns:
            if turn.role is not Role.USER:
                if turn.session not in withheld:
                    latest.setdefault(turn.session, deque(maxlen=_TURNS_BEFORE)).append(turn._replace(output=""))
                continue
            before, cleaned = latest.pop(turn.session, ()), self._cleaner.clean(turn)
            project = policy.project_of(turn, self._projects)
            if project is None or cleaned.text == WITHHELD or cleaned.session in policy.off:
                # The answer may well repeat it.
                withheld.add(turn.session)
                continue
            withheld.discard(turn.session)
            if not cleaned.text or turn.by_program or (self._since and turn.at < self._since):
                continue
            message = UnreadMessage("", "", turn.at, cleaned.session, host, project, str(fingerprint(cleaned.text)))
            if self._is_new(policy.op, message, from_log=turn.from_log):
                # Gemini CLI writes a call again when it has run.
                said = " ".join(dict.fromkeys(_DONE[each.role] + self._cleaner.clean(each).text for each in before))
                whole, said = policy.erase(cleaned.text), " ".join(policy.erase(said).split())
                self.messages.append(message._replace(text=_cut(whole), before=said[-BEFORE_CHARS:], whole=whole))

    def _is_new(self, op: Operation, message: UnreadMessage, *, from_log: bool) -> bool:
        earliest = message.at - (LOG_DELAY if from_log else timedelta())
        for place in message.places:
            taken = self._taken.get((place, message.digest))
            if taken and earliest <= taken <= message.at:
                return False
            if not self._again and op.db.fingerprints.was_seen(place, message.digest, earliest):
                return False
        self._taken.update({(place, message.digest): message.at for place in message.places})
        return True


def mark_read(op: Operation, messages: Iterable[UnreadMessage]) -> None:
    """An undo leaves these marks, or the next run would bring back what the user took away."""
    for message in messages:
        for place in message.places:
            op.db.fingerprints.mark_seen(place, message.digest, message.at, change=None, lasting=True)


def mark_failed(op: Operation, batch: Sequence[UnreadMessage]) -> None:
    op.db.fingerprints.mark_seen(*_failure_mark(batch), op.now, change=None, lasting=False)


def has_failed(op: Operation, batch: Sequence[UnreadMessage]) -> bool:
    return op.db.fingerprints.was_seen(*_failure_mark(batch), EPOCH)


def _failure_mark(batch: Sequence[UnreadMessage]) -> tuple[str, str]:
    """A batch is known by its first message."""
    return f"not {batch[0].places[0]}", batch[0].digest


def in_batches(messages: Iterable[UnreadMessage], *, by_host: bool) -> list[list[UnreadMessage]]:
    """Messages of one project, and of one host if asked, in the order of time."""

    def group(message: UnreadMessage) -> tuple[str, str]:
        return message.project.key, message.host if by_host else ""

    ordered = sorted(messages, key=lambda message: (group(message), message.at))
    batches = [batch for _, alike in groupby(ordered, key=group) for batch in _split(alike)]
    return sorted(batches, key=lambda batch: batch[0].at)


def _split(messages: Iterable[UnreadMessage]) -> Iterator[list[UnreadMessage]]:
    batch: list[UnreadMessage] = []
    size = 0
    for message in messages:
        if batch and (size + message.tokens > _BATCH_TOKENS or len(batch) == _BATCH_MESSAGES):
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += message.tokens
    yield batch


def _cut(text: str) -> str:
    """People write their own words before and after what they paste, so a long message loses its middle."""
    if len(text) <= MESSAGE_CHARS:
        return text
    tail = MESSAGE_CHARS // 3
    return f"{text[: MESSAGE_CHARS - tail]}\n[…]\n{text[-tail:]}"
