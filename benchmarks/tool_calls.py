"""Tool calls and prompts through the bridge, among 10,000 memories of which 1,000 have triggers.

Run `python -m benchmarks.tool_calls`. It fails if the median of an ordinary call or prompt is over its target.
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.processes import Bridge
from benchmarks.workload import Place, Texts, isolate, make_store, timed
from truemem import TrueMem

MEMORIES, WITH_TRIGGERS, RUNS = 10_000, 1000, 200
CALL_TARGET_MS, PROMPT_TARGET_MS = 2, 10


def add_triggers(place: Place) -> None:
    """Half get a command, all of one program, and half a folder."""
    with closing(sqlite3.connect(place.home / "memory.db")) as db, db:
        for number in range(WITH_TRIGGERS):
            column, trigger = (
                ("commands", f"git push svc{number:04}") if number % 2 else ("paths", f"svc{number:04}/**")
            )
            update = f"UPDATE memory_units SET classification = 'constraint', {column} = ? WHERE id = ?"
            db.execute(update, (json.dumps([trigger]), f"m{number}"))
    with TrueMem(place.home) as memory:
        memory.sync()


def measure(bridge: Bridge, texts: Texts) -> bool:
    def hold(line: str) -> None:
        if not bridge.before_tool("bash", "s", command=line):
            raise SystemExit(f"not held: {line}")

    def let_through(line: str) -> None:
        if bridge.before_tool("bash", "s", command=line):
            raise SystemExit(f"held: {line}")

    def read(path: str) -> bool:
        return bridge.before_tool("read", "s", filePath=path)

    banned = [f"cd app && git push svc{2 * run + 1:04} | tee log" for run in range(RUNS)]
    held = timed(hold, banned)
    rows = {
        "a command that no rule is about": timed(let_through, [f"git status && make t{run}" for run in range(RUNS)]),
        "a held command, made again": timed(let_through, banned),
        "a file that no rule is about": timed(read, [f"src/m{run}.py" for run in range(RUNS)]),
    }
    prompts = timed(bridge.prompt, [f"what do we know about {text}?" for text in texts.short(RUNS)])
    # These also write to the store, so they are shown apart.
    writing = {
        "a command that is held": held,
        "a file with a rule": timed(read, [f"svc{2 * run:04}/a.py" for run in range(RUNS)]),
        "a prompt that may state a rule": timed(bridge.prompt, texts.short(RUNS)),
    }
    print(f"{'ms, median / p95':34}")
    for name, timing in {**rows, "a prompt": prompts, **writing}.items():
        print(f"{name:34} {timing}")
    return all(timing.median <= CALL_TARGET_MS for timing in rows.values()) and prompts.median <= PROMPT_TARGET_MS


def main() -> int:
    texts = Texts()
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        place = make_store(Path(scratch).resolve(), texts.short(MEMORIES))
        add_triggers(place)
        with Bridge(place) as bridge:
            return 0 if measure(bridge, texts) else 1


if __name__ == "__main__":
    sys.exit(main())
