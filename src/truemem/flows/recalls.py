"""Counting what prompts have recalled. It is the costliest of a prompt's writes, so it is done after the answer."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from truemem.errors import StoreError
from truemem.flows.change import Change
from truemem.flows.workspace import Workspace
from truemem.memories.strength import recalled
from truemem.models import EventAction, Status

_MOST_WAITING = 50
_LONGEST_WAIT = timedelta(minutes=1)
_TIMEOUT = 0.02


class _Recall(NamedTuple):
    session: str
    relevance: Mapping[str, float]
    source: str
    at: datetime


class Recalls:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._waiting: list[_Recall] = []

    def note(self, session: str, relevance: Mapping[str, float], source: str) -> None:
        if relevance:
            # While the store cannot be written, the oldest go uncounted.
            self._waiting = self._waiting[-_MOST_WAITING:]
            self._waiting.append(_Recall(session, relevance, source, self._workspace.now()))

    def write(self, *, before_prompt_in: str | None = None) -> None:
        """Call it before the store is read. Only a further prompt of the same conversation can do without."""
        if not self._waiting or self._workspace.config.paused():
            return
        first = self._waiting[0]
        recent = len(self._waiting) < _MOST_WAITING and abs(self._workspace.now() - first.at) < _LONGEST_WAIT
        if recent and first.session == before_prompt_in:
            return
        try:
            with self._workspace.db.transaction(timeout=_TIMEOUT, durable=False):
                for recall in self._waiting:
                    self._rehearse(recall)
        except StoreError:
            return
        self._waiting = []

    def _rehearse(self, recall: _Recall) -> None:
        workspace, (session, relevance, source, at) = self._workspace, recall
        db = workspace.db
        due = relevance.keys() - db.conversations.rehearsed(session, relevance).keys()
        change = Change(workspace, source, session=session, at=at)
        for record in db.records.get_many(due).values():
            if workspace.live(record, at).status is Status.ACTIVE:
                used = recalled(record, relevance[record.id], at)
                db.records.update(record, unpromoted := used._replace(store=record.store))
                if used.store is not record.store:
                    change.update(unpromoted, used, EventAction.PROMOTED)
        db.conversations.mark_rehearsed(session, due, said=False)
