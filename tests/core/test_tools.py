import json

import pytest
from support.stores import sql, texts

from truemem.context.render import tokens
from truemem.errors import AmbiguousError
from truemem.hosts.tools import TOOLS, call_tool


@pytest.fixture
def call(memory, project):
    conversation = memory.conversation("s", project=project)
    return lambda name, **arguments: call_tool(memory, conversation, name, arguments).text


def test_the_definitions_stay_under_1000_tokens():
    definitions = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in TOOLS]
    assert tokens(json.dumps(definitions)) < 1000


@pytest.mark.parametrize("target", ["using bun", "the true-mem memory about using bun", "Always use bun for scripts"])
def test_a_memory_is_forgotten_by_a_phrase(memory, call, project, target):
    memory.remember("Always use bun for scripts")
    memory.observe("Delete the memory about bun", project=project, session="s")
    memory.remember("Never use var")
    assert call("forget_memory", target=target).startswith("Forgotten")
    assert texts(memory.memories()) == ["Never use var"]


def test_an_ambiguous_phrase_changes_nothing_and_lists_the_matches(memory, call):
    ids = [memory.remember(text).memory.id for text in ("Always use bun for scripts", "The bun cache is in /var/bun")]
    reply = call("forget_memory", target="bun")
    assert reply.startswith("Error: several memories match")
    assert all(id_[:8] in reply for id_ in ids)
    assert call("forget_memory", target="bun on the moon").startswith("Error: no memory matches")
    assert len(memory.memories()) == 2


def test_an_agent_cannot_reach_another_projects_memory(memory, call, tmp_path):
    foreign = memory.remember("We decided to use SQLite", project=tmp_path).memory
    assert "another project" in call("forget_memory", target=foreign.id)
    assert "another project" in call("remember", text="We use Redis", replaces=foreign.id)
    assert call("search_memory", query="SQLite") == "No memory or note matches."


def test_search_finds_memories_and_notes(memory, call, project):
    memory.remember("We deploy with Helm", project=project)
    memory.notes.write("Releases", "Roll back with helm rollback.", "how to release")
    reply = call("search_memory", query="helm", limit="5")
    assert "We deploy with Helm" in reply
    assert "helm rollback" in reply


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("remember", {}, "text is missing"),
        ("remember", {"text": ["a"]}, "text must be text"),
        ("remember", {"text": "Use tabs", "kind": "rule"}, "kind must be one of"),
        ("remember", {"text": "The client's phone number is +44 20 7946 0958"}, "personal data"),
        ("search_memory", {"query": "x", "limit": -1}, "limit must be"),
        ("forget_memory", {"target": ""}, "give a memory's id"),
        ("recall", {}, "there is no tool"),
    ],
)
def test_bad_arguments_give_a_message(call, name, arguments, message):
    reply = call(name, **arguments)
    assert reply.startswith("Error: ")
    assert message in reply


def test_every_tool_refuses_while_paused(memory, call, project):
    memory.pause(project)
    assert all("paused" in call(tool.name) for tool in TOOLS)


def test_a_word_that_also_starts_an_id_never_names_the_wrong_memory(memory, home, project):
    port, customer = "The db listens on port 5433", "The customer number is 123456"
    rows = {"5433aaaa": "Never use var", "db000000": "I prefer tabs", "db111111": customer, "eeeeeeee": port}
    memory.memories()
    for row in rows.items():
        sql(home, "INSERT INTO memory_units (id, summary) VALUES (?, ?)", *row)
    with pytest.raises(AmbiguousError, match=r"(?s)Never use var.*port 5433"):
        memory.find_by_name("5433", project=project)
    found = [memory.find_by_name(target, project=project).text for target in ("db", "123456", "5433a", "db00")]
    assert found == [port, customer, "Never use var", "I prefer tabs"]
