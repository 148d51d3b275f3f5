"""Reading a day from its wording, and finding the words that limit a statement in time."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from truemem.capture import lexicon
from truemem.capture.lexicon import covered, lexicon_of, spelling
from truemem.capture.parsing import ParsedText
from truemem.capture.patterns import PatternHit
from truemem.capture.words import split_words
from truemem.models import RULE_KINDS, Kind

_SUNDAY = 7
_LONGEST_DAY_CHARS = 80
#: 29 February can be eight years away.
_YEARS_AHEAD = 9
# Compiled on first use, which most messages never reach.
_ISO_DATE = r"(?<![\w/.-])(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d|[/.-]\d)"
_DOTTED_DATE = r"(?<![\w/.-])(\d\d?)\.(\d\d?)\.(\d{4})?(?!\d)"
_DAY_NUMBER = r"(\d\d?)(?:st|nd|rd|th|er|o|e|de|ste)?"
#: Wordings that limit a statement by themselves. The others need a word such as "until".
_CURRENT = ("today", "week", "month")


class Day(NamedTuple):
    """A wording for a day, or for a period and its last day, as words `start` to `end`."""

    #: today, tomorrow, week, next_week, month, weekday, coming_weekday ("this Friday"), date or span.
    form: str
    start: int
    end: int
    #: None if there is no such day.
    last: date | None


class Limit(NamedTuple):
    """Words `start` to `end` limit a statement: to the day `until`, or with no date."""

    until: date | None
    start: int
    end: int
    wording: str
    #: It is "today" or the like with no "until", which a sentence can hold for many other reasons.
    bare: bool = False


def read_day(text: str, today: date) -> date | None:
    """The day that a wording such as "tomorrow" or "5 March" means, or None. A period gives its last day."""
    if len(text) > _LONGEST_DAY_CHARS or re.search(r"(?<!\S)-\d", text):
        return None
    words = split_words(text.strip())
    unmarked = ParsedText(words, [], [], 0, len(words.folded))
    for code in lexicon.codes():
        marked = lexicon.mark_in(unmarked, code)
        spare = marked.covered("when.until", "when.fill", "when.within")
        for day in _days(marked, today):
            if all(at in spare or day.start <= at < day.end for at in range(marked.end)):
                return day.last
    return None


def find_limit(marked: ParsedText, kind: Kind, today: date) -> Limit | None:
    """What limits a clause in time, if anything does. A decision or an episode has no last day."""
    if not marked.find("when.", "skip.this_turn"):
        return None
    exempt = marked.covered("when.no_limit", "cues.lasting")
    days = [day for day in _days(marked, today) if day.start not in exempt]
    if sum(day.form == "weekday" for day in days) > 1:
        # "From Monday to Thursday" comes round every week.
        days = [day for day in days if day.form != "weekday"]
    limits = [limit for day in days if (limit := _limit_of(day, marked, kind))]
    dated = [limit for limit in limits if limit.until]
    if dated and kind in (Kind.DECISION, Kind.EPISODIC):
        return None
    if dated:
        return max(dated, key=lambda limit: (not limit.bare, limit.until))
    for hit in marked.find("when.undated", "skip.this_turn"):
        if hit.start not in exempt:
            return Limit(None, hit.start, hit.end, spelling(marked.words, hit.start, hit.end))
    return next(iter(limits), None)


def kind_with_limit(marked: ParsedText, kind: Kind, today: date) -> Kind:
    """The kind, corrected where a day's name alone made a rule or a passing state look like an event."""
    if kind not in (Kind.DECISION, Kind.EPISODIC, Kind.LEARNING) or marked.find(f"cues.{kind}.strong", "when.events"):
        return kind
    limit = find_limit(marked, Kind.CONSTRAINT, today)
    if limit is None or limit.until is None:
        return kind
    if marked.find("cues.constraint", "cues.procedural.strong", "cues.preference.strong"):
        return Kind.CONSTRAINT
    return kind if limit.bare else Kind.SEMANTIC


def _limit_of(day: Day, marked: ParsedText, kind: Kind) -> Limit | None:
    marker = _beside(day, marked, "when.until")
    if marker:
        start, end = min(marker.start, day.start), max(marker.end, day.end)
        return Limit(day.last, start, end, spelling(marked.words, start, end))
    if _beside(day, marked, "when.starts") or kind is Kind.LEARNING:
        return None
    is_rule = kind in RULE_KINDS
    if marked.find("when.events") and not is_rule:
        return None
    wording = spelling(marked.words, day.start, day.end)
    if day.form == "span":
        if _beside(day, marked, "when.next"):
            return Limit(day.last, day.start, day.end, wording)
        # "For two weeks" may be how long the rule holds, or how long logs are kept.
        return Limit(None, day.start, day.end, wording, bare=True) if is_rule else None
    if day.form in _CURRENT or (is_rule and day.form in ("tomorrow", "next_week", "coming_weekday")):
        return Limit(day.last, day.start, day.end, wording, bare=True)
    return None


def _beside(day: Day, marked: ParsedText, name: str) -> PatternHit | None:
    """The hit of a list that governs the day, with at most an article or the like in between."""
    fill, pauses = marked.covered("when.fill"), marked.words.pauses
    for hit in marked.find(name):
        if hit.start < day.start:
            between = range(hit.end, day.start)
            if hit.end <= day.end and fill.issuperset(between) and pauses.isdisjoint([*between, day.start]):
                return hit
        elif hit.start == day.start:
            return hit
        elif lexicon_of(marked).head_final:
            between = range(day.end, hit.start)
            if fill.issuperset(between) and pauses.isdisjoint([*between, hit.start]):
                return hit
    return None


def _days(marked: ParsedText, today: date) -> list[Day]:
    """The day wordings of a clause. One that is part of a longer one is left out."""
    try:
        found = [*_periods(marked, today), *_weekdays(marked, today), *_spans(marked, today)]
        found += [*_named_dates(marked, today), *_numeric_dates(marked, today)]
    except OverflowError:
        return []
    days: list[Day] = []
    for day in sorted(found, key=lambda day: day.start - day.end):
        if all(day.end <= other.start or other.end <= day.start for other in days):
            days.append(day)
    return days


def _periods(marked: ParsedText, today: date) -> Iterator[Day]:
    for hit in marked.find("when."):
        form = hit.name.removeprefix("when.")
        if form == "today":
            last = today
        elif form == "tomorrow":
            last = today + timedelta(days=1)
        elif form == "overmorrow":
            form, last = "tomorrow", today + timedelta(days=2)
        elif form == "week":
            last = _coming(_SUNDAY, today)
        elif form == "next_week":
            last = _coming(_SUNDAY, today) + timedelta(weeks=1)
        elif form == "month":
            in_next_month = today.replace(day=28) + timedelta(days=4)
            last = in_next_month - timedelta(days=in_next_month.day)
        else:
            continue
        yield Day(form, hit.start, hit.end, last)


def _weekdays(marked: ParsedText, today: date) -> Iterator[Day]:
    fill = marked.covered("when.fill")
    for hit in marked.find("when.weekdays."):
        weekday = _value(hit)
        day = Day("weekday", hit.start, hit.end, _coming(weekday, today))
        for word in marked.find("when.next", "when.week", "where.pointing"):
            start, end = min(word.start, hit.start), max(word.end, hit.end)
            if word.name.startswith(("when.weekdays", "when.weeks")):
                continue
            if not (fill | covered([word, hit])).issuperset(range(start, end)):
                continue
            last = day.last
            if word.name.startswith("when.next"):
                # "Next Friday" has two readings. With the later one, a rule never ends early.
                last = _coming(_SUNDAY, today) + timedelta(days=weekday)
            yield Day("coming_weekday", start, end, last)
        yield day


def _spans(marked: ParsedText, today: date) -> Iterator[Day]:
    numbers = {hit.end: (hit.start, _value(hit)) for hit in marked.find("when.numbers.")}
    for at, word in enumerate(marked.folded, marked.start):
        if word.isdecimal() and len(word) <= 3:
            numbers[at + 1] = (at, int(word))
    for unit in marked.find("when.days", "when.weeks"):
        if unit.start in numbers:
            start, count = numbers[unit.start]
            days = count * 7 if unit.name == "when.weeks" else count
            yield Day("span", start, unit.end, today + timedelta(days=days))


def _named_dates(marked: ParsedText, today: date) -> Iterator[Day]:
    """Dates with the name of a month: 5 March, March 5th 2027, 3月5日."""
    fill = marked.covered("when.fill")

    def number_from(at: int, step: int, form: str) -> tuple[int, int] | None:
        if at in fill:
            at += step
        if not marked.start <= at < marked.end:
            return None
        found = re.fullmatch(form, marked.words.folded[at])
        return (at, int(found[1])) if found else None

    for hit in marked.find("when.months."):
        day = number_from(hit.start - 1, -1, _DAY_NUMBER) or number_from(hit.end, 1, _DAY_NUMBER)
        if day is None:
            continue
        start, end = min(day[0], hit.start), max(day[0] + 1, hit.end)
        year = number_from(end, 1, r"(\d{4})") or number_from(start - 1, -1, r"(\d{4})")
        if year is None:
            yield Day("date", start, end, _next_date(_value(hit), day[1], today))
        else:
            yield Day("date", min(start, year[0]), max(end, year[0] + 1), _date(year[1], _value(hit), day[1]))


def _numeric_dates(marked: ParsedText, today: date) -> Iterator[Day]:
    """Dates in figures whose order is beyond doubt: 2027-03-05, 5.3.2027 and 5.3., but not 5/3."""
    text = marked.words.text
    if not any(map(str.isdecimal, text)):
        return
    dates = [(found, _date(*map(int, found.group(1, 3, 4)))) for found in re.finditer(_ISO_DATE, text, re.ASCII)]
    for found in re.finditer(_DOTTED_DATE, text, re.ASCII):
        day, month = int(found[1]), int(found[2])
        if found[3]:
            dates.append((found, _date(int(found[3]), month, day)))
        elif marked.languages[0] in ("de", "pl"):
            # Elsewhere "3.12." is a version at the end of a sentence.
            dates.append((found, _next_date(month, day, today)))
    for found, last in dates:
        inside = [
            at for at in range(marked.start, marked.end) if found.start() <= marked.words.spans[at][0] < found.end()
        ]
        if inside:
            yield Day("date", inside[0], inside[-1] + 1, last)


def _value(hit: PatternHit) -> int:
    return int(hit.name.rpartition(".")[2])


def _coming(weekday: int, today: date) -> date:
    return today + timedelta(days=(weekday - today.isoweekday()) % 7)


def _next_date(month: int, day: int, today: date) -> date | None:
    for year in range(today.year, today.year + _YEARS_AHEAD):
        found = _date(year, month, day)
        if found and found >= today:
            return found
    return None


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None
