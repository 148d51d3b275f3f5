"""Numbers, times and stored text as people and models are shown them."""

import re
from datetime import datetime

from truemem.models import Memory, Record, Statement

# Control characters, and the marks that reorder text on screen.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A "<" stays only where it cannot begin a tag: a comment, an autolink, an arrow or a comparison.
_TAG_START = re.compile(r"<(?!!--|https?://|[=-]| ?\d| (?!\s*truemem)[\w$][^<>\n]*+$)", re.MULTILINE | re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


def safe(text: str) -> str:
    """Text that a terminal shows and does not obey. Line breaks and tabs stay."""
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return safe(re.sub(r"[ \t\r\n]+", " ", text).strip())


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def count(number: int, one: str, many: str = "") -> str:
    """A number with its noun, as in "2 memories"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def flags(*, pinned: bool, stale: bool = False) -> list[str]:
    """The words for the marks that a memory or a note has."""
    return [word for word, is_set in (("pinned", pinned), ("stale?", stale)) if is_set]


def limits(memory: Memory | Record | Statement) -> list[str]:
    """The words for a memory's paths, commands and last day."""
    paths = [f"for {' and '.join(memory.paths)}"] if memory.paths else []
    if memory.commands:
        paths.append(f"at {' and '.join(memory.commands)}")
    return [*paths, f"until {memory.until}"] if memory.until else paths


def scope_words(memory: Memory | Record) -> str:
    return "all projects" if memory.project is None else "this project"


def when(moment: datetime) -> str:
    """The local date and time."""
    try:
        return f"{moment.astimezone():%Y-%m-%d %H:%M}"
    except (OverflowError, OSError, ValueError):
        return f"{moment:%Y-%m-%d %H:%M}"


def escape(text: str) -> str:
    """Stored text as a model reads it: unable to close our block or to pose as the host."""
    return _TAG_START.sub("&lt;", _CONTROLS.sub(" ", text))
