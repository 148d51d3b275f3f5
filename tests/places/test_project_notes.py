import os

import pytest
from support.command_line import truemem
from support.stores import files_holding, write_locked

from truemem.engine import Engine
from truemem.errors import InputError, NotFoundError
from truemem.hosts.tools import call_tool


@pytest.fixture
def call(memory):
    def call(folder, name, **arguments):
        return call_tool(memory, memory.conversation(folder.name, project=folder), name, arguments).text

    return call


def write(call, folder, content, topic="Deploy", **options):
    return call(folder, "write_memory", topic=topic, content=content, summary=f"With {content}", **options)


def body(memory, folder=None):
    return memory.notes.read("Deploy", project=folder).partition("\n\n")[2]


def test_each_project_has_its_own_note_of_one_name(call, memory, user_home, project, blog, third):
    write(call, third, "Ansible")
    write(call, project, "Helm", scope="project")
    write(call, blog, "rsync", scope="project", mode="replace")
    assert [body(memory, folder) for folder in (project, blog, third, None)] == ["Helm", "rsync", "Ansible", "Ansible"]
    assert "Ansible" in call(project, "read_memory", topic="deploy.md")
    standing = memory.context("hi", project=project, session="s").standing
    everywhere, _, own = standing.partition("## Notes for this project")
    assert ("Ansible" in everywhere, "Helm" in own, "rsync" in standing) == (True, True, False)
    assert "Helm" in call(project, "search_memory", query="helm")
    assert "Helm" not in call(blog, "search_memory", query="helm")
    assert files_holding(user_home / ".config", "Helm") == list(project.iterdir()) == []


def test_a_projects_topic_is_the_one_that_later_calls_mean(call, memory, project):
    write(call, project, "Ansible")
    write(call, project, "Helm", scope="project")
    write(call, project, "Kustomize")
    assert ("Kustomize" in body(memory, project), body(memory)) == (True, "Ansible")
    call(project, "pin_memory", topic="Deploy", pin=True)
    assert [(note.scope, note.pinned) for note in memory.notes.list(project=project)] == [
        ("project", True),
        ("global", False),
    ]


def test_a_recap_always_belongs_to_its_project(call, memory, project, blog):
    write(call, project, "the Falcon merger", topic="OCL Last Session Recap", mode="replace", scope="global")
    assert "Falcon" in memory.context("hi", project=project, session="s").standing
    assert "Falcon" not in memory.context("Falcon merger", project=blog, session="t").standing


def test_project_scope_needs_a_project(memory):
    with pytest.raises(InputError, match="needs a project"):
        memory.notes.write("Deploy", "Helm", "How", scope="project")


@pytest.mark.parametrize("scope", ["global", "project"])
def test_a_replaced_body_comes_back_and_nothing_is_lost_by_that(call, memory, project, scope):
    for content in ("Helm", "rsync", "Ansible"):
        reply = write(call, project, content, scope=scope, mode="replace")
    assert "truemem undo" in reply
    write(call, project, "Terraform", scope=scope)
    latest = body(memory, project)
    memory.undo()
    redo = memory.own_change
    assert (body(memory, project), memory.notes.list(project=project)[0].summary) == ("rsync", "With rsync")
    memory.undo(change=redo)
    assert body(memory, project) == latest
    memory.undo()
    memory.undo()
    assert body(memory, project) == "Helm"


def test_the_history_shows_a_replacement_only_where_the_note_is_seen(call, project, blog):
    for content in ("Helm", "rsync"):
        write(call, project, content, scope="project", mode="replace")
    assert "replaced" in truemem("history", "--project", project).stdout
    assert "Deploy" not in truemem("history", "--project", blog).stdout


def test_a_former_body_is_kept_out_of_the_database_and_for_30_days(memory, home, clock):
    for content in ("Falcon", "Heron"):
        memory.notes.write("Deploy", content, "How", mode="replace")
    assert len(files_holding(home, "Falcon")) == 1
    clock.advance(days=31)
    memory.sync()
    assert files_holding(home, "Falcon") == []
    with pytest.raises(NotFoundError, match="nothing to undo"):
        memory.undo()


def test_with_the_store_locked_the_reply_says_where_the_former_body_is(home):
    with Engine(timeout=0.01) as engine:
        engine.open()
        engine.notes.write("Deploy", "Falcon", "How")
        with write_locked(home):
            reply = engine.notes.write("Deploy", "Heron", "How", mode="replace")
    assert [name for name in files_holding(home, "Falcon") if str(name) in reply]


@pytest.mark.skipif(os.name == "nt", reason="file modes")
def test_project_notes_and_replaced_bodies_are_for_the_owner_only(memory, home, project):
    for body in ("First.", "Second."):
        memory.notes.write("Deploy", body, "how", mode="replace", scope="project", project=project)
    folder = home / "notes"
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}
