"""The memories and prompts that every system is given, and how a call is timed."""

import os
import random
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
#: Results are the top this many.
LIMIT = 20
_VARIABLES = ("TRUE_MEM_", "OPENCODE_", "OCL_", "CLAUDE_", "CODEX_", "GEMINI_", "XDG_DATA_")


class Texts:
    """Two halves of training sentences round a service name. A few names are common and most are rare."""

    def __init__(self) -> None:
        lines = (ROOT / "training" / "corpus" / "en.tsv").read_text("utf-8").splitlines()
        self._sentences = [line.split("\t")[-1].split()[:7] for line in lines]
        self._random = random.Random(1)

    def short(self, count: int) -> list[str]:
        return [self._one() for _ in range(count)]

    def long(self, count: int) -> list[str]:
        """About 300 words each."""
        return [". ".join(self.short(20)) for _ in range(count)]

    def _one(self) -> str:
        first, second = self._random.choices(self._sentences, k=2)
        return " ".join([*first, f"svc{int(self._random.paretovariate(0.3)) % 50_000}", *second])


class Place(NamedTuple):
    home: Path
    project: Path


def isolate(scratch: str) -> None:
    """Keep the user's own settings and notes out of a run."""
    for name in [name for name in os.environ if name.startswith(_VARIABLES)]:
        del os.environ[name]
    os.environ["XDG_CONFIG_HOME"] = scratch


def make_store(folder: Path, memories: list[str]) -> Place:
    """A store whose memories all belong to one project, with no index yet."""
    return make_store_of(folder, ((f"m{n}", f"s{n // 5}", text) for n, text in enumerate(memories)))


def make_store_of(folder: Path, memories: Iterable[tuple[str, str, str]]) -> Place:
    """The same, from each memory's id, conversation and text."""
    from truemem import TrueMem

    place = Place(folder / ".true-mem", folder / "project")
    place.project.mkdir(parents=True)
    with TrueMem(place.home) as memory:
        memory.memories()
    start = datetime.now(UTC) - timedelta(days=3)
    rows = ((*row, str(place.project), (start + timedelta(seconds=n)).isoformat()) for n, row in enumerate(memories))
    with closing(sqlite3.connect(place.home / "memory.db")) as db, db:
        db.executemany(
            "INSERT INTO memory_units (id, session_id, summary, project_scope, created_at) VALUES (?, ?, ?, ?, ?)", rows
        )
    return place


class Timing(NamedTuple):
    """Elapsed milliseconds."""

    median: float
    p95: float

    @classmethod
    def of(cls, milliseconds: list[float]) -> "Timing":
        ordered = sorted(milliseconds)
        return cls(statistics.median(ordered), ordered[int(0.95 * len(ordered))])

    def __str__(self) -> str:
        return " / ".join(f"{value:.2f}" if value < 10 else f"{value:,.0f}" for value in self)


def elapsed(action: Callable[..., object], *given: Any) -> float:
    start = time.perf_counter()
    action(*given)
    return 1000 * (time.perf_counter() - start)


def timed(action: Callable[[Any], object], inputs: Iterable[Any]) -> Timing:
    return Timing.of([elapsed(action, each) for each in inputs])
