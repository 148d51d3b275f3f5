"""Other words for the same thing, so that "db" finds "database" and a prompt in one language a memory in another."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from truemem.text.terms import is_latin, terms

#: A word as its terms. A phrase, or a word in Chinese, Japanese or Korean, may have several.
Word = tuple[str, ...]

_MIN_ROOT = 6
_MAX_ENDING = 4


def other_words(term: str, query: Collection[str], *, latin_only: bool) -> list[Word]:
    """The words that mean the same as the query's word that begins with `term`, and are not in the query."""
    for root in (term, *(term[:-cut] for cut in range(1, min(_MAX_ENDING, len(term) - _MIN_ROOT) + 1))):
        for word, group in _entries(latin_only and is_latin(term)).get(root, ()):
            if all(rest in query for rest in word[1:]):
                return [other for other in group if other != word and other[0] not in query]
    return []


@cache
def _entries(latin_only: bool) -> dict[str, list[tuple[Word, list[Word]]]]:
    """For each term, the words that begin with it and their groups."""
    entries: dict[str, list[tuple[Word, list[Word]]]] = {}
    for line in Path(__file__).with_name("glossary.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            spelt = (each for each in line.split() if is_latin(each) or not latin_only)
            group = [word for word in dict.fromkeys(tuple(terms(each)) for each in spelt) if word]
            for word in group:
                entries.setdefault(word[0], []).append((word, group))
                # No stemmer knows that "migracja" becomes "migracji".
                if len(word[0]) > _MIN_ROOT and word[0][-1] in "aeo":
                    entries.setdefault(word[0][:-1], []).append((word, group))
    return entries
