"""Counting what prompts have recalled. It is the costliest of a prompt's writes, so it is done after the answer."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from truemem.errors import StoreError
from truemem.memories.operation import Operation
from truemem.memories.strength import recalled
from truemem.models import EventAction

_MOST_WAITING = 50
_LONGEST_WAIT = timedelta(minutes=1)
_TIMEOUT = 0.02


class _Recall(NamedTuple):
    session: str
    relevance: Mapping[str, float]
    source: str
    at: datetime


class RecallCounter:
    def __init__(self) -> None:
        self._waiting: list[_Recall] = []

    def add(self, session: str, relevance: Mapping[str, float], source: str, at: datetime) -> None:
        if relevance:
            # While the store cannot be written, the oldest go uncounted.
            self._waiting = [*self._waiting[-_MOST_WAITING:], _Recall(session, relevance, source, at)]

    def flush(self, op: Operation, *, unless_in: str | None = None) -> None:
        """Write the waiting recalls. Recent ones of the conversation `unless_in` may wait for its next prompt."""
        if not self._waiting:
            return
        first = self._waiting[0]
        is_recent = len(self._waiting) < _MOST_WAITING and abs(op.now - first.at) < _LONGEST_WAIT
        if is_recent and first.session == unless_in:
            return
        with suppress(StoreError):
            with op.transaction(timeout=_TIMEOUT, durable=False):
                for recall in self._waiting:
                    _rehearse(op, recall)
            self._waiting = []


def _rehearse(op: Operation, recall: _Recall) -> None:
    db, (session, relevance, source, at) = op.db, recall
    due = relevance.keys() - db.conversations.rehearsed(session, relevance).keys()
    change = op.new_change(source, session=session, at=at)
    for record in db.records.get_many(due).values():
        if op.current(record, at).is_active:
            used = recalled(record, relevance[record.id], at)
            # A recall is no event in the history, but a promotion is.
            unpromoted = used._replace(store=record.store)
            db.records.update(record, unpromoted)
            if used.store is not record.store:
                change.update(unpromoted, used, EventAction.PROMOTED)
    db.conversations.mark_rehearsed(session, due, said=False)
