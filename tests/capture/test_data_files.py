"""The language files, their pattern syntax, and the weights that training builds from the corpus."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import truemem
from truemem.capture import extract, linear
from truemem.capture.parsing import ENGLISH, parse, profiles, read_lists
from truemem.capture.patterns import Patterns
from truemem.capture.words import split_words

TRAINING = Path(__file__).parents[2] / "training"
SWEDISH = {
    "requests.remember": ["^ kom ihåg att"],
    "scope.global": ["alltid|överallt"],
    "skip.this_turn": ["just nu"],
    "cues.constraint.strong": ["^ använd aldrig"],
}


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("we use|run", "so We RUN it", "we often run"),
        ("we often? use", "we use", "we never use"),
        ("^ never", "ok, never", "it never"),
        ("never $", "never, ok", "never ok"),
        ("never !mind", "never push", "never mind"),
        ("never =push", "never push", "never mind"),
        ("from_now_on", "from now on", "from now"),
        ("prefer*", "preferred", "unpreferred"),
        ("use *ing", "use typing", "use types"),
        ("option #", "option 12", "option b"),
        ("we * it", "we like it", "we it"),
        ("run ... first", "run all the tests first", "run " + "very " * 20 + "first"),
        ("use @tool", "use uv pip", "use uv"),
        ("use <code>", "use `a b`", "use code"),
        ("überall", "Uberall", "uber all"),
        ("总是", "我总是用", "总不是"),
        ("never", "'never", 'it says "never do it"'),
    ],
)
def test_pattern_syntax(pattern, matching, other):
    patterns = Patterns({"list": [pattern]}, {"tool": "npm|uv_pip"})
    found = [bool(patterns.find(words, words.pauses)) for words in map(split_words, (matching, other))]
    assert found == [True, False]


@pytest.mark.parametrize("code", sorted(profiles()))
def test_every_language_file_is_well_formed(code):
    check = subprocess.run([sys.executable, TRAINING / "check_language.py", code, "--form"], capture_output=True)
    assert check.returncode == 0, check.stdout


def test_reusing_the_reading_of_a_request_finds_what_a_fresh_one_does():
    for line in (TRAINING / "corpus/en-chat.tsv").read_text("utf-8").splitlines()[::5]:
        text = line.partition("\t")[2]
        assert sorted(parse(text, end_of=parse(f"Remember that {text}")).hits) == sorted(parse(text).hits), text


def test_adding_a_language_takes_no_code(tmp_path):
    messages = ["Kom ihåg att jag alltid använder pnpm", "Använd aldrig eval just nu"]
    assert not any(statement.sure for statement in extract(messages[0]))
    package = shutil.copytree(Path(truemem.__file__).parent, tmp_path / "truemem")
    tables = {"words": []}
    for name in read_lists(ENGLISH)[0]:
        table, _, key = name.rpartition(".")
        tables.setdefault(table, []).append(f"{key} = {json.dumps(SWEDISH.get(name, []))}")
    head = 'name = "Swedish"\nscripts = ["LATIN"]\nletters = "å"\ncommon = "att jag alltid aldrig använd nu och"\n'
    body = "".join(f"[{table}]\n" + "\n".join(lines) + "\n" for table, lines in tables.items())
    (package / "capture/languages/sv.toml").write_text(head + body, "utf-8-sig", newline="\r\n")
    script = f"""
import json
from truemem.capture import explain
[request], [passing] = map(explain, {messages!a})
print(json.dumps([request.statement.text, request.statement.scope, passing.layer]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert json.loads(printed) == ["jag alltid använder pnpm", "global", "negative"]


def test_the_shipped_weights_are_small_and_are_what_training_builds(tmp_path):
    pytest.importorskip("sklearn")
    subprocess.run([sys.executable, TRAINING / "train.py", "--out", tmp_path], check=True)
    shipped = sorted(linear.FOLDER.iterdir())
    assert [path.name for path in shipped] == ["keep.npy", "kind.npy"]
    assert sum(path.stat().st_size for path in shipped) < 3_000_000
    for path in shipped:
        rebuilt = np.load(tmp_path / path.name)
        assert np.allclose(np.load(path, allow_pickle=False), rebuilt, atol=0.02), "run python training/train.py"
