"""What the browser reads from the archive. These calls block, so they are made through the Backend."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from truemem.archive.periods import Period
from truemem.engine import Engine
from truemem.engine.archive import ARCHIVE_IS_OFF
from truemem.errors import InputError, TrueMemError
from truemem.models import Filters
from truemem.turns import Excerpt

MOST_CONVERSATIONS = 300
#: Fewer, because a search runs as it is typed, and each match costs the choice of its excerpt.
_MOST_MATCHES = 50
#: Turns are read this many either side of one.
REACH = 150


@dataclass(frozen=True, slots=True)
class ConversationRow:
    #: Not the host's id, which a conversation that went on in two projects has in both.
    key: str
    excerpt: Excerpt
    #: How many turns it has.
    length: int
    #: The terms to highlight.
    terms: frozenset[str]
    #: The folder from which it can be seen.
    seen_from: Path | None


class ConversationList(NamedTuple):
    rows: Sequence[ConversationRow] = ()
    #: The time that the search named, in words.
    title: str = ""
    has_more: bool = False
    #: Why no search would find anything, if that is so.
    obstacle: str = ""


class ArchiveQueries:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine, self._folder = engine, folder

    def search(self, filters: Filters) -> ConversationList:
        """The best matches, or with no query the latest conversations."""
        engine = self._engine
        if not engine.settings.archive:
            return ConversationList(obstacle=_sentence(ARCHIVE_IS_OFF))
        folder = self._seen_from(filters)
        if paused := engine.paused(folder):
            return ConversationList(obstacle=f"Conversations are hidden during a pause.\n\n{_sentence(paused)}")
        most = _MOST_MATCHES if filters.query.strip() else MOST_CONVERSATIONS
        result = engine.search_conversations(
            filters.query, project=folder, everywhere=filters.everywhere, limit=most + 1
        )
        if not result.found and not engine.search_conversations("", project=folder, everywhere=True, limit=1).found:
            return ConversationList(
                obstacle="The archive is empty.\n\n`truemem backfill` fills it from your agents' histories."
            )
        rows = [
            ConversationRow(
                str(answer.conversation.id), answer.excerpt, answer.conversation.turns, result.terms, folder
            )
            for answer in result.found[:most]
        ]
        title = _days(result.period) if result.period else ""
        if result.is_elsewhen:
            title = f"no match {title}; at other times:"
        return ConversationList(rows, _sentence(title), len(result.found) > most)

    def turns(self, row: ConversationRow, around: int) -> list[Excerpt]:
        excerpt = row.excerpt
        turns = self._engine.transcript(excerpt.session, project=row.seen_from, around=around, reach=REACH).turns
        # The engine opens a conversation by the host's id, and so finds its latest part.
        if any((turn.host, turn.project) != (excerpt.host, excerpt.project) for turn in turns):
            raise InputError("this conversation went on in another project, and only that part can be opened")
        return turns

    def projects(self) -> list[str]:
        """The projects of the latest conversations, which need not have any memories."""
        return sorted({row.excerpt.project for row in self.search(Filters(everywhere=True)).rows})

    def version(self) -> int | None:
        """A value that changes when the archive does, or is turned on or off. A fault is left for the list to show."""
        try:
            return self._engine.archive_version() if self._engine.settings.archive else None
        except TrueMemError:
            return -1

    def _seen_from(self, filters: Filters) -> Path | None:
        """Of the isolated projects, the engine shows only this folder's. So "all" never looks from another."""
        if filters.everywhere:
            return None if self._engine.paused(self._folder) else self._folder
        if filters.project is None or filters.project == self._engine.project_key(self._folder):
            return self._folder
        return Path(filters.project)


def _days(period: Period) -> str:
    if period.first == period.last:
        return f"on {period.last}"
    return f"up to {period.last}" if period.first.year == 1 else f"from {period.first} to {period.last}"


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
