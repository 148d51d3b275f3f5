"""The words in which an agent is given its memories."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from truemem.models import MAX_MEMORY_CHARS, Kind, Record, Scope, Status, Store
from truemem.redact import redact
from truemem.text.display import escape

ASK = (
    "This message may state something lasting: a rule, preference, decision or project fact. "
    "If so, call `remember` with it, worded to stand alone. If not, ignore this."
)
SHOW_LISTING = "The user asks which memories this conversation was given. Show them this list as it is:"

_PREAMBLE = (
    "Memory from this user's earlier conversations. "
    "Follow the rules in it unless the user now says otherwise, and check a fact before you rely on it."
)
_SETTLE = "Where two memories may conflict, find out which holds, and call `remember` with `replaces` set to the other."
_HEADINGS = {Scope.GLOBAL: "## Remembered for all projects", Scope.PROJECT: "## Remembered for this project"}
_QUOTED_CHARS = 160


class MemoryLine(NamedTuple):
    """A memory, with the warnings that go beside it."""

    record: Record
    rivals: Sequence[Record] = ()
    missing_files: Sequence[str] = ()

    def __str__(self) -> str:
        record = self.record
        remarks = [
            f"{'newer' if record.said_at >= rival.said_at else 'older'} than {mention(rival)}, and may conflict with it"
            for rival in self.rivals
        ]
        if self.missing_files:
            remarks.append(f"check this: {plain(', '.join(self.missing_files))} no longer exists")
        date = f" of {record.created_at:%Y-%m-%d}" if record.kind is Kind.EPISODIC else ""
        tail = f" ({'; '.join(remarks)})" if remarks else ""
        return f"- {tag(record)} {record.kind}{date}: {plain(record.text)}{tail}"


def tokens(text: str) -> int:
    """Estimate a text's tokens, on the high side: one is 3.5 characters of English, or one of Chinese."""
    return round(len(text) / 3.5 + (len(text.encode()) - len(text)) / 2.5)


@lru_cache(maxsize=64)
def plain(text: str, most: int = MAX_MEMORY_CHARS) -> str:
    """Text as one escaped line. It is redacted and cut too, as rows from True-Mem or the sqlite3 shell never were."""
    line = " ".join(redact(text[: 2 * MAX_MEMORY_CHARS]).split())
    return escape(line if len(line) <= most else f"{line[:most]}…")


def tag(record: Record) -> str:
    return id_tag(record.short_id)


def id_tag(short_id: str) -> str:
    return f"[{escape(' '.join(short_id.split()))}]"


def mention(record: Record) -> str:
    return f'{tag(record)} "{plain(record.text, _QUOTED_CHARS)}"'


def memories_section(lines: Sequence[MemoryLine], left_out: int) -> str:
    parts = [_PREAMBLE]
    for scope, heading in _HEADINGS.items():
        if own := [str(line) for line in lines if line.record.scope is scope]:
            parts += [heading, *own]
    if left_out:
        parts.append(f"{left_out} more {'is' if left_out == 1 else 'are'} left out; `search_memory` finds them.")
    return "\n".join([*parts, *settling(lines)])


def standing(memories: str, notes: str) -> str:
    return f"<truemem>\n{memories}\n\n{notes}\n</truemem>"


def settling(lines: Iterable[MemoryLine]) -> list[str]:
    return [_SETTLE] if any(line.rivals for line in lines) else []


def retraction(short_id: str, record: Record | None, *, reworded: bool) -> str:
    if record is None:
        return f"- {id_tag(short_id)} was deleted."
    if reworded:
        return f"- {tag(record)} as it was worded before."
    fate = {Status.SUPERSEDED: "was replaced", Status.ACTIVE: "does not apply in this project"}
    return f"- {mention(record)} {fate.get(record.status, 'was forgotten')}."


def changes(
    retractions: Sequence[str],
    entered: Sequence[MemoryLine],
    news: Sequence[MemoryLine],
    recalled: Sequence[MemoryLine],
) -> list[str]:
    """The memories' part of an addition, as lines."""
    parts = []
    sections = (
        ("Also in memory now:", entered),
        ("No longer valid; disregard:", retractions),
        ("Newly remembered:", news),
        ("From memory, possibly relevant:", recalled),
    )
    for heading, lines in sections:
        if lines:
            parts += [heading, *map(str, lines)]
    return [*parts, *settling([*entered, *news, *recalled])]


def update(*parts: str) -> str:
    """An addition that holds the parts which are not empty, or "" if all are."""
    return "\n".join(["<truemem-update>", *filter(None, parts), "</truemem-update>"]) if any(parts) else ""


def listing(records: Sequence[Record]) -> str:
    parts = []
    for scope in Scope:
        in_scope = [record for record in records if record.scope is scope]
        if in_scope:
            parts.append(f"**{scope.title()}**")
        for store in (Store.LTM, Store.STM):
            lines = [str(MemoryLine(record)) for record in in_scope if record.store is store]
            if lines:
                parts += [f"{store.upper()}:", *lines]
    return "\n".join(parts) or "This conversation has been given no memories."
