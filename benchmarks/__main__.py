"""Measure truemem, a Jaccard scan and mem0 in one run. Exit status 1 means that a target was missed.

Needs the extras `embeddings` and `benchmarks`. The first run puts the embedding model and mem0 in .cache/.
"""

import argparse
import compileall
import os
import platform
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks import peers, plot, processes
from benchmarks.workload import LIMIT, ROOT, Place, Texts, Timing, elapsed, isolate, make_store, timed
from truemem import TrueMem
from truemem.config import Settings
from truemem.engine import Engine
from truemem.search.embeddings.model_files import fetch

SIZES = [1000, 10_000, 100_000]
#: Embedding more memories than this takes minutes.
MOST_EMBEDDED = 10_000

SEARCH = "truemem `search`"
HYBRID = "truemem `search`, embeddings"
SCAN = "Jaccard scan"
MEM0 = "mem0 `search`"
CONTEXT = "truemem `context`"
STORE = "truemem `observe`, storing"
FIRST_PROMPT = "Bridge, start to first answer"
MEGABYTES = "Bridge, peak MB"
REBUILDS = "Rebuilds that those writes caused"
LIST = "`truemem list`"
HELP = "`truemem --help`"

Row = tuple[str, Any]
#: By row, then by number of memories.
Results = dict[str, dict[int, Any]]


def measure_default(place: Place, memories: list[str], prompts: list[str], texts: Texts) -> Iterator[Row]:
    yield SCAN, peers.jaccard_scan(memories, prompts[:20])
    yield "Bridge, the same with no saved index", processes.bridge_start(place, prompts[:1], starts=1).first_prompt
    with TrueMem(place.home) as memory:
        memory.sync()

        def search(text: str) -> list[str]:
            return [each.text for each in memory.search(text, project=place.project, limit=LIMIT)]

        def context(prompt: str) -> object:
            return memory.context(prompt, project=place.project, session="s")

        def store(text: str) -> None:
            memory.observe(f"Remember that {text}", project=place.project, session="s")

        sample = memories[:: len(memories) // 100]
        yield "Of 100 memories, found by their text", sum(text in search(text) for text in sample)
        yield SEARCH, timed(search, prompts)
        yield CONTEXT, timed(context, prompts)
        yield "truemem `context`, 300 words", timed(context, texts.long(20))
        yield STORE, timed(store, texts.short(100))
    start = processes.bridge_start(place, prompts[:20])
    yield FIRST_PROMPT, start.first_prompt
    yield MEGABYTES, start.megabytes and round(start.megabytes)
    timing, rebuilds = processes.prompt_after_outside_write(place, texts.short(30))
    yield "Bridge, prompt after another process's write", timing
    yield REBUILDS, rebuilds
    yield LIST, processes.command_start(place, "list")
    yield HELP, processes.command_start(place, "--help")


def measure_embeddings(place: Place, model: Path, prompts: list[str], texts: Texts) -> Iterator[Row]:
    shutil.copytree(model, place.home / "models" / model.name)
    with mock.patch.dict(os.environ, TRUE_MEM_EMBEDDINGS="1"), Engine(place.home) as memory:
        yield "Embedding every memory, seconds", round(elapsed(memory.sync) / 1000, 1)
        yield HYBRID, timed(lambda text: memory.search(text, project=place.project, limit=LIMIT), prompts)
        statements = [f"Remember that {text}" for text in texts.short(100)]
        storing = timed(lambda text: memory.observe(text, project=place.project, session="s"), statements)
        yield "truemem `observe`, embeddings", storing
        if problems := memory.load_embeddings():
            raise SystemExit(problems[0])


def measure(scratch: Path, sizes: list[int], *, most_embedded: int, with_mem0: bool) -> Results:
    model = fetch(Settings().embedding_model, ROOT / ".cache" / "models")[0].parent
    texts, results = Texts(), defaultdict[str, dict[int, Any]](dict)
    prompts, memories = texts.short(200), texts.short(max(sizes))
    for size in sizes:
        print(f"truemem and the scan at {size:,}", file=sys.stderr)
        place = make_store(scratch / str(size), memories[:size])
        rows = [*measure_default(place, memories[:size], prompts, texts)]
        if size <= most_embedded:
            rows += measure_embeddings(place, model, prompts, texts)
        for name, value in rows:
            results[name][size] = value
    if with_mem0 and (small := [size for size in sizes if size <= MOST_EMBEDDED]):
        print("mem0", file=sys.stderr)
        for size, (search, add) in peers.mem0(scratch / "mem0", memories, prompts[:40], small).items():
            results[MEM0][size], results["mem0 `add`"][size] = search, add
    return results


def targets(results: Results) -> Iterator[tuple[str, float, bool]]:
    """Each target that this run can judge, with its figure and whether it holds."""
    for slow, fast, size, statistic, least in (
        (SCAN, CONTEXT, 100_000, "median", 100),
        (SCAN, CONTEXT, 100_000, "p95", 50),
        (SCAN, STORE, 100_000, "median", 15),
        (MEM0, HYBRID, 10_000, "median", 10),
    ):
        if size in results.get(slow, {}):
            ratio = results[slow][size].median / getattr(results[fast][size], statistic)
            yield f"{slow} over {fast} ({statistic}) at {size:,}: {least} or more", ratio, ratio >= least
    for name, size, bound in (
        (FIRST_PROMPT, 10_000, 400),
        (FIRST_PROMPT, 100_000, 700),
        (MEGABYTES, 10_000, 80),
        (MEGABYTES, 100_000, 160),
        (REBUILDS, 100_000, 1),
        (LIST, 100_000, 150),
        (HELP, 100_000, 150),
    ):
        if (value := results[name].get(size)) is not None:
            figure = value.median if isinstance(value, Timing) else value
            yield f"{name} at {size:,}: under {bound}", figure, figure < bound


def report(results: Results, sizes: list[int]) -> bool:
    print(f"{platform.platform()}, {os.cpu_count()} processors, Python {platform.python_version()}\n")
    print("| Milliseconds, median / p95 |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("|---" * (1 + len(sizes)) + "|")
    for name, row in results.items():
        print(f"| {name} |", " | ".join("" if row.get(size) is None else str(row[size]) for size in sizes), "|")
    verdicts = list(targets(results))
    print("\n| Target | Figure | |\n|---|---|---|")
    for name, figure, holds in verdicts:
        print(f"| {name} | {figure:.0f} | {'met' if holds else 'MISSED'} |")
    return all(holds for _, _, holds in verdicts)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--no-mem0", action="store_true")
    parser.add_argument("--most-embedded", type=int, default=MOST_EMBEDDED, metavar="N", help="default %(default)s")
    parser.add_argument("--plot", type=Path, help="default docs/search-speed.svg, after a full run only")
    args = parser.parse_args()
    sizes = sorted(set(args.sizes))
    # An installed package has its bytecode, which a checkout may lack.
    compileall.compile_dir(ROOT / "src", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        results = measure(Path(scratch).resolve(), sizes, most_embedded=args.most_embedded, with_mem0=not args.no_mem0)
    met = report(results, sizes)
    if args.plot or (sizes == SIZES and not args.no_mem0):
        names = {SEARCH: "truemem", HYBRID: "truemem with embeddings", SCAN: "Jaccard scan", MEM0: "mem0"}
        series = {names[row]: {size: each.median for size, each in results.get(row, {}).items()} for row in names}
        plot.draw(series, args.plot or ROOT / "docs" / "search-speed.svg")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
