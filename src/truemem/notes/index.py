"""MEMORY.md: its entries, and the tidying that follows each change. Every other line is kept as it is."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Self

from truemem.notes.lines import Layout, line_ending, split_lines
from truemem.notes.names import is_topic_file, name_key

EMPTY_INDEX = b"# Memory Index\n\n"
PIN = "[pin]"
STALE = "[stale?]"

_LINK = re.compile(r"\s*+(?:[-*+]|\d++[.)])\s++\[([^\]]++)\]\(([^)]++)\)")
_SUMMARY_MARK = re.compile(r"\s--(?:\s|$)")
_DATE = re.compile(r"(?<!\d)(\d{4}[-/.]\d\d[-/.]\d\d)(T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_UNDATED = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class IndexEntry:
    """An index line that names a topic file. Flags and the date count only in `marks`, before the summary."""

    line: str
    name: str
    key: str
    file: str
    marks: tuple[int, int]
    pinned: bool
    stale: bool
    date: str | None
    moment: datetime | None
    summary: str

    @property
    def text(self) -> str:
        return self.line.strip()

    @property
    def recency(self) -> datetime:
        return self.moment or _UNDATED

    def with_flags(self, *, pinned: bool, stale: bool) -> "IndexEntry":
        """This line with only its flags changed."""
        if (pinned, stale) == (self.pinned, self.stale):
            return self
        start, end = self.marks
        marks = self.line[start:end]
        if pinned != self.pinned:
            marks = f" {PIN}{marks}" if pinned else _without(PIN, marks)
        if stale != self.stale:
            date = self.date or ""
            marks = marks.replace(date, f"{date} {STALE}", 1) if stale else _without(STALE, marks)
        return _entry(self.line[:start] + marks + self.line[end:])


Line = IndexEntry | str


def format_date(moment: datetime) -> str:
    return moment.astimezone().isoformat(timespec="seconds")


def find_date(text: str) -> tuple[str, datetime] | tuple[None, None]:
    """The first date in `text`, as written and as a moment. One with no offset is taken as UTC."""
    match = _DATE.search(text)
    if match is None:
        return None, None
    try:
        moment = datetime.fromisoformat(re.sub("[/.]", "-", match[1]) + (match[2] or ""))
    except ValueError:
        return None, None
    return match[0], moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def new_entry(
    name: str, file: str, date: str, summary: str, *, pinned: bool = False, stale: bool = False
) -> IndexEntry:
    return _entry(f"- [{name}]({file}) {date} -- {summary}").with_flags(pinned=pinned, stale=stale)


def moved_entry(entry: IndexEntry, file: str) -> IndexEntry:
    return _entry(entry.line.replace(f"]({entry.file})", f"]({file})", 1))


@lru_cache(maxsize=8192)  # A change rereads the index, in which nearly every line is as it was.
def parse_line(line: str) -> Line:
    text = line.rstrip("\r\n")
    link = _LINK.match(text)
    if link is None or not is_topic_file(link[2]):
        return line
    separator = _SUMMARY_MARK.search(text, link.end())
    end = separator.start() if separator else len(text)
    marks = text[link.end() : end]
    date, moment = find_date(marks)
    if separator:
        summary = text[separator.end() :].strip()
    else:
        summary = _without(PIN, _without(STALE, marks)).replace(date or "", "").strip(" \t-–—:")
    name, file = link.groups()
    return IndexEntry(
        line,
        " ".join(name.split()),
        name_key(name),
        file,
        (link.end(), end),
        PIN in marks.lower(),
        STALE in marks.lower(),
        date,
        moment,
        summary,
    )


def raw(line: Line) -> str:
    return line if isinstance(line, str) else line.line


@dataclass(slots=True)
class NoteIndex:
    lines: list[Line]
    layout: Layout

    @classmethod
    def parse(cls, data: bytes) -> Self:
        lines, layout = split_lines(data)
        return cls(list(map(parse_line, lines)), layout)

    def to_bytes(self) -> bytes:
        return self.layout.encode("".join(map(raw, self.lines)))

    @property
    def entries(self) -> list[IndexEntry]:
        return [line for line in self.lines if isinstance(line, IndexEntry)]

    def append(self, entry: IndexEntry) -> None:
        if self.lines and not line_ending(raw(self.lines[-1])):
            self.lines[-1] = parse_line(raw(self.lines[-1]) + self.layout.newline)
        self.lines.append(parse_line(entry.text + self.layout.newline))

    def put(self, entry: IndexEntry) -> None:
        """Replace the first line for the entry's file and drop any others, or add it at the end."""
        for position, old in enumerate(self.lines):
            if isinstance(old, IndexEntry) and old.file == entry.file:
                self.drop(entry.file)
                indent = old.line.removesuffix(old.line.lstrip())
                self.lines.insert(position, parse_line(indent + entry.text + line_ending(old.line)))
                return
        self.append(entry)

    def drop(self, file: str) -> None:
        self.lines = [line for line in self.lines if isinstance(line, str) or line.file != file]

    def merged(self) -> dict[str, IndexEntry]:
        """One entry for each file: the newest, in the first one's place, pinned if any was."""
        by_file: dict[str, IndexEntry] = {}
        for entry in self.entries:
            if earlier := by_file.get(entry.file):
                newest = entry if entry.recency >= earlier.recency else earlier
                entry = newest.with_flags(pinned=entry.pinned or earlier.pinned, stale=newest.stale)
            by_file[entry.file] = entry
        return by_file

    def maintain(self, *, exists: Callable[[str], bool], now: datetime, stale_after_days: float) -> None:
        """Drop duplicates and entries whose file is gone, and bring the stale flags up to date."""
        remaining = self.merged()
        # Ages count in whole days. The bound keeps a huge setting inside the calendar.
        stale_before = now - timedelta(days=int(min(max(stale_after_days, 0), 500_000)) + 1)
        kept: list[Line] = []
        for line in self.lines:
            if isinstance(line, str):
                kept.append(line)
            elif (entry := remaining.pop(line.file, None)) and exists(entry.file):
                if entry is not line:
                    entry = _entry(entry.line.rstrip("\r\n") + line_ending(line.line))
                if entry.pinned or stale_after_days <= 0:
                    stale = False
                else:
                    stale = entry.stale if entry.moment is None else entry.moment <= stale_before
                kept.append(entry if stale == entry.stale else entry.with_flags(pinned=entry.pinned, stale=stale))
        self.lines = kept


def _entry(line: str) -> IndexEntry:
    entry = parse_line(line)
    assert isinstance(entry, IndexEntry)
    return entry


def _without(flag: str, marks: str) -> str:
    return re.sub(f" ?{re.escape(flag)}", "", marks, flags=re.IGNORECASE)
