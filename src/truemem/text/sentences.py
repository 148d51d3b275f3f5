"""Splitting text into sentences, in any of the supported scripts."""

import re

_END = re.compile(
    # Looking ahead first saves trying each alternative at every letter.
    r"(?=[`。！？।.!?؟])(?:`[^`\n]{1,200}`"
    r"""|(?P<end>[。！？।]+[」』）”]?|(?<![.!?؟])[.!?؟]+["'”’)*]{0,3}(?=\s)|(?<=[a-z]{3})\.(?=I[ '’])))"""
)
_ABBREVIATION = re.compile(
    r"(?:^|[\s(])(?:e\.?g|i\.?e|vs|cf|approx|incl|mrs?|dr|z\.\s?b|d\.h|bzw|ggf|ca|p\.\s?ej|ex|np|bijv|т\.[едк]|напр)\.$"
    r"|^\s*\d{1,3}\.$",
    re.IGNORECASE,
)
_LONGEST_ABBREVIATION = 10
_UNLESS_LOWER_CASE_FOLLOWS = ("etc.", '"', "”", ")")


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`, stripped. A line break always ends one; a full stop inside `code` never does."""
    pieces = [piece.strip() for line in text.splitlines() for piece in _split_line(line)]
    return [piece for piece in pieces if piece]


def _split_line(line: str) -> list[str]:
    pieces, start = [], 0
    for match in _END.finditer(line):
        end = match.end()
        ending = line[max(start, end - _LONGEST_ABBREVIATION) : end]
        goes_on = ending.endswith(_UNLESS_LOWER_CASE_FOLLOWS) and line[end + 1 : end + 2].islower()
        if match["end"] and not goes_on and not _ABBREVIATION.search(ending):
            pieces.append(line[start:end])
            start = end
    return [*pieces, line[start:]]
