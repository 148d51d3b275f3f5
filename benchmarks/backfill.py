"""Backfill of 50,000 messages: `python -m benchmarks.backfill`. It fails if that is slow, or takes growing memory.

The messages are two or three sentences of the training corpus. One in ten holds a sentence labelled as worth keeping.
Each is followed by an answer of 2 KB, as a transcript is mostly not the user's text.
"""

import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.workload import ROOT

SIZES = (5_000, 50_000)
TARGET_SECONDS = 120
#: For ten times the messages. The search index does grow, with the memories that are found.
TARGET_GROWTH = 1.5
_PER_CONVERSATION = 25
_PROJECTS = 20

# The child reports on itself, because Linux counts a parent's memory in its child's `ru_maxrss`.
_CHILD = """
import atexit, pathlib, re, sys, time
from truemem.cli.main import cli

def report():
    status = pathlib.Path("/proc/self/status")
    peak = re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else 0
    print(time.process_time(), int(peak) / 1024)

atexit.register(report)
cli(sys.argv[1:])
"""


class Run(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float
    memories: int


def write_history(home: Path, messages: int) -> None:
    rows = [line.split("\t") for line in (ROOT / "training" / "corpus" / "en.tsv").read_text("utf-8").splitlines()]
    sentences = [(row[0], row[-1] if row[-1].endswith((".", "?", "!")) else f"{row[-1]}.") for row in rows]
    chatter = [text for label, text in sentences if label == "skip"]
    lasting = [text for label, text in sentences if label != "skip"]
    pick, step = random.Random(0), timedelta(days=365) / messages
    start = datetime.now(UTC) - timedelta(days=365)
    answer = {"type": "assistant", "message": {"content": [{"type": "text", "text": "word " * 400}]}}
    folder = home / ".claude" / "projects" / "benchmark"
    folder.mkdir(parents=True)
    for first in range(0, messages, _PER_CONVERSATION):
        place = {"cwd": str(home / f"project-{pick.randrange(_PROJECTS)}"), "sessionId": f"s{first}"}
        with (folder / f"s{first}.jsonl").open("w", encoding="utf-8") as file:
            for number in range(first, first + _PER_CONVERSATION):
                text = " ".join(pick.sample(chatter, 2) + pick.sample(lasting, number % 10 == 0))
                record = {"type": "user", "timestamp": (start + number * step).isoformat(), **place}
                print(json.dumps(record | {"message": {"role": "user", "content": text}}), file=file)
                print(json.dumps(record | answer), file=file)


def run_command(home: Path, *arguments: str, show_progress: bool = False) -> tuple[float, float, float]:
    """Run truemem in a home. Returns its seconds, its processor seconds and its peak megabytes."""
    outside = ("TRUE_MEM_", "XDG_", "OPENCODE_", "CLAUDE_", "CODEX_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(outside)}
    env |= {"HOME": str(home), "USERPROFILE": str(home)}
    start = time.perf_counter()
    command, errors = [sys.executable, "-c", _CHILD, *arguments], None if show_progress else subprocess.DEVNULL
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=errors, text=True, check=True)
    seconds = time.perf_counter() - start
    processor_seconds, megabytes = map(float, done.stdout.splitlines()[-1].split())
    return seconds, processor_seconds, megabytes


def run_backfill(home: Path) -> Run:
    seconds, processor_seconds, megabytes = run_command(home, "backfill", "--yes")
    with closing(sqlite3.connect(home / ".true-mem" / "memory.db")) as db:
        return Run(seconds, processor_seconds, megabytes, db.execute("SELECT count(*) FROM memory_units").fetchone()[0])


def main() -> int:
    print("| Messages | Seconds | Processor seconds | Peak MB | Memories |\n|---|---|---|---|---|")
    runs = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            write_history(Path(scratch), size)
            runs.append(run := run_backfill(Path(scratch)))
        print(
            f"| {size:,} | {run.seconds:.1f} | {run.processor_seconds:.1f} | {run.megabytes:.0f} | {run.memories:,} |"
        )
    small, large = runs
    verdicts = {f"{SIZES[1]:,} messages in under {TARGET_SECONDS} s": large.seconds < TARGET_SECONDS and large.memories}
    if small.megabytes:
        verdicts[f"Peak memory grows under {TARGET_GROWTH} times"] = large.megabytes < TARGET_GROWTH * small.megabytes
    for target, holds in verdicts.items():
        print(f"{target}: {'met' if holds else 'MISSED'}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
