"""The linear model: hashed n-grams and pattern hits in, keep-or-skip and kind out. training/train.py trains it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from truemem.capture.parsing import ParsedText
from truemem.models import Kind

FOLDER = Path(__file__).with_name("weights")
KEEP_BUCKETS = 1 << 19
KIND_BUCKETS = 1 << 16
KINDS = tuple(Kind)

_LONGEST_CHAR_GRAM = 5
_MULTIPLIER = 0x9E3779B97F4A7C15
#: A character n-gram's hash is the sum of its characters, each times a power of the multiplier. These are for each n.
_POWERS = [
    np.array([pow(_MULTIPLIER, power, 2**64) for power in range(length, 0, -1)], np.uint64)
    for length in range(2, _LONGEST_CHAR_GRAM + 1)
]
_HIT_VALUE = 0.2
_OPENING_WORDS = 3


class Prediction(NamedTuple):
    #: Log-odds that the text is worth keeping.
    keep: float
    hashes: NDArray[np.int64]
    values: NDArray[np.float64]

    def kinds(self) -> dict[Kind, float]:
        scores = self.values @ _weights("kind").take(self.hashes & (KIND_BUCKETS - 1), axis=0)
        return dict(zip(KINDS, scores.tolist(), strict=True))


def features(clause: ParsedText) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The hashes of a clause's features, and their values."""
    words, pauses = ["^"], clause.words.pauses
    for at, word in enumerate(clause.folded, clause.start):
        if at in pauses and at > clause.start:
            words.append(",")
        words.append("0" if word.isdigit() else word)
    words.append("$")
    grams = _word_grams(words)
    # The names of pattern lists are the same in every language, so what one language teaches serves the others.
    names = {hit.name for hit in clause.hits} | {f"^{hit.name}" for hit in clause.hits if hit.start == clause.start}
    # A rule about the craft usually lasts, and the same wording about the product usually does not.
    topics = " ".join([*clause.languages[:1], *sorted(name for name in names if name.startswith("topic."))])
    names |= {f"{name} {topics}" for name in names if name.startswith("cues.")}
    names |= {"<bias>", f"<size {(clause.size**2).bit_length()}>"}
    hashes = [*grams, *map(crc32, map(str.encode, sorted(names)))]
    characters = _character_grams(" ".join(words[1:-1]))
    counts = [len(characters), len(grams), len(names)]
    values = np.array([max(counts[0], 1) ** -0.5, counts[1] ** -0.5, _HIT_VALUE]).repeat(counts)
    return np.concatenate([characters, np.array(hashes, dtype=np.int64)]), values


def predict(clause: ParsedText) -> Prediction:
    hashes, values = features(clause)
    return Prediction(float(values @ _weights("keep").take(hashes & (KEEP_BUCKETS - 1))), hashes, values)


def _word_grams(words: list[str]) -> list[int]:
    """The distinct hashes of each word, pair and triple, and of the opening words."""
    spaced = [f" {word}".encode() for word in words]
    singles = list(map(crc32, map(str.encode, words)))
    # A checksum can go on from that of the words before, so no phrase has to be put together.
    pairs = list(map(crc32, spaced[1:], singles))
    triples = map(crc32, spaced[2:], pairs)
    opening = [crc32(f"^^{word}".encode()) for word in words[1 : 1 + _OPENING_WORDS]]
    return list(dict.fromkeys([*singles, *pairs, *triples, *opening]))


def _character_grams(text: str) -> NDArray[np.int64]:
    codes = np.frombuffer(f" {text} ".encode("utf-32-le"), dtype="<u4").astype(np.uint64)
    grams = [np.correlate(codes, powers) for powers in _POWERS if len(powers) <= len(codes)]
    return (np.concatenate(grams) >> 32).astype(np.int64)


@cache
def _weights(name: str) -> NDArray[np.float16]:
    weights: NDArray[np.float16] = np.load(FOLDER / f"{name}.npy")
    return weights
