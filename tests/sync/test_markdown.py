import itertools
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import stored, truemem
from support.histories import ago, claude_code, claude_folder, snapshot
from support.stores import files_holding, sql

from truemem.engine import Engine
from truemem.models import Kind, Record, Status, Store
from truemem.sync.markdown_export import END, write_markdown
from truemem.sync.rule_files import read_rule_files

RULES = """\
# House rules

Everyone signs their work.

- Never push to `main`
- [x] Run the linter before
  every commit
- Testing
    - Use pytest

1. Prefer café over naïve names

<!--
- nor this
-->

## Don'ts

* Edit generated files

## Style

Never do these:

- Rename public functions
"""
EXPECTED = [
    "Everyone signs their work.",
    "Never push to `main`",
    "Run the linter before every commit",
    "Testing: Use pytest",
    "Prefer café over naïve names",
    "Don'ts: Edit generated files",
    "Never do these: Rename public functions",
]


def rules_of(file):
    return read_rule_files(file, file.parent).rules


@pytest.fixture
def file(project):
    return project / "AGENTS.md"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r").rstrip(),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace("\n- ", "\n• ").replace("    ", "\t"),
        lambda text: text.replace("- Never push to `main`", "\x1b[32m-Never push to `main`\x1b[0m"),
        lambda text: f"---\nglobs:\n  - '*.py'\n---\n{text}",
    ],
    ids=["plain", "Windows", "CR", "spaced out", "typed bullets", "from a terminal", "front matter"],
)
def test_the_rules_are_the_same_however_the_file_was_saved(file, save):
    file.write_bytes(save(RULES).encode())
    assert [rule.text for rule in rules_of(file)] == EXPECTED


def test_a_title_that_names_both_sides_is_not_put_before_its_items(file):
    file.write_text("## Dos and don'ts\n- Use tabs\n")
    assert [rule.text for rule in rules_of(file)] == ["Use tabs"]


def test_rules_stay_in_the_project_a_second_import_changes_nothing_and_one_undo_takes_all(file, project, home):
    file.write_text(f"{RULES}- Rename the public functions\n".replace("Never do these:", ""), "utf-8")
    assert "line 13: left out a comment" in truemem("import", file).stderr
    assert {record.project for record in stored().values()} == {str(project)}
    texts, before = set(stored()), sql(home, "SELECT * FROM history")
    assert texts == {*EXPECTED[:-1], "Rename public functions"}
    truemem("import", file)
    assert sql(home, "SELECT * FROM history") == before
    truemem("undo")
    assert stored() == {}
    truemem("import", file, "--scope", "global")
    assert {text: record.project for text, record in stored().items()} == dict.fromkeys(texts)


def test_a_rule_that_was_forgotten_or_replaced_since_does_not_return(file):
    file.write_text("- Never push to main\n- I prefer npm over pnpm\n")
    truemem("import", file, "--scope", "global")
    truemem("forget", stored()["Never push to main"].id)
    truemem("remember", "I prefer pnpm over npm")
    truemem("import", file, "--scope", "global")
    assert list(stored()) == ["I prefer pnpm over npm"]


def test_secrets_and_private_text_are_left_out(file, home):
    file.write_text("- The password is hunter2hunter2\n- <private>I am leaving</private>\n")
    truemem("import", file)
    assert list(stored()) == ["The password is [REDACTED]"]
    assert files_holding(home, "hunter2") == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"---\na: b\n---\n- Use tabs\n- " + b"x" * 2001, "line 5: a memory holds at most 2,000"),
        (b"\xef\xbb\xbf- Use tabs\r\n- caf\xe9", "line 2: this is not UTF-8"),
        ("- Use tabs".encode("utf-16-le"), "line 1: this is not UTF-8"),
        (b"# Rules", "no list items or paragraphs"),
        (b"- Use tabs\n" + b"- " * 500 + b"deep", "line 2: this list is nested too deeply"),
        (b"- a\n" * 5001, "line 5001: one import takes 5,000"),
        (b"- Use tabs\n" * 100_000, "1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_whole(file, data, cause):
    file.write_bytes(data)
    assert cause in truemem("import", file, status=1).stderr
    assert stored() == {}


def test_markdown_has_what_holds_in_this_project_and_comes_back_with_its_kinds(file, project, tmp_path, switch_to):
    with Engine() as engine:
        engine.remember("Use tabs for indentation", kind="preference")
        engine.remember("Use spaces for indentation", kind="constraint", scope="project", project=project)
        engine.remember("Never push to main", kind="learning")
        engine.remember("The blog is static", scope="project", project=tmp_path / "blog")
        engine.forget(engine.remember("The dog is called Rex").memory.id)
    before = {text: (record.kind, record.project) for text, record in stored().items()}
    truemem("export", file)
    assert [rule.text for rule in rules_of(file)] == ["Never push to main", "Use spaces for indentation"]
    assert str(tmp_path) not in file.read_text()
    truemem("export", file, "--all")
    switch_to("laptop")
    truemem("import", file)
    assert {text: (record.kind, record.project) for text, record in stored().items()} == before


def test_export_keeps_the_rest_of_agents_md(file):
    file.write_bytes(top := b"\xef\xbb\xbf# Ours\r\n\r\nCaf\xe9 rules.\r\n")
    truemem("remember", f"Never write {END} in a file")
    truemem("export", file)
    file.write_bytes(file.read_bytes() + b"The end.")
    truemem("remember", "Use tabs")
    truemem("export", file)
    data = file.read_bytes()
    assert data.startswith(top) and data.endswith(b"-->\r\nThe end.")
    assert (data.count(b"Never write"), data.count(b"- Use tabs\r\n")) == (1, 1)
    file.write_bytes(data := data.replace(END.encode(), b""))
    assert "correct or remove" in truemem("export", file, status=1).stderr
    assert file.read_bytes() == data


PIECES = [
    "a",
    "b c",
    " ",
    "\n",
    "1. ",
    "2026) ",
    "- ",
    "#",
    "```",
    "`",
    "~~~",
    "[x] ",
    "<",
    ">",
    "\\",
    "*",
    "_",
    "• ",
    ":",
    "|",
    "-|-",
    "@a.md",
    "<!--",
    " (only until 2020-01-01)",
    END,
]


@given(texts=st.lists(st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(str.strip), max_size=3))
def test_any_text_comes_back_from_markdown_as_one_rule(file, texts):
    times = [datetime.now(UTC)] * 4
    records = [Record("id", t, Kind.DECISION, None, Store.LTM, Status.ACTIVE, None, *times, 1, 1, 1) for t in texts]
    file.write_bytes(write_markdown(records, None).encode())
    assert [words_by_line(rule.text) for rule in rules_of(file)] == [words_by_line(text) for text in sorted(texts)]


def words_by_line(text):
    return [line.split() for line in text.strip().split("\n")]


def test_steps_and_code_come_back_from_markdown_with_their_lines_and_limits(file, switch_to):
    text = "To reset the db:\n1. stop the app\n   - all <workers>\n\n2. run\n```sh\nmake \\\n  reset < db.sql\n```"
    truemem("remember", "--scope=project", "--path=db/**", "--until=2999-03-05", text)
    truemem("export", file)
    assert "\n  1. stop the app\n" in file.read_text() and "reset < db.sql" in file.read_text()
    assert "Imported 0" in truemem("import", file).stdout
    switch_to("laptop")
    truemem("import", file)
    assert (stored()[text].paths, str(stored()[text].until)) == (("db/**",), "2999-03-05")


def test_an_export_is_not_limited_by_the_text_or_the_folder_round_it(project):
    (project / "web").mkdir()
    file = project / "web" / "AGENTS.md"
    file.write_text("## Never\n- Edit generated files\n")
    truemem("remember", "Use tabs")
    truemem("export", file)
    rules = [(rule.text, rule.paths) for rule in read_rule_files(file, project).rules]
    assert rules == [("Never: Edit generated files", ("web/**",)), ("Use tabs", ())]


def write_claude_memory(project):
    (folder := claude_folder(project) / "memory").mkdir(parents=True)
    files = {
        "MEMORY.md": "# Memory\n\n## People\n- [Role](role.md) — who they are\n## Notes\n- The build needs Java 21\n",
        "role.md": "---\nname: Role\nmetadata:\n  type: user\n---\nThe user is a data scientist.\n",
        "tests.md": "\ufeff---\r\nType: feedback\r\nmodified: '2026-02-03T04:05:06Z'\r\n---\r\n"
        "Never mock the database.\r\n\r\n**Why:** a migration broke.\r\n",
        "debugging.md": "# Debugging\n\nLogs are in /var/log/shop.\n\n- The cache hides stale prices\n",
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def test_claude_codes_memory_goes_to_the_project_of_its_transcripts(tmp_path):
    blog = tmp_path / "blog"
    folder = write_claude_memory(blog)
    assert "--project" in truemem("import", folder, status=1).stderr
    claude_code(blog, "s", ago(1, "Hello"))
    before = snapshot(folder.parent)
    truemem("import", folder)
    feedback = "Never mock the database. **Why:** a migration broke."
    own = [feedback, "The build needs Java 21", "Debugging: Logs are in /var/log/shop."]
    own.append("Debugging: The cache hides stale prices")
    places = dict.fromkeys(own, str(blog)) | {"The user is a data scientist.": None}
    assert {text: record.project for text, record in stored().items()} == places
    assert stored()[feedback].created_at == datetime(2026, 2, 3, 4, 5, 6, tzinfo=UTC)
    assert "5  already here" in truemem("import", folder).stdout
    assert snapshot(folder.parent) == before


def test_claudes_notes_do_not_replace_the_users_own_rule(project):
    with Engine(clock=lambda: datetime(2020, 1, 1, tzinfo=UTC)) as engine:
        engine.remember("I prefer npm over pnpm", scope="project", project=project)
    (folder := project / "notes").mkdir()
    (folder / "tools.md").write_text("- I prefer pnpm over npm\n")
    truemem("import", folder)
    assert stored()["I prefer npm over pnpm"].rivals == (stored()["I prefer pnpm over npm"].id,)


def test_imported_rules_keep_the_order_of_their_file(tmp_path, project):
    rules = ["Never use var.", "Never push to main.", "Never commit secrets."]
    (tmp_path / "rules.md").write_text("".join(f"- {rule}\n" for rule in rules))
    ticks = (datetime(2026, 6, 1, tzinfo=UTC) + timedelta(milliseconds=n) for n in itertools.count())
    with Engine(clock=lambda: next(ticks)) as engine:
        engine.import_rules(rules_of(tmp_path / "rules.md"), str(project), None, by_agent=False, source="test")
        assert sorted(rules, key=engine.export(project, None, markdown=True).data.decode().index) == rules
