"""Runs over the histories, purges, backups and repairs of the archive that race, die or meet a full disk."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from support.command_line import stored, truemem
from support.interruptions import COMMAND, FAULTS, Trial
from support.stores import files_holding
from support.transcripts import assistant, claude_code, codex, opencode_2, ran

from truemem.archive import upkeep
from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.hosts.archiving import catch_up
from truemem.hosts.registry import all_hosts
from truemem.store.connection import Connection

SECRET = "We decided to use Falcon."
#: Each few turns are a batch, so that a run has many.
IN_SMALL_BATCHES = f"import truemem.archive.writing\ntruemem.archive.writing._BATCH_CHARS = 3000\n{COMMAND}"
REPAIR = """
    try:
        with Engine() as engine:
            engine.repair_archive()
    except (TrueMemError, OSError) as error:
        sys.exit(str(error))
"""


@pytest.fixture(autouse=True)
def histories(project, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1")
    monkeypatch.chdir(project)
    for write in (claude_code, codex, opencode_2):
        steps = [(f"Where is walrus {n}?", assistant(f"In pool {n}."), ran(f"feed {n}", 1, "Error: no")) for n in "abc"]
        write(project, write.__name__, SECRET, *(step for three in steps for step in three))


def archive_all(days_ahead=0):
    ahead = timedelta(days=days_ahead)
    with pytest.MonkeyPatch.context() as patch, Engine(clock=lambda: datetime.now(UTC) + ahead) as engine:
        # Readers go by the system's clock.
        patch.setattr("truemem.hosts.history._CLOCK_ERROR", ahead + timedelta(days=1))
        return catch_up(engine, all_hosts(), wait=0)[0]


def contents(file):
    """Each conversation with its turns, and the index."""
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        query = "SELECT session, turns, terms, t.id & 255, text FROM conversations c JOIN turns t ON t.id >> 24 = c.id"
        return sorted(db.execute(query)), sorted(db.execute("SELECT term, count(*) FROM word_uses GROUP BY 1"))


def backups(home):
    return sorted((home / "backups" / "archive").iterdir())


def remember_the_secret():
    with Engine() as engine:
        return engine.remember(SECRET, scope="global").memory.id


def test_an_interrupted_run_ends_as_an_undisturbed_one(child, long, home):
    truemem("remember", "Never use var")
    trial = Trial(child, long, [home], IN_SMALL_BATCHES, "backfill", "--archive-only")
    expected = contents(home / "archive.db")
    assert len(expected[0]) == 30
    for fault in FAULTS:
        for has_ended_well in trial.interruptions(fault, quick=2, among="" if long else "archive"):
            added = archive_all()
            assert not (has_ended_well and added)
            assert contents(home / "archive.db") == expected
            assert contents(backups(home)[-1]) == expected


def test_a_run_that_is_killed_at_any_statement_ends_as_an_undisturbed_one(deaths, home, tmp_path):
    def prepare(point):
        if point and not (tmp_path / "whole.db").exists():
            shutil.copy(home / "archive.db", tmp_path / "whole.db")
        shutil.rmtree(home, ignore_errors=True)
        return ["backfill", "--archive-only"]

    for _ in deaths(IN_SMALL_BATCHES, prepare, quick=2):
        archive_all()
        assert contents(home / "archive.db") == contents(tmp_path / "whole.db")


def test_runs_purges_and_backups_at_once_lose_double_and_leave_nothing(child, home, project):
    archive_all()
    claude_code(project, "later", "Never mention the quokka.", *(assistant(f"Turn {n}.") for n in range(50)))
    with Engine() as engine:
        doomed = [remember_the_secret(), engine.remember("Never mention the quokka.").memory.id]
    commands = [["backfill", "--archive-only"]] * 2 + [["backup"]] + [["forget", "--purge", id_] for id_ in doomed]
    for process, command in [(child(IN_SMALL_BATCHES, *command), command) for command in commands]:
        complaint = process.communicate()[1]
        # A purge removes any copy that is being made, since that may hold the text.
        assert process.returncode == 0 or (command == ["backup"] and "Traceback" not in complaint), complaint
    assert len(contents(home / "archive.db")[0]) == 81
    assert files_holding(home, "Falcon") == files_holding(home, "quokka") == []


def test_a_purge_that_comes_in_the_middle_of_a_sweep_is_not_taken_for_done(home, monkeypatch):
    archive_all()
    erase = upkeep._erase
    with Engine() as engine, Engine() as other:
        first, second = engine.remember("Never mention the quokka.").memory.id, remember_the_secret()

        def erase_and_purge(archive, *arguments):
            result = erase(archive, *arguments)
            if archive.path.name == "archive.db":
                monkeypatch.setattr(upkeep, "_erase", erase)
                # It is killed while it waits for the archive.
                with monkeypatch.context() as patch:
                    patch.setattr(upkeep, "purge_archive", lambda op: None)
                    other.forget(second, purge=True)
            return result

        monkeypatch.setattr(upkeep, "_erase", erase_and_purge)
        engine.forget(first, purge=True)
    archive_all()
    assert files_holding(home, "Falcon") == []


@pytest.mark.parametrize("forgotten", ["sentence", "conversation"])
def test_an_interrupted_purge_is_either_not_begun_or_finished_by_the_next_run(child, long, home, project, forgotten):
    claude_code(project, "secret", "The quokka")
    archive_all()
    word, command = "Falcon", ["--purge", remember_the_secret()]
    if forgotten == "conversation":
        word, command = "quokka", ["--conversation", "secret"]
    trial = Trial(child, long, [home], COMMAND, "forget", *command)
    expected = contents(home / "archive.db")
    for fault in FAULTS:
        for _ in trial.interruptions(fault, quick=1, among="" if long else "archive"):
            archive_all()
            with Engine() as engine:
                engine.sync()
                is_kept = SECRET in stored() if word == "Falcon" else engine.search_conversations(word).found
            if not is_kept:
                assert files_holding(home, word) == []
                assert contents(home / "archive.db") == contents(backups(home)[0]) == expected


def test_a_backup_that_a_purge_left_half_written_is_mended_and_not_cut_off_from_its_journal(child, home, monkeypatch):
    archive_all()
    [backup] = backups(home)
    expected = contents(backup)
    code = """
        import sqlite3
        db = sqlite3.connect(sys.argv[1])
        db.execute("PRAGMA cache_size = 1")
        db.execute("DELETE FROM turns")
        db.execute("INSERT INTO vectors VALUES (1, randomblob(2000000))")
        os._exit(1)
    """
    child(code, backup).communicate()
    assert len(backups(home)) == 2
    glob = type(home).glob
    monkeypatch.setattr(type(home), "glob", lambda folder, pattern: sorted(glob(folder, pattern), reverse=True))
    with Engine() as engine:
        engine.forget(engine.remember("Never mention the quokka.").memory.id, purge=True)
    assert contents(backup) == expected


def test_an_interrupted_repair_is_finished_by_the_next_and_leaves_no_copy_that_a_purge_misses(child, long, home):
    archive_all()
    expected, secret = contents(home / "archive.db"), remember_the_secret()
    (home / "archive.db").write_bytes(b"garbage " * 2000)
    trial = Trial(child, long, [home], REPAIR)
    for fault in FAULTS:
        for _ in trial.interruptions(fault, quick=1, among="" if long else "unfinished"):
            with Engine() as engine:
                engine.repair_archive()
                assert contents(home / "archive.db") == expected
                engine.forget(secret, purge=True)
            assert files_holding(home, "Falcon") == []


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("no such function: json_quote", sqlite3.SQLITE_ERROR),
        ("no such module: fts5", sqlite3.SQLITE_ERROR),
        ("database is locked", sqlite3.SQLITE_BUSY),
        ("database or disk is full", sqlite3.SQLITE_FULL),
        ("disk I/O error", sqlite3.SQLITE_IOERR),
    ],
)
def test_an_error_that_is_no_damage_is_not_called_so_and_costs_no_file(home, monkeypatch, message, code):
    archive_all()
    secret, before, query = remember_the_secret(), backups(home), Connection.query

    def failing(self, sql, *arguments, **options):
        if "archive" in str(self.path.relative_to(home)) and sql.startswith("SELECT"):
            error = sqlite3.OperationalError(message)
            error.sqlite_errorcode = code
            raise self.translated(error)
        return query(self, sql, *arguments, **options)

    monkeypatch.setattr(Connection, "query", failing)
    with Engine() as engine:
        for action in (engine.repair_archive, lambda: engine.forget(secret, purge=True)):
            with pytest.raises(StoreError) as raised:
                action()
            assert "damaged" not in str(raised.value)
    assert backups(home) == before


@pytest.mark.parametrize(
    "verdict",
    [
        "unable to validate the inverted index for FTS5 table main.words: attempt to write a readonly database",
        "Page 7: unable to get the page. error code=266",
    ],
)
def test_a_check_that_could_not_be_made_causes_no_repair(home, monkeypatch, verdict):
    archive_all()
    value = Connection.value
    monkeypatch.setattr(
        Connection, "value", lambda db, sql, *rest: verdict if "_check" in sql else value(db, sql, *rest)
    )
    with Engine() as engine, pytest.raises(StoreError, match="try again"):
        engine.repair_archive()
    assert not list(home.rglob("*.damaged"))


def test_a_failed_backup_stops_no_run_is_reported_and_is_tried_again(home):
    (home / "backups").mkdir(parents=True)
    (obstacle := home / "backups" / "archive").touch()
    assert archive_all() == 30
    assert "the last backup failed" in truemem("doctor").stdout
    obstacle.unlink()
    archive_all(days_ahead=0.1)
    assert len(backups(home)) == 1
    assert "backup failed" not in truemem("doctor").stdout


def test_a_clock_that_was_a_year_ahead_costs_no_backup_and_no_conversation(home, project):
    truemem("config", "set", "archiveDays", "30")
    for days in (0, 365, 367):
        claude_code(project, f"day{days}", "The walrus", days=-days)
        archive_all(days_ahead=days)
    archive_all()
    expected = contents(home / "archive.db")
    assert "codex" in {session for session, *_ in expected[0]}
    assert contents(backups(home)[-1]) == expected
    (home / "archive.db").unlink()
    with Engine() as engine:
        engine.repair_archive()
    assert contents(home / "archive.db") == expected


def test_a_conversation_from_a_clock_that_was_ahead_is_not_where_the_user_left_off(project):
    claude_code(project, "ahead", "The narwhal", days=-365)
    assert archive_all(days_ahead=365) == 31
    with Engine() as engine:
        block = engine.context("Hello", project=project, session="new").standing
    assert "Falcon" in block and "narwhal" not in block


@pytest.mark.parametrize("harm", ["garbled", "emptied", "deleted"])
def test_why_and_search_say_that_the_archive_is_harmed(home, harm):
    truemem("backfill", "--yes")
    file = home / "archive.db"
    if harm == "deleted":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:16384] + b"\xff" * 200_000 if harm == "garbled" else b"")
    shown = truemem("why", stored()[SECRET].id)
    assert SECRET in shown.stdout
    assert "its conversation cannot be shown" in shown.stderr and "doctor --repair" in shown.stderr
    assert "doctor --repair" in truemem("search", "-c", "walrus", status=1).stderr


@pytest.mark.parametrize(
    ("limits", "complaint"),
    [
        (["--since", "soon"], "--since must be a day"),
        (["--until", "soon"], "--until must be a day"),
        (["--since", "2026-03-05", "--until", "2026-03-01"], "--since is later than --until"),
    ],
)
def test_a_bad_limit_is_named_as_it_was_typed(limits, complaint):
    assert complaint in truemem("search", "-c", "walrus", *limits, status=1).stderr
