"""The pattern language of the language files, which docs/capture.md describes.

Regular expressions would cost a fresh hook process tens of milliseconds to compile. These patterns are indexed by their
first words and parsed further only when a sentence has those. Their gaps are bounded, so matching is linear.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cache, lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from truemem.capture.words import Words, fold, split_words

GAP, START, END = "...", "^", "$"
GAP_CHARS, GAP_WORDS = 60, 30
#: How often one gap is searched in a sentence, which only a flood of cue words reaches.
_GAP_TRIES = 6

Phrase = tuple[str, ...]
#: A phrase after its first word, and whether that holds a wildcard.
_Tail = tuple[list[str], bool]


class PatternHit(NamedTuple):
    """Words `start` to `end` match a pattern of the list `name`."""

    name: str
    start: int
    end: int


class Slot:
    """One position of a pattern: the phrases that may stand there."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._by_first_word: dict[str, list[_Tail]] = defaultdict(list)
        for first, *rest in sorted(phrases, key=len, reverse=True):
            self._by_first_word[first].append((rest, any(map(_is_wild, rest))))
        self._wild = [word for word in self._by_first_word if _is_wild(word)]

    def ends(self, words: list[str], at: int) -> list[int]:
        """Where the phrases that match at `at` end, longest first."""
        if at >= len(words):
            return []
        tails = self._by_first_word.get(words[at], ())
        if not (tails or self._wild):
            return []
        if self._wild:
            tails = list(tails)
            for key in self._wild:
                if _word_matches(key, words[at]):
                    tails += self._by_first_word[key]
        ends = []
        for rest, wild in tails:
            end = at + 1 + len(rest)
            following = words[at + 1 : end]
            if following == rest or (wild and end <= len(words) and all(map(_word_matches, rest, following))):
                ends.append(end)
        return sorted(ends, reverse=True) if self._wild else ends


class Pattern(NamedTuple):
    name: str
    slots: Phrase


class Patterns:
    """Named lists of patterns, matched together in one pass over a sentence."""

    def __init__(self, lists: Mapping[str, Iterable[str]], word_lists: Mapping[str, str]) -> None:
        self._word_lists = word_lists
        self._slots: dict[str, Slot] = {}
        self._slot_openings = cache(self._find_slot_openings)
        self._by_opening: dict[Phrase, list[Pattern]] = defaultdict(list)
        for name, sources in lists.items():
            for source in sources:
                pattern = Pattern(name, tuple(source.split()))
                for opening in self._openings(pattern.slots):
                    self._by_opening[opening].append(pattern)
        self._wild = sorted(opening[0] for opening in self._by_opening if _is_wild(opening[0]))
        self._starting_with = lru_cache(maxsize=4096)(self._find_starting_with)

    def find(self, words: Words, starts: Set[int], before: int | None = None) -> list[PatternHit]:
        """Every match in `words`, whose clauses begin at `starts`, or only those that begin before a position."""
        hits = []
        gaps: dict[Phrase, int] = {}
        for at, pair in enumerate(islice(pairwise([*words.folded, ""]), before)):
            anchored, free = self._starting_with(pair if pair in self._by_opening else pair[:1])
            for name, slots in anchored + free if at in starts else free:
                end = self._match(slots, words, starts, at, gaps)
                if end is not None:
                    hits.append(PatternHit(name, at, end))
        return hits

    def slot(self, source: str) -> Slot:
        if source not in self._slots:
            self._slots[source] = Slot(self._phrases(source))
        return self._slots[source]

    def _phrases(self, source: str) -> Iterator[Phrase]:
        for alternative in source.lstrip("!=").removesuffix("?").split("|"):
            if alternative.startswith("@"):
                yield from self._phrases(self._word_lists[alternative[1:]])
            else:
                yield _phrase(alternative.strip())

    def _openings(self, slots: Phrase) -> set[Phrase]:
        """The first word of each way for a pattern to begin, with the second where that is a fixed one."""
        openings: set[Phrase] = set()
        for source in slots:
            if source not in (START, END) and source[0] not in "!=":
                openings |= self._slot_openings(source)
                if not source.endswith("?"):
                    break
        return openings

    def _find_slot_openings(self, source: str) -> set[Phrase]:
        return {p[:1] if len(p) < 2 or _is_wild(p[0]) or _is_wild(p[1]) else p[:2] for p in self._phrases(source)}

    def _find_starting_with(self, opening: Phrase) -> tuple[list[Pattern], list[Pattern]]:
        keys = [opening, opening[:1], *((key,) for key in self._wild if _word_matches(key, opening[0]))]
        found = dict.fromkeys(pattern for key in keys for pattern in self._by_opening.get(key, ()))
        return [p for p in found if p.slots[0] == START], [p for p in found if p.slots[0] != START]

    def _match(self, slots: Phrase, words: Words, starts: Set[int], at: int, gaps: dict[Phrase, int]) -> int | None:
        for index, source in enumerate(slots):
            if source == START:
                ends = [at] if at in starts else []
            elif source == END:
                ends = [at] if at in words.pauses else []
            elif source == GAP:
                gaps[slots] = gaps.get(slots, 0) + 1
                ends = _gap_ends(words, at) if gaps[slots] <= _GAP_TRIES else []
            else:
                ends = (self._slots.get(source) or self.slot(source)).ends(words.folded, at)
                if source[0] in "!=":
                    ends = [at] if bool(ends) == (source[0] == "=") else []
                elif source[-1] == "?":
                    ends.append(at)
            if not ends:
                return None
            for end in ends[:-1]:
                found = self._match(slots[index + 1 :], words, starts, end, gaps)
                if found is not None:
                    return found
            at = ends[-1]
        return at


def _gap_ends(words: Words, at: int) -> list[int]:
    spans, end = words.spans, at
    while end < min(len(spans), at + GAP_WORDS) and spans[end][1] - spans[at][0] <= GAP_CHARS:
        end += 1
    return list(range(at, end + 1))


@lru_cache(maxsize=8192)
def _phrase(alternative: str) -> Phrase:
    if alternative.isascii() and alternative.replace("_", "").isalpha():
        return tuple(alternative.lower().split("_"))
    phrase = []
    for part in alternative.split("_"):
        if part in ("*", "#") or part.startswith("<"):
            phrase.append(part)
            continue
        bare = part.strip("*")
        words = [fold(bare)] if bare.isalpha() and max(bare) < "\u2000" else split_words(bare).folded or [fold(part)]
        if part.startswith("*"):
            words[0] = "*" + words[0]
        if part.endswith("*"):
            words[-1] += "*"
        phrase += words
    return tuple(phrase)


def _is_wild(word: str) -> bool:
    return word == "#" or "*" in word


def _word_matches(wanted: str, word: str) -> bool:
    if wanted == word:
        return True
    if wanted.startswith("*"):
        return wanted[1:-1] in word if wanted.endswith("*") else word.endswith(wanted[1:])
    if wanted.endswith("*"):
        return word.startswith(wanted[:-1])
    return wanted == "#" and word.isdigit()
