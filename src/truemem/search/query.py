"""A prompt of any size as a bounded number of parts, each of which is scored on its own."""

import re
from collections import Counter
from typing import NamedTuple

from truemem.search.vocabulary import specificity
from truemem.text.terms import terms

_WHOLE_CHARS = 400
_PART_CHARS = 300
_MAX_PARTS = 200
_EDGE_CHARS = 2000
_MIDDLE_CHARS = 16_000
_MAX_LINES = 20_000
_MAX_SPLITS = 400_000
_MIDDLE_WEIGHT = 0.85
_PASTED_WEIGHT = 0.6

_BREAK = re.compile(r"\n|(?<=[.!?])\s")
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]+[.,!?]?(?!\S)")
_DIGITS = b"0123456789"


class Part(NamedTuple):
    text: str
    terms: list[str]
    #: How likely it is to be the request, rather than something pasted with it.
    weight: float = 1.0

    @property
    def has_subject(self) -> bool:
        return any(map(specificity, self.terms))


def split_query(query: str) -> list[Part]:
    """Split a long query by sentence, so that pasted text does not drown the request. A short one stays whole."""
    if len(query) <= _WHOLE_CHARS:
        return [Part(query, terms(query))]
    if len(query) > 2 * _EDGE_CHARS + _MIDDLE_CHARS:
        query = "\n".join([query[:_EDGE_CHARS], *_unusual_lines(query[_EDGE_CHARS:-_EDGE_CHARS]), query[-_EDGE_CHARS:]])
    for stop in "。！？؟।":
        query = query.replace(stop, "\n")
    pieces = [piece for sentence in _BREAK.split(query) for piece in _cut(sentence.strip())]
    edges = {*pieces[:1], *pieces[-1:]}
    weights = {piece: _weight(piece, at_edge=piece in edges) for piece in pieces}
    likeliest = sorted(weights, key=weights.__getitem__, reverse=True)[:_MAX_PARTS]
    parts = [Part(piece, terms(piece), weights[piece]) for piece in likeliest]
    return [part for part in parts if part.terms]


def _cut(sentence: str) -> list[str]:
    pieces = []
    while sentence:
        space = sentence.rfind(" ", 1, _PART_CHARS) if len(sentence) > _PART_CHARS else -1
        end = space if space > 0 else _PART_CHARS
        pieces.append(sentence[:end])
        sentence = sentence[end:]
    return pieces


def _weight(piece: str, *, at_edge: bool) -> float:
    prose = len(_PLAIN_WORD.findall(piece)) / max(1, len(piece.split())) if piece.isascii() else 1.0
    return (1.0 if at_edge else _MIDDLE_WEIGHT) * (_PASTED_WEIGHT + (1 - _PASTED_WEIGHT) * prose)


def _unusual_lines(text: str) -> list[str]:
    """What is worth reading in the middle of a huge paste: lines whose shape is not repeated, plainest first."""
    data = text.encode("utf-8", "replace")
    if data.count(b"\n") < len(data) // _MIDDLE_CHARS + 1:
        data = data.replace(b". ", b".\n")
    lines = data.split(b"\n", _MAX_SPLITS)
    shapes = data.translate(None, _DIGITS).split(b"\n", _MAX_SPLITS)
    repeats = Counter(shapes)
    examples = dict(zip(shapes, lines, strict=True))
    rarest = [examples[shape] for shape in sorted(repeats, key=repeats.__getitem__)[:_MAX_LINES]]
    rarest.sort(key=_symbol_share)
    chosen, room = [], _MIDDLE_CHARS
    for line in rarest:
        if room <= 0:
            break
        chosen.append(line[:room].decode("utf-8", "ignore"))
        room -= len(line) + 1
    return chosen


def _symbol_share(line: bytes) -> float:
    """The share of a line that is digits, indentation and the punctuation of code. A short line counts as some."""
    plain = line.lstrip().translate(None, _DIGITS + b"#$%&()*+/:;<=>@[\\]^_`{|}")
    return (len(line) - len(plain) + 1) / (len(line) + 1)
