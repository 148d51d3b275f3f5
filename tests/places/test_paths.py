"""Memories for some of a project's files."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import stored, truemem
from support.stores import texts

from truemem.errors import InputError
from truemem.globs import as_globs, cover, folder_glob, overlap
from truemem.hosts.tools import call_tool

VITEST, JEST = "This package uses Vitest.", "This package uses Jest."


def test_each_package_keeps_its_own_test_runner(say, sent, memory, monorepo):
    web, api = monorepo / "packages" / "web", monorepo / "packages" / "api"
    assert say(VITEST, web / "src").memory.paths == ("packages/web/**",)
    assert say(JEST, api).replaced == ()
    assert (sent(web, "do we use Jest?"), sent(api)) == ([VITEST], [JEST])
    assert sent(web, "do we use Jest in packages/api?") == [JEST, VITEST]
    assert sent(monorepo) == []
    at_root = memory.context("do we use Vitest?", project=monorepo, session="s").addition
    assert f"only for packages/web/**: {VITEST}" in at_root
    assert "may conflict" not in at_root


def test_the_same_words_in_two_packages_are_two_memories(say, monorepo):
    first, second = (say(VITEST, monorepo / "packages" / name).memory for name in ("web", "api"))
    assert first.id != second.id


def test_a_correction_inside_a_package_replaces_only_its_memory(say, sent, monorepo):
    web, api = monorepo / "packages" / "web", monorepo / "packages" / "api"
    say(VITEST, web)
    say(VITEST, api)
    assert texts(say(JEST, api).replaced) == [VITEST]
    assert (sent(web), sent(api)) == ([VITEST], [JEST])


def test_a_rule_for_a_folder_stands_beside_the_general_one(say, sent, monorepo):
    say("Never use default exports.", monorepo)
    narrow = say("In packages/web/, always use default exports.", monorepo)
    assert (narrow.memory.paths, narrow.replaced) == (("packages/web/**",), ())
    assert len(sent(monorepo / "packages" / "web")) == 2
    assert sent(monorepo / "packages" / "api") == ["Never use default exports."]


def test_a_folder_is_looked_for_from_where_the_user_is_and_must_exist(say, monorepo):
    web = monorepo / "packages" / "web"
    assert say("In src/, never use default exports.", web).memory.paths == ("packages/web/src/**",)
    assert say("In lib/nowhere/, never use classes.", web).memory.paths == ()


@pytest.mark.parametrize(
    ("folder", "text", "file"),
    [
        ("", "Remember that @scripts/seed.sh fills the database", "scripts/seed.sh"),
        ("packages/web", "Remember that src/routes.ts lists the pages", "packages/web/src/routes.ts"),
    ],
)
def test_a_named_file_that_is_deleted_is_flagged(say, memory, monorepo, folder, text, file):
    (monorepo / file).parent.mkdir(exist_ok=True)
    (monorepo / file).touch()
    assert say(text, monorepo / folder).memory.paths == ()
    (monorepo / file).unlink()
    assert f"{file} no longer exists" in memory.context("hi", project=monorepo, session="s").standing


def test_narrowing_a_memory_rebuilds_the_block_that_had_it(memory, monorepo):
    api = monorepo / "packages" / "api"
    rule = memory.remember("Always use Vitest", scope="project", project=monorepo).memory
    assert rule.text in memory.context("hi", project=api, session="s").standing
    memory.edit(rule.id, paths=["packages/web"])
    after = memory.context("hi", project=api, session="s")
    assert rule.text not in after.standing
    assert "disregard" in after.addition


def test_the_tool_and_the_commands_take_paths_and_a_last_day(memory, project):
    conversation = memory.conversation("s", project=project)
    arguments = {"text": "The API is generated", "kind": "semantic", "paths": ["api/**"], "until": "2999-01-01"}
    assert "only for api/**, last day 2999-01-01" in call_tool(memory, conversation, "remember", arguments).text
    truemem("remember", "--path", "*.sql", "--path", "db", "--until", "2999-03-05", "Never use SELECT *")
    rule = stored()["Never use SELECT *"]
    assert "for *.sql and db] [until 2999-03-05" in truemem("list").stdout
    assert all(part in truemem("why", rule.id).stdout for part in ("*.sql", "2999-03-05"))
    truemem("edit", rule.id, "--path", "", "--until", "never")
    assert (memory.find(rule.id).paths, memory.find(rule.id).until) == ((), None)


@pytest.mark.parametrize("form", ["memories.md", "memories.jsonl"])
def test_limits_survive_an_export(tmp_path, monkeypatch, project, form):
    monkeypatch.chdir(project)
    for folder in ("web", "api"):
        truemem("remember", "--scope=project", f"--path={folder}/**", "--until=2999-03-05", "Never use <div> (only)")
    truemem("export", tmp_path / form)
    before = truemem("export", "--format=markdown").stdout
    monkeypatch.setenv("TRUE_MEM_HOME", str(tmp_path / "laptop"))
    truemem("import", tmp_path / form)
    assert truemem("export", "--format=markdown").stdout == before
    assert before.count("until 2999-03-05") == 2


@pytest.mark.parametrize(
    "limits",
    [
        {"paths": [glob]}
        for glob in ("src/[a", "[z-a]", "/etc/*", "../up", "{a,b", "a**b", " ", "!src", "C:\\x", "a\nb", "x" * 999)
    ]
    + [{"paths": 5}, {"paths": [5]}, {"until": "2026-02-30"}, {"until": "someday"}, {"until": "5/3"}, {"until": 5}],
)
def test_a_malformed_glob_or_day_changes_nothing(memory, project, limits):
    rule = memory.remember("Never use var", project=project).memory
    with pytest.raises(InputError, match=r"path|until"):
        memory.remember("Never use eval", project=project, **limits)
    with pytest.raises(InputError, match=r"path|until"):
        memory.edit(rule.id, text="Never use let", **limits)
    assert memory.memories(project=project) == [rule]


NAMES = st.sampled_from(["src", "api", "a.py", "b.sql"])
GLOBS = st.lists(NAMES | st.sampled_from(["*", "**", "*.py", "a*", "{src,api}"]), min_size=1, max_size=3).map("/".join)


@given(first=GLOBS, second=GLOBS, file=st.lists(NAMES, min_size=1, max_size=4).map("/".join))
def test_globs_that_share_a_file_overlap_and_what_covers_holds_its_files(first, second, file):
    def holds(glob):
        return overlap([glob], [f"{file}/leaf"]) and cover([glob], [f"{file}/leaf"])

    assert overlap([first], [second]) == overlap([second], [first])
    if holds(first) and holds(second):
        assert overlap([first], [second])
    if cover([first], [second]) and overlap([second], [file]):
        assert overlap([first], [file])


@given(st.text(max_size=30))
def test_any_text_is_a_glob_or_is_refused(text):
    try:
        globs = as_globs(text)
    except InputError:
        return
    assert as_globs(globs) == globs
    assert cover(globs, globs)


@given(st.text("ab[]*?", min_size=1, max_size=6))
def test_a_folders_glob_matches_its_files_whatever_its_name(name):
    assert fnmatchcase(f"{name}/file", folder_glob(name))
    assert as_globs(folder_glob(name))
