import math

import pytest
from support.stores import sql, texts

from truemem.engine import Engine

EPISODE = "Yesterday we refactored auth"
TWO = ("The billing queue is called amber", "The billing topic is called birch")


@pytest.mark.parametrize(
    ("column", "weaker", "stronger"),
    [
        ("last_accessed_at", "2026-04-01T00:00:00Z", "2026-06-01T00:00:00Z"),
        ("frequency", 1, 9),
        ("importance", 0.2, 0.9),
        ("utility", 0.2, 0.9),
        ("novelty", 0.2, 0.9),
        ("confidence", 0.2, 0.9),
        ("interference", 0.9, 0.0),
    ],
)
@pytest.mark.parametrize("order", [TWO, TWO[::-1]])
def test_each_feature_moves_the_ranking(memory, home, project, column, weaker, stronger, order):
    memory.memories()
    for text, value in zip(order, (stronger, weaker), strict=True):
        sql(home, "INSERT INTO memory_units (summary, last_accessed_at) VALUES (?, '2026-06-01T00:00:00Z')", text)
        sql(home, f"UPDATE memory_units SET {column} = ? WHERE summary = ?", value, text)
    assert tuple(m.text for m in memory.context("hi", project=project, session="s").memories) == order
    # For a query, utility is the relevance to it, which is the same for both.
    if column != "utility":
        assert tuple(m.text for m in memory.search("billing")) == order


def test_each_feature_follows_the_memorys_history(memory, project, clock):
    def features(outcome):
        return memory.details(outcome.memory.id).features

    [said] = memory.observe("We decided to use SQLite for the job queue", project=project, session="a")
    first = features(said)
    alike = memory.remember("The job queue has its SQLite file on the data volume", project=project)
    assert features(alike).novelty < first.novelty
    assert features(alike).importance > first.importance
    assert features(alike).confidence > first.confidence
    clock.advance(days=7)
    assert features(said).recency == pytest.approx(0.5)
    memory.context("hi", project=project, session="b")
    assert features(said).frequency == first.frequency
    memory.context("why did we decide on SQLite for the job queue?", project=project, session="b")
    assert features(said).recency == 1
    assert features(said).frequency > first.frequency
    assert features(said).utility > first.utility


def test_a_conversation_rehearses_once(memory, project):
    memory.observe("Never use jQuery plugins", project=project, session="a")
    for _ in range(3):
        memory.context("are jQuery plugins allowed?", project=project, session="b")
        memory.observe("Never use jQuery plugins", project=project, session="b")
    assert [m.frequency for m in memory.memories(project=project)] == [2]


def test_a_recall_is_written_down_by_the_time_the_program_ends(memory, home, project):
    memory.remember("Never use jQuery plugins")
    memory.context("are jQuery plugins allowed?", project=project, session="s")
    memory.close()
    assert sql(home, "SELECT frequency, times_recalled FROM memory_units") == [(2, 1)]


def test_promotion_happens_only_at_a_rehearsal(memory, project):
    strong = memory.remember("Never use jQuery plugins").memory
    memory.sync()
    assert (strong.strength >= 0.7, memory.find(strong.id).store) == (True, "stm")
    memory.context("are jQuery plugins allowed?", project=project, session="s")
    assert memory.find(strong.id).store == "ltm"
    assert memory.history(strong.id)[-1].action == "promoted"


def test_an_episode_is_promoted_only_by_being_said_three_times(memory, project):
    episode = memory.remember(EPISODE, project=project).memory
    for session in "abc":
        memory.context("what about the auth we refactored?", project=project, session=session)
    stores = [memory.observe(EPISODE, project=project, session=session)[0].memory.store for session in "de"]
    assert stores == ["stm", "ltm"]
    assert memory.find(episode.id).times_recalled == 3


def test_an_episode_follows_the_forgetting_curve_and_then_decays(memory, project, clock):
    episode = memory.remember(EPISODE, project=project).memory
    fact = memory.remember("Invoices are stored in S3", kind="semantic", project=project).memory
    clock.advance(days=6)
    assert memory.find(episode.id).strength == pytest.approx(memory.find(fact.id).strength * math.exp(-0.05 * 6))
    clock.advance(days=1)
    assert texts(memory.memories(project=project, status="decayed")) == [EPISODE]
    assert memory.search("auth", project=project) == []
    assert EPISODE not in memory.context("refactored auth", project=project, session="s").standing
    memory.restore(episode.id)
    memory.sync()
    assert memory.find(episode.id).status == "active"


def test_a_long_term_episode_decays_under_strength_one_tenth(memory, project, clock):
    for _ in range(3):
        episode = memory.remember(EPISODE, project=project).memory
    clock.advance(days=150)
    assert (memory.find(episode.id).status, memory.find(episode.id).strength > 0.1) == ("active", True)
    clock.advance(days=60)
    assert memory.find(episode.id).status == "decayed"


def test_the_result_does_not_depend_on_how_often_upkeep_ran(tmp_path, project, clock):
    with Engine(tmp_path / "tended", clock=clock) as tended, Engine(tmp_path / "left", clock=clock) as left:
        for engine in (tended, left):
            engine.remember(EPISODE, project=project)
            engine.remember("Never use var")
        for _ in range(6):
            clock.advance(days=2)
            tended.sync()
            states = [[(r.status, r.strength) for r in e.records(project=project, statuses=[])] for e in (tended, left)]
            assert states[0] == states[1]


def test_a_year_of_upkeep_loses_no_rule_and_each_change_can_be_undone(memory, project, clock):
    rules = [memory.remember(f"Never call legacy endpoint number {n}").memory for n in range(40)]
    for rule in rules[:5]:
        memory.pin(rule.id)
    kept = memory.remember("Last week we migrated billing", kind="episodic", project=project, pin=True).memory
    episode = memory.remember(EPISODE, project=project).memory
    before = memory.last_change()
    clock.advance(days=365)
    while memory.maintain():
        pass
    assert {m.id for m in memory.memories(project=project)} == {kept.id, *(rule.id for rule in rules)}
    [event] = memory.events(project=project, since=before)
    assert (event.memory_id, event.action) == (episode.id, "decayed")
    memory.undo(change=event.change)
    assert memory.find(episode.id).status == "active"
