"""Keeps secrets and private text out of everything that truemem writes.

Each check looks for a literal clue before it compiles or runs a pattern, so an ordinary sentence costs almost nothing.
Every pattern is bounded or possessive, so time grows in line with the text.
"""

import re

from truemem.redact.labelled import labelled_secrets
from truemem.redact.personal import holds_personal_data
from truemem.redact.shapes import shaped_secrets
from truemem.redact.words import MARK, lowercase, normalize_width

__all__ = ["holds_personal_data", "holds_secret", "redact", "without_private"]


def redact(text: str) -> str:
    """Drop `<private>` text and put [REDACTED] in the place of each secret."""
    text = without_private(text)
    marked = _replace_secrets(text)
    # A key that is joined to another secret has its own form only once that one has gone.
    return marked if marked == text else _replace_secrets(marked)


def _replace_secrets(text: str) -> str:
    parts = []
    done = 0
    for start, end in sorted(_secrets(text)):
        if start >= done:
            parts += [text[done:start], MARK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def holds_secret(text: str) -> bool:
    """Whether the text holds a key, token or password, inside `<private>` tags or not."""
    return bool(_secrets(text))


def _secrets(text: str) -> list[tuple[int, int]]:
    text = normalize_width(text)
    lower = lowercase(text)
    return [*shaped_secrets(text, lower), *labelled_secrets(text, lower)]


def without_private(text: str) -> str:
    if "<" not in text:
        return text
    kept = []
    depth = start = 0
    for tag in re.finditer(r"(?i)<(/?)private(?:\s[^<>]{0,100}+)?>", text):
        if not tag[1]:
            if not depth:
                kept.append(text[start : tag.start()])
            depth += 1
        elif depth:
            depth -= 1
            start = tag.end()
    if not kept:
        return text
    if not depth:
        kept.append(text[start:])
    # The space keeps the two sides of a cut from joining into a new word, tag or key.
    return " ".join(part.strip(" ") for part in kept if part.strip(" "))
