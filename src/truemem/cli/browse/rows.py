"""One line of the list."""

import re
from collections.abc import Sequence

from rich.text import Text

from truemem.cli.browse.backend import Item
from truemem.cli.browse.look import DOUBT, KIND_COLOURS, MUTED, PIN, WARNING, project_name
from truemem.cli.common import one_line
from truemem.models import Status
from truemem.notes.api import Note

_KIND_CELLS = 11
_LABEL_CELLS = 10
#: In a list narrower than this, the text needs the room of the last column.
_NARROW = 48
_MOST_CHARS = 1000


def row(item: Item, width: int, sought: Sequence[str]) -> Text:
    """`sought` holds the parts of words to underline."""
    if isinstance(item, Note):
        doubtful, lead = item.stale, Text()
        words = Text.assemble((_line(item.name), "bold"), "  ", (_line(item.summary), MUTED))
        label = _line(item.date or "")[:_LABEL_CELLS]
    else:
        doubtful, lead = bool(item.rivals), Text.assemble((item.kind.ljust(_KIND_CELLS), KIND_COLOURS[item.kind]))
        in_use = item.status is Status.ACTIVE
        words = Text.assemble(("" if in_use else f"{item.status}: ", MUTED), _line(item.text))
        label = project_name(item.project)
    for part in sought:
        words.highlight_regex(re.compile(re.escape(part), re.IGNORECASE), "bold underline")
    mark = DOUBT if doubtful else PIN if item.pinned else " "
    line = Text.assemble((mark, WARNING), " ", lead, words)
    last = Text(label if width >= _NARROW else "", MUTED)
    last.truncate(_LABEL_CELLS, overflow="ellipsis")
    line.truncate(max(1, width - last.cell_len - 2), overflow="ellipsis", pad=True)
    return Text.assemble(line, " ", last, " ")


def _line(text: str) -> str:
    return one_line(text[:_MOST_CHARS])
