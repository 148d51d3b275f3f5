"""Import of 5,000 Markdown rules: `python -m benchmarks.imports`. It fails if time grows faster than the file.

The rules are the sentences of the training corpus that are labelled as worth keeping, and pairs of them once those run
out. They are imported from a rule file, and then into a second home from the Markdown export of the first.
"""

import compileall
import random
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.backfill import Run, run_command
from benchmarks.workload import ROOT

SIZES = (1_000, 5_000)
#: In the time that one rule takes, for five times the rules.
TARGET_GROWTH = 1.5
_PER_SECTION = 25
_HEADINGS = ("Rules", "Conventions", "Guidelines", "Notes")


def write_rule_file(path: Path, rules: int) -> None:
    files = sorted((ROOT / "training" / "corpus").glob("en*.tsv"))
    rows = [line.split("\t") for file in files for line in file.read_text("utf-8").splitlines()]
    lasting = sorted({row[-1].rstrip(".") for row in rows if row[0] != "skip"})
    pick = random.Random(0)
    texts = pick.sample(lasting, min(rules, len(lasting)))
    texts += [". ".join(pick.sample(lasting, 2)) for _ in range(rules - len(texts))]
    with path.open("w", encoding="utf-8") as file:
        for number, text in enumerate(texts):
            if number % _PER_SECTION == 0:
                print(f"\n## {pick.choice(_HEADINGS)}\n", file=file)
            print(f"- {text}.", file=file)


def run_import(home: Path, path: Path, project: Path) -> Run:
    home.mkdir()
    seconds, processor_seconds, megabytes = run_command(home, "import", str(path), "--project", str(project))
    with closing(sqlite3.connect(home / ".true-mem" / "memory.db")) as db:
        return Run(seconds, processor_seconds, megabytes, db.execute("SELECT count(*) FROM memory_units").fetchone()[0])


def run_both(scratch: Path, rules: int) -> dict[str, Run]:
    project, rule_file, export = scratch / "project", scratch / "AGENTS.md", scratch / "export.md"
    project.mkdir()
    write_rule_file(rule_file, rules)
    first = run_import(scratch / "first", rule_file, project)
    run_command(scratch / "first", "export", str(export), "--project", str(project))
    return {"Rule file": first, "Export": run_import(scratch / "second", export, project)}


def main() -> int:
    # An installed package has its bytecode, which a checkout may lack.
    compileall.compile_dir(ROOT / "src", quiet=1)
    print("| File | Rules | Seconds | Processor seconds | Peak MB | Memories |\n|---|---|---|---|---|---|")
    per_rule = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            runs = run_both(Path(scratch), size)
        for name, run in runs.items():
            cost = f"{run.seconds:.1f} | {run.processor_seconds:.1f} | {run.megabytes:.0f}"
            print(f"| {name} | {size:,} | {cost} | {run.memories:,} |")
        per_rule.append(sum(run.processor_seconds for run in runs.values()) / size)
    small, large = per_rule
    holds = large < TARGET_GROWTH * small
    print(f"The time for one rule grows under {TARGET_GROWTH} times: {'met' if holds else 'MISSED'}")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
