"""The archive at 25 MB of prose and at ten times that: `python -m benchmarks.archive`. It fails if a target is missed.

The turns are sentences of the training corpus, each with a file's name, of which a few are common and most are rare.
They lie in Claude Code transcripts of nine turns, all in one project. A question is half a sentence and such a name.
Archiving is a whole `truemem backfill --archive-only`, with its start and its first backup.
"""

import json
import os
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.backfill import run_command
from benchmarks.workload import ROOT, Timing, isolate, timed
from truemem.config import require_option
from truemem.engine import Engine
from truemem.hosts.archiving import catch_up
from truemem.hosts.registry import all_hosts

TURNS = 23_000
_PER_CONVERSATION = 9
_USER_CHARS, _ASSISTANT_CHARS = 300, 2050
_RUNS = 100


class Figures(NamedTuple):
    megabytes: float
    seconds: float
    peak_megabytes: float
    file_megabytes: float
    search: Timing
    catch_up: Timing
    first_prompt: Timing


class Prose:
    def __init__(self) -> None:
        lines = (ROOT / "training" / "corpus" / "en.tsv").read_text("utf-8").splitlines()
        self._sentences = [line.split("\t")[-1].rstrip(".") for line in lines]
        self._words = sorted({word for line in self._sentences for word in line.split() if word.isalpha()})
        self._random = random.Random(1)
        self._random.shuffle(self._words)

    def turn(self, chars: int) -> str:
        text = ""
        while len(text) < chars - 40:
            text += f"{self._random.choice(self._sentences)}, in `{self._name()}`. "
        return text

    def question(self) -> str:
        return f"{' '.join(self._random.choice(self._sentences).split()[:8])} {self._name()}"

    def _name(self) -> str:
        first, second = (self._words[int(self._random.paretovariate(0.5)) % len(self._words)] for _ in range(2))
        return f"src/{first}_{second}.py"


def write_history(home: Path, turns: int, prose: Prose) -> float:
    """Returns the megabytes of prose."""
    folder, project, size = home / ".claude" / "projects" / "benchmark", home / "project", 0
    folder.mkdir(parents=True)
    project.mkdir()
    start, step = datetime.now(UTC) - timedelta(days=365), timedelta(days=364) / turns
    for first in range(0, turns, _PER_CONVERSATION):
        with (folder / f"s{first:07}.jsonl").open("w", encoding="utf-8") as file:
            for number in range(first, first + _PER_CONVERSATION):
                role, chars = ("assistant", _ASSISTANT_CHARS) if (number - first) % 2 else ("user", _USER_CHARS)
                text, at = prose.turn(chars), (start + number * step).isoformat()
                place = {"cwd": str(project), "sessionId": f"s{first}", "uuid": f"u{number}", "timestamp": at}
                print(json.dumps({"type": role, **place, "message": {"content": text}}), file=file)
                size += len(text)
    return size / 1e6


def measure(home: Path, turns: int) -> Figures:
    print(f"Writing {turns:,} turns", file=sys.stderr)
    prose = Prose()
    megabytes = write_history(home, turns, prose)
    os.environ.update(HOME=str(home), USERPROFILE=str(home))
    with Engine() as engine:
        engine.config.set(require_option("archive"), "1")
        seconds, _, peak = run_command(home, "backfill", "--archive-only", show_progress=True)

        def search(question: str) -> None:
            if not engine.search_conversations(question, project=home / "project").found:
                raise SystemExit(f"nothing was found for: {question}")

        def prompt(session: int) -> None:
            if (
                "Last conversation"
                not in engine.context("Go on", project=home / "project", session=str(session)).standing
            ):
                raise SystemExit("the block does not say where we left off")

        return Figures(
            megabytes,
            seconds,
            peak,
            (home / ".true-mem" / "archive.db").stat().st_size / 1e6,
            timed(search, [prose.question() for _ in range(_RUNS)]),
            timed(lambda _: catch_up(engine, all_hosts(), wait=0), range(11)),
            timed(prompt, range(_RUNS)),
        )


def main() -> int:
    runs = []
    for turns in (TURNS, 10 * TURNS):
        with tempfile.TemporaryDirectory() as scratch:
            isolate(scratch)
            runs.append(run := measure(Path(scratch).resolve(), turns))
        print(
            f"{turns:,} turns, {run.megabytes:.0f} MB: archived in {run.seconds:.1f} s at a peak of"
            f" {run.peak_megabytes:.0f} MB, into {run.file_megabytes:.0f} MB. In ms, median / p95:"
            f" search {run.search}, catching up {run.catch_up}, a first prompt {run.first_prompt}"
        )
    small, large = runs
    verdicts = {
        "Archived in 5 s": small.seconds <= 5,
        "Searched in 20 ms": small.search.median <= 20,
        "Caught up in 50 ms": small.catch_up.median <= 50,
        "At ten times the size, at most ten times as long": large.seconds <= 10 * small.seconds,
        "Under 150 MB": large.peak_megabytes < 150,
        "Searched in 100 ms": large.search.median <= 100,
    }
    for target, holds in verdicts.items():
        print(f"{target}: {'met' if holds else 'MISSED'}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
