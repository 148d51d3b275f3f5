import json
import shutil
from pathlib import Path

import pytest
from click.testing import _NamedTextIOWrapper
from support.command_line import stored, truemem
from support.stores import sql

from truemem.engine import Engine
from truemem.store.migrations import FORMAT_VERSION

QUESTION = "Fix the header first. Also, can you always use named exports in the zebra modules?"
TIED, PLAIN = "Always deploy through db7.corp.example", "Never use eval"


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(_NamedTextIOWrapper, "isatty", lambda self: True)


@pytest.fixture
def candidate(project, monkeypatch):
    monkeypatch.chdir(project)
    with Engine() as engine:
        return engine.observe(QUESTION, project=project, session="s")[0].memory


@pytest.fixture
def former_store(home, project):
    """A store of format 1, in which a rule about one project's server is global."""
    home.mkdir()
    shutil.copyfile(Path(__file__).parents[1] / "compatibility" / "stores" / "format-1.db", home / "memory.db")
    for text in (TIED, PLAIN):
        insert = "INSERT INTO memory_units (summary, classification, origin) VALUES (?, 'constraint', ?)"
        sql(home, insert, text, str(project))


def test_a_candidate_is_listed_with_its_project_and_quote(candidate, project):
    [listed] = json.loads(truemem("review", "--json").stdout)
    assert (listed["said_in"], listed["quote"]) == (str(project), QUESTION.partition(". ")[2])
    assert all(part in truemem("review").stdout for part in (str(project), listed["quote"]))


def test_it_is_accepted_with_other_words_and_scope_as_one_change(candidate):
    truemem("review", "--accept", candidate.id, "--scope", "global", "--text", " ", status=1)
    truemem("review", "--accept", candidate.id, "--scope", "global", "--text", "Always use named exports")
    assert [(text, record.project) for text, record in stored().items()] == [("Always use named exports", None)]
    truemem("undo")
    assert [(text, record.project) for text, record in stored("candidate").items()] == [
        (candidate.text, candidate.project)
    ]


def test_on_a_terminal_one_key_accepts_it_for_all_projects(candidate, terminal, project):
    assert f"in {project}" in truemem("review", input="g\n").stdout
    assert stored()[candidate.text].project is None


def test_the_migration_changes_no_scope_and_doctor_points_to_the_review(former_store, home, project, blog):
    scopes = "SELECT id, project_scope FROM memory_units WHERE status != 'candidate' ORDER BY id"
    before = sql(home, scopes)
    assert "review --global" in truemem("doctor").stdout
    assert sql(home, scopes) == before
    assert (sql(home, "PRAGMA user_version"), len(list(home.rglob("*before-format-*.db")))) == ([(FORMAT_VERSION,)], 1)
    [listed] = json.loads(truemem("review", "--global", "--json").stdout)
    assert listed["text"] == TIED
    truemem("review", "--global", "--move", listed["id"], "--project", blog)
    assert (stored()[TIED].project, stored()[PLAIN].project) == (str(project), None)
    assert "review --global" not in truemem("doctor").stdout


def test_one_that_is_kept_global_is_not_asked_about_again(former_store, terminal):
    assert TIED in truemem("review", "--global", input="k\n").stdout
    assert stored()[TIED].project is None
    assert "No global memory" in truemem("review", "--global").stdout


def test_accepting_it_in_the_words_of_another_memory_can_be_undone(candidate):
    truemem("remember", "Always use named exports")
    truemem("review", "--accept", candidate.id, "--text", "Always use named exports")
    assert (list(stored()), stored("candidate")) == (["Always use named exports"], {})
    truemem("undo")
    assert list(stored("candidate")) == [candidate.text]
