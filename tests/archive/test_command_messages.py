"""What `show` and `search --conversations` say of names and times that do not quite fit."""

import json

import pytest
from support.command_line import truemem
from support.transcripts import assistant, claude_code


@pytest.fixture(autouse=True)
def walrus(past, project, monkeypatch):
    monkeypatch.chdir(project)
    claude_code(project, "51457c9c-27d2", "The walrus", assistant("It sings"))
    past.catch_up()


def test_a_conversation_is_found_by_the_name_that_an_agent_cites():
    shown = truemem("show", "conversation:51457c9c#2", "--around", "0", "--json").stdout
    assert [turn["text"] for turn in json.loads(shown)] == ["It sings"]
    assert "51457c9c-27d2" in truemem("forget", "--conversation", "conversation:51457c9c#2").stdout


def test_a_name_that_fits_nothing_gets_advice():
    assert "at least 4 characters" in truemem("show", "514", status=1).stderr
    assert "truemem search --conversations" in truemem("show", "ffff", status=1).stderr


def test_a_time_at_which_nothing_matches_is_named_as_the_cause():
    assert "No conversation matches in that time" in truemem("search", "-c", "--until", "2020-01-01", "walrus").stdout
    result = truemem("search", "-c", "--json", "walrus in March 2020")
    assert len(json.loads(result.stdout)["conversations"]) == 1
    assert "from other times" in result.stderr
