"""Keeps secrets and private text out of everything that truemem writes.

Each check looks for a literal clue before it compiles or runs a pattern, so an ordinary sentence costs almost nothing.
Every pattern is bounded or possessive, so time grows in line with the text.
"""

import re

from truemem.redact.hinted import has_random_value, hinted_secrets
from truemem.redact.labelled import labelled_secrets
from truemem.redact.personal import holds_personal_data
from truemem.redact.shapes import shaped_secrets
from truemem.redact.words import MARK, Span, lowercase, normalize_width

__all__ = ["holds_personal_data", "holds_random_value", "holds_secret", "redact", "without_private"]

#: More than the marks that fit within a hint's reach. The bound keeps the time linear.
_MAX_PASSES = 12
_TAG = r"(?i)<(/?)private(\s[^<>]{0,100}+)?>"


def redact(text: str) -> str:
    """Drop `<private>` text and put [REDACTED] in the place of each secret."""
    # Taking out one secret can bring the next near a hint, or free a key that was joined to it.
    for _ in range(_MAX_PASSES):
        marked = _replace_secrets(without_private(text))
        if marked == text:
            break
        text = marked
    return text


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


def holds_random_value(text: str) -> bool:
    """Whether redacted text still holds a value that looks like a secret, although no hint is near it."""
    text = normalize_width(text)
    return has_random_value(text, lowercase(text))


def _secrets(text: str) -> list[Span]:
    text = normalize_width(text)
    lower = lowercase(text)
    return [*shaped_secrets(text, lower), *labelled_secrets(text, lower), *hinted_secrets(text, lower)]


def without_private(text: str) -> str:
    """The text without what is in `<private>` tags. A tag that is never closed takes the rest."""
    if "<" not in text:
        return text
    kept = []
    depth = start = 0
    for tag in _private_tags(text):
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


def _private_tags(text: str) -> list[re.Match[str]]:
    """The tags in order. One that reads as code counts only if it is closed."""
    tags = []
    unopened = 0
    for tag in reversed(list(re.finditer(_TAG, text))):
        if tag[1]:
            unopened += 1
        elif unopened:
            unopened -= 1
        elif _reads_as_code(text, tag):
            continue
        tags.append(tag)
    return tags[::-1]


def _reads_as_code(text: str, tag: re.Match[str]) -> bool:
    """Whether it is a type as in `Box<Private>`, a placeholder for a key, or the tag's name in backticks."""
    before, after = text[tag.start() - 1 : tag.start()], text[tag.end() : tag.end() + 1]
    is_type = tag[0] == "<Private>" and (re.match(r"[A-Za-z0-9_\]]", before) or text.endswith("::", 0, tag.start()))
    return bool(is_type) or before == after == "`" or (tag[2] or "").lower().startswith(" key")
