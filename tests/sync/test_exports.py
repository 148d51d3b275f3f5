import json
import shutil
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import stored, truemem
from support.histories import Said, claude_code, snapshot
from support.stores import files_holding, git, repository, sql
from support.true_mem_store import write_true_mem_store, write_used_true_mem_store

from truemem.engine import Engine
from truemem.models import Author, Event, EventAction, Kind, Reach, Record, Status, Store
from truemem.store.dump import Dump, Tombstone
from truemem.store.projects import ProjectOrigin
from truemem.sync import json_lines

FACT, RULE = "We decided to use SQLite", "Never push to main."
NPM, PNPM = "I prefer npm over pnpm.", "I prefer pnpm over npm."
REMOTE = "https://example.com/team/shop"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "memories.jsonl"


def say(text, project=None, *, days_ago=0, **options):
    with Engine(clock=lambda: datetime.now(UTC) - timedelta(days=days_ago)) as engine:
        return engine.remember(text, project=project, **options).memory.id


def fill(project):
    """A memory of every status, with each sort of link."""
    say(NPM, days_ago=9)
    say(PNPM, days_ago=8)
    say("Use tabs for indentation", days_ago=7, pin=True)
    say("Use spaces for indentation", project, scope="project")
    say("The API is frozen", project, days_ago=6, until="tomorrow", paths=["src/api/**"])
    say("Yesterday we refactored auth", project, kind="episodic", days_ago=40)
    with Engine() as engine:
        for session in "ab":
            engine.observe(RULE, project=project, session=session)
        engine.observe("can you always use named exports in the zebra modules?", project=project, session="a")
        engine.edit(say("The cache lives in 东京\u2028now", project), text="The cache lives in Redis")
        engine.forget(say("The office dog is called Rex"))
        engine.forget(say("The launch codename is Falcon"), purge=True)
        engine.sync()


def rows(home):
    return sql(home, "SELECT * FROM memory_units"), sql(home, "SELECT * FROM history")


def lines_of(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def test_an_export_carries_everything_and_importing_it_again_changes_nothing(project, file, switch_to):
    fill(project)
    before = stored(*Status)
    assert {record.status for record in before.values()} == set(Status)
    assert any(record.overrides for record in before.values())
    truemem("export", file)
    assert truemem("export").stdout_bytes == file.read_bytes() and b"Falcon" not in file.read_bytes()
    home = switch_to("laptop")
    truemem("import", file)
    assert [r._replace(strength=0) for r in sorted(stored(*Status).values())] == [
        r._replace(strength=0) for r in sorted(before.values())
    ]
    assert truemem("export").stdout_bytes == file.read_bytes()
    first = rows(home)
    assert "Imported 0" in truemem("import", file).stdout
    assert rows(home) == first


def test_the_bytes_do_not_depend_on_the_time_and_a_new_memory_adds_one_line(project, file):
    say(RULE, days_ago=30)
    truemem("export", file)
    before = file.read_bytes()
    with Engine(clock=lambda: datetime.now(UTC) + timedelta(days=90)) as engine:
        engine.sync()
    say(NPM)
    truemem("export", file)
    assert file.read_bytes().splitlines()[:-1] == before.splitlines()


def test_an_export_of_one_project_says_nothing_of_the_others(project, tmp_path):
    say(FACT, project, scope="project")
    say(RULE, tmp_path / "secret-plan", scope="global")
    say("The plan is to sell", tmp_path / "secret-plan", scope="project")
    output = truemem("export", "--project", project).stdout
    assert FACT in output and RULE in output and "plan" not in output


@pytest.mark.parametrize("seen", ["before", "after"])
@pytest.mark.parametrize("bond", ["remote", "root commit", "cloned from it"])
def test_memories_attach_to_a_clone_at_another_path(tmp_path, file, switch_to, bond, seen):
    original, clone = repository(tmp_path / "desk" / "shop", REMOTE if bond == "remote" else None), tmp_path / "store"
    say(FACT, original, scope="project")
    truemem("export", file)
    if bond == "cloned from it":
        git(tmp_path, "clone", "-q", original, clone)
        original.rename(tmp_path / "out of reach")
    else:
        original.rename(clone)
    home = switch_to("laptop")
    unrelated = repository(tmp_path / "other" / "shop")
    assert stored(project=unrelated) == {}
    if seen == "before":
        assert stored(project=clone) == {}
    assert ("not on this machine yet" in truemem("import", file).stdout) == (seen == "after")
    assert (list(stored(project=clone)), stored(project=unrelated)) == ([FACT], {})
    first = rows(home)
    truemem("import", file)
    assert rows(home) == first


def test_another_repository_at_the_old_path_does_not_get_them(tmp_path, file, switch_to):
    path = repository(tmp_path / "code", REMOTE)
    say(FACT, path, scope="project")
    truemem("export", file)
    path.rename(tmp_path / "clone")
    (path / "new").mkdir(parents=True)
    git(path, "init", "-q")
    git(path, "remote", "add", "origin", "https://example.com/team/blog")
    switch_to("laptop")
    truemem("import", file)
    assert (stored(project=path), list(stored(project=tmp_path / "clone"))) == ({}, [FACT])


def test_two_projects_from_one_template_are_not_guessed_at(tmp_path, file, switch_to):
    first = repository(tmp_path / "first")
    second = shutil.copytree(first, tmp_path / "second")
    say(FACT, first, scope="project")
    say("The blog is static", second, scope="project")
    truemem("export", file)
    first.rename(tmp_path / "which")
    second.rename(tmp_path / "out of reach")
    switch_to("laptop")
    assert stored(project=tmp_path / "which") == {}
    truemem("import", file)
    assert (stored(project=tmp_path / "which"), len(stored())) == ({}, 2)


@pytest.mark.parametrize(("local_age", "winner"), [(9, PNPM), (1, NPM)])
def test_what_both_stores_know_is_kept_once_and_the_newer_of_a_conflict_wins(file, switch_to, local_age, winner):
    say(RULE)
    say(PNPM, days_ago=5)
    truemem("export", file)
    home = switch_to("laptop")
    say(RULE)
    say(NPM, days_ago=local_age)
    truemem("import", file)
    assert set(stored()) == {RULE, winner}
    first = rows(home)
    truemem("import", file)
    assert rows(home) == first
    truemem("undo")
    assert set(stored()) == {RULE, NPM}


def test_later_changes_travel_and_an_older_export_does_not_take_them_back(file, tmp_path, switch_to):
    edited, forgotten = say(FACT, days_ago=3), say(RULE, days_ago=3)
    truemem("export", old := tmp_path / "old.jsonl")
    truemem("edit", edited, "We decided to use DuckDB")
    truemem("forget", forgotten)
    truemem("export", file)
    switch_to("laptop")
    for each in (old, file, old):
        truemem("import", each)
    assert list(stored()) == ["We decided to use DuckDB"]
    assert truemem("export").stdout_bytes == file.read_bytes()


@pytest.mark.parametrize("purge", [False, True])
def test_a_forgotten_memory_does_not_return(file, home, purge):
    memory_id = say(RULE)
    truemem("export", file)
    with Engine() as engine:
        engine.forget(memory_id, purge=purge)
    assert "you forgot" in truemem("import", file).stdout
    assert stored() == {} and bool(files_holding(home, "push to main")) != purge


def test_transcripts_that_came_along_repeat_nothing_and_revive_nothing(project, file, switch_to):
    with Engine() as engine:
        engine.observe(RULE, project=project, session="s")
        engine.forget(engine.observe(NPM, project=project, session="s")[0].memory.id, purge=True)
    truemem("export", file)
    switch_to("laptop")
    truemem("import", file)
    claude_code(project, "s", [Said(text, datetime.now(UTC)) for text in (RULE, NPM)])
    assert "Nothing new" in truemem("backfill", "--yes").stdout


def test_an_import_is_undone_as_a_whole_and_can_be_done_again(project, file, switch_to):
    fill(project)
    truemem("export", file)
    switch_to("laptop")
    truemem("import", file)
    truemem("undo")
    assert stored("active", "candidate") == {}
    assert '"memory"' not in truemem("export").stdout
    assert "nothing to undo" in truemem("undo", status=1).stderr
    truemem("import", file)
    assert truemem("export").stdout_bytes == file.read_bytes()


def test_pauses_are_respected(project, file, switch_to):
    say(FACT, project, scope="project")
    say(RULE)
    truemem("export", file)
    switch_to("laptop")
    with Engine() as engine:
        engine.pause(project)
        assert "paused" in truemem("import", file).stdout
        assert list(stored()) == [RULE]
        engine.pause(None)
    assert "paused" in truemem("import", file, status=1).stderr


def test_secrets_go_neither_in_nor_out(file, home, switch_to):
    say(RULE)
    secret = "The password is hunter2hunter2"
    file.write_text(truemem("export").stdout.replace(RULE, secret), "utf-8")
    sql(home, "UPDATE memory_units SET summary = ?", secret)
    assert "hunter2" not in truemem("export").stdout + truemem("export", "--format", "markdown").stdout
    home = switch_to("laptop")
    truemem("import", file)
    assert len(stored()) == 1 and files_holding(home, "hunter2") == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("<<<<<<< HEAD", "JSON"),
        ("[]", "object"),
        ({"kind": "wish"}, "wish"),
        ({"projet": "x"}, "projet"),
        ({"project": "nowhere"}, "no project line"),
        ({"text": " "}, "text"),
        ({"text": "x" * 2001}, "2000"),
        ({"importance": 7}, "importance"),
        ({"said_at": "2026-01-01T09:00:00"}, "timezone"),
        ({"id": "new", "said_at": "0001-01-01T00:00:00+09:00"}, "date"),
        ({"text": "Another text"}, "line 2 has the same id"),
        ('{"type":"truemem-export","version":3}', "upgrade"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_is_named_and_nothing_is_imported(file, switch_to, change, cause):
    say(RULE)
    truemem("export", file)
    bad = change if isinstance(change, str) else json.dumps(lines_of(file)[1] | change)
    file.write_bytes(file.read_bytes() + b"\n" + bad.encode())
    switch_to("laptop")
    error = truemem("import", file, status=1).stderr
    assert f"{file}, line 4: " in error and cause in error
    assert stored(*Status) == {}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.replace("\n", " \r\r").rstrip(),
        lambda text: "\n".join(sorted(text.split("\n") * 2)),
    ],
    ids=["Windows", "blank lines", "sorted and doubled"],
)
def test_an_export_reads_the_same_however_it_was_saved(project, file, switch_to, save):
    fill(project)
    export = truemem("export").stdout
    file.write_bytes(save(export).encode())
    switch_to("laptop")
    truemem("import", file)
    assert truemem("export").stdout == export


def test_other_encodings_and_sizes_past_the_limit_are_refused(file):
    file.write_bytes(truemem("export").stdout.encode("utf-16"))
    assert "line 1: this is not UTF-8" in truemem("import", file, status=1).stderr
    with file.open("wb") as handle:
        handle.truncate(json_lines.MAX_EXPORT_BYTES + 1)
    assert "256 MB" in truemem("import", file, status=1).stderr


def test_export_does_not_overwrite_another_kind_of_file(file):
    file.write_text('{"precious": true}')
    assert "choose another name" in truemem("export", file, status=1).stderr
    assert "precious" in file.read_text()


@pytest.mark.parametrize("version", [1, 3])
def test_a_true_mem_database_is_imported_and_left_as_it_is(tmp_path, version):
    write_true_mem_store(other := tmp_path / "other", version, [RULE, "The password is hunter2hunter2", " "])
    before = snapshot(other)
    truemem("import", other / "memory.db")
    assert set(stored()) == {RULE, "The password is [REDACTED]"}
    assert "2  already here" in truemem("import", other).stdout
    assert snapshot(other) == before


def test_another_truemem_database_gives_what_its_export_would(project, home, switch_to):
    fill(project)
    export = truemem("export").stdout
    assert "store in use" in truemem("import", home, status=1).stderr
    switch_to("laptop")
    truemem("import", home)
    assert truemem("export").stdout == export


def test_a_database_that_is_newer_damaged_or_not_ours_is_refused(home, switch_to):
    say(RULE)
    switch_to("laptop")
    sql(home, "PRAGMA user_version = 99")
    assert "upgrade truemem" in truemem("import", home, status=1).stderr
    sql(home, "DROP TABLE memory_units")
    assert "not True-Mem's" in truemem("import", home, status=1).stderr
    (home / "memory.db").write_bytes((home / "memory.db").read_bytes()[:200])
    assert "cannot read" in truemem("import", home, status=1).stderr


def test_a_store_written_by_true_mem_itself(shared, tmp_path):
    folder = shutil.copytree(shared / "samples" / "true-mem-home", tmp_path / "sample")
    check_imported_whole(folder, json.loads((folder / "expected.json").read_bytes())["memories"])


def test_a_store_in_true_mems_format(tmp_path):
    check_imported_whole(tmp_path / "built", write_used_true_mem_store(tmp_path / "built"))


def check_imported_whole(folder, expected):
    truemem("import", folder)
    found = {(record.id, record.text, record.project) for record in stored(*Status).values()}
    assert found == {(row["id"], row["summary"], row["project_scope"]) for row in expected}


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
TEXTS = NAMES.map(lambda text: f"a{text}")
MOMENTS = st.integers(0, 2**41).map(lambda ms: datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=ms))
PROJECTS = st.sampled_from([None, "/a", "C:\\b"])
FIELDS = {
    str: TEXTS,
    str | None: st.none() | NAMES,
    datetime: MOMENTS,
    float: st.floats(0, 1),
    int: st.integers(0, 99),
    bool: st.booleans(),
    date | None: st.none() | st.dates(),
    Author: st.sampled_from([Author.USER, Author.AGENT]),
    Reach | None: st.none() | st.sampled_from(Reach),
    tuple[str, ...]: st.lists(NAMES, max_size=2).map(tuple),
    **{choice: st.sampled_from(choice) for choice in (Kind, Status, Store)},
}
RECORDS = st.builds(
    Record,
    **{name: FIELDS[kind] for name, kind in Record.__annotations__.items()}
    | {"project": PROJECTS, "origin": PROJECTS, "strength": st.just(0.0)}
    | {"paths": st.sampled_from([(), ("src/**", "*.sql")])}
    | {"commands": st.sampled_from([(), ("git push --force*", "rm -r 数据")])},
)


@given(records=st.lists(RECORDS, max_size=3, unique_by=lambda record: record.id), text=TEXTS, at=MOMENTS)
def test_any_dump_survives_the_file_in_any_order(file, records, text, at):
    events = {r.id: [Event(0, r.id, EventAction.EDITED, text, at, text, r.session, r.text, r.pinned)] for r in records}
    origins = {path: ProjectOrigin(path, None, text) for path in ("/a", "C:\\b")}
    stones = [Tombstone(2**63 - 1, "/a"), Tombstone(0, "C:\\b")]
    file.write_bytes(data := json_lines.write_export(Dump(records, events, stones, origins)))
    assert data == json_lines.write_export(Dump(records[::-1], events, stones[::-1], origins))
    assert len(data.decode().splitlines()) == 5 + len(records)
    back = json_lines.read_export(file)
    assert (set(back.records), back.events, back.tombstones, back.origins) == (set(records), events, stones, origins)
