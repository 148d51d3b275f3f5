"""Reading one clause for what it shows about place: words for all projects, ties, and words that are not general."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from truemem.capture.lexicon import (
    WordRun,
    covered,
    is_name,
    is_subject,
    lexicon_of,
    load,
    spelling,
    technical,
    tools,
    unknown_terms,
)
from truemem.capture.parsing import ENGLISH, ParsedText
from truemem.capture.patterns import PatternHit
from truemem.capture.words import CODE, QUOTED

#: Words in these hits tie nothing and need not be in the vocabulary.
_NEUTRAL = ("where.neutral", "where.projects", "where.anywhere", "grammar.fillers", "cues.lasting", "requests.remember")
_NOUNS = ("where.things", "where.places")
_NOUN_PHRASE_WORDS = 3
_LARGEST_MEASURE = 1000
# Compiled on first use, which most messages never reach.
_ADDRESS = r"[/\\@]|\w\.\w|\d"
_STANDARD_CALL = (
    r"(?:array|asyncio|collections|datetime|dict|fmt|functools|itertools|json|math|np|number|object|os|pd|promise|re|str"
    r"|string|subprocess|sys|time)(?:\.(?!(?:com|io|net|org|py|js|ts|go|json|sh)$)[a-z_]+){1,2}"
)
_VERSION = r"v?\d\d?(?:\.\d\d?){0,2}"
_ONE_WORD_PATH = r"(?<![\w*])(?:[\w-]+/(?![\w/])|[~.]?/[\w.-]+)"


class Doubt(NamedTuple):
    """A word that does not show a statement to be general."""

    word: str
    #: It looks like the name of something, and not just like a word that the vocabulary lacks.
    is_name: bool


def all_projects(marked: ParsedText) -> str:
    """The words for "all projects", unless they are denied or narrowed, as in "all projects of this client"."""
    head_final = lexicon_of(marked).head_final
    own = marked.covered("where.projects")
    places = [place for place in marked.find("where.places") if place.start not in own]
    for hit in _affirmed(marked, "where.projects"):
        if head_final:
            gaps = [range(place.end, hit.start + 1) for place in places if place.end <= hit.start]
        else:
            gaps = [range(hit.end, place.start + 1) for place in places if place.start >= hit.end]
        if not any(_narrows(marked, gap) for gap in gaps):
            return _quote(marked, hit)
    return ""


def anywhere(marked: ParsedText) -> str:
    """A word such as "everywhere", which does not say whether it reaches beyond the project."""
    return next((_quote(marked, hit) for hit in _affirmed(marked, "where.anywhere")), "")


def parts_of_a_tool(marked: ParsedText) -> set[int]:
    """The positions of a tool's version, as in "Node 18", and of general nouns such as "the cache" after its name."""
    words = marked.words
    named = [at for at in range(marked.start, marked.end) if _is_tool(marked, at)]
    if not named:
        return set()
    versions = {at + 1 for at in named if _is_version(marked, at + 1)}
    nouns = covered(hit for hit in marked.find("where.things") if hit.start > named[0])
    return versions | {at for at in nouns if words.folded[at] in technical()}


def is_about_a_tool(marked: ParsedText, skipped: set[int]) -> bool:
    """Whether a well-known tool is named before any word that is not a general one, and so is the subject."""
    unknown = unknown_terms(marked, skipped | marked.covered(*_NEUTRAL, "cues.learning"))
    return any(_is_tool(marked, at) for at in range(marked.start, unknown[0].start if unknown else marked.end))


def package(marked: ParsedText) -> str:
    return next((_quote(marked, hit) for hit in marked.find("where.package")), "")


def named_place(marked: ParsedText) -> str:
    """The words that name the project or a part of it: this repo, here, the app, src/api."""
    neutral = marked.covered("where.neutral", "where.projects", "cues.lasting")
    for hit in marked.find("scope.project", "where.package", "where.places"):
        if hit.start not in neutral:
            return _quote(marked, hit)
    return _path(marked, neutral)


def find_tie(marked: ParsedText, skipped: set[int]) -> str:
    """The first words that tie a clause to its project, or "". Words at the `skipped` positions are accounted for."""
    neutral = marked.covered("where.neutral", "where.projects", "cues.lasting")
    for hit in marked.find("scope.project"):
        if hit.start not in neutral:
            return _quote(marked, hit)
    for name in ("where.projects", "where.anywhere"):
        if marked.find(name) and not _affirmed(marked, name):
            return _quote(marked, marked.find("where.denied")[0]) + " " + _quote(marked, marked.find(name)[0])
    skipped = skipped | marked.covered(*_NEUTRAL)
    for hit in marked.find("where.pointing", "where.ours", "where.package", "where.scripts"):
        if hit.start not in skipped:
            return _quote(marked, hit)
    return _path(marked, skipped) or _value(marked, skipped) or _own_thing(marked, skipped)


def find_doubts(marked: ParsedText, skipped: set[int]) -> list[Doubt]:
    """The words of a clause that are not known to be general."""
    skipped = skipped | marked.covered(*_NEUTRAL, "scope.global")
    named = marked.covered(*_NOUNS)
    for phrase in _definite_phrases(marked, skipped):
        named.update(phrase)
    doubts = []
    for term in unknown_terms(marked, skipped):
        looks_named = not named.isdisjoint(range(term.start, term.end)) or _is_spelt_as_a_name(marked, term)
        is_own = looks_named or is_subject(term.folded, marked.languages[0])
        doubts.append(Doubt(spelling(marked.words, term.start, term.end), is_own))
    for _, literal in _literals(marked, skipped):
        doubts.append(Doubt(literal, is_name=True))
    return doubts


def _is_tool(marked: ParsedText, at: int) -> bool:
    word, english = marked.words.folded[at], load(ENGLISH)
    if word in lexicon_of(marked).small or word in english.stems or word in english.small:
        # A name that is also a plain word, such as "Go", needs a capital that does not just open the clause.
        is_marked = at > marked.start or _is_version(marked, at + 1)
        return word in tools() and is_marked and spelling(marked.words, at, at + 1).istitle()
    return word in tools()


def _is_version(marked: ParsedText, at: int) -> bool:
    return at < marked.end and bool(re.fullmatch(_VERSION, spelling(marked.words, at, at + 1)))


def _quote(marked: ParsedText, hit: PatternHit) -> str:
    return spelling(marked.words, hit.start, hit.end)


def _affirmed(marked: ParsedText, name: str) -> list[PatternHit]:
    """The hits of a list, unless one is denied: "not for all projects"."""
    hits = marked.find(name)
    for denial in marked.find("where.denied"):
        for hit in hits:
            follows = lexicon_of(marked).head_final and hit.start < denial.start <= hit.end
            if follows or denial.end == hit.start:
                return []
    return hits


def _narrows(marked: ParsedText, gap: range) -> bool:
    """Whether only words such as "of this" stand between "all projects" and a place. `gap` ends with the latter one."""
    if len(gap) > _NOUN_PHRASE_WORDS + 1 or not marked.words.pauses.isdisjoint(gap):
        return False
    lexicon, pointing = lexicon_of(marked), marked.covered("where.pointing", "where.ours")
    return lexicon.head_final or all(at in pointing or marked.words.folded[at] in lexicon.small for at in gap[:-1])


def _literals(marked: ParsedText, skipped: set[int]) -> Iterator[tuple[int, str]]:
    """Code and quotations that are not made of well-known terms, with their positions."""
    for at, word in enumerate(marked.folded, marked.start):
        if word not in (CODE, QUOTED) or at in skipped:
            continue
        written = spelling(marked.words, at, at + 1)
        pieces = re.findall(r"\w(?:[\w./]*\w)?", written.lower())
        if not all(piece in technical() or re.fullmatch(_STANDARD_CALL, piece) for piece in pieces):
            yield at, written


def _path(marked: ParsedText, skipped: set[int]) -> str:
    """A path, a host or an address."""
    for at, literal in _literals(marked, skipped):
        if marked.words.folded[at] == CODE and re.search(_ADDRESS, literal):
            return literal
    if "/" in marked.words.text:
        spans = [marked.words.spans[at] for at in range(marked.start, marked.end) if at not in skipped]
        for found in re.finditer(_ONE_WORD_PATH, marked.words.text, re.ASCII):
            if any(found.start() <= start and end <= found.end() for start, end in spans):
                return found[0]
    return ""


def _value(marked: ParsedText, skipped: set[int]) -> str:
    """A port, a ticket, a version or another number, other than a measure of style such as "4 spaces"."""
    measures = marked.covered("where.measures")
    for at, word in enumerate(marked.folded, marked.start):
        if word.isalpha() or at in skipped or word in technical() or not any(map(str.isdigit, word)):
            continue
        is_small = word.isdecimal() and len(word) < 5 and int(word) <= _LARGEST_MEASURE
        is_measure = is_small and not measures.isdisjoint(range(at - _NOUN_PHRASE_WORDS, at + _NOUN_PHRASE_WORDS))
        # The number of "UTF-8" belongs to the name.
        is_in_a_name = at > 0 and marked.words.folded[at - 1] + word in technical()
        if not (is_measure or is_in_a_name):
            return spelling(marked.words, at, at + 1)
    return ""


def _own_thing(marked: ParsedText, skipped: set[int]) -> str:
    """A definite reference to something of the project's: the database, the seed files."""
    if not lexicon_of(marked).has_articles:
        return _bare_thing(marked, skipped)
    phrases = list(_definite_phrases(marked, skipped))
    if not phrases:
        return ""
    nouns = marked.covered(*_NOUNS)
    parts = marked.covered("where.parts")
    unknown = {term.start for term in unknown_terms(marked, skipped)}
    for phrase in phrases:
        if not nouns.isdisjoint(phrase) or not (parts.isdisjoint(phrase) or unknown.isdisjoint(phrase)):
            return spelling(marked.words, phrase.start - 1, phrase.stop)
    return ""


def _bare_thing(marked: ParsedText, skipped: set[int]) -> str:
    """With no article to tell "a table" from "the table", such a noun ties unless it is also a general word."""
    for term in unknown_terms(marked, skipped):
        for noun in marked.find(*_NOUNS):
            if term.start <= noun.start < term.end:
                return _quote(marked, noun)
    return ""


def _definite_phrases(marked: ParsedText, skipped: set[int]) -> Iterator[range]:
    """The few words after each "the" or "my", as far as the next function word."""
    small, words = lexicon_of(marked).small, marked.words
    for hit in marked.find("where.definite"):
        end = hit.end
        while end < min(hit.end + _NOUN_PHRASE_WORDS, marked.end):
            if end in skipped or end in words.pauses or words.folded[end] in small:
                break
            end += 1
        if end > hit.end and hit.start not in skipped:
            yield range(hit.end, end)


def _is_spelt_as_a_name(marked: ParsedText, term: WordRun) -> bool:
    """Whether it has a capital inside the sentence or inside itself, or is part of a name such as acme-prod."""
    text, (start, _), (_, end) = marked.words.text, marked.words.spans[term.start], marked.words.spans[term.end - 1]
    if is_name(marked, term) or any(map(str.isupper, text[start + 1 : end])):
        return True
    return term.folded.isascii() and "-" in (text[start - 1 : start], text[end : end + 1])
