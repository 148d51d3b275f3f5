"""A text's words for time as signs, which are the same in all fifteen languages.

periods.toml translates each language's words into a few terms, so that one grammar serves them all: "vor zwei Wochen"
and "2週間前" both become a count, a unit and "ago".
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from truemem.capture.lexicon import FOLDER as LEXICONS
from truemem.capture.parsing import ENGLISH
from truemem.capture.words import Words, fold, split_words

#: Stands for the day in 2023-03.
NO_DAY = 99

#: The languages of the words from each character on. A language is read only when its script is met.
_SCRIPTS = (
    ("\uac00", ("ko",)),
    ("\u3005", ("ja", "zh")),
    ("\u0900", ("hi",)),
    ("\u0600", ("ar",)),
    ("\u0400", ("ru",)),
    ("a", (ENGLISH, "de", "es", "fr", "it", "nl", "pl", "pt", "tr")),
)
_LEXICON_LISTS = {"months": "month_name", "weekdays": "weekday", "numbers": "count"}

DAY, WEEK, MONTH, YEAR, WEEKEND = range(5)
_UNITS = {"day": DAY, "week": WEEK, "month": MONTH, "year": YEAR, "weekend": WEEKEND}
#: A wording holds at least one of these.
_ESSENTIAL = frozenset({"unit", "units", "month_name", "weekday", "date", "year_number"})

# Compiled on first use, which a question without digits never reaches.
_FIGURES = (
    r"(?a)(?<![\w/.:=@#-])(?:(\d{4})([-/.])(\d\d?)(?:\2(\d\d?))?|(\d\d?)([-/.])(\d\d?)\6(\d{4}))"
    r"(?![\w/-]|[.:]\w| \d\d:\d\d:)"
)
_ORDINAL_ENDINGS = frozenset({"st", "nd", "rd", "th", "er", "o", "e", "de", "ste"})


class Sign(NamedTuple):
    """One term of the grammar, and the characters of the text that it stands for."""

    kind: str
    value: int = 0
    start: int = 0
    end: int = 0
    #: "doubtful" or "shared", if periods.toml lists the word so.
    caution: str = ""


class _Translation(NamedTuple):
    code: str
    words: list[str]
    signs: tuple[Sign, ...]


def translate(words: Words, *, alone: bool) -> Iterator[tuple[str, list[Sign]]]:
    """The text as signs, in each language in which it could hold a period."""
    figures = _figures(words, alone=alone)
    known: dict[str, dict[int, _Translation]] = defaultdict(dict)
    for at, word in enumerate(words.folded):
        # "3月" begins with a digit, which is of no script.
        lettered = words.folded[at + 1] if word.isdecimal() and at + 1 < len(words.folded) else word
        for translation in _translations(word, lettered[0]):
            if translation.words[1:] == words.folded[at + 1 : at + len(translation.words)]:
                known[translation.code].setdefault(at, translation)
    has_figures = any(sign.kind in _ESSENTIAL for sign, _ in figures.values())
    for code in dict.fromkeys([ENGLISH, *known]):
        if has_figures or any(sign.kind in _ESSENTIAL for each in known[code].values() for sign in each.signs):
            yield code, _joined(_signs(words, known[code], figures), words.text, code)


def _signs(words: Words, known: dict[int, _Translation], figures: dict[int, tuple[Sign, int]]) -> Iterator[Sign]:
    """The signs of the words that have any. Korean is split into syllables, so a word's middle is passed over."""
    done = 0
    for at in sorted({*known, *figures}):
        start = words.spans[at][0]
        if at < done or (at > done and "가" <= words.text[start - 1] <= "힣" and words.folded[at] >= "가"):
            continue
        if at in known:
            done = at + len(known[at].words)
            for kind, value, _, _, caution in known[at].signs:
                yield Sign(kind, value, start, words.spans[done - 1][1], caution)
        else:
            sign, done = figures[at]
            yield sign


def _joined(signs: Iterator[Sign], text: str, code: str) -> list[Sign]:
    """The signs without fillers, and with "other" between two that do not belong together."""
    joined = [Sign("other")]
    end, start = 0, None
    for sign in signs:
        previous = joined[-1].kind
        gap = text[end : sign.start].strip(" \t")
        is_in_a_date = gap in (",", ".") and sign.kind in ("year_number", "month_name", "number", "ordinal", "date")
        if is_in_a_date:
            is_in_a_date = previous in ("number", "ordinal", "month_name", "weekday")
        # "The month last ran" and "the last of the month" are not "last month".
        is_misplaced = (sign.kind == "fill" and previous in ("last", "past", "this")) or (
            code == ENGLISH and sign.kind in ("last", "past") and previous in ("unit", "units", "number", "count")
        )
        if is_misplaced or not (is_in_a_date or gap in ("", "-", "'", "’")):
            joined.append(Sign("other"))
            start = None
        end = sign.end
        start = sign.start if start is None else start
        if sign.kind != "fill":
            joined.append(sign._replace(start=start))
            start = None
    return joined


def _figures(words: Words, *, alone: bool) -> dict[int, tuple[Sign, int]]:
    """The numbers and the dates in figures, by their first word, each with the word after it."""
    found = {}
    for at, word in enumerate(words.folded):
        if not word[0].isdecimal():
            continue
        start, end = words.spans[at]
        if word.isdecimal() and len(word) <= 3:
            found[at] = Sign("number", int(word), start, end), at + 1
        elif word.isdecimal() and len(word) == 4:
            found[at] = Sign("year_number", int(word), start, end), at + 1
        elif (ending := word.lstrip("0123456789")) in _ORDINAL_ENDINGS and len(word) - len(ending) <= 2:
            found[at] = Sign("ordinal", int(word.removesuffix(ending)), start, end), at + 1
    if not any(digit in words.text for digit in "12"):
        return found
    for match in re.finditer(_FIGURES, words.text):
        inside = [at for at, (start, _) in enumerate(words.spans) if match.start() <= start < match.end()]
        if inside:
            value = _date_number(match, alone=alone)
            found[inside[0]] = Sign("date" if value else "other", value, *match.span()), inside[-1] + 1
    return found


def _date_number(match: re.Match[str], *, alone: bool) -> int:
    """A date in figures as the number YYYYMMDD, or 0 if its order or its meaning is in doubt."""
    if match[1]:
        year, month, day = int(match[1]), int(match[3]), int(match[4] or NO_DAY)
        # 2024.3.1 is a version, and 2023-4 a sum.
        if not alone and (match[2] == "." or (not match[4] and len(match[3]) < 2)):
            return 0
    else:
        year, month, day = int(match[8]), int(match[7]), int(match[5])
        if match[6] != "." and month > 12:
            month, day = day, month
        elif match[6] != "." and day <= 12 and day != month:
            return 0
    return year * 10_000 + month * 100 + day


@lru_cache(maxsize=4096)
def _translations(word: str, letter: str) -> list[_Translation]:
    """The wordings that begin with a word, longest first, in the languages that have the letter's script."""
    found = []
    for code in next((codes for first, codes in _SCRIPTS if letter >= first), ()):
        whole, beginnings = _vocabulary(code)
        found += whole.get(word, [])
        found += [each for beginning, each in beginnings.items() if word.startswith(beginning)]
    return sorted(found, key=lambda each: -len(each.words))


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("periods.toml").read_text("utf-8"))


def _lexicon_lists(code: str) -> dict[str, str]:
    """A lexicon's names and numbers. Parsing only their lines saves a new process 7 ms."""
    text = (LEXICONS / f"{code}.toml").read_text("utf-8-sig").partition("\n[when]\n")[2]
    return tomllib.loads(text[text.index("\nweekdays = ") : text.index("\n", text.index("\nnumbers = ") + 1)])


@cache
def _vocabulary(code: str) -> tuple[dict[str, list[_Translation]], dict[str, _Translation]]:
    """A language's wordings by their first word, and those that take any ending by their beginning."""
    own, lexicon = dict(_tables()[code]), _lexicon_lists(code)
    cautions = {fold(word): caution for caution in ("doubtful", "shared") for word in own.pop(caution, "").split()}
    whole: dict[str, list[_Translation]] = defaultdict(list)
    beginnings = {}
    for meaning, listed in [*own.items(), *((kind, lexicon[name]) for name, kind in _LEXICON_LISTS.items())]:
        # A lexicon may follow a name with what must not come after it.
        entries = [entry for entry in listed.split() if entry[0] != "!"]
        for position, entry in enumerate(entries, 1):
            for wording in fold(entry).split("|"):
                signs = _signs_of(meaning, position if _is_numbered(meaning) else 0, cautions.get(wording, ""))
                if wording.endswith("*"):
                    beginnings[wording[:-1]] = _Translation(code, [wording], signs)
                else:
                    words = wording.split("_") if wording[-1] < "\u3005" else split_words(wording).folded
                    whole[words[0]].append(_Translation(code, words, signs))
    return whole, beginnings


@cache
def _is_numbered(meaning: str) -> bool:
    return any(kind in _LEXICON_LISTS.values() for kind in meaning.split())


@cache
def _signs_of(meaning: str, position: int, caution: str) -> tuple[Sign, ...]:
    signs = []
    for term in meaning.split():
        if term.isdecimal():
            signs.append(Sign("count", int(term), caution=caution))
        elif term.removesuffix("s") in _UNITS:
            signs.append(Sign("unit" if term in _UNITS else "units", _UNITS[term.removesuffix("s")]))
        else:
            signs.append(Sign(term, position, caution=caution))
    return tuple(signs)
