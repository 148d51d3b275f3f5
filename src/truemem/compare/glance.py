"""A look at an older text word by word, which spares most unrelated ones the cost of being parsed."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache, lru_cache
from string import punctuation
from typing import NamedTuple

from truemem.compare.claims import BOUNDS, Claim, read
from truemem.compare.difference import without_negative_prefix
from truemem.compare.lexicon import Marker, fold, key_of, language, near_words, roles, word_class
from truemem.compare.tokens import Form, Term, tokens

_ROOT_LETTERS = 5
_MOST_DETAILS = 3
_LONGEST_VALUE = 2
_BREAKS = frozenset({Marker.COMMA, Marker.QUESTION, Marker.BUT, Marker.BECAUSE, Marker.AND})

Senses = frozenset[Hashable]
"""Everything that a word may be matched by: its keys, their roles, and its letters."""


class _Chunk(NamedTuple):
    """What stands between two spaces."""

    senses: Senses
    is_solid: bool  # it means something whatever stands round it
    closes_after: int  # how many solid words it takes for its break, if it has one, to end the first claim


class _Outline(NamedTuple):
    """One claim of the newer text."""

    solid: tuple[Senses, ...]
    senses: Senses
    abandoned: frozenset[str]
    corrects: bool
    denies: bool
    has_value: bool


def may_be_related(new: str, old: str) -> bool:
    """False if no claim of `new` comes close to the first claim of `old`, or gives up a tool that `old` names."""
    code, outlines = _outlines(new)
    if code in ("ja", "zh") or (code == "en" and not old.isascii()):
        return True
    senses: set[Hashable] = set()
    opening = []
    is_open = True
    for chunk in old.split():
        found, is_solid, closes_after = _chunk(chunk, code)
        senses |= found
        if is_open:
            if is_solid:
                opening.append(found)
            is_open = not 0 < closes_after <= len(opening)
    return any(not senses.isdisjoint(outline.abandoned) or _is_close(outline, senses, opening) for outline in outlines)


def _is_close(outline: _Outline, senses: set[Hashable], opening: list[Senses]) -> bool:
    """Whether few enough words are left over for any of the rules to apply."""
    added = sum(map(senses.isdisjoint, outline.solid))
    missing = sum(map(outline.senses.isdisjoint, opening))
    shared = min(len(outline.solid) - added, len(opening) - missing)
    fewer, more = (added, missing) if added < missing else (missing, added)
    if not shared:
        return more <= 1 and not outline.senses.isdisjoint(senses)
    if outline.corrects:
        return (fewer <= 1 and more <= _MOST_DETAILS) or (more <= _LONGEST_VALUE and shared > 1)
    if outline.has_value:
        return more <= 1 or (more <= _LONGEST_VALUE and (shared > 1 or not fewer))
    return (more <= 1 and (shared > 1 or not fewer)) or (not added and more <= _MOST_DETAILS and outline.denies)


@lru_cache(maxsize=64)
def _outlines(text: str) -> tuple[str, tuple[_Outline, ...]]:
    reading = read(text)
    return reading.language.code, tuple(map(_outline, reading.claims))


def _outline(claim: Claim) -> _Outline:
    terms = [*claim.terms, *claim.rivals]
    implied = {key for term in terms for role in term.roles for key in role.implied}
    senses = [_senses(term).union(near_words().get(term.key, ())) for term in terms]
    picked = zip(senses, claim.terms, strict=False)
    return _Outline(
        tuple(own for own, term in picked if _is_solid(term) and term.key not in implied),
        frozenset(implied).union(*senses),
        abandoned=claim.abandoned,
        corrects=claim.changed or bool(claim.rivals),
        denies=claim.negated,
        has_value=any(term.form is not Form.WORD or term.key in word_class("attribute") for term in terms),
    )


@lru_cache(maxsize=16384)
def _chunk(chunk: str, code: str) -> _Chunk:
    found = tokens(chunk, language(code))[0]
    terms = [token for token in found if isinstance(token, Term)]
    word = fold(chunk).strip(punctuation).lower()
    meanings = [*_phrases(code).get(word, ()), *_phrases("en").get(word, ())]
    keys = [key_of(meaning) for meaning in meanings if isinstance(meaning, str)]
    keys += [roles().names[name] for name in (word, *_names().get(word, ())) if name in roles().names]
    terms += (Term(key, Form.WORD, roles=roles().of.get(key, ())) for key in keys)
    implied = (key for term in terms for role in term.roles for key in role.implied)
    may_be_marker = not terms or found[0] is not terms[0] or any(isinstance(one, Marker) for one in meanings)
    # "In tests, use X" is one claim.
    is_last = Marker.STOP in found or Marker.OVER in found or word in ("instead", "rather")
    closes_after = 1 if is_last else 0 if _BREAKS.isdisjoint(found) else 2
    senses = frozenset(implied).union(*map(_senses, terms))
    return _Chunk(senses, not may_be_marker and _is_solid(terms[0]), closes_after)


def _senses(term: Term) -> Senses:
    found: list[Hashable] = [term.key, *term.roles]
    if term.form is Form.NUMBER or term.form is Form.LABEL or term.key in word_class("unit"):
        found.append(Form.NUMBER)
    elif term.text:
        found.append(without_negative_prefix(term.text)[:_ROOT_LETTERS])
        if len(term.text) >= _ROOT_LETTERS:
            # A slip of the fingers leaves the consonants.
            found.append(frozenset(term.text).difference("aeiou") | {term.text[:1].upper()})
    return frozenset(found)


def _is_solid(term: Term) -> bool:
    is_vague = term.key in word_class("weak", "light", "generic", "ordering") or term.key in BOUNDS
    return not is_vague or term.form is Form.LITERAL


@cache
def _phrases(code: str) -> dict[str, list[Marker | str]]:
    """For each word, the meanings of the phrases that hold it."""
    table: dict[str, list[Marker | str]] = defaultdict(list)
    for phrase, meanings in language(code).words.items():
        for word in _words_of(phrase):
            table[word] += meanings
    return table


@cache
def _names() -> dict[str, list[str]]:
    """For each word, the names of several words that hold it."""
    table: dict[str, list[str]] = defaultdict(list)
    for name in roles().names:
        for word in _words_of(name):
            table[word].append(name)
    return table


def _words_of(phrase: str) -> Iterable[str]:
    return phrase.split("_") if "_" in phrase else ()
