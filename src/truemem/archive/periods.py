"""Reading a past period from its wording."""

from calendar import monthrange
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from functools import cache
from itertools import product
from typing import NamedTuple

from truemem.archive.time_signs import DAY, MONTH, NO_DAY, WEEK, WEEKEND, YEAR, Sign, translate
from truemem.capture.parsing import detect
from truemem.capture.words import Words, split_words
from truemem.text.terms import terms

_MAX_QUESTION_CHARS = 1000
_MAX_WORDING_CHARS = 100
#: Any smaller number of four digits is more likely a size or a port.
_FIRST_YEAR = 1990
#: 29 February can be eight years back.
_YEARS_BACK = 9
_LONGEST_FORM = 6
#: How many days either way "two weeks ago" and the like may be out.
_SLACK = {DAY: 0, WEEK: 3, MONTH: 15, YEAR: 182}
_VAGUE = {"few": (2, 5), "couple": (2, 3)}
_OPENERS = frozenset({"in", "on", "from", "since", "after", "before", "until"})
_CLOSERS = frozenset({"during", "onward", "later", "ago"})
#: What can follow "in may" if that is the month, and cannot follow the verb.
_AFTER_A_NAME = frozenset({"about", "and", "for", "on", "regarding", "to", "we", "when", "with", "sobre"})


class Period(NamedTuple):
    """Local days, both inclusive."""

    first: date
    last: date


class _Phrase(NamedTuple):
    """What the signs before `end` mean. The period is None if there is no such day."""

    period: Period | None
    end: int


class _NamedPeriod(NamedTuple):
    period: Period
    start: int
    end: int


_Form = Callable[[Sequence[Sign], date], Period | None]


def find_period(question: str, today: date) -> tuple[Period | None, str]:
    """The past period that a question names, and the question without those words."""
    words = split_words(question[:_MAX_QUESTION_CHARS])
    found = [each for each in _find(words, today, alone=False) if each.period.first <= today]
    if not found:
        return None, question
    period, start, end = max(found, key=lambda each: (each.end - each.start, -each.start))
    before, after = question[:start].rstrip(), question[end:].removeprefix("'s").removeprefix("’s").lstrip()
    space = "" if after[:1] in "?!.,;:" else " "
    return Period(period.first, min(period.last, today)), f"{before}{space}{after}".lstrip(" ,")


def read_period(text: str, today: date) -> Period | None:
    """The period that the whole text names, or None. One that has begun ends today at the latest."""
    text = text.strip()
    if len(text) > _MAX_WORDING_CHARS:
        return None
    for period, start, end in _find(split_words(text), today, alone=True):
        if (start, end) == (0, len(text)):
            return period if period.first > today else Period(period.first, min(period.last, today))
    return None


def _find(words: Words, today: date, *, alone: bool) -> Iterator[_NamedPeriod]:
    """Every period in a text. If it stands `alone`, no word needs others around it to show that it is one."""
    for code, signs in translate(words, alone=alone):
        at = 0
        while at < len(signs):
            reading = _read_phrase(signs, at, today) if signs[at].kind != "other" else None
            if reading is None:
                at += 1
                continue
            used = signs[at : reading.end]
            is_excluded = signs[at - 1].kind in ("not", "next") or _has(signs[reading.end : reading.end + 1], "next")
            if reading.period and not is_excluded and (alone or _is_meant(used, words, code)):
                yield _NamedPeriod(reading.period, used[0].start, used[-1].end)
            at = reading.end


# From signs to days


def _read_phrase(signs: list[Sign], at: int, today: date) -> _Phrase | None:
    """A period or a range, with the words that govern it: "since March", "from Monday to Friday"."""
    opener = signs[at].kind if signs[at].kind in _OPENERS else ""
    start = at + bool(opener)
    reading = _read_form(signs, start, today)
    if opener == "since" and reading is None:
        reading = _read_form(signs, start, today, suffix="ago")
    if found := _read_range(signs, start, reading, today):
        return found if opener not in ("after", "before", "until") else _Phrase(None, found.end)
    if reading is None:
        return None
    period, end = reading
    closer = signs[end].kind if end < len(signs) and signs[end].kind in _CLOSERS else ""
    try:
        return _Phrase(period and _open_ended(period, closer or opener, today), end + bool(closer))
    except OverflowError:
        return _Phrase(None, end)


def _read_range(signs: list[Sign], start: int, first: _Phrase | None, today: date) -> _Phrase | None:
    joint = first.end if first else start + 1
    if joint >= len(signs) or signs[joint].kind not in ("and", "until", "onward", "before"):
        return None
    second = _read_form(signs, joint + 1, today)
    if second is None or second.period is None:
        return None
    opening = signs[start:joint]
    if first is None:
        # In "from 3 to 5 March", the month is named once.
        if opening[0].kind not in ("number", "ordinal") or signs[joint + 1].kind not in ("number", "ordinal"):
            return None
        opening = [*opening, Sign("month_name", second.period.last.month)]
    # In "between March and May 2023", the end says which March.
    is_relative = any(sign.kind in ("unit", "units", "last", "this") for sign in opening)
    first = _read_form(opening, 0, today if is_relative else min(second.period.last, today))
    if first is None or first.period is None:
        return _Phrase(None, second.end)
    days = [*first.period, *second.period]
    return _Phrase(Period(min(days), max(days)), second.end)


def _open_ended(period: Period, word: str, today: date) -> Period:
    if word in ("since", "onward"):
        return Period(period.first, max(period.first, today))
    if word in ("after", "later"):
        first = period.last + timedelta(days=1)
        return Period(first, max(first, today))
    if word in ("before", "ago"):
        return Period(date.min, period.first - timedelta(days=1))
    return Period(date.min, period.last) if word == "until" else period


def _read_form(signs: list[Sign], at: int, today: date, suffix: str = "") -> _Phrase | None:
    """The longest form at a position. With a `suffix`, the signs are read as if it followed them."""
    kinds = tuple(sign.kind for sign in signs[at : at + _LONGEST_FORM])
    for size in range(len(kinds), 0, -1):
        form = _forms().get((*kinds[:size], suffix) if suffix else kinds[:size])
        if form:
            try:
                return _Phrase(form(signs[at : at + size], today), at + size)
            except (ValueError, OverflowError):
                return _Phrase(None, at + size)
    return None


@cache
def _forms() -> dict[tuple[str, ...], _Form]:
    count, unit, day = "number|count|few|couple", "unit|units", "number|ordinal"
    forms: dict[_Form, list[str]] = {
        _ago: [
            f"{count} {unit} ago",
            f"{count} and {count} {unit} ago",
            "unit ago",
            f"back before? {count} {unit} ago?",
            "back before? unit",
        ],
        _up_to_today: [f"last|past {count} {unit}", f"{count} last|past {unit}", f"past {unit}", "last units"],
        _calendar_unit: ["last|this unit", "unit last"],
        _weekday: ["last|past|this? weekday", "weekday last"],
        _weekday_of_week: ["weekday last|this unit", "last|this unit on? weekday"],
        _named_date: [
            f"weekday? {day} month_name year_number?",
            f"weekday? month_name {day} year_number?",
            f"{day}? month_name year_number {unit}?",
            f"year_number unit month_name {day}? unit?",
            f"month_name {day} unit",
            "last|past|this? month_name",
            "month_name last",
            f"{day}? month_name last|this unit",
            "month_name unit last",
            f"last|this unit in? month_name {day}? unit?",
            "year_number unit?",
            "unit year_number",
        ],
        _date_in_figures: ["weekday? date"],
    }
    table = {}
    for form, shapes in forms.items():
        for shape in shapes:
            slots = [slot.replace("?", "|").split("|") for slot in shape.split()]
            table.update({tuple(filter(None, kinds)): form for kinds in product(*slots)})
    return table


def _value(signs: Sequence[Sign], *kinds: str) -> int | None:
    return next((sign.value for sign in signs if sign.kind in kinds), None)


def _has(signs: Sequence[Sign], *kinds: str) -> bool:
    return any(sign.kind in kinds for sign in signs)


def _counts(signs: Sequence[Sign]) -> tuple[int, int]:
    """The fewest and the most units that are meant."""
    numbers = [sign.value for sign in signs if sign.kind in ("number", "count")]
    if numbers:
        return min(numbers), max(numbers)
    for sign in signs:
        if sign.kind in _VAGUE:
            return _VAGUE[sign.kind]
    return _VAGUE["few"] if _has(signs, "units") else (1, 1)


def _back(today: date, count: int, unit: int) -> date:
    if unit in (DAY, WEEK):
        return today - timedelta(days=count * 7 if unit == WEEK else count)
    year, month = divmod(today.year * 12 + today.month - 1 - (count * 12 if unit == YEAR else count), 12)
    return date(year, month + 1, min(today.day, monthrange(year, month + 1)[1]))


def _whole_month(year: int, month: int) -> Period:
    return Period(date(year, month, 1), date(year, month, monthrange(year, month)[1]))


def _ago(signs: Sequence[Sign], today: date) -> Period | None:
    unit, (fewest, most) = _value(signs, "unit", "units") or DAY, _counts(signs)
    if unit == WEEKEND:
        return None
    slack = timedelta(days=_SLACK[unit] or int(fewest < most))
    return Period(_back(today, most, unit) - slack, _back(today, fewest, unit) + slack)


def _up_to_today(signs: Sequence[Sign], today: date) -> Period | None:
    unit = _value(signs, "unit", "units") or DAY
    if unit == WEEKEND:
        return _calendar_unit(signs, today) if len(signs) == 2 else None
    return Period(_back(today, _counts(signs)[1], unit), today)


def _calendar_unit(signs: Sequence[Sign], today: date) -> Period | None:
    unit, back = _value(signs, "unit"), 0 if _has(signs, "this") else 1
    monday = today - timedelta(days=today.weekday())
    if unit == WEEK:
        monday -= timedelta(weeks=back)
        return Period(monday, monday + timedelta(days=6))
    if unit == WEEKEND:
        saturday = monday + timedelta(days=5 if not back and today.weekday() >= 5 else -2)
        return Period(saturday, saturday + timedelta(days=1))
    if unit == MONTH:
        day = _back(today, back, MONTH)
        return _whole_month(day.year, day.month)
    if unit == YEAR:
        return Period(date(today.year - back, 1, 1), date(today.year - back, 12, 31))
    return None


def _weekday(signs: Sequence[Sign], today: date) -> Period:
    days = today.isoweekday() - (_value(signs, "weekday") or 0)
    day = today - timedelta(days=days if _has(signs, "this") else days % 7 or 7)
    return Period(day, day)


def _weekday_of_week(signs: Sequence[Sign], today: date) -> Period | None:
    week = _calendar_unit(signs, today)
    if week is None or _value(signs, "unit") != WEEK:
        return None
    day = week.first + timedelta(days=(_value(signs, "weekday") or 0) - 1)
    return Period(day, day)


def _named_date(signs: Sequence[Sign], today: date) -> Period | None:
    """A year, a month or a day. Without its year, it is the latest that has begun."""
    year, month, day = _value(signs, "year_number"), _value(signs, "month_name"), _value(signs, "number", "ordinal")
    units = {sign.value for sign in signs if sign.kind in ("unit", "units")}
    if units - {DAY, YEAR}:
        return None
    if year is None and (_has(signs, "this") or YEAR in units):
        year = today.year - _has(signs, "last")
    if year is not None:
        return _period_of(year, month, day) if DAY not in units or day else None
    for year in range(today.year, today.year - _YEARS_BACK, -1):
        period = _period_of(year, month, day)
        if period and (period.last < today if _has(signs, "last", "past") else period.first <= today):
            return period
    return None


def _date_in_figures(signs: Sequence[Sign], today: date) -> Period | None:
    year, rest = divmod(signs[-1].value, 10_000)
    month, day = divmod(rest, 100)
    return _period_of(year, month, None if day == NO_DAY else day)


def _period_of(year: int, month: int | None, day: int | None) -> Period | None:
    if year < _FIRST_YEAR:
        return None
    if month is None:
        return Period(date(year, 1, 1), date(year, 12, 31))
    try:
        return _whole_month(year, month) if day is None else Period(date(year, month, day), date(year, month, day))
    except ValueError:
        return None


# Telling a period from what only looks like one


def _is_meant(signs: list[Sign], words: Words, code: str) -> bool:
    """Whether these signs are a period where they stand, and not a name, a number or a piece of code."""
    text, start, end = words.text, signs[0].start, signs[-1].end
    before, after = text[max(0, start - 1) : start], text[end : end + 2]
    if (
        (before and before in "-_/.:=#$@<{[")
        or after[:1] in ("(", "_", "=", "/")
        or after[1:].isalnum() * after[:1] == "-"
    ):
        return False
    at = next((at for at, span in enumerate(words.spans) if span[0] >= end), len(words.spans))
    following = "" if at in words.pauses else words.folded[at]
    if following == "of" and _has(signs, "unit") and _has(signs, "last", "past"):
        return False
    cautions = {sign.caution for sign in signs}
    if "shared" in cautions and len(signs) < 4 and len(words.folded) > 1 and code not in detect(words):
        return False
    if "doubtful" in cautions and not _is_a_name(signs, text, following):
        return False
    core = [sign for sign in signs if sign.kind not in _OPENERS | _CLOSERS | {"and"}]
    is_governed = signs[0].kind in _OPENERS - {"on"} or signs[-1].kind in _CLOSERS
    if all(sign.kind == "year_number" for sign in core):
        # "In 2000 ms" counts something, and a port can be changed "from 2000 to 2020".
        is_counted = following and signs[-1].kind == "year_number" and terms(following)
        return is_governed and not is_counted and not text.lower().startswith("from", start)
    if len(core) == 1 and core[0].kind == "date" and core[0].value % 100 == NO_DAY:
        return is_governed
    if len(core) == 1 and core[0].kind == "month_name":
        # In the Latin script, a month alone may be somebody's name.
        return is_governed or text[end - 1] >= "\u0900"
    return True


def _is_a_name(signs: list[Sign], text: str, following: str) -> bool:
    """Whether "may", "sat" or the like is a month or a weekday here."""
    if _has(signs, "year_number", "ordinal", "date") or (signs[0].kind != "last" and signs[-1].kind == "last"):
        return True
    if len(signs) == 1:
        return False
    name = next(sign for sign in signs if sign.caution == "doubtful")
    has_capital = text[name.start : name.end].split()[-1].istitle() and name.start > 0
    return has_capital or not following or following in _AFTER_A_NAME
