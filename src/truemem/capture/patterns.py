"""The pattern language of the language files, which docs/capture.md describes.

Regular expressions would cost a fresh hook process tens of milliseconds to compile. These patterns are indexed by their
first words and parsed further only when a sentence has those. Their gaps are bounded, so matching is linear.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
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


class _Wildcards:
    """Those of some pattern words that hold a wildcard."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self.all = list(filter(_is_wild, wanted))
        stems = [word for word in self.all if word[0] != "*" and word[-1] == "*"]
        self._stems = tuple(word[:-1] for word in stems)
        self._others = [word for word in self.all if word[0] == "*" or word[-1] != "*"]

    def matching(self, word: str) -> list[str]:
        possible = self.all if word.startswith(self._stems) else self._others
        return [wanted for wanted in possible if _word_matches(wanted, word)] if possible else []


class Slot:
    """One position of a pattern: the phrases that may stand there."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._by_first_word: dict[str, list[_Tail]] = defaultdict(list)
        for first, *rest in sorted(phrases, key=len, reverse=True):
            self._by_first_word[first].append((rest, any(map(_is_wild, rest))))
        self._wild = _Wildcards(self._by_first_word)
        #: A sentence must hold one of these to fill the slot. There are none if a wildcard may do.
        self.first_words = frozenset(() if self._wild.all else self._by_first_word)

    def ends(self, words: list[str], at: int) -> list[int]:
        """Where the phrases that match at `at` end, longest first."""
        if at >= len(words):
            return []
        tails = self._by_first_word.get(words[at], ())
        if not self.first_words:
            for key in self._wild.matching(words[at]):
                tails = [*tails, *self._by_first_word[key]]
        ends = []
        for rest, wild in tails:
            end = at + 1 + len(rest)
            following = words[at + 1 : end]
            if following == rest or (wild and end <= len(words) and all(map(_word_matches, rest, following))):
                ends.append(end)
        return ends if self.first_words else sorted(ends, reverse=True)


class Pattern(NamedTuple):
    name: str
    slots: Phrase


#: A pattern's name and slots, and the sets of words of which a sentence must hold one each.
_Attempt = tuple[str, Phrase, tuple[frozenset[str], ...]]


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
        self._wild = _Wildcards(sorted(opening[0] for opening in self._by_opening if len(opening) == 1))
        self._first_words = frozenset(opening[0] for opening in self._by_opening)
        self._attempt = cache(self._find_attempt)
        self._starting_with = lru_cache(maxsize=8192)(self._find_starting_with)

    def find(self, words: Words, starts: Set[int], before: int | None = None) -> list[PatternHit]:
        """Every match in `words`, whose clauses begin at `starts`, or only those that begin before a position."""
        hits = []
        gaps: dict[Phrase, int] = {}
        lacks = set(words.folded).isdisjoint
        for at, pair in enumerate(islice(pairwise([*words.folded, ""]), before)):
            if pair[0] not in self._first_words and not self._wild.all:
                continue
            opening, free = self._starting_with(pair if pair in self._by_opening else pair[:1])
            for name, slots, needs in opening if at in starts else free:
                for need in needs:
                    if lacks(need):
                        break
                else:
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

    def _find_starting_with(self, opening: Phrase) -> tuple[Sequence[_Attempt], Sequence[_Attempt]]:
        """What to try at these words where they open a clause, and where they do not."""
        keys = [opening, opening[:1], *((key,) for key in self._wild.matching(opening[0]))]
        found = dict.fromkeys(pattern for key in keys for pattern in self._by_opening.get(key, ()))
        if not found:
            return (), ()
        free = [self._attempt(pattern) for pattern in found if pattern.slots[0] != START]
        return [self._attempt(pattern) for pattern in found if pattern.slots[0] == START] + free, free

    def _find_attempt(self, pattern: Pattern) -> _Attempt:
        """Most patterns that begin at a word fail later, for want of a word that is nowhere in the sentence."""
        required = [s for s in pattern.slots if s not in (START, END, GAP) and s[0] != "!" and s[-1] != "?"]
        # The first slot is usually what made it worth trying.
        needs = [self.slot(source).first_words for source in required if source != pattern.slots[0]]
        return pattern.name, pattern.slots, tuple(filter(None, reversed(needs)))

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
