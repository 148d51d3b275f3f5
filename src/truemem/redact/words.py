"""The words by which the fifteen languages name secrets and personal data."""

import json
from functools import cache
from pathlib import Path
from string import ascii_letters, digits

MARK = "[REDACTED]"
_NARROW = {
    **{ord(char) + 0xFEE0: char for char in f"{ascii_letters}{digits}=@_-+"},
    **{zero + value: str(value) for zero in (0x660, 0x6F0, 0x966) for value in range(10)},
}


@cache
def _languages() -> dict[str, dict[str, str]]:
    languages: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("words.json").read_text("utf-8-sig"))
    return languages


@cache
def words(group: str) -> frozenset[str]:
    """One group of words, from all languages: people mix them freely."""
    return frozenset(word for language in _languages().values() for word in language.get(group, "").split("|") if word)


def lowercase(text: str) -> str:
    """Lower case, with every character left in its position. Only Turkish İ would grow."""
    return text.replace("İ", "i").lower()


def normalize_width(text: str) -> str:
    """Full-width letters, and the digits of other scripts, as ASCII. Every character stays in its position."""
    return text if text.isascii() else text.translate(_NARROW)
