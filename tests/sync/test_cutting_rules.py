"""A rule that is cut out of a Markdown file means alone what it meant there."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import stored, truemem

from truemem.models import MAX_MEMORY_CHARS
from truemem.sync.markdown_export import BEGIN, END
from truemem.sync.rule_files import read_rule_files

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def read(project):
    def read(text):
        (project / "AGENTS.md").write_text(text, "utf-8")
        return read_rule_files(project / "AGENTS.md", project)

    return read


@pytest.fixture
def cut(read):
    return lambda text: [rule.text for rule in read(text).rules]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("AGENTS-prose.md", {"Always run the linter before committing.": (), "Never edit generated files.": ()}),
        ("path-scoped-rule.md", {"Never use type hints.": ("legacy/**/*.py",)}),
        (
            "rules-under-headings.md",
            {
                "When editing legacy/: Use tabs.": (),
                "Before a release: Run the slow suite.": (),
                "Before a release: Sound files available: ready.mp3": (),
            },
        ),
    ],
)
def test_each_sample_keeps_its_paths_and_conditions(name, expected):
    assert truemem("import", SAMPLES / name).stderr == ""
    assert {text: record.paths for text, record in stored().items()} == expected
    assert "Imported 0" in truemem("import", SAMPLES / name).stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Anti-patterns\n- Commit directly to main", ["Anti-patterns: Commit directly to main"]),
        ("## Frontend\n- Use Vitest\n## Backend\n- Use Jest", ["Frontend: Use Vitest", "Backend: Use Jest"]),
        ("- I prefer npm over pnpm\n- I prefer pnpm over npm", ["I prefer npm over pnpm", "I prefer pnpm over npm"]),
    ],
)
def test_the_rules_of_one_file_are_all_stored(project, text, expected):
    (project / "rules.md").write_text(text)
    truemem("import", project / "rules.md")
    assert set(stored()) == set(expected)


def test_a_rule_added_to_a_file_does_not_replace_one_that_is_still_in_it(project):
    file = project / "rules.md"
    file.write_text("- I prefer npm over pnpm\n")
    truemem("import", file)
    file.write_text("- I prefer pnpm over npm\n- I prefer npm over pnpm\n")
    truemem("import", file)
    assert len(stored()) == 2


@pytest.mark.parametrize(
    ("above", "prefix"),
    [
        ("# Shop", ""),
        ("# Acme Shop Development Guide\n## Code style", ""),
        ("# CLAUDE.md\n## 🎨 Code style", ""),
        ("## Regeln", ""),
        ("Follow these rules:", ""),
        ("# Never", "Never: "),
        ("# Anti-patterns", "Anti-patterns: "),
        ("# Legacy only", "Legacy only: "),
        ("# Footguns", "Footguns: "),
        ("# Python rules", "Python rules: "),
        ("# 禁止事項", "禁止事項: "),
        ("## Interdit\n### Git", "Interdit: Git: "),
        ("## Anti-patterns\n### Do", "Anti-patterns: Do: "),
        ("## ❌ Patterns", "❌ Patterns: "),
        ("## 3.11", "3.11: "),
        ("## Commit messages", "Commit messages: "),
        ("In tests:", "In tests: "),
        ("**Bad:**", "Bad: "),
        ("**Mobile**\n", "Mobile: "),
        ("Things that broke production", "Things that broke production: "),
        ("Never do any of the following.", "Never do any of the following. "),
        ("Only for the old importer.", "Only for the old importer. "),
        ("Avoid:\n\n**Git**", "Avoid: Git: "),
        ("Everything below applies only to old/.\n## Git", "Everything below applies only to old/. Git: "),
        ("- Never do these:", "Never do these: "),
        ("<forbidden_actions>", "forbidden actions: "),
    ],
)
def test_an_item_keeps_what_stands_above_it_unless_that_is_neutral(cut, above, prefix):
    rules = cut(f"{above}\n- Use tabs\n- Squash")
    assert rules == [f"{prefix}Use tabs", f"{prefix}Squash"]


SHAPES = {
    "several titles": ("# Shop\n- Use a\n# Blog\n- Use b", ["Shop: Use a", "Blog: Use b"]),
    "parents": ("- In old/\n  - Python\n    - Use tabs\n- Squash", ["In old/: Python: Use tabs", "Squash"]),
    "label right after an item": ("Do:\n- Rebase\nDon't:\n- Merge", ["Rebase", "Don't: Merge"]),
    "markers": ("- ✅ Rebase\n- ❌ Merge", ["✅ Rebase", "❌ Merge"]),
    "tags": ("<never>\n- Merge\n</never>\n- Rebase", ["never: Merge", "Rebase"]),
    "heading as a rule": ("## Never use var\n## Style\n- Use tabs", ["Never use var", "Use tabs"]),
    "sentence above a ruler": ("Never use var.\n---\nUse tabs.", ["Never use var.", "Use tabs."]),
    "wrapped paragraph": ("Shop uses\nDjango. It is old.", ["Shop uses Django. It is old."]),
    "paragraph beside a list": ("Shop sells hats.\n- Use tabs", ["Shop sells hats.", "Use tabs"]),
    "paragraphs below a lead-in": ("Never do these:\n\nMerge.\n\nSquash.", ["Never do these: Merge. Squash."]),
    "indented cursorrules": ("    Be brief.\n\n    Mobile\n    - Use Expo", ["Be brief.", "Mobile: Use Expo"]),
    "steps": ("To reset:\n1. stop\n1. drop\n1. start", ["To reset:\n1. stop\n2. drop\n3. start"]),
    "steps below a neutral heading": ("## Setup\n1. Clone\n2. Build", ["Setup:\n1. Clone\n2. Build"]),
    "steps with loose code and notes": (
        "Ship:\n1. Bump\n```\nmake bump\n```\n2. Check\n  - the tag\n\nBe slow.\n\n3. Push",
        ["Ship:\n1. Bump `make bump`\n2. Check\n   - the tag\n   Be slow.\n3. Push"],
    ),
    "numbered rules": ("## Rules\n1. Be brief\n2. Write tests", ["Be brief", "Write tests"]),
    "numbered rules in sequence": ("## Rules\n1. Plan\n2. Then code", ["Rules:\n1. Plan\n2. Then code"]),
    "alternatives": ("Use one of:\n- uv\n- pip", ["Use one of:\n- uv\n- pip"]),
    "command on the next line": ("Tests are run with\n`make check-all`", ["Tests are run with `make check-all`"]),
    "fenced command": (
        "Run\n```sh\nmake\n```\nbefore pushing.\n\nBe brief.",
        ["Run `make` before pushing.", "Be brief."],
    ),
    "indented command": ("Build it:\n\n    make\n\nBe brief.", ["Build it: make", "Be brief."]),
    "bare commands": ("## Commands\n```sh\nmake\nmake lint\n```", ["Commands:\n```sh\nmake\nmake lint\n```"]),
    "examples": (
        "Name things.\n\n❌ Bad:\n```\nx = 1\n```\n✅ Good:\n```\nage = 1\n```",
        ["Name things. ❌ Bad: `x = 1` ✅ Good: `age = 1`"],
    ),
    "remedy": ("Never edit gen/.\n\nRun make gen instead.", ["Never edit gen/. Run make gen instead."]),
    "remedy as an item": ("- Never edit gen/\n- Instead, run gen", ["Never edit gen/\n- Instead, run gen"]),
    "exception below a rule": ("- Use tabs\n  - wide\n  - except in YAML", ["Use tabs\n- wide\n- except in YAML"]),
    "exception after a list": ("- Type it\n- Lint it\n\nExcept in old/.", ["- Type it\n- Lint it\nExcept in old/."]),
    "table": ("| Avoid | Use |\n|-|-|\n| var | const |\n| == | |", ["Avoid: var; Use: const", "Avoid: =="]),
    "table after a list": ("Never:\n- Merge\n\n| Use |\n|-|\n| const |", ["Never: Merge", "Use: const"]),
    "glossary": ("| Command | Purpose |\n|-|-|\n| `make` | Build |", ["`make`: Build"]),
    "pipe in a cell": ("| Run | Why |\n|-|-|\n| `a | b` | Count |", ["| Run | Why | | `a | b` | Count |"]),
    "edited export": (f"{BEGIN}\n## Old\nNever:\n- Merge\n-\n{END}", ["Old: Never: Merge"]),
    "package": ("- @types/node", ["@types/node"]),
    "private items": ("- Use tabs\n<private>\n\n- I am leaving\n\n</private>\n- Squash", ["Use tabs", "Squash"]),
}


@pytest.mark.parametrize(("text", "expected"), SHAPES.values(), ids=SHAPES)
def test_what_belongs_together_stays_together(cut, text, expected):
    assert cut(text) == expected


def test_a_long_paragraph_is_cut_between_sentences_and_each_part_keeps_its_heading(cut):
    sentences = [f"Never touch table {number}. Instead, ask its owner." for number in range(100)]
    parts = cut("## Legacy\n" + " ".join(sentences))
    assert [part[:21] for part in parts] == [f"Legacy: (part {number} of 3)" for number in (1, 2, 3)]
    assert all(any(sentence in part for part in parts) for sentence in sentences)
    assert max(map(len, parts)) <= MAX_MEMORY_CHARS


def test_long_steps_are_cut_between_steps_and_keep_their_numbers(cut):
    steps = [f"{number}. Move the rows of one more table to the new host" for number in range(1, 61)]
    first, second = cut("To migrate:\n" + "\n".join(steps))
    assert first.startswith("To migrate: (part 1 of 2)\n") and second.startswith("To migrate: (part 2 of 2)\n")
    assert first.split("\n")[1:] + second.split("\n")[1:] == steps


def test_whatever_is_left_out_is_reported_with_its_line(project):
    lines = ["- [Style](#style)", "<!-- hidden -->", "## Empty", "## Style", "x" * 2001, "", "Follow this:", "```py"]
    (project / "AGENTS.md").write_text("\n".join([*lines, *["print(1)"] * 100, "```"]))
    warnings = truemem("import", project / "AGENTS.md").stderr
    for line, what in {1: "a picture", 2: "a comment", 3: "a heading", 5: "text that cannot", 8: "a long code"}.items():
        assert f"AGENTS.md, line {line}: left out {what}" in warnings
    assert list(stored()) == ["Follow this: (see the example in AGENTS.md)"]


LINES = ["", "## W", "**W**", "W:", "W.", "W", "Except W.", "- W", "- W:", "  - W", "1. W", "2. W", "   W", "-", "> W"]
LINES += ["```", "| W | W |", "|-|-|", "<never>", "</never>", "---", "Bad W:", "@gone.md", "- @gone.md"]


@given(lines=st.lists(st.sampled_from(LINES), min_size=1, max_size=12))
def test_no_word_is_lost_without_a_warning(read, lines):
    numbers = iter(range(100))
    text = re.sub("W", lambda _: f"W{next(numbers)}x", "\n".join(["Start.", "", *lines]))
    found = read(text)
    kept = " ".join(rule.text for rule in found.rules)
    assert found.omissions or all(word in kept for word in re.findall(r"W\d+x", text))
