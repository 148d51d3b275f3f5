"""The lists behind the browser agree with the engine's own, whatever is in the store."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stores import insert_rows, sql

from truemem.models import Filters, Kind, Status
from truemem.text.terms import folded, fragments

TEXTS = [
    "We deploy on Fridays",
    "Le café est ÉTEINT",
    "Сервер живёт в Москве",
    "データベースは毎晩保存する",
    "100% of user_id values!",
    "1000 userXid values",
]


@pytest.fixture
def engine(memory):
    memory.memories()
    return memory


def listed(engine, **filters):
    ids = engine.ids(Filters(**filters))
    page = engine.get_many(ids)
    return [page[id_].text for id_ in ids]


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("fri depl", [0]),
        ("deploying", [0]),
        ("deploy monday", []),
        ("CAFE étei", [1]),
        ("моск", [2]),
        ("ベース", [3]),
        ("100%", [4]),
        ("user_", [4]),
        ("!", [4]),
        ("' OR 1 --", []),
        ("  ", [5, 4, 3, 2, 1, 0]),
    ],
)
def test_a_search_needs_part_of_each_word(engine, home, query, numbers):
    insert_rows(home, TEXTS)
    assert listed(engine, query=query) == [TEXTS[number] for number in numbers]


def test_sqlite_and_python_find_the_same(engine, home):
    insert_rows(home, TEXTS)

    @given(st.text("deEéÉ %_!1мベ'\\", max_size=4))
    def check(query):
        wanted = [text for text in TEXTS if all(part in folded(text) for part in fragments(query))]
        if len(query) < 4:  # Four characters may also start an id.
            assert listed(engine, query=query) == wanted[::-1]

    check()


def test_an_id_finds_its_memory(engine, memory):
    memory.remember("We deploy on Fridays")
    wanted = memory.remember("Never use var").memory
    assert listed(engine, query=wanted.id[:8]) == ["Never use var"]


def test_pinned_come_first_and_then_the_newest(engine, memory, home):
    memory.remember("Never use var", pin=True)
    insert_rows(home, ["older", "newer"])
    assert listed(engine) == ["Never use var", "newer", "older"]


@pytest.mark.parametrize("days", [0, 8, 31, 400])
def test_every_filter_agrees_with_the_engine_as_time_passes(engine, memory, home, project, clock, days):
    for kind in ("episodic", "EPISODIC", "bugfix", "unheard of", "decision"):
        for status in ("active", "established", "candidate", "superseded", "decayed", "deleted"):
            insert_rows(home, [f"{kind} {status}"], kind=kind, project=project if len(status) % 2 else None)
            sql(home, "UPDATE memory_units SET status = ? WHERE summary = ?", status, f"{kind} {status}")
    sql(home, "UPDATE memory_units SET store = 'ltm' WHERE classification = 'EPISODIC'")
    insert_rows(home, ["elsewhere"], project="/another")
    clock.advance(days=days)
    for status in (None, *Status):
        records = memory.records(project=project, statuses=[status] if status else [])
        for kind in (None, *Kind):
            found = engine.ids(
                Filters(statuses=(status,) if status else (), kind=kind, project=memory.project_key(project))
            )
            assert sorted(found) == sorted(record.id for record in records if kind in {None, record.kind})


def test_an_odd_row_hides_no_other(engine, home):
    insert_rows(home, ["plain words", b"blob words \xff", 42, "nul \0 words"])
    assert len(listed(engine)) == 4
    assert len(listed(engine, query="words")) == 3


@pytest.mark.parametrize("store", ["stm", "ltm"])
def test_the_curve_ends_on_the_day_that_the_episode_fades(engine, memory, home, clock, store):
    episode = memory.remember("Yesterday we refactored auth", kind="episodic").memory
    sql(home, "UPDATE memory_units SET store = ?", store)
    curve = memory.details(episode.id).curve
    assert curve.strengths == sorted(curve.strengths, reverse=True)
    assert curve.strengths[0] == pytest.approx(episode.strength)
    clock.advance(days=curve.life_days - 1)
    assert memory.find(episode.id).status == "active"
    clock.advance(days=1)
    assert memory.find(episode.id).status == "decayed"
    assert memory.details(memory.pin(memory.restore(episode.id).id).id).curve is None
