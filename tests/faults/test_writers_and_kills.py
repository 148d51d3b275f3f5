"""Real processes that race and die. Whatever was acknowledged is there afterwards."""

import random
import time

import pytest
from support.stores import files_holding, sql, texts
from support.true_mem_store import write_true_mem_store

from truemem import TrueMem

WRITER = """
    home, name, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
    import truemem.memories.save, truemem.capture
    print("ready")
    sys.stdin.readline()
    with Engine(home) as memory:
        for n in range(count):
            text = f"service {name}x{n} listens on port {7000 + n}"
            if n % 2:
                memory.remember(text)
            else:
                memory.conversation(name, project=None).prompt(f"Remember that {text}")
            print(text)
"""


def is_intact(home):
    return sql(home, "PRAGMA integrity_check") == [("ok",)]


def test_eight_writers_from_an_empty_home_lose_nothing(child, long, tmp_path):
    count = 50 if long else 16
    for round_ in range(10 if long else 1):
        home = tmp_path / f"round{round_}"
        writers = [child(WRITER, home, f"w{n}", count) for n in range(8)]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            print(file=writer.stdin, flush=True)
        results = [writer.communicate() for writer in writers]
        assert [writer.returncode for writer in writers] == [0] * 8, results
        acknowledged = [line for output, _ in results for line in output.splitlines()]
        with TrueMem(home) as memory:
            memory.sync()
            assert len(acknowledged) == 8 * count
            assert texts(memory.memories()) == sorted(acknowledged)
        assert sql(home, "SELECT DISTINCT times_said FROM memory_units") == [(1,)]
        assert is_intact(home)


def test_eight_processes_that_say_the_same_make_one_memory(child, home):
    code = "with Engine() as memory: memory.remember('Never use var')"
    for process in [child(code) for _ in range(8)]:
        assert process.wait() == 0
    with TrueMem() as memory:
        assert [(m.text, m.frequency) for m in memory.memories()] == [("Never use var", 8)]


def test_writers_killed_at_any_moment_lose_nothing_acknowledged(child, long, home):
    rng, acknowledged = random.Random(4), set()
    for round_ in range(40 if long else 2):
        writers = [child(WRITER, home, f"r{round_}w{n}", 10_000) for n in range(3)]
        for writer in writers:
            writer.stdout.readline()
            print(file=writer.stdin, flush=True)
        for writer in writers:
            acknowledged.add(writer.stdout.readline().strip())
            time.sleep(rng.uniform(0, 0.05))
            writer.kill()
            acknowledged |= {line.strip() for line in writer.stdout if line.endswith("\n")}
    with TrueMem() as memory:
        memory.sync()
        assert acknowledged <= set(texts(memory.memories()))
        assert all(memory.search(text, limit=1)[0].text == text for text in sorted(acknowledged)[:20])
    assert is_intact(home)


def test_a_correction_killed_half_way_is_whole_or_absent(deaths, tmp_path):
    def prepare(point):
        with TrueMem(tmp_path / str(point)) as memory:
            memory.remember("I prefer npm over pnpm")
        return [tmp_path / str(point)]

    code = "Engine(sys.argv[1]).remember('I prefer pnpm over npm'); print('done')"
    for [home], output in deaths(code, prepare):
        with TrueMem(home) as memory:
            assert texts(memory.memories()) == ["I prefer pnpm over npm" if output else "I prefer npm over pnpm"]
            assert len(sql(home, "SELECT * FROM memory_units")) == 1 + bool(output)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_interrupted_migration_keeps_every_row_and_leaves_a_backup(deaths, tmp_path, version):
    rows = [f"Learned lesson {n}" for n in range(30)]

    def prepare(point):
        write_true_mem_store(tmp_path / str(point), version, rows)
        return [tmp_path / str(point)]

    for [home], _ in deaths("Engine(sys.argv[1]).memories()", prepare, quick=4):
        with TrueMem(home) as memory:
            assert texts(memory.memories()) == sorted(rows)
            assert {memory.kind for memory in memory.memories()} == {"learning"}
        assert is_intact(home)
        backup = min((home / "backups").glob("*.db"))
        backup.replace(home / "memory.db")
        assert sql(home, "SELECT count(*), (SELECT * FROM pragma_user_version) FROM memory_units") == [(30, 0)]


def test_an_interrupted_purge_is_either_not_begun_or_finished_by_upkeep(deaths, tmp_path):
    def prepare(point):
        with TrueMem(tmp_path / str(point)) as memory:
            memory.remember("Never use var")
            secret = memory.remember("Never mention quokkaproject").memory
            memory.sync()
        return [tmp_path / str(point), secret.id]

    purged = 0
    for [home, _], _ in deaths("Engine(sys.argv[1]).forget(sys.argv[2], purge=True)", prepare, quick=8):
        with TrueMem(home) as memory:
            memory.sync()
            if texts(memory.memories()) != ["Never mention quokkaproject", "Never use var"]:
                assert texts(memory.memories()) == ["Never use var"]
                assert files_holding(home, "quokka") == []
                purged += 1
    assert purged
