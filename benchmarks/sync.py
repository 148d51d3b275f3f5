"""Syncing through git and PostgreSQL: `python -m benchmarks.sync`. It fails if a target is missed.

Each time is a whole `truemem sync`, with its start, against a remote on this machine. The memories are those of the
other benchmarks, each with its history. The 50 devices are processes that each store 5 memories, and sync after each.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from benchmarks.workload import ROOT, Texts, elapsed, isolate
from truemem.engine import Engine
from truemem.models import EventAction, Kind, Record, Status, Store

sys.path.insert(0, str(ROOT / "tests"))
from support.postgres import postgres_address
from support.remotes import git_address

MEMORIES, DEVICES, WRITES = 10_000, 50, 5
_DEVICE = """
import sys, uuid
from truemem.engine import Engine
with Engine(sys.argv[1], notes_home=sys.argv[1]) as engine:
    print(flush=True)
    sys.stdin.read()
    for _ in range(int(sys.argv[3])):
        engine.remember(" ".join(uuid.uuid4().hex[:7] for _ in range(4)), kind="semantic")
        engine.sync_with(sys.argv[2])
"""


def fill(home: Path, size: int) -> str:
    """Returns one memory's id."""
    (home / "project").mkdir(parents=True)
    with Engine(home) as engine, engine.write(home / "project") as op:
        for text in Texts().short(size):
            times = (op.now,) * 4
            place = (Kind.SEMANTIC, op.project_key, Store.STM, Status.ACTIVE, "session")
            record = op.change.create(
                Record(str(uuid.uuid4()), text, *place, *times, 0.5, 0.5, 0.9), EventAction.STORED, text
            )
    return record.id


def sync(home: Path, address: str) -> float:
    start, env = time.perf_counter(), os.environ | {"TRUE_MEM_HOME": str(home)}
    subprocess.run([sys.executable, "-m", "truemem", "sync", address], env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def measure(folder: Path, address: str, size: int) -> tuple[float, ...]:
    """The seconds to send everything, to receive it, to send one change, to receive that, and to send one warm."""
    desk, laptop = folder / "desk", folder / "laptop"
    memory_id = fill(desk, size)
    first, sent, received = (sync(desk, address), sync(laptop, address)), [], []
    for number in range(7):
        with Engine(desk) as engine:
            engine.edit(memory_id, text=f"The port is {number}")
        sent.append(sync(desk, address))
        received.append(sync(laptop, address))
    with Engine(desk) as engine:
        warm = [
            elapsed(engine.sync_with, address) / 1000 for number in range(7) if engine.pin(memory_id, number % 2 == 0)
        ]
    with Engine(laptop) as engine:
        if len(engine.records(everywhere=True)) != size or engine.find(memory_id).text != "The port is 6":
            raise SystemExit("the second machine lacks something")
    return *first, statistics.median(sent), statistics.median(received), statistics.median(warm)


def write_at_once(folder: Path, address: str) -> int:
    """Returns how many memories a new device then gets."""
    commands = ([sys.executable, "-c", _DEVICE, str(folder / str(n)), address, str(WRITES)] for n in range(DEVICES))
    devices = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for command in commands]
    for device in devices:
        device.stdout.readline()
    for device in devices:
        device.stdin.close()
    if {device.wait() for device in devices} != {0}:
        raise SystemExit("a device failed")
    sync(folder / "new", address)
    with Engine(folder / "new") as engine:
        return len(engine.records(everywhere=True))


def main() -> int:
    verdicts = {}
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        folder = Path(scratch).resolve() / "run"
        for kind in ("git", "postgres"):
            for size in (MEMORIES // 10, MEMORIES):
                address = git_address(folder / "remote.git") if kind == "git" else postgres_address()
                send, receive, send_one, receive_one, warm = measure(folder, address, size)
                shutil.rmtree(folder)
                print(f"{kind}, {size:,} memories: first {send:.1f} s to send and {receive:.1f} s to receive;", end=" ")
                print(
                    f"one change {send_one:.2f} s and {receive_one:.2f} s, or {warm:.2f} s in a running process",
                    flush=True,
                )
            verdicts[f"{kind}: a first sync in 10 s"] = max(send, receive) < 10
            verdicts[f"{kind}: one change in 0.5 s"] = max(send_one, receive_one) < 0.5
        arrived = write_at_once(folder, postgres_address())
        verdicts[f"{DEVICES} devices at once lose nothing ({arrived} memories)"] = arrived == DEVICES * WRITES
    for target, holds in verdicts.items():
        print(f"{target}: {'met' if holds else 'MISSED'}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
