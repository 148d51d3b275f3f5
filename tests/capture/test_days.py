"""Reading a day from its wording, and the last day of a captured statement."""

from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.capture import extract, read_day

WEDNESDAY = date(2026, 6, 3)
DAYS = st.dates(date(2000, 1, 1), date(2100, 1, 1))
FRIDAYS = """Friday venerdì viernes vendredi Freitag sexta-feira vrijdag piątek cuma
пятница 金曜日 周五 금요일 الجمعة शुक्रवार"""


@pytest.mark.parametrize("word", FRIDAYS.split())
def test_a_weekday_is_read_in_each_language(word):
    assert read_day(word, WEDNESDAY) == date(2026, 6, 5)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("this week", date(2026, 6, 7)),
        ("next Friday", date(2026, 6, 12)),
        ("end of the month", date(2026, 6, 30)),
        ("in 3 days", date(2026, 6, 6)),
        ("March 5th", date(2027, 3, 5)),
        ("3月5日", date(2027, 3, 5)),
        ("5/3", None),
        ("31 June 2026", None),
        ("in -2 days", None),
        ("soon", None),
    ],
)
def test_a_wording_gives_its_last_day_or_none(text, day):
    assert read_day(text, WEDNESDAY) == day


@given(DAYS, st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y"]))
def test_a_written_date_is_read_back(day, form):
    assert read_day(day.strftime(form), WEDNESDAY) == day


@given(DAYS)
def test_a_weekday_is_the_first_such_day_from_today(today):
    found = read_day("friday", today)
    assert found.isoweekday() == 5
    assert today <= found < today + timedelta(weeks=1)


@given(st.text(max_size=40), st.dates())
def test_any_text_gives_a_day_or_none(text, today):
    assert isinstance(read_day(text, today), date | None)


@pytest.mark.parametrize(
    ("text", "until", "sure"),
    [
        ("Never deploy until Friday", date(2026, 6, 5), True),
        ("Remember this: the build server is down this week", date(2026, 6, 7), True),
        ("Never deploy on Friday", None, True),
        ("From today onwards, never use eval", None, True),
        ("We decided today to use SQLite", None, True),
        ("Never use eval on this branch", None, False),
    ],
)
def test_only_a_limit_ends_a_statement_and_one_with_no_date_is_not_stored_outright(text, until, sure):
    [statement] = extract(text, today=WEDNESDAY)
    assert (statement.until, statement.sure) == (until, sure)
