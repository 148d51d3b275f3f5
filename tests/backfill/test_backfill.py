import signal
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from support import histories
from support.command_line import stored, truemem
from support.histories import Said, ago, claude_code, codex, opencode_2, snapshot
from support.stores import files_holding, repository, sql

from truemem.engine import Engine
from truemem.errors import PausedError
from truemem.hosts.base import own_command
from truemem.turns import HistoryTurn

RULE = "Never push to main."
NPM, PNPM = "I prefer npm over pnpm.", "I prefer pnpm over npm."
DOUBTFUL = "can you always use named exports in the zebra modules?"


def backfill(**options):
    return truemem("backfill", "--yes", **options).stdout


def say_live(project, session, messages):
    for text, at in messages:
        with Engine(clock=lambda at=at: at) as engine:
            engine.conversation(session, project=project).prompt(text)


def facts(number):
    return [f"Remember this: the service svc{n} belongs to team{n}." for n in range(number)]


def everything(home):
    return sql(home, "SELECT * FROM memory_units"), sql(home, "SELECT * FROM history")


def test_a_hundred_conversations_twice_with_ten_heard_live_and_a_rule_reversed(project, home):
    talks = {f"s{n}": ago(200 - n, fact, "Run the tests.") for n, fact in enumerate(facts(100))}
    talks["s3"] += ago(196.5, NPM)
    talks["s95"] += ago(104.5, PNPM)
    for number, (session, messages) in enumerate(talks.items()):
        (claude_code, codex, opencode_2)[number % 3](project, session, messages)
        if number >= 90:
            say_live(project, session, messages)
    backfill()
    first = everything(home)
    assert "Nothing new" in backfill()
    assert everything(home) == first
    active = stored()
    assert len(active) == 101 and {record.times_said for record in active.values()} == {1}
    assert active["the service svc7 belongs to team7."].created_at == talks["s7"][0].at
    assert stored("superseded")[NPM].superseded_by == active[PNPM].id


def test_hosts_are_replayed_together_in_order_of_time(project):
    opencode_2(project, "a", [*ago(9, NPM), *ago(3, NPM)])
    codex(project, "b", ago(6, PNPM))
    backfill()
    assert list(stored()) == [NPM]


def test_folders_that_claude_code_files_under_one_name_stay_separate_projects(tmp_path):
    folders = [tmp_path / name for name in ("shop-web", "shop/web", "商店", "博客")]
    for number, folder in enumerate(folders):
        folder.mkdir(parents=True)
        claude_code(folder, f"s{number}", ago(2, f"We decided to use SQLite for service{number}."))
    assert len({histories.claude_folder(folder) for folder in folders}) == 2
    backfill()
    assert [[text[-2] for text in stored(project=folder)] for folder in folders] == [["0"], ["1"], ["2"], ["3"]]


def test_a_path_of_another_system_is_not_taken_for_the_current_project(project, monkeypatch):
    monkeypatch.chdir(repository(project))
    claude_code("/home/me/blog" if sys.platform == "win32" else r"C:\blog", "s", ago(2, *facts(1)))
    backfill()
    assert (len(stored()), stored(project=project)) == (1, {})


def test_a_deleted_codex_worktree_joins_the_clone_of_its_remote(project, tmp_path):
    repository(project, "https://example.com/team/shop")
    codex(tmp_path / "gone", "s", ago(2, *facts(1)), git={"repository_url": "git@example.com:team/shop.git"})
    backfill()
    assert len(stored(project=project)) == 1


@pytest.mark.parametrize("words", [[], ["--purge"]])
def test_a_forgotten_memory_stays_gone_though_another_transcript_has_it(project, home, words):
    claude_code(project, "a", ago(9, RULE))
    backfill()
    truemem("forget", stored()[RULE].id, *words, input="y\n")
    codex(project, "b", ago(3, RULE))
    assert "Nothing new" in backfill()
    assert stored() == {}
    assert bool(files_holding(home, "push to main")) != bool(words)


def test_nothing_is_written_without_a_yes(project):
    claude_code(project, "s", ago(2, RULE, "Remember this: the prompt is \x1b[2J in the shop."))
    assert "\x1b" not in (listing := truemem("backfill", "--dry-run", "--yes", color=False).stdout) and RULE in listing
    assert RULE in truemem("backfill", input="n\n").stdout
    assert "--yes" in truemem("backfill", input="", status=1).stderr
    assert stored() == {}
    truemem("backfill", input="y\n")
    assert RULE in stored()


def test_only_the_named_hosts_are_read_and_no_history_is_touched(project):
    folders = [
        write(project, "s", ago(2, fact)).parent for write, fact in zip((codex, opencode_2), facts(2), strict=True)
    ]
    before = [snapshot(folder) for folder in folders]
    assert "claude-code: no history found" in truemem("backfill", "opencode", "claude-code", "--yes").stdout
    assert list(stored()) == ["the service svc1 belongs to team1."]
    backfill()
    assert [snapshot(folder) for folder in folders] == before


def test_it_is_undone_as_a_whole_and_can_then_be_done_again(project):
    say_live(project, "live", ago(50, NPM))
    claude_code(project, "a", ago(9, RULE, PNPM))
    claude_code(project, "b", ago(5, RULE))
    assert "Stored 2 memories" in backfill()
    truemem("undo")
    assert list(stored()) == [NPM]
    assert "Stored 2 memories" in backfill()
    assert {text: record.times_said for text, record in stored().items()} == {RULE: 2, PNPM: 1}


@pytest.mark.parametrize("everywhere", [False, True])
def test_what_was_typed_during_a_past_pause_is_left_out(project, everywhere):
    before, during = facts(2)
    claude_code(project, "before", ago(2, before))
    with Engine() as engine:
        engine.pause(None if everywhere else project)
    claude_code(project, "during", [Said(during, datetime.now(UTC) + timedelta(minutes=1))])
    with Engine(clock=lambda: datetime.now(UTC) + timedelta(minutes=2)) as engine:
        engine.resume(None if everywhere else project)
    backfill()
    assert list(stored()) == ["the service svc0 belongs to team0."]


def test_pauses_and_conversations_with_memory_off_are_respected(project, tmp_path):
    (paused := tmp_path / "paused").mkdir()
    with Engine() as engine:
        engine.pause(paused)
        engine.conversation("off", project=project).switch(False)
        for on in (False, True):
            engine.conversation("off-then-on", project=project).switch(on)
    places = [(paused, "p"), (project, "off"), (project, "off-then-on"), (project, "on")]
    for fact, (folder, session) in zip(facts(4), places, strict=True):
        claude_code(folder, session, ago(2, fact))
    claude_code(project, "fork-of-off", ago(2, facts(2)[1]))
    with Engine() as engine:
        engine.pause(None)
        assert "paused" in truemem("backfill", "--yes", status=1).stderr
        engine.config.pause(False)
    backfill()
    assert list(stored()) == ["the service svc3 belongs to team3."]


def test_a_fork_is_not_a_second_saying(project):
    say_live(project, "original", ago(4, RULE))
    for session in ("a-fork", "original", "second-fork"):
        opencode_2(project, session, ago(4, RULE, NPM))
    backfill()
    assert {text: record.times_said for text, record in stored().items()} == {RULE: 1, NPM: 1}


@pytest.mark.parametrize(
    ("days", "statuses"),
    [
        ([90], []),
        ([10], ["candidate"]),
        ([200, 190, 180], ["active"]),
        ([200, 150, 100], []),
        ([50, 25, 5], ["active"]),
    ],
    ids=str,
)
def test_old_doubts_lapse_unless_said_three_times_in_time(project, home, days, statuses):
    for each in days:
        claude_code(project, f"s{each}", ago(each, DOUBTFUL))
    backfill()
    assert [status for (status,) in sql(home, "SELECT status FROM memory_units")] == statuses
    assert "Nothing new" in backfill()


def test_sayings_long_ago_do_not_confirm_a_fresh_candidate(project):
    say_live(project, "live", ago(1, DOUBTFUL))
    for each in (300, 200):
        claude_code(project, f"s{each}", ago(each, DOUBTFUL))
    backfill()
    assert (stored(), len(stored("candidate"))) == ({}, 1)


def test_secrets_are_not_kept(project, home):
    claude_code(project, "s", ago(2, "Remember this: the staging password is hunter2hunter2 for now."))
    assert "hunter2" not in truemem("backfill", input="y\n").output
    assert len(stored()) == 1 and files_holding(home, "hunter2") == []


def test_prompts_get_the_store_between_transactions_and_a_pause_stops_it(project, home, monkeypatch):
    monkeypatch.setattr("truemem.memories.backfill._HOLD_SECONDS", 0)
    with Engine() as engine, Engine() as host, closing(engine.backfill()) as job:

        def meanwhile(_messages):
            assert host.conversation("live", project=project).prompt(RULE).outcomes
            host.pause(None)

        turns = [HistoryTurn(text, str(project), "s", at) for text, at in ago(3, *facts(5))]
        job.gather(turns, "codex", lambda _: None)
        with pytest.raises(PausedError):
            job.write(meanwhile)
    assert len(sql(home, "SELECT id FROM memory_units")) == 2


@pytest.mark.parametrize("stop", ["kill"] if sys.platform == "win32" else ["kill", "interrupt"])
def test_a_stopped_backfill_is_finished_by_the_next_and_undone_with_it(project, home, stop):
    claude_code(project, "s", ago(3, *facts(150)))
    assert stored() == {}
    # A shell starts a background job with interrupts ignored, and a child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        [*own_command(), "backfill", "-y"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None and not sql(home, "SELECT id FROM memory_units"):
            time.sleep(0.005)
        process.kill() if stop == "kill" else process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert stop == "kill" or (process.returncode == 130 and b"again to go on" in errors)
    assert 0 < len(stored()) < 150
    backfill()
    assert [record.times_said for record in stored().values()] == [1] * 150
    truemem("undo")
    assert stored() == {}


def test_a_long_history_gives_the_same_through_workers(project, monkeypatch):
    claude_code(project, "s", ago(3, NPM, *facts(12), DOUBTFUL, PNPM))
    alone = truemem("backfill", "--dry-run").stdout
    monkeypatch.setattr("truemem.memories.backfill._BATCH_CHARS", 100)
    monkeypatch.setattr("truemem.memories.backfill._BATCHES_WITHOUT_WORKERS", 1)
    assert truemem("backfill", "--dry-run").stdout == alone
    assert "15 new statements" in alone


def test_install_mentions_backfill_only_when_there_is_a_history(project):
    assert "To learn from them" not in truemem("install", "opencode").stdout
    codex(project, "s", ago(2, RULE))
    assert "(codex). To learn from them, run: truemem backfill" in truemem("install", "opencode").stdout
