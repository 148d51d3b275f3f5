"""Storing among many projects: `python -m benchmarks.projects`. It fails if 1,000 cost much more than 10."""

import sys
import tempfile
from pathlib import Path

from benchmarks.workload import Texts, isolate, timed
from truemem import TrueMem

MEMORIES = 5000
COUNTS = (10, 100, 1000)
MOST_RATIO = 1.3


def measure(folder: Path, count: int) -> float:
    """The median milliseconds to store a rule, with the same memories spread over `count` projects."""
    texts = Texts()
    projects = [folder / f"project-{number}" for number in range(count)]
    for project in projects:
        project.mkdir(parents=True)
    with TrueMem(folder / "home") as memory:
        for number, text in enumerate(texts.short(MEMORIES)):
            memory.remember(text, scope="project", project=projects[number % count])
        own = folder / "own"
        own.mkdir()
        timing = timed(lambda text: memory.observe(f"Remember that {text}", project=own, session="s"), texts.short(200))
    print(f"{count:5} projects: {timing} ms, median / p95")
    return timing.median


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        medians = [measure(Path(scratch).resolve() / str(count), count) for count in COUNTS]
    return 0 if medians[-1] <= MOST_RATIO * medians[0] else 1


if __name__ == "__main__":
    sys.exit(main())
