"""How random a value looks: whether it is likelier to be a draw of characters or a name that someone made up."""

import re
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

_JUDGED_CHARS = 100
_PART_OF_A_NAME = r"(?:[A-Z]*|[A-Z]?[a-z]*)[0-9]*(?:[A-Za-z][0-9]*)?"


def randomness(value: str) -> float:
    """Roughly the log of the odds that it was generated: below 0 for a name, about 6 for twelve random characters.

    Unusual pairs of letters, very short words and symbols count for it; long words and separators count against.
    The weights started from a logistic regression of generated passwords against words, identifiers and package names.
    """
    value = value[:_JUDGED_CHARS]
    if re.fullmatch(r"(?=.*[0-9])(?:[0-9a-f]{10,}|[0-9A-F]{10,})", value.replace("-", "")):
        return len(value) / 4
    score = -0.7 + sum(map(_word_score, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", value)))
    score += 1.1 * len(re.findall(r"[!#$%&*+?@^~]", value))
    parts = re.split(r"[-_./:=,()\[\]]+", value)
    is_regular = all(re.fullmatch(_PART_OF_A_NAME, part) for part in parts)
    score -= (4 if is_regular else 1.4) * (len(parts) - 1)
    is_one_case = value[1:] in (value[1:].lower(), value[1:].upper())
    if not re.search(r"[0-9]", value):
        score -= 4 if is_one_case else 1
    elif is_one_case and not is_regular:
        score += len(re.findall(r"[0-9][A-Za-z]", value)) / 2
    return score


@lru_cache(maxsize=8192)
def _word_score(word: str) -> float:
    score = 0.35 * sum(_pair_bits()[pair] - 5 for pair in pairwise(word.lower()))
    if len(word) <= 2:
        return score + 1.4
    return score - 0.7 if len(word) >= 4 and not word.isupper() else score


@cache
def _pair_bits() -> dict[tuple[str, str], int]:
    lines = Path(__file__).with_name("letter_pairs.txt").read_text("utf-8-sig").splitlines()
    rows = dict(line.split() for line in lines if not line.startswith("#"))
    return {(first, second): int(bits) for first in rows for second, bits in zip(rows, rows[first], strict=True)}
