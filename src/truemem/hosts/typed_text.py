"""Taking out of a prompt the elements that a host, or truemem, has put beside the person's words."""

import re
from collections.abc import Sequence

_OUR_ELEMENTS = ("truemem", "truemem-update")


def without_elements(tags: Sequence[str], message: str) -> str:
    text = message.replace("\r\n", "\n")
    for tag in (*tags, *_OUR_ELEMENTS):
        text = _without_element(tag, text)
    return text.strip()


def _without_element(tag: str, text: str) -> str:
    """Remove one kind of element. It may quote its own closing tag, so a stray one extends the element before."""
    kept: list[str] = []
    position, opening = 0, None
    for mark in re.finditer(rf"<(/?){tag}(?:\s[^<>]*+)?>", text):
        if not mark[1]:
            opening = opening or mark
        elif opening:
            kept.append(text[position : opening.start()])
            position, opening = mark.end(), None
        elif kept:
            position = mark.end()
    # Left open at the start of a line it was cut short. Within a line, the person is only naming the tag.
    is_cut = opening and text[opening.start() - 1 : opening.start()] in ("", "\n")
    return "\n".join([*kept, text[position : opening.start() if opening and is_cut else None]])
