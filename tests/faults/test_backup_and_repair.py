import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner
from support.stores import files_holding, insert_rows, sql, texts

from truemem import TrueMem
from truemem.cli.main import cli
from truemem.engine import Engine
from truemem.errors import StoreCorruptError

PAGE = 4096
OLD = [f"Old fact {n} " + "about the shop " * 10 for n in range(300)]
NEW = [f"New fact {n} " + "about the blog " * 10 for n in range(300)]


def run(*words, status=0):
    result = CliRunner().invoke(cli, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def kept(home=None):
    with TrueMem(home) as memory:
        return set(texts(memory.memories()))


@pytest.fixture
def database(home):
    """300 memories that are in a backup, and 300 stored since."""
    with TrueMem() as memory:
        insert_rows(home, OLD)
        memory.sync()
    insert_rows(home, NEW)
    return home / "memory.db"


def overwrite(database, offset, data):
    with database.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def test_backups_are_daily_only_after_a_change_and_seven_are_kept(memory, clock, home):
    def daily():
        memory.sync()
        return sorted((home / "backups").glob("*-daily.db"))

    memory.remember("Never use var")
    manual, [first] = memory.back_up(), daily()
    memory.remember("Never use eval")
    assert daily() == [first]
    for day in range(9):
        clock.advance(days=1)
        memory.remember(f"Service svc{day} listens on port {7000 + day}")
        latest = daily()
    clock.advance(days=5)
    assert daily() == latest
    assert (len(latest), first.exists(), manual.exists()) == (7, False, True)


def test_a_program_that_never_syncs_still_gets_a_backup(home):
    with TrueMem() as memory:
        memory.remember("Never use var")
    assert len(files_holding(home / "backups", "Never use var")) == 1


def test_a_backup_to_a_file_opens_as_a_store_and_overwrites_nothing(tmp_path):
    run("remember", "Never use var")
    run("backup", str(tmp_path / "copy" / "memory.db"))
    assert kept(tmp_path / "copy") == {"Never use var"}
    assert "exists already" in run("backup", str(tmp_path / "copy" / "memory.db"), status=1)


def test_a_damaged_store_is_not_backed_up(database, home):
    overwrite(database, database.read_bytes().index(b"New fact 150 ") // PAGE * PAGE, bytes(PAGE))
    assert "doctor --repair" in run("backup", status=1)
    assert len(list((home / "backups").iterdir())) == 1


def test_a_sound_store_is_left_alone(database):
    assert "sound" in run("doctor", "--repair")
    assert kept() == {*OLD, *NEW}


def test_a_ruined_page_costs_only_its_own_new_rows(database, home):
    for text in (b"Old fact 150 ", b"New fact 150 "):
        overwrite(database, database.read_bytes().index(text) // PAGE * PAGE, b"\xff" * PAGE)
    before = database.read_bytes()
    assert "doctor --repair" in run("doctor", status=1)
    told = run("doctor", "--repair")
    lost = {*OLD, *NEW} - kept()
    assert NEW[150] in lost
    assert len(lost) < 20
    assert lost <= set(NEW)
    assert "from the damaged file and" in told
    assert "may be missing" in told
    [set_aside] = (home / "backups").glob("*.damaged")
    assert set_aside.read_bytes() == before


@pytest.mark.parametrize("damage", ["header", "dropped table", "dropped trigger", "garbled schema"])
def test_everything_is_recovered_while_the_rows_can_be_read(database, home, damage):
    if damage == "header":
        overwrite(database, 0, b"\0" * 100)
    elif damage == "garbled schema":
        overwrite(database, database.read_bytes().index(b"INDEX memory_rivals"), b"\xb7\xb7")
    else:
        sql(home, "DROP TABLE history" if damage == "dropped table" else "DROP TRIGGER memory_inserted")
    run("doctor", status=1)
    assert "recovered 600 memories from the damaged file" in run("doctor", "--repair")
    assert kept() == {*OLD, *NEW}
    run("remember", "Never use var")
    assert "Never use var" in run("search", "var")


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_a_truncated_store_gets_back_at_least_its_last_backup(database, home, project, share):
    database.write_bytes(database.read_bytes()[: int(database.stat().st_size * share)])
    with pytest.raises(StoreCorruptError):
        TrueMem()
    with Engine() as engine:
        assert "doctor --repair" in engine.conversation("s", project=project).prompt("Never use var").notices[0]
    run("doctor", "--repair")
    assert kept() >= {*OLD, "Never use var"}
    assert share < 0.9 or len(kept() & set(NEW)) > 100


def test_a_row_that_was_cut_in_two_does_not_replace_the_backups(database):
    content = database.read_bytes()
    database.write_bytes(content[: content.index(b"Old fact 150 ") + 40])
    assert "Some may be missing" in " ".join(run("doctor", "--repair").split())
    assert kept() >= set(OLD)


def test_a_damaged_backup_is_passed_over_and_no_backup_is_said(database, home):
    (home / "backups" / "99990101-000000-000000-daily.db").write_bytes(b"junk" * 2000)
    database.write_bytes(b"junk" * 2000)
    run("doctor", "--repair")
    assert kept() == set(OLD)
    shutil.rmtree(home / "backups")
    database.write_bytes(b"junk" * 2000)
    assert "no backup" in run("doctor", "--repair")
    assert kept() == set()


def test_a_running_process_follows_the_repair_and_writes_in_the_log_are_kept(database, home, child):
    code = """
        with Engine() as memory:
            print(memory.remember("Never use var").action)
            sys.stdin.readline()
            print(memory.remember("Never use eval").action)
    """
    agent = child(code)
    assert agent.stdout.readline() == "stored\n"
    sql(home, "DROP TABLE history")
    run("doctor", "--repair")
    with TrueMem() as memory:
        memory.remember("Never use goto")
        assert agent.communicate("\n")[0] == "stored\n"
    assert kept() == {*OLD, *NEW, "Never use var", "Never use eval", "Never use goto"}


def test_purge_reaches_a_file_that_was_set_aside(database, home):
    run("remember", "Never mention quokkaproject")
    overwrite(database, 0, b"\0" * 100)
    run("doctor", "--repair")
    run("forget", "--purge", "quokkaproject")
    assert files_holding(home, "quokka") == []


def test_any_damage_ends_in_a_sound_store_with_the_backed_up_memories(database, home, long):
    sound, rng = database.read_bytes(), random.Random(3)
    with closing(sqlite3.connect(min((home / "backups").iterdir()))) as backup:
        ids = set(backup.execute("SELECT id FROM memory_units"))
    for _ in range(200 if long else 6):
        database.write_bytes(sound)
        for _ in range(rng.randint(1, 5)):
            overwrite(database, rng.randrange(len(sound)), rng.randbytes(rng.choice([1, 40, PAGE])))
        with Engine() as engine:
            repaired = engine.repair()
            assert engine.repair() is None
            engine.context("shop", project=None, session="s")
        assert not repaired or ids <= set(sql(home, "SELECT id FROM memory_units"))
