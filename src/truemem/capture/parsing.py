"""A sentence together with everything that its languages' patterns find in it."""

import unicodedata
from typing import NamedTuple

from truemem.capture.language import OPENERS, detect, load
from truemem.capture.patterns import PatternHit
from truemem.capture.words import Words, split_words
from truemem.models import MAX_MEMORY_CHARS

_FILLERS = "grammar.fillers"


class ParsedText(NamedTuple):
    """Words `start` to `end` of a sentence, and the hits that begin among them."""

    words: Words
    languages: list[str]
    hits: list[PatternHit]
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.words.between(self.start, self.end) if self.start < self.end else ""

    @property
    def folded(self) -> list[str]:
        return self.words.folded[self.start : self.end]

    @property
    def size(self) -> int:
        """The number of words, where two Chinese, Japanese or Korean characters make one."""
        words = self.folded
        return len(words) - len([word for word in words if word >= "\u3005"]) // 2

    def find(self, *prefixes: str) -> list[PatternHit]:
        return [hit for hit in self.hits if hit.name.startswith(prefixes)]

    def opens_with(self, *prefixes: str) -> bool:
        """Whether such a hit comes first, or straight after fillers."""
        return any(hit.start <= self.without_fillers().start for hit in self.find(*prefixes))

    def part(self, start: int, end: int) -> "ParsedText":
        hits = [hit for hit in self.hits if start <= hit.start < end]
        return ParsedText(self.words, self.languages, hits, start, end)

    def without_fillers(self) -> "ParsedText":
        fillers = self.find(_FILLERS)
        if not fillers:
            return self
        start = self.start
        for hit in sorted(fillers, key=lambda hit: (hit.start, -hit.end)):
            if hit.start == start:
                start = hit.end
        return self.part(min(start, self.end), self.end)


def parse(sentence: str, end_of: ParsedText | None = None) -> ParsedText:
    """Split a sentence into words and match its patterns. If it is the end of `end_of`, most hits are reused."""
    words = split_words(unicodedata.normalize("NFC", sentence[:MAX_MEMORY_CHARS]) + sentence[MAX_MEMORY_CHARS:])
    codes = detect(words)
    languages = [load(code) for code in codes]
    starts, hits = set(words.pauses), []
    openers = [hit for language in languages for hit in language.openers.find(words, words.pauses)]
    for hit in sorted(openers, key=lambda hit: hit.start):
        if hit.name == "grammar.joints" or hit.start in starts:
            starts.update((hit.start, hit.end))
            hits.append(hit)
    fresh, known = None, []
    shift = _suffix_offset(end_of, words) if end_of and end_of.languages == codes else 0
    if end_of and shift:
        # Only the opening reads differently, as far as fillers carry the start of its clause.
        fresh = 1 + max((hit.end for hit in hits if hit.name == _FILLERS), default=0)
        later = (hit for hit in end_of.hits if hit.start >= shift + fresh and hit.name not in OPENERS)
        known = [PatternHit(name, start - shift, end - shift) for name, start, end in later]
    hits += [hit for language in languages for hit in language.patterns.find(words, starts, fresh)]
    return ParsedText(words, codes, hits + known, 0, len(words.folded))


def _suffix_offset(whole: ParsedText, words: Words) -> int:
    """How many words of `whole` come before `words`, if it ends with them, and otherwise 0."""
    shift = whole.end - len(words.folded)
    same = shift > whole.start and whole.words.folded[shift:] == words.folded
    return shift if same and {at - shift for at in whole.words.pauses if at > shift} == words.pauses - {0} else 0
