"""Memories that hold until some day."""

import time
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from support.command_line import stored, truemem
from support.histories import ago, claude_code
from support.stores import texts, write_locked

MOCK = "Always use the mock server today."
PACIFIC = timezone(timedelta(hours=-8))


@pytest.fixture(params=["clock", "machine"])
def evening(request, clock, monkeypatch):
    """19:00 on 1 June in UTC-8, where the zone is the clock's or the machine's."""
    clock.now = datetime(2026, 6, 1, 19, tzinfo=PACIFIC)
    if request.param == "machine":
        if not hasattr(time, "tzset"):
            pytest.skip("the zone cannot be changed here")
        clock.now = clock.now.astimezone(UTC)
        monkeypatch.setenv("TZ", "PST8")
        time.tzset()
    yield
    monkeypatch.undo()
    if hasattr(time, "tzset"):
        time.tzset()


def test_a_rule_for_today_ends_at_local_midnight(evening, say, sent, memory, clock, project):
    assert say(MOCK, project).memory.until == date(2026, 6, 1)
    clock.advance(hours=4, minutes=59)
    assert sent(project) == [MOCK]
    clock.advance(minutes=2)
    assert sent(project, "which mock server?") == memory.search("mock", project=project) == []
    assert texts(memory.memories(project=project, status="expired")) == [MOCK]


def test_an_episode_and_a_relative_date_carry_the_local_day(evening, say, memory, clock, project):
    say("Yesterday we refactored auth", project)
    assert say("Remember this: the code freeze starts tomorrow.", project).memory.until is None
    clock.advance(days=3)
    lines = memory.context("hi", project=project, session="s").standing.splitlines()
    assert ["2026-06-01" in line for line in lines if "refactored" in line or "freeze" in line] == [True, True]


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_running_conversation_is_told_of_an_expiry(say, memory, home, clock, project, is_locked):
    say(MOCK, project)
    assert MOCK in memory.context("hi", project=project, session="s").standing
    clock.advance(days=1)
    if is_locked:
        with write_locked(home):
            turn = memory.context("go on", project=project, session="s")
    else:
        turn = memory.context("go on", project=project, session="s")
    assert MOCK not in turn.standing
    assert "has expired" in turn.addition


def test_expiry_follows_the_clock_alone(memory, sent, clock, project):
    rule = memory.remember("Never deploy", project=project, until="tomorrow", pin=True).memory
    clock.advance(days=400)
    memory.sync()
    assert sent(project) == []
    clock.advance(days=-400)
    assert sent(project) == [rule.text]


@pytest.mark.parametrize("way", ["restore", "undo", "later day", "no day"])
def test_an_expiry_can_be_taken_back(memory, sent, clock, project, way):
    rule = memory.remember("Never deploy", project=project, until=date(2026, 6, 1)).memory
    clock.advance(days=5)
    assert sent(project) == []
    {
        "restore": lambda: memory.restore(rule.id),
        "undo": lambda: memory.undo(rule.id),
        "later day": lambda: memory.edit(rule.id, until="in 2 weeks"),
        "no day": lambda: memory.edit(rule.id, until="never"),
    }[way]()
    clock.advance(days=1)
    assert sent(project) == [rule.text]
    memory.undo()
    assert sent(project) == []


def test_saying_it_again_on_another_day_renews_it(say, sent, clock, project):
    first = say(MOCK, project).memory
    clock.advance(days=2)
    again = say(MOCK, project).memory
    assert (again.id, again.until, sent(project)) == (first.id, date(2026, 6, 3), [MOCK])


def test_a_passing_rule_sets_a_lasting_one_aside_only_for_its_time(memory, sent, clock, project):
    lasting = memory.remember("Always use pnpm", scope="project", project=project).memory
    memory.context("hi", project=project, session="s")
    passing = memory.remember("Always use npm", scope="project", project=project, until="today")
    assert (passing.replaced, sent(project)) == ((), ["Always use npm"])
    memory.context("hi", project=project, session="s")
    clock.advance(days=1)
    assert sent(project) == [lasting.text]
    assert lasting.text in memory.context("hi", project=project, session="s").standing
    memory.restore(passing.memory.id)
    assert "may conflict" in memory.context("hi", project=project, session="t").standing


def test_saying_a_lasting_rule_for_today_does_not_end_it(say, sent, clock, project):
    say("Never use var.", project)
    say("Never use var today.", project)
    clock.advance(days=1)
    assert sent(project) == ["Never use var."]


def test_backfill_counts_from_the_day_on_which_it_was_said(project):
    claude_code(project, "s", ago(90, MOCK))
    truemem("backfill", "--yes")
    assert (list(stored()), list(stored("expired"))) == ([], [MOCK])


def test_remembering_a_lasting_rule_again_with_a_limit_does_not_narrow_it(memory, project):
    memory.remember("Never push to main", project=project)
    again = memory.remember("Never push to main", project=project, until="today", paths=["docs"]).memory
    assert (again.until, again.paths) == (None, ())


def test_what_a_passing_memory_is_said_to_replace_comes_back_after_it(memory, sent, clock, project):
    old = memory.remember("The API runs on port 3000", project=project).memory
    memory.remember("The API runs on port 4000", project=project, until="tomorrow", replaces=old.id)
    assert sent(project) == ["The API runs on port 4000"]
    clock.advance(days=3)
    assert sent(project) == [old.text]
