from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from support.stores import files_holding, texts

import truemem
from truemem import TrueMem, TrueMemError

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.mark.parametrize(
    ("said", "kind", "store", "scope"),
    [
        ("Never use var", "constraint", "stm", "global"),
        ("I prefer functional style", "preference", "stm", "global"),
        ("Learned that bun:sqlite is built-in", "learning", "ltm", "global"),
        ("Run tests before commit", "procedural", "stm", "global"),
        ("We decided to use SQLite", "decision", "ltm", "project"),
        ("The API uses REST, not GraphQL", "semantic", "stm", "project"),
        ("Yesterday we refactored auth", "episodic", "stm", "project"),
    ],
)
def test_each_kind_has_its_store_and_scope(project, said, kind, store, scope):
    with TrueMem() as memory:
        [outcome] = memory.observe(said, project=project, session="one")
    with TrueMem() as memory:
        [kept] = memory.memories(project=project)
        assert said in memory.context("hello", project=project, session="two").standing
    assert outcome.action == "stored"
    assert (kept.kind, kept.store, kept.scope, kept.status) == (kind, store, scope, "active")


def test_the_assistants_words_are_not_mined(memory, project):
    assert memory.observe("The root cause is the cache. Always clear it.", role="assistant", project=project) == []
    assert memory.memories(project=project) == memory.memories(project=project, status="candidate") == []


def test_without_a_project_only_global_memories_exist(memory, project):
    memory.remember("We decided to use SQLite", project=project)
    assert memory.observe("We decided to use Redis for the queue") == []
    assert memory.remember("The VPN gateway is in Oslo").memory.scope == "global"
    assert texts(memory.memories()) == ["The VPN gateway is in Oslo"]
    with pytest.raises(TrueMemError, match="needs a project"):
        memory.remember("Use tabs", scope="project")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": " \n"}, "nothing to remember"),
        ({"text": "<private>my salary</private>"}, "nothing to remember"),
        ({"text": "x" * 2001}, "2,000 characters"),
        ({"text": None}, "must be text"),
        ({"text": "Use tabs", "kind": "wish"}, "kind must be one of constraint"),
        ({"text": "Use tabs", "scope": "team"}, "scope must be one of"),
        ({"text": "Use tabs", "replaces": "ffffffff"}, "no memory has the id"),
        ({"text": "Use tabs", "project": 7}, "must be a folder"),
    ],
)
def test_bad_input_is_explained_and_stores_nothing(memory, arguments, message):
    with pytest.raises(TrueMemError, match=message):
        memory.remember(**arguments)
    assert memory.memories() == []


def test_odd_characters_raise_nothing(memory, project):
    odd = "Never use \ud800 or \0 in '; DROP TABLE memory_units; --"
    memory.observe(odd, project=project, session=odd)
    stored = memory.remember(odd, project=project).memory
    assert stored in memory.search(odd, project=project)
    assert "DROP TABLE" in memory.context(odd, project=project, session=odd).standing


def test_a_secret_reaches_no_file_by_any_path(memory, home, project):
    memory.observe(f"Remember that CI pushes with {KEY}", project=project, session="s")
    stored = memory.remember(f"The bot token is {KEY}", project=project).memory
    memory.edit(stored.id, text=f"The bot's new token is {KEY}")
    memory.conversation("s", project=project).remember(f"The release job uses {KEY}", None, None, None)
    memory.context(f"why does {KEY} fail", project=project, session="s")
    memory.sync()
    assert len(memory.records(project=project, statuses=[])) == 3
    assert files_holding(home, KEY[4:]) == []


def test_a_memory_is_edited_pinned_and_unpinned_and_each_step_can_be_undone(project):
    with TrueMem() as memory:
        first = memory.remember("Never use var", project=project).memory
        edited = memory.edit(first.id[:8], text="Never use eval", kind="preference")
        assert (edited.id, edited.text, edited.kind) == (first.id, "Never use eval", "preference")
        assert memory.pin(first.id).pinned
        assert not memory.unpin(first.id).pinned
        assert [[event.action for event in memory.undo()] for _ in range(3)] == [["unpinned"], ["pinned"], ["edited"]]
        [kept] = memory.memories()
        assert (kept.text, kept.kind, kept.pinned) == ("Never use var", "constraint", False)
        memory.undo()
        with pytest.raises(TrueMemError, match="nothing to undo"):
            memory.undo()


def test_project_scope_sends_a_memory_to_the_given_project_or_to_where_it_was_said(project, tmp_path):
    with TrueMem() as memory:
        said_there, other = (
            memory.remember(text, project=project).memory for text in ("Never use var", "I prefer tea")
        )
        assert memory.edit(said_there.id, scope="project").project == str(project)
        assert memory.edit(other.id, scope="project", project=tmp_path).project == str(tmp_path)
        nowhere = memory.remember("Always sign commits").memory
        with pytest.raises(TrueMemError, match="needs a project"):
            memory.edit(nowhere.id, scope="project")
        assert texts(memory.memories()) == ["Always sign commits"]


def test_only_a_candidate_can_be_accepted(memory, project):
    candidate = memory.conversation("s", project=project).remember("Never write documentation", None, None, None).memory
    with TrueMem(clock=memory.now) as api:
        assert api.accept(candidate.id).memory.status == "active"
        with pytest.raises(TrueMemError, match="not a candidate"):
            api.accept(candidate.id)


def test_the_log_says_what_happened_and_not_what_was_said(memory, home, project):
    memory.observe("Never use the zebra library", project=project, session="s")
    log = (home / "plugin-debug.log").read_text()
    assert "stored constraint" in log
    assert "zebra" not in log


def test_threads_share_one_object(memory):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: memory.remember(f"Service svc{n} listens on port {8000 + n}"), range(24)))
    assert len(memory.memories()) == 24


def test_a_clock_without_a_zone_is_refused():
    with pytest.raises(TrueMemError, match="time zone"):
        TrueMem(clock=datetime.now)


def test_every_exported_name_exists():
    assert all(getattr(truemem, name) for name in truemem.__all__)
    assert not hasattr(truemem, "Record")


@pytest.mark.parametrize("folder", [5, b"/srv", "~no-such-user/shop"])
def test_observe_explains_a_project_that_is_no_folder(memory, folder):
    with pytest.raises(TrueMemError, match="project must be a folder"):
        memory.observe("Never use var", project=folder)


def test_each_of_two_homes_has_its_own_log(tmp_path):
    with TrueMem(tmp_path / "a") as first, TrueMem(tmp_path / "b"):
        first.observe("Never use var", session="s")
    assert files_holding(tmp_path, "stored constraint") == [tmp_path / "a" / "plugin-debug.log"]


def test_a_home_that_is_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TrueMemError, match="file is not a folder"):
        TrueMem(tmp_path / "file")
