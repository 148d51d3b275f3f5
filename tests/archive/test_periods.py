"""Which past period a wording names, and what only looks like one."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.archive.periods import Period, find_period, read_period

#: A Wednesday.
TODAY = date(2024, 6, 12)


def days(span):
    """A period from "FIRST LAST" or one day. The year is 2024 unless it is given."""
    ends = [date.fromisoformat(day if len(day) > 5 else f"2024-{day}") for day in span.split()]
    return Period(ends[0], ends[-1])


ENGLISH = {
    "today": "06-12",
    "yesterday": "06-11",
    "the day before yesterday": "06-10",
    "this week": "06-10 06-12",
    "last week": "06-03 06-09",
    "this month": "06-01 06-12",
    "last month": "05-01 05-31",
    "this year": "01-01 06-12",
    "last year": "2023-01-01 2023-12-31",
    "last weekend": "06-08 06-09",
    "3 days ago": "06-09",
    "two weeks ago": "05-26 06-01",
    "two or three days ago": "06-08 06-11",
    "a month ago": "04-27 05-27",
    "a few days ago": "06-06 06-11",
    "a couple of weeks ago": "05-19 06-01",
    "in the last 10 days": "06-02 06-12",
    "the past two weeks": "05-29 06-12",
    "in the last week": "06-05 06-12",
    "on Monday": "06-10",
    "on Wednesday": "06-05",
    "last Friday": "06-07",
    "on Tuesday last week": "06-04",
    "in March": "03-01 03-31",
    "in may": "05-01 05-31",
    "in June": "06-01 06-12",
    "last June": "2023-06-01 2023-06-30",
    "in October": "2023-10-01 2023-10-31",
    "March 2023": "2023-03-01 2023-03-31",
    "in March last year": "2023-03-01 2023-03-31",
    "5 March": "03-05",
    "on the 5th of July": "2023-07-05",
    "March 5th, 2023": "2023-03-05",
    "5 March, 2023": "2023-03-05",
    "Sunday, Mar. 5, 2023": "2023-03-05",
    "2023-03-05": "2023-03-05",
    "5.3.2023": "2023-03-05",
    "25/03/2023": "2023-03-25",
    "03/25/2023": "2023-03-25",
    "in 2023": "2023-01-01 2023-12-31",
    "since Monday": "06-10 06-12",
    "since last week": "06-03 06-12",
    "after March": "04-01 06-12",
    "before 5 March": "0001-01-01 03-04",
    "between March and May 2023": "2023-03-01 2023-05-31",
    "between November and February": "2023-11-01 02-29",
    "from 3 to 5 March": "03-03 03-05",
    "between 2024-01-02 and yesterday": "01-02 06-11",
}

SPANS = ["06-12", "06-11", "06-10 06-12", "06-03 06-09", "05-01 05-31", "06-09", "05-26 06-01", "03-01 03-31"]
SPANS += ["06-07", "2023-03-05"]
OTHERS = {
    "it": "oggi, ieri, questa settimana, la settimana scorsa, il mese scorso, tre giorni fa, due settimane fa, a marzo,"
    " venerdi scorso, il 5 marzo 2023",
    "es": "hoy, ayer, esta semana, la semana pasada, el mes pasado, hace 3 dias, hace dos semanas, en marzo,"
    " el viernes, el 5 de marzo de 2023",
    "fr": "aujourd'hui, hier, cette semaine, la semaine derniere, le mois dernier, il y a 3 jours,"
    " il y a deux semaines, en mars, vendredi dernier, le 5 mars 2023",
    "de": "heute, gestern, diese Woche, letzte Woche, im letzten Monat, vor drei Tagen, vor 2 Wochen, im März,"
    " am Freitag, am 5. März 2023",
    "pt": "hoje, ontem, esta semana, na semana passada, no mês passado, há 3 dias, duas semanas atrás, em março,"
    " na sexta-feira, 5 de março de 2023",
    "nl": "vandaag, gisteren, deze week, vorige week, vorige maand, 3 dagen geleden, twee weken geleden, in maart,"
    " op vrijdag, 5 maart 2023",
    "pl": "dzisiaj, wczoraj, w tym tygodniu, w zeszlym tygodniu, w zeszłym miesiącu, 3 dni temu, dwa tygodnie temu,"
    " w marcu, w piątek, 5 marca 2023",
    "tr": "bugün, dün, bu hafta, gecen hafta, geçen ay, 3 gün önce, iki hafta önce, Mart'ta, geçen cuma, 5 Mart 2023",
    "ru": "сегодня, вчера, на этой неделе, на прошлой неделе, в прошлом месяце, 3 дня назад, две недели назад,"
    " в марте, в пятницу, 5 марта 2023 года",
    "ja": "今日, 昨日, 今週, 先週, 先月, 3日前, 2週間前, 3月, 先週の金曜日, 2023年3月5日",
    "zh": "今天, 昨天, 本周, 上周, 上个月, 三天前, 两周前, 三月, 上周五, 2023年3月5号",
    "ko": "오늘, 어제, 이번 주, 지난주, 지난달, 3일 전, 2주 전, 3월, 금요일, 2023년 3월 5일",
    "ar": "اليوم, أمس, هذا الأسبوع, الاسبوع الماضي, الشهر الماضي, قبل ٣ أيام, قبل أسبوعين, في مارس, الجمعة,"
    " 5 مارس 2023",
    "hi": "आज, कल, इस हफ्ते, पिछले हफ़्ते, पिछले महीने, 3 दिन पहले, दो हफ्ते पहले, मार्च में, शुक्रवार को, 5 मार्च 2023",
}


@pytest.mark.parametrize("wording", ENGLISH)
def test_an_english_wording_is_read_alone_and_in_a_question(wording):
    period = days(ENGLISH[wording])
    assert read_period(wording, TODAY) == period
    assert find_period(f"what broke {wording}?", TODAY) == (period, "what broke?")


@pytest.mark.parametrize("language", OTHERS)
def test_the_common_forms_are_read_in_each_language(language):
    for wording, span in zip(OTHERS[language].split(", "), SPANS, strict=True):
        assert read_period(wording, TODAY) == days(span), wording
        assert find_period(wording, TODAY) == (days(span), ""), wording


@pytest.mark.parametrize(
    ("question", "span", "rest"),
    [
        ("Yesterday, what broke the build?", "06-11", "what broke the build?"),
        ("show last week's cache fix", "06-03 06-09", "show cache fix"),
        ("qu'est-ce qu'on a fait hier sur le cache ?", "06-11", "qu'est-ce qu'on a fait sur le cache ?"),
        ("我们上周讨论的缓存", "06-03 06-09", "我们 讨论的缓存"),
        ("지난주에 캐시 논의", "06-03 06-09", "에 캐시 논의"),
    ],
)
def test_the_rest_of_the_question_is_kept(question, span, rest):
    assert find_period(question, TODAY) == (days(span), rest)


@pytest.mark.parametrize(
    "question",
    [
        "this may be the cache",
        "logging in may fail",
        "step 5 may time out",
        "May I see the march of the parser mar the output?",
        "ask April about it",
        "the job sat idle",
        "upgrade to 1.2.3",
        "pin black to 2024.3.1",
        "it listens on 2023",
        "port 2023 is taken",
        "it answers in 2000 ms",
        "open report-2023-03-05.csv",
        "the table events_2023_03_05",
        "logs/2023-03-05/app.log",
        "2024-03-05 12:00:01 ERROR no route",
        "the today() function",
        "date.today is slow",
        "rename last_week",
        'the "last week" filter',
        "the last day of the month",
        "the last week of a sprint",
        "keep logs for 30 days",
        "it runs every Monday",
        "ship it next Friday",
        "lundi prochain",
        "error code 2019-12",
        "1.5 weeks ago",
        "on 01/02/2024",
        "on 31 February 2023",
        "on 5 March 2030",
        "was ist hier mit dem Cache los?",
        "a segunda tentativa falhou",
    ],
)
def test_what_only_looks_like_a_past_period_is_left_alone(question):
    assert find_period(question, TODAY) == (None, question)


@pytest.mark.parametrize(
    ("text", "span"),
    [(" march ", "03-01 03-31"), ("2023", "2023-01-01 2023-12-31"), ("2024-02", "02-01 02-29"), ("fri", "06-07")],
)
def test_an_option_needs_no_preposition(text, span):
    assert read_period(text, TODAY) == days(span)


def test_an_option_may_name_a_day_to_come():
    assert read_period("2030-01-01", TODAY) == days("2030-01-01")


@pytest.mark.parametrize("text", ["", "soon", "01/02/2024", "2024-13-01", "yesterday please", "-3 days ago", "3"])
def test_an_option_that_is_not_one_wording_is_not_read(text):
    assert read_period(text, TODAY) is None


def test_periods_cross_the_start_of_a_year():
    assert read_period("last month", date(2024, 1, 31)) == days("2023-12-01 2023-12-31")
    assert read_period("last week", date(2024, 1, 1)) == days("2023-12-25 2023-12-31")
    assert read_period("29 February", date(2023, 1, 1)) == days("2020-02-29")


def test_only_the_start_of_a_long_question_is_read():
    filler = "word " * 100_000
    assert find_period(f"yesterday {filler}", TODAY) == (days("06-11"), filler)
    assert find_period(f"{filler} yesterday", TODAY)[0] is None


PIECES = [*" ".join([*ENGLISH, *OTHERS.values()]).split(), "0", "999", "9999", "9999-12-31", "²", "years", "weekend"]


@given(st.text(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join), st.dates())
def test_any_text_gives_a_period_in_order_or_none(text, today):
    found, rest = find_period(text, today)
    assert found.first <= found.last <= today if found else rest == text
    alone = read_period(text, today)
    assert alone is None or alone.first <= alone.last
