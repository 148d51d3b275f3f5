"""A model's reflection on labelled messages: `python -m benchmarks.reflection FILE COMMAND`.

FILE has a JSON object a line: `text`, `label` (store, skip or either), and optionally `source` and `scope`. Each source
is a project, and each message a conversation with no turn before it. COMMAND is a value for reflectWith. A message
counts as found if a proposal that quotes it is in force afterwards.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.workload import isolate

Case = dict[str, Any]


def write_history(home: Path, cases: list[Case]) -> None:
    folder = home / ".claude" / "projects" / "benchmark"
    folder.mkdir(parents=True)
    start = datetime.now(UTC) - timedelta(hours=len(cases))
    for number, case in enumerate(cases):
        project = home / case.get("source", "project").replace("/", "-")
        project.mkdir(exist_ok=True)
        place = {"cwd": str(project), "sessionId": f"s{number}", "timestamp": str(start + timedelta(hours=number))}
        line = {"type": "user", **place, "message": {"content": case["text"]}}
        (folder / f"s{number}.jsonl").write_text(json.dumps(line) + "\n")


def reflect(home: Path, command: str) -> dict[str, Any]:
    settings = home / ".true-mem" / "config.jsonc"
    settings.parent.mkdir()
    settings.write_text(json.dumps({"reflectWith": command, "reflectTimeout": 3600}))
    words = [sys.executable, "-m", "truemem", "reflect", "--all", "--yes", "--json"]
    env = os.environ | {"HOME": str(home), "USERPROFILE": str(home), "TRUE_MEM_HOME": str(settings.parent)}
    report: dict[str, Any] = json.loads(subprocess.run(words, cwd=home, env=env, stdout=subprocess.PIPE).stdout)
    return report


def show(title: str, cases: list[Case], found: list[Case]) -> None:
    labels, lasting = Counter(case["label"] for case in found), sum(case["label"] == "store" for case in cases)
    right, judged = labels["store"], labels["store"] + labels["skip"]
    print(
        f"{title}: precision {right / max(1, judged):.2f} ({right} of {judged}), recall {right / max(1, lasting):.2f}"
    )


def main() -> None:
    cases = [json.loads(line) for line in Path(sys.argv[1]).read_bytes().splitlines()]
    cases = [case for case in cases if case.get("role", "user") == "user"]
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        write_history(Path(scratch).resolve(), cases)
        report = reflect(Path(scratch).resolve(), sys.argv[2])
    for case in cases:
        text = " ".join(case["text"].split())
        case["proposals"] = [each for each in report["proposals"] if each["quote"] and each["quote"] in text]
        case["kept"] = [each["memory"] for each in case["proposals"] if each["action"] in ("added", "known")]
    show("In force", cases, [case for case in cases if case["kept"]])
    show("With candidates and refusals", cases, [case for case in cases if case["proposals"]])
    scopes = Counter((case.get("scope") or "unlabelled", memory["scope"]) for case in cases for memory in case["kept"])
    print(*(f"{number} {label} stored as {scope}" for (label, scope), number in sorted(scopes.items())), sep="\n")
    outcomes = Counter((each["action"], each["reason"]) for each in report["proposals"])
    print(*(f"{number:5} {action} {reason}" for (action, reason), number in outcomes.most_common()), sep="\n")
    print(f"{report['requests']} requests, {len(report['failures'])} failed, {report['messages']} messages read")
    spent, estimated = report["tokens"] / len(cases), report["estimate"]["tokens"] / len(cases)
    print(f"{spent:.0f} tokens a message; {estimated:.0f} estimated")


if __name__ == "__main__":
    main()
