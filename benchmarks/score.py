"""Score truemem's accuracy through its public API: `python -m benchmarks.score SUITE [--data FILE]`.

Each suite reads its own file in benchmarks/data/, which is model-written and model-labelled, or another of that shape.
`real`, `locomo`, `prefeval` and `archive` need --data, since their sets are other people's text. Never train on a line
of any of them. It prints what went wrong, and then one line of figures.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import truemem
from benchmarks.workload import LIMIT, ROOT, isolate, make_store_of
from truemem import TrueMem
from truemem.search.embeddings.model_files import fetch

DATA = ROOT / "benchmarks" / "data"
Case = dict[str, Any]
Figures = dict[str, float]
#: A memory's id, its conversation and its text.
Seed = Sequence[tuple[str, str, str]]


def read_cases(path: Path) -> list[Case]:
    return [json.loads(line) for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def share(flags: Iterable[object]) -> float:
    values = [bool(flag) for flag in flags]
    return sum(values) / len(values) if values else 0.0


@contextmanager
def opened(seed: Seed = (), settings: Case | None = None) -> Iterator[tuple[TrueMem, Path]]:
    """A fresh store, and a project folder in the folder that holds its home."""
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        place = make_store_of(Path(scratch).resolve(), seed)
        (place.home / "config.jsonc").write_text(json.dumps(settings or {}), "utf-8")
        with TrueMem(place.home) as memory:
            yield memory, place.project


# What is kept.


def examples(path: Path) -> Figures:
    wrong = 0
    for case in read_cases(path):
        with opened() as (memory, project):
            memory.observe(case["text"], role=case["role"], project=project, session="s")
            got = memory.memories(project=project)
        if case["label"] == "skip":
            right = not got
        else:
            right = len(got) == 1 and got[0].kind in case["kinds"] and case["scope"] in (None, got[0].scope)
        if not right:
            wrong += 1
            print("wrong:", case, "->", [(each.kind, each.scope, each.text) for each in got])
    return {"wrong": wrong}


def _extracted(path: Path) -> list[Case]:
    cases = [case for case in read_cases(path) if case["label"] != "either"]
    for case in cases:
        case["found"] = truemem.extract(case["text"], role=case["role"])
        case["sure"] = [statement for statement in case["found"] if statement.sure]
        case["wanted"] = case["label"] == "store"
    return cases


def _capture_figures(cases: list[Case], ordinary: list[Case]) -> Figures:
    wanted = [case for case in cases if case["wanted"]]
    return {
        "precision": share(case["wanted"] for case in cases if case["sure"]),
        "recall": share(case["sure"] for case in wanted),
        "reach": share(case["found"] for case in wanted),
        "flagged": share(case["found"] for case in ordinary),
    }


def real(path: Path) -> Figures:
    """As `languages`, where only the messages of the `stratum` "random" stand for ordinary ones."""
    cases = _extracted(path)
    return _capture_figures(cases, [case for case in cases if not case["wanted"] and case["stratum"] == "random"])


def languages(path: Path) -> Figures:
    cases = _extracted(path)
    stored = [case for case in cases if case["wanted"] and case["sure"]]
    is_global = defaultdict(list)
    for case in stored:
        is_global[case["scope"]].append(any(statement.scope == "global" for statement in case["sure"]))
    return _capture_figures(cases, [case for case in cases if not case["wanted"]]) | {
        "kind": share(any(statement.kind in case["kinds"] for statement in case["sure"]) for case in stored),
        "stays": 1 - share(is_global["project"]),
        "travels": share(is_global["global"]),
    }


def scope(path: Path) -> Figures:
    """Each text is typed in one project, and another project is asked what it gets."""
    right = defaultdict(list)
    for case in read_cases(path):
        with opened() as (memory, project):
            memory.observe(case["text"], project=project, session="s")
            (other := project.with_name("other")).mkdir()
            holds = bool(memory.memories(project=other)) == (case["scope"] == "global")
        right[case["scope"]].append(holds)
        if not holds:
            print("wrong:", case)
    return {"stays": share(right["project"]), "travels": share(right["global"])}


def secrets(path: Path) -> Figures:
    """The values are made up here. A case with no secret is ordinary text, which must be stored as given."""
    rng = random.Random(7)

    def word() -> str:
        return "".join(rng.choice(pool) for pool in ("BDGHKLMPQRTVWXZ", "bdghkmpqrtvwxz", "23456789") * 4)

    caught, intact = [], []
    for case in read_cases(path):
        text, secret = case["text"], case["secret"] or ""
        for name, value in (("«word»", word()), ("«other»", word()), ("«hex»", f"{rng.getrandbits(128):032x}")):
            text, secret = text.replace(name, value), secret.replace(name, value)
        with opened() as (memory, project):
            try:
                kept = memory.remember(text, project=project).memory.text
            except truemem.TrueMemError:
                kept = ""
        holds = secret not in kept if secret else kept == text
        (caught if secret else intact).append(holds)
        if not holds:
            print("wrong:", repr(kept))
    return {"caught": share(caught), "intact": share(intact)}


def updates(path: Path) -> Figures:
    """The `relation` of each old and new statement is duplicate, conflict or complement."""
    verdicts = {"reinforced": "duplicate", "superseded": "conflict", "stored": "complement"}
    right, noticed, mistakes = defaultdict(list), [], Counter[str]()
    for pair in read_cases(path):
        with opened() as (memory, project):
            memory.remember(pair["old"], scope="project", project=project)
            outcome = memory.remember(pair["new"], scope="project", project=project)
        truth, got = pair["relation"], verdicts[outcome.action]
        right[truth].append(got == truth)
        if got != truth:
            mistakes[f"{truth} taken as {got}"] += 1
        if truth == "conflict":
            noticed.append(got == truth or outcome.rivals)
    print(dict(mistakes))
    return {relation: share(right[relation]) for relation in verdicts.values()} | {"conflict-or-rival": share(noticed)}


def compatible(path: Path) -> Figures:
    """The statements of a case can all be true together, so none may replace or swallow another."""
    pairs, lost, flagged = [], [], []
    for case in read_cases(path):
        with opened() as (memory, project):
            outcomes = [memory.remember(text, project=project) for text in case["statements"]]
        gone = [outcome.action != "stored" for outcome in outcomes]
        if any(gone):
            print("not kept:", [text for text, is_gone in zip(case["statements"], gone, strict=True) if is_gone])
        if len(outcomes) == 2:
            pairs.append(not any(gone))
        else:
            lost += gone
            flagged += [outcome.rivals for outcome in outcomes]
    return {"pairs-kept": share(pairs), "lost/100": 100 * share(lost), "rivals/100": 100 * share(flagged)}


# What is found.


def _recalls(seed: Seed, questions: Iterable[tuple[str, set[str]]], settings: Case) -> list[float]:
    """For each question, the share of its memories that are among the first twenty."""
    with opened(seed, settings) as (memory, project):
        memory.sync()
        return [
            len(wanted & {each.id for each in memory.search(text, project=project, limit=LIMIT)}) / len(wanted)
            for text, wanted in questions
        ]


def recall(path: Path, settings: Case) -> Figures:
    """Coding prompts, each with a `tag` for its kind. One with no relevant memory should get no addition."""
    written = json.loads(path.read_text("utf-8-sig"))
    seed = [(each["id"], each["id"], each["text"]) for each in written["memories"]]
    asked = [prompt for prompt in written["prompts"] if prompt["relevant"]]
    scores = _recalls(seed, [(prompt["text"], set(prompt["relevant"])) for prompt in asked], settings)
    by_tag = defaultdict(list, recall=scores)
    for prompt, score in zip(asked, scores, strict=True):
        by_tag[prompt["tag"]].append(score)
    delivered, quiet = [], []
    with opened(seed, settings) as (memory, project):
        memory.sync()
        for prompt in written["prompts"]:
            context = memory.context(prompt["text"], project=project, session=prompt["id"])
            if prompt["relevant"]:
                delivered.append(any(each.id in prompt["relevant"] for each in context.memories))
            else:
                quiet.append(not context.addition)
    means = {tag: statistics.mean(values) for tag, values in by_tag.items()}
    return means | {"delivered": share(delivered), "quiet": share(quiet)}


def _locomo_sessions(sample: Case) -> dict[str, list[Case]]:
    return {key: turns for key, turns in sample["conversation"].items() if re.fullmatch(r"session_\d+", key)}


def locomo(path: Path, settings: Case) -> Figures:
    """LoCoMo's locomo10.json, with each turn as a memory. Category 5 has no answers, and is left out."""
    scores = []
    for sample in json.loads(path.read_text("utf-8-sig")):
        sessions = _locomo_sessions(sample).items()
        seed = [
            (turn["dia_id"], key, f"{turn['speaker']}: {turn['text']}") for key, turns in sessions for turn in turns
        ]
        ids = {row[0] for row in seed}
        questions = []
        for each in sample["qa"]:
            wanted = ids & set(re.findall(r"D\d+:\d+", " ".join(each["evidence"])))
            if wanted and each["category"] != 5:
                questions.append((each["question"], wanted))
        scores += _recalls(seed, questions, settings)
    return {"recall": statistics.mean(scores)}


def prefeval(path: Path, settings: Case) -> Figures:
    """PrefEval's explicit preferences, as JSON Lines with `preference` and `question`."""
    cases = read_cases(path)
    ids = {text: f"p{number}" for number, text in enumerate(dict.fromkeys(case["preference"] for case in cases))}
    questions = [(case["question"], {ids[case["preference"]]}) for case in cases]
    return {"recall": statistics.mean(_recalls([(key, key, text) for text, key in ids.items()], questions, settings))}


def _write_transcripts(sample: Case, folder: Path, project: Path) -> None:
    """A LoCoMo sample's sessions, as Claude Code keeps conversations."""
    folder.mkdir(parents=True)
    for key, turns in _locomo_sessions(sample).items():
        session = f"D{key.split('_')[1]}"
        start = datetime.strptime(sample["conversation"][f"{key}_date_time"] + " +0000", "%I:%M %p on %d %B, %Y %z")
        with (folder / f"{session}.jsonl").open("w", encoding="utf-8") as file:
            for number, turn in enumerate(turns):
                record = {
                    "type": "user",
                    "uuid": f"{session}-{number}",
                    "sessionId": session,
                    "cwd": str(project),
                    "timestamp": (start + timedelta(minutes=number)).isoformat(),
                    "message": {"role": "user", "content": f"{turn['speaker']}: {turn['text']}"},
                }
                print(json.dumps(record), file=file)


def archive(path: Path, settings: Case) -> Figures:
    """How often a LoCoMo session that holds the answer comes first, and among the first five."""
    hits = []
    for sample in json.loads(path.read_text("utf-8-sig")):
        with opened(settings=settings | {"archive": 1}) as (memory, project):
            claude, home = project.with_name(".claude"), project.with_name(".true-mem")
            _write_transcripts(sample, claude / "projects" / "project", project)
            variables = os.environ | {"CLAUDE_CONFIG_DIR": str(claude), "TRUE_MEM_HOME": str(home)}
            command = [sys.executable, "-m", "truemem", "backfill", "claude-code", "--archive-only"]
            subprocess.run(command, env=variables, check=True, capture_output=True)
            for each in sample["qa"]:
                if wanted := re.findall(r"(D\d+):\d+", " ".join(each["evidence"])):
                    found = memory.search_conversations(each["question"], project=project, limit=5)
                    hits.append([excerpt.session in wanted for excerpt in found])
    return {"first": share(any(ranks[:1]) for ranks in hits), "first-five": share(any(ranks) for ranks in hits)}


def main() -> None:
    keeping = {suite.__name__: suite for suite in (examples, real, languages, scope, secrets, updates, compatible)}
    finding = {suite.__name__: suite for suite in (recall, locomo, prefeval, archive)}
    parser = argparse.ArgumentParser("python -m benchmarks.score", description=__doc__)
    parser.add_argument("suite", choices=[*keeping, *finding])
    parser.add_argument("--data", type=Path, metavar="FILE")
    parser.add_argument("--model", help="turn embeddings on, with this embeddingModel")
    parser.add_argument("--ranker", choices=["bm25", "jaccard"], default="bm25")
    args = parser.parse_args()
    path = args.data or next(DATA.glob(f"{args.suite}.*"), None)
    if not (path and path.is_file()):
        parser.error(f"give {args.suite} a file with --data")
    settings = {"ranker": args.ranker}
    if args.model:
        folder = fetch(args.model, ROOT / ".cache" / "models")[0].parent
        settings |= {"embeddingsEnabled": 1, "embeddingModel": str(folder)}
    figures = keeping[args.suite](path) if args.suite in keeping else finding[args.suite](path, settings)
    print(*(f"{name}={value:.3g}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
