"""How much of the index a model is shown. The file itself is never cut."""

from truemem.notes.index import IndexEntry, NoteIndex, raw
from truemem.text.escape import escape

MAX_SHOWN_BYTES = 50 * 1024
_NO_ROOM = "<!-- memory truncated: no room here for the whole index; search_memory finds the rest -->"


def exceeded_limit(index: NoteIndex, max_lines: int) -> str | None:
    if len(index.lines) > max_lines:
        return f"{max_lines}-line limit"
    if sum(_size(raw(line)) for line in index.lines) > MAX_SHOWN_BYTES:
        return "50 KB size limit"
    return None


def shown_lines(index: NoteIndex, max_lines: int, host_room: int | None = None) -> list[str]:
    """Whole lines in file order, then a comment if some are left out. Pinned and then the newest entries stay."""
    texts = [raw(line).rstrip() for line in index.lines]
    limit = exceeded_limit(index, max_lines)
    comment = f"<!-- memory truncated: MEMORY.md exceeds {limit}; shorten the index -->"
    chosen = _choose(index, list(map(_size, texts)), max_lines, MAX_SHOWN_BYTES) if limit else range(len(texts))
    shown = [*(texts[at] for at in chosen), *[comment] * bool(limit)]
    if host_room is None or sum(_size(escape(line)) for line in shown) <= host_room:
        return shown
    room = min(host_room - _size(_NO_ROOM), MAX_SHOWN_BYTES)
    chosen = _choose(index, [_size(escape(text)) for text in texts], max_lines, room)
    return [*(texts[at] for at in chosen), _NO_ROOM]


def _choose(index: NoteIndex, sizes: list[int], max_lines: int, room: int) -> list[int]:
    chosen: list[int] = []
    for position in _by_priority(index):
        if len(chosen) < max_lines and sizes[position] <= room:
            chosen.append(position)
            room -= sizes[position]
    return sorted(chosen)


def _by_priority(index: NoteIndex) -> list[int]:
    entries = [(line.pinned, line.recency, at) for at, line in enumerate(index.lines) if isinstance(line, IndexEntry)]
    prose = [at for at, line in enumerate(index.lines) if isinstance(line, str) and line.strip()]
    title = 1 if prose and prose[0] == 0 else 0
    return [*prose[:title], *(at for _, _, at in sorted(entries, reverse=True)), *prose[title:]]


def _size(line: str) -> int:
    return len(line.rstrip().encode()) + 1
