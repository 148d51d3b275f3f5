"""The words that show where and how long a statement holds, and the vocabulary of general programming words.

These lists are apart from the language files because the model's features come from those. A lexicon is read only when
a message yields a statement.
"""

import tomllib
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from truemem.capture.parsing import ENGLISH, ParsedText
from truemem.capture.patterns import PatternHit, Patterns
from truemem.capture.words import CODE, QUOTED, Words, fold
from truemem.text.terms import read_word_list

FOLDER = Path(__file__).with_name("lexicons")
_PATTERN_TABLES = ("where", "when", "files")
#: Lists that hold one pattern for each value, in order. Their hits are named "when.months.3" and so on.
_NUMBERED = ("when.weekdays", "when.months", "when.numbers")
#: English nouns turn up in every language.
_BORROWED = ("where.things", "where.places", "where.scripts", "files.folder", "files.file")
#: Patterns match Korean by syllable, and the word for "this" is also a common ending.
_WHOLE_WORDS = ("where.pointing", "where.ours", "where.package", "when.today", "when.tomorrow")
#: After a Japanese noun comes one of these. Other hiragana after a lone kanji inflect a verb or an adjective.
_PARTICLES = "のをがはにでともへやかだ"
_LONGEST_STEM = 24
_SHORTEST_BORROWED_STEM = 4
_FIRST_UNSPACED = "\u3005"


class Lexicon(NamedTuple):
    patterns: Patterns
    #: Postpositions follow their noun, and what qualifies a noun comes before it.
    head_final: bool
    capitalises_nouns: bool
    #: It has a separate word for "the".
    has_articles: bool
    #: Function words, which take no endings.
    small: frozenset[str]
    stems: frozenset[str]
    #: General words that are written with a capital.
    names: tuple[str, ...]
    #: Parts of words for a product's own subject, such as invoices.
    subjects: tuple[str, ...]
    prefixes: tuple[str, ...]
    endings: frozenset[str]
    endings_in_a_row: int
    #: Endings that replace a part of the stem, as (ending, that part).
    swaps: tuple[tuple[str, ...], ...]
    #: The fewest letters in a part of a compound, or 0 if the language writes none.
    compounds: int


class WordRun(NamedTuple):
    """A word, or in Chinese, Japanese and Korean a run of characters, as words `start` to `end` of its sentence."""

    folded: str
    start: int
    end: int


@cache
def codes() -> tuple[str, ...]:
    """The languages that have a lexicon, English first."""
    return (ENGLISH, *sorted(path.stem for path in FOLDER.glob("*.toml") if path.stem != ENGLISH))


@cache
def tools() -> frozenset[str]:
    """The names of well-known tools, languages and libraries."""
    return frozenset(read_word_list(FOLDER / "tools.txt").split())


@cache
def technical() -> frozenset[str]:
    """Well-known tools, languages and terms, which are the same in every language."""
    return tools().union(read_word_list(FOLDER / "technical.txt").split())


def read_tables(code: str) -> dict[str, Any]:
    return tomllib.loads((FOLDER / f"{code}.toml").read_text("utf-8-sig"))


def pattern_lists(tables: dict[str, Any]) -> dict[str, list[str]]:
    """A lexicon's patterns by dotted name. Each line of a value is one pattern."""
    lists = {}
    for table in _PATTERN_TABLES:
        for key, value in tables[table].items():
            name = f"{table}.{key}"
            if name in _NUMBERED:
                for number, pattern in enumerate(value.splitlines() if "\n" in value else value.split(), 1):
                    lists[f"{name}.{number}"] = [pattern]
            else:
                lists[name] = [line for line in value.splitlines() if line]
    return lists


@cache
def load(code: str) -> Lexicon:
    tables = read_tables(code)
    vocabulary = tables["vocabulary"]

    def listed(key: str) -> list[str]:
        return fold(vocabulary.get(key, "")).split()

    return Lexicon(
        patterns=Patterns(pattern_lists(tables), {}),
        head_final=tables.get("head_final", False),
        capitalises_nouns=tables.get("capitalises_nouns", False),
        has_articles=bool(tables["where"]["definite"]),
        small=frozenset(listed("small")),
        stems=frozenset(listed("general") + listed("names")),
        names=tuple(listed("names")),
        subjects=tuple(listed("subjects")),
        prefixes=tuple(listed("prefixes")),
        endings=frozenset(listed("endings")),
        endings_in_a_row=vocabulary.get("endings_in_a_row", 1),
        swaps=tuple(tuple(swap.split(">")) for swap in listed("swaps")),
        compounds=vocabulary.get("compounds", 0),
    )


def lexicon_of(marked: ParsedText) -> Lexicon:
    return load(marked.languages[0])


def mark(sentence: ParsedText) -> ParsedText:
    """A whole sentence with the hits of its lexicon added. Of its possible languages, the best known one is kept."""
    possible = [code for code in sentence.languages if code in codes()] or [ENGLISH]
    code = possible[0]
    if len(possible) > 1 and max(sentence.words.text) < "\u0250":
        code = max(possible, key=lambda code: sum(is_general(word, code) for word in sentence.folded))
    return mark_in(sentence, code)


def mark_in(sentence: ParsedText, code: str) -> ParsedText:
    starts = sentence.words.pauses | {sentence.without_fillers().start}
    hits = load(code).patterns.find(sentence.words, starts)
    hits = [hit for hit in hits if not (hit.name in _WHOLE_WORDS and _is_inside_a_korean_word(sentence.words, hit))]
    if code != ENGLISH:
        hits += [hit for hit in load(ENGLISH).patterns.find(sentence.words, starts) if hit.name in _BORROWED]
    if any(hit.name == "where.committing" for hit in hits):
        # "Never commit secrets to the repo" is about any repository.
        hits += [hit._replace(name="where.neutral") for hit in hits if hit.name == "where.repository"]
    return sentence._replace(languages=[code], hits=sentence.hits + hits)


def covered(hits: Iterable[PatternHit]) -> set[int]:
    """The positions of the words in these hits."""
    return {at for hit in hits for at in range(hit.start, hit.end)}


def spelling(words: Words, start: int, end: int) -> str:
    """Words `start` to `end` as they were typed."""
    return words.text[words.spans[start][0] : words.spans[end - 1][1]]


def unknown_terms(marked: ParsedText, skipped: set[int]) -> list[WordRun]:
    """The words that are not general ones. Code, quotations and numbers are left to the caller."""
    code, unknown = marked.languages[0], []
    for term in _terms(marked, skipped):
        if term.folded in (CODE, QUOTED) or term.folded.isdigit() or _is_inflected_kanji(marked.words, term):
            continue
        if is_general(term.folded, code):
            if is_name(marked, term):
                unknown.append(term)
        elif not (_is_attached(marked.words, term) and _are_endings(term.folded, load(code))):
            unknown.append(term)
    return unknown


def is_name(marked: ParsedText, term: WordRun) -> bool:
    """Whether a capital inside a sentence makes a name of the word, as in "ask Mark"."""
    lexicon, written = lexicon_of(marked), spelling(marked.words, term.start, term.end)
    if lexicon.capitalises_nouns or term.start in marked.words.pauses or term.start == marked.start:
        return False
    if len(written) < 2 or not written.istitle() or term.folded in technical():
        return False
    return not term.folded.startswith(lexicon.names + load(ENGLISH).names)


@lru_cache(maxsize=8192)
def is_general(word: str, code: str) -> bool:
    """Whether the word is a general one in that language, or an English one."""
    lexicon = load(code)
    if word in lexicon.small or word in lexicon.stems or word in technical():
        return True
    if is_subject(word, code):
        return False
    if any(word.endswith(end) and word.removesuffix(end) + part in lexicon.stems for end, part in lexicon.swaps):
        return True
    if any(_are_endings(word[end:], lexicon) for end in _stem_ends(word, lexicon)):
        return True
    return code != ENGLISH and word.isascii() and is_general(word, ENGLISH)


def is_subject(word: str, code: str) -> bool:
    return any(part in word for part in load(code).subjects + load(ENGLISH).subjects)


def _stem_ends(word: str, lexicon: Lexicon) -> set[int]:
    """Where a stem, or a compound of stems, can end in the word."""
    starts = {0, *(len(prefix) for prefix in lexicon.prefixes if word.startswith(prefix))}
    ends = set()
    for start in range(len(word)):
        if start not in starts:
            continue
        for end in range(start + 1, min(len(word), start + _LONGEST_STEM) + 1):
            part = word[start:end]
            # With an ending, a short name such as "cli" would pass for too many words.
            takes_endings = len(part) >= _SHORTEST_BORROWED_STEM or (len(part) > 2 and word[end:] == "s")
            if part not in lexicon.stems and not (takes_endings and part in technical()):
                continue
            ends.add(end)
            if 0 < lexicon.compounds <= len(part):
                starts.add(end)
                # German and Dutch join some parts with a letter.
                starts.update(end + len(link) for link in ("s", "n", "e", "en") if word.startswith(link, end))
    return ends


def _are_endings(tail: str, lexicon: Lexicon) -> bool:
    tails = {tail}
    for _ in range(lexicon.endings_in_a_row):
        tails |= {rest[cut:] for rest in tails for cut in range(1, len(rest) + 1) if rest[:cut] in lexicon.endings}
    return "" in tails


def _is_attached(words: Words, term: WordRun) -> bool:
    """Whether it clings to the word before it, as a Turkish or Korean ending does to an English term."""
    start = words.spans[term.start][0]
    return start > 0 and not words.text[start - 1].isspace()


def _is_inside_a_korean_word(words: Words, hit: PatternHit) -> bool:
    start = words.spans[hit.start][0]
    return start > 0 and "가" <= words.text[start - 1] <= "힣"


def _is_inflected_kanji(words: Words, term: WordRun) -> bool:
    """Whether it is the stem of a native Japanese verb or adjective, which names nothing."""
    if len(term.folded) > 1 or _unspaced_script(term.folded) != "other" or term.end == len(words.folded):
        return False
    following = words.folded[term.end]
    return _unspaced_script(following) == "hiragana" and following not in _PARTICLES


def _terms(marked: ParsedText, skipped: set[int]) -> Iterator[WordRun]:
    folded, spans = marked.words.folded, marked.words.spans
    at = marked.start
    while at < marked.end:
        start, script = at, _unspaced_script(folded[at])
        at += 1
        # Hiragana spells the grammar of Japanese, and hardly ever a name.
        if start in skipped or script == "hiragana":
            continue
        while script and at < marked.end and at not in skipped:
            if _unspaced_script(folded[at]) != script or spans[at][0] != spans[at - 1][1]:
                break
            at += 1
        yield WordRun("".join(folded[start:at]), start, at)


def _unspaced_script(word: str) -> str:
    if word < _FIRST_UNSPACED:
        return ""
    if "\u3041" <= word < "\u30a0":
        return "hiragana"
    if "\u30a0" <= word < "\u3100":
        return "katakana"
    return "other"
