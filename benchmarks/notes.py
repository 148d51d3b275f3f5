"""Notes among 1,000 topics: `python -m benchmarks.notes`. It fails if a write's median is over its target."""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from truemem.engine import Engine
from truemem.notes.index import parse_line

TOPICS = 1000
RUNS = 100
WRITE_TARGET_MS = 10

_CORPUS = Path(__file__).resolve().parents[1] / "training" / "corpus" / "en.tsv"


def measure(label: str, action: Callable[[int], object], target: float | None = None) -> bool:
    """Print one row, and say whether it met its target."""
    elapsed, processor = [], []
    for run in range(RUNS):
        start, start_processor = time.perf_counter(), time.process_time()
        action(run)
        elapsed.append(1000 * (time.perf_counter() - start))
        processor.append(1000 * (time.process_time() - start_processor))
    median, p95 = statistics.median(elapsed), statistics.quantiles(elapsed, n=20)[-1]
    met = target is None or median < target
    verdict = "" if target is None else f"  {'under' if met else 'OVER'} {target} ms"
    print(f"{label:38} {median:8.2f} {p95:8.2f} {statistics.median(processor):8.2f}{verdict}")
    return met


def run_in(engine: Engine) -> bool:
    notes = engine.notes
    sentences = [max(line.split("\t"), key=len) for line in _CORPUS.read_text("utf-8").splitlines()]
    pick = random.Random(0)

    def write(number: int, mode: str = "append") -> None:
        notes.write(f"Topic {number}", " ".join(pick.sample(sentences, 5)), pick.choice(sentences), mode=mode)

    def write_uncached(run: int) -> None:
        parse_line.cache_clear()
        write(run)

    def recall(run: int) -> None:
        context.addition(pick.choice(sentences), state=state, prompt_number=2, recall=True)

    for number in range(TOPICS):
        write(number)
    print(f"{f'{TOPICS} topics, {RUNS} runs, ms':38} {'median':>8} {'p95':>8} {'CPU':>8}")
    met = [
        measure("write: append", lambda run: write(run * 7), WRITE_TARGET_MS),
        measure("write: replace", lambda run: write(run * 9, "replace"), WRITE_TARGET_MS),
        measure("write: index never parsed before", write_uncached),
    ]
    context = engine.notes_context
    _, state = context.standing()
    measure("standing text", lambda run: context.standing())
    measure("recall for a prompt", recall)
    measure("search", lambda run: notes.search(pick.choice(sentences)))
    met.append(measure("write: new topic", lambda run: write(TOPICS + run), WRITE_TARGET_MS))
    return all(met)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, Engine(folder, notes_home=folder) as memory:
        return 0 if run_in(memory) else 1


if __name__ == "__main__":
    sys.exit(main())
