"""The index and the rules as a model is shown them, cut to size. The files themselves are never cut."""

from truemem.notes.index import IndexEntry, NoteIndex, raw
from truemem.notes.settings import DEFAULTS, NoteSettings
from truemem.text.display import escape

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
    shown = [texts[at] for at in chosen]
    if limit:
        shown.append(comment)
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


def rules_text(settings: NoteSettings, max_bytes: int | None = None) -> str:
    """The Memory Rules. Over `max_bytes` the longest list is shortened, but not the three that always hold."""
    always_ask = {rule.casefold(): rule for rule in (*DEFAULTS.always_ask, *settings.always_ask)}
    lists = [list(settings.always_persist), list(settings.never_persist), list(always_ask.values())]
    floors = [0, 0, len(DEFAULTS.always_ask)]
    text = _render(lists)
    while max_bytes is not None and len(text.encode()) > max_bytes:
        spare = [(rules, floor) for rules, floor in zip(lists, floors, strict=True) if len(rules) > floor]
        if not spare:
            break
        rules, floor = max(spare, key=lambda each: sum(map(len, each[0])))
        del rules[max(floor, len(rules) * 9 // 10) :]
        text = f"{_render(lists)}\nMore rules are in memory.jsonc."
    return text


def _render(lists: list[list[str]]) -> str:
    titles = ["Always persist", "Never persist", "Always ask before persisting (non-overridable)"]
    lines = ["## Memory Rules"]
    for title, rules in zip(titles, lists, strict=True):
        if rules:
            lines += [f"### {title}", *(f"- {rule}" for rule in rules)]
    return escape("\n".join(lines))
