"""A project stays itself through renames and on other machines, and a conversation stays in its project."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from support.command_line import stored, truemem
from support.histories import Said, claude_folder, claude_record, write_lines
from support.hook_host import HookHost
from support.stores import git, repository

FACT, RULE = "We decided to use SQLite", "In this repo, never use var."


def remember_in(folder, text=FACT):
    truemem("remember", "--scope", "project", "--project", folder, text)


def known_in(folder):
    return sorted(stored(project=folder))


def ids():
    return {project["path"]: project["id"] for project in json.loads(truemem("projects", "--json").stdout)}


def test_memories_follow_a_young_repository_through_its_first_commit_and_a_new_remote(project):
    git(project, "init", "-q")
    git(project, "remote", "add", "origin", "git@example.com:me/shop.git")
    remember_in(project)
    before = ids()
    git(project, "commit", "-q", "--allow-empty", "-m", "Start")
    git(project, "remote", "set-url", "origin", "git@example.com:team/store.git")
    assert (known_in(project), ids()) == ([FACT], before)


def test_memories_and_notes_follow_a_new_remote_and_a_new_name_together(memory, project, tmp_path):
    remember_in(repository(project, "https://example.com/me/shop"))
    memory.notes.write("Deploy", "Use Helm", "How", scope="project", project=project)
    [before] = ids().values()
    git(project, "remote", "set-url", "origin", "https://example.com/team/store")
    renamed = project.rename(tmp_path / "store")
    assert (known_in(renamed), ids()) == ([FACT], {str(renamed): before})
    assert "Helm" in memory.notes.read("Deploy", project=renamed)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("https://github.com/team/shop", "ssh://git@ssh.github.com:443/team/shop.git"),
        ("https://org@dev.azure.com/org/web/_git/shop", "git@ssh.dev.azure.com:v3/org/web/shop"),
        ("https://github.com/team/shop", "git@work:team/shop.git"),
    ],
)
def test_any_spelling_of_a_remote_gives_one_project_and_one_id(user_home, tmp_path, monkeypatch, first, second):
    (user_home / ".ssh").mkdir()
    (user_home / ".ssh" / "config").write_text("Host work\n  HostName github.com\n")
    remember_in(repository(tmp_path / "a", first))
    clone = repository(tmp_path / "b", second)
    assert known_in(clone) == [FACT]
    here = list(ids().values())
    monkeypatch.setenv("TRUE_MEM_HOME", str(tmp_path / "laptop"))
    remember_in(clone)
    assert list(ids().values()) == here


def test_unrelated_repositories_at_one_path_stay_apart(tmp_path):
    mount = tmp_path / "workspace"
    folders = [repository(tmp_path / "one", "https://example.com/team/shop"), repository(tmp_path / "two")]
    for round_ in range(2):
        for folder in folders:
            folder.rename(mount)
            assert known_in(mount) == ([f"The name is {folder.name}"] if round_ else [])
            remember_in(mount, f"The name is {folder.name}")
            mount.rename(folder)


def test_merging_mends_a_wrong_guess_for_good(memory, project, blog):
    remember_in(project)
    remember_in(blog, "The site is static")
    for folder in (project, blog):
        memory.notes.write(f"Deploy {folder.name}", "Use Helm", "How", scope="project", project=folder)
    assert "no project" in truemem("projects", "merge", "ffffff", project, status=1).stderr
    truemem("projects", "merge", ids()[str(blog)][:6], project)
    assert known_in(project) == known_in(blog) == ["The site is static", FACT]
    assert [note.name for note in memory.notes.list(project=blog)] == ["Deploy shop", "Deploy blog"]
    assert list(ids()) == [str(project)]
    assert "one project already" in truemem("projects", "merge", blog, project, status=1).stderr


def test_a_project_whose_folder_is_gone_can_be_merged(project, blog):
    remember_in(blog)
    shutil.rmtree(blog)
    truemem("projects", "merge", blog, project)
    assert known_in(project) == [FACT]


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_rule_said_in_a_scratch_folder_is_filed_under_the_conversations_project(project, blog, third, name):
    host = HookHost(name, project)
    host.start()
    host.folder = blog
    host.start("compact")
    host.say(RULE)
    assert [record.project for record in stored().values()] == [str(project)]
    truemem("pause", "--project", third)
    host.folder = third
    host.say("In this repo, never use eval.")
    assert len(stored()) == 1


def test_backfill_files_it_there_too(project, blog, third):
    truemem("pause", "--project", third)
    at = datetime.now(UTC) - timedelta(days=1)
    turns = [("hello", project), (RULE, blog), ("In this repo, never use eval.", third)]
    write_lines(claude_folder(project) / "s.jsonl", [claude_record(Said(text, at), cwd, "s") for text, cwd in turns])
    truemem("backfill", "--yes")
    assert [record.project for record in stored().values()] == [str(project)]


def copy_of(template, folder):
    shutil.copytree(template, folder, copy_function=shutil.copy)
    git(folder, "commit", "-q", "--allow-empty", "-m", f"Work in {folder}")
    return folder


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_clones_of_a_template_part_when_each_gets_its_own_remote(tmp_path, order):
    template = repository(tmp_path / "template", "https://example.com/all/starter")
    clones = [copy_of(template, tmp_path / name) for name in ("acme", "globex")]
    assert [known_in(clone) for clone in clones] == [[], []]
    for clone in (clones[at] for at in order):
        git(clone, "remote", "set-url", "origin", f"https://example.com/me/{clone.name}")
        remember_in(clone, f"The client is {clone.name}")
    assert [known_in(clone) for clone in clones] == [["The client is acme"], ["The client is globex"]]


@pytest.mark.parametrize("kinds", [("plain", "remote"), ("remote", "plain"), ("copy", "copy")])
def test_a_plain_folder_or_another_copy_of_a_template_at_that_path_stays_apart(tmp_path, kinds):
    template, mount = repository(tmp_path / "template"), tmp_path / "workspace"
    folders = [tmp_path / "one", tmp_path / "two"]
    for kind, folder in zip(kinds, folders, strict=True):
        if kind == "copy":
            copy_of(template, folder)
        elif kind == "remote":
            repository(folder, "https://example.com/team/shop")
        else:
            folder.mkdir()
    for round_ in range(2):
        for folder in folders:
            folder.rename(mount)
            assert known_in(mount) == ([f"The name is {folder.name}"] if round_ else [])
            remember_in(mount, f"The name is {folder.name}")
            mount.rename(folder)


def test_a_new_repository_at_that_path_parts_from_the_former_at_its_first_commit(project, tmp_path):
    remember_in(repository(project))
    former = project.rename(tmp_path / "former")
    project.mkdir()
    git(project, "init", "-q")
    known_in(project)
    git(project, "commit", "-q", "--allow-empty", "-m", "Something else")
    assert (known_in(project), known_in(former)) == ([], [FACT])


def test_isolation_outlasts_a_new_name_for_the_folder_above(say, tmp_path):
    known_in(repository(tmp_path / "clients" / "acme"))
    truemem("isolate", "--project", tmp_path / "clients")
    renamed = (tmp_path / "clients").rename(tmp_path / "customers")
    assert say("Never use eval.", renamed / "acme").memory.scope == "project"


def test_an_agent_that_walks_into_an_isolated_folder_is_sent_nothing_of_it(project, blog):
    truemem("isolate", "--project", blog)
    remember_in(blog, "The client's server is zebra")
    host = HookHost("claude-code", project)
    host.start()
    host.folder = blog
    assert "zebra" not in str(host.say("What is the client's server? Never use eval."))
    assert stored()["Never use eval."].project == str(blog)
