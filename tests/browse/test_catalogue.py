"""The lists behind the browser agree with the engine's own, whatever is in the store."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stores import insert_rows, sql

from truemem.flows.catalogue import Catalogue, Filters
from truemem.models import Kind, Status
from truemem.text.fragments import folded, fragments

TEXTS = [
    "We deploy on Fridays",
    "Le café est ÉTEINT",
    "Сервер живёт в Москве",
    "データベースは毎晩保存する",
    "100% of user_id values!",
    "1000 userXid values",
]


@pytest.fixture
def catalogue(memory):
    memory.memories()
    return Catalogue(memory.services)


def listed(catalogue, **filters):
    ids = catalogue.ids(Filters(**filters))
    page = catalogue.page(ids)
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
def test_a_search_needs_part_of_each_word(catalogue, home, query, numbers):
    insert_rows(home, TEXTS)
    assert listed(catalogue, query=query) == [TEXTS[number] for number in numbers]


def test_sqlite_and_python_find_the_same(catalogue, home):
    insert_rows(home, TEXTS)

    @given(st.text("deEéÉ %_!1мベ'\\", max_size=4))
    def check(query):
        wanted = [text for text in TEXTS if all(part in folded(text) for part in fragments(query))]
        if len(query) < 4:  # Four characters may also start an id.
            assert listed(catalogue, query=query) == wanted[::-1]

    check()


def test_an_id_finds_its_memory(catalogue, memory):
    memory.remember("We deploy on Fridays")
    wanted = memory.remember("Never use var").memory
    assert listed(catalogue, query=wanted.id[:8]) == ["Never use var"]


def test_pinned_come_first_and_then_the_newest(catalogue, memory, home):
    memory.remember("Never use var", pin=True)
    insert_rows(home, ["older", "newer"])
    assert listed(catalogue) == ["Never use var", "newer", "older"]


@pytest.mark.parametrize("days", [0, 8, 31, 400])
def test_every_filter_agrees_with_the_engine_as_time_passes(catalogue, memory, home, project, clock, days):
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
            found = catalogue.ids(Filters(status=status, kind=kind, project=memory.project_key(project)))
            assert sorted(found) == sorted(record.id for record in records if kind in {None, record.kind})


def test_an_odd_row_hides_no_other(catalogue, home):
    insert_rows(home, ["plain words", b"blob words \xff", 42, "nul \0 words"])
    assert len(listed(catalogue)) == 4
    assert len(listed(catalogue, query="words")) == 3


@pytest.mark.parametrize("store", ["stm", "ltm"])
def test_the_curve_ends_on_the_day_that_the_episode_fades(catalogue, memory, home, clock, store):
    episode = memory.remember("Yesterday we refactored auth", kind="episodic").memory
    sql(home, "UPDATE memory_units SET store = ?", store)
    curve = catalogue.curve(memory.find(episode.id))
    assert curve.strengths == sorted(curve.strengths, reverse=True)
    assert curve.strengths[0] == pytest.approx(episode.strength)
    clock.advance(days=curve.life_days - 1)
    assert memory.find(episode.id).status == "active"
    clock.advance(days=1)
    assert memory.find(episode.id).status == "decayed"
    assert catalogue.curve(memory.pin(memory.restore(episode.id).id)) is None
