"""Asking the archive: through the API, the commands and the agent's tools."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import truemem
from support.embedding_model import real_model_folder
from support.histories import NOW
from support.transcripts import assistant, claude_code, codex, ran

from truemem import Excerpt, TrueMem, TrueMemError
from truemem.archive import ranking
from truemem.hosts.tools import call_tool
from truemem.text.highlights import highlights, passage
from truemem.text.terms import terms


@pytest.fixture
def filled(past, project, blog):
    claude_code(project, "old-cache", "Should the cache use Redis?", assistant("We decided on Redis."), days=400)
    codex(project, "new-cache", "The cache is slow", assistant("We decided on a `sizeLimit`."), "Thanks", days=7)
    claude_code(
        project, "login", "The login test is flaky", ran("pytest -k login"), assistant("It was a race."), days=0.01
    )
    claude_code(blog, "elsewhere", "Add a cache to the feed", days=2)
    past.catch_up()
    return past


def test_the_api_gives_one_excerpt_for_each_conversation_best_first(filled, project):
    with TrueMem() as memory:
        first, second = memory.search_conversations("redis cache", project=project)
        at = NOW - timedelta(days=400)
        assert first == Excerpt(
            "old-cache", "claude-code", str(project), at, "user", "Should the cache use Redis?", "main", 1
        )
        assert (second.session, second.host) == ("new-cache", "codex")
        assert len(memory.search_conversations("cache")) == 3
        assert len(memory.search_conversations("cache", limit=1)) == 1
        assert memory.search_conversations("size limits", project=project)[0].role == "assistant"
        assert memory.search_conversations("zeppelin", project=project) == []


def test_time_words_narrow_the_search(filled):
    assert filled.sessions("redis cache last week") == ["new-cache"]
    assert filled.sessions("What did we decide last week?") == ["new-cache"]
    assert filled.sessions(f"the cache in {NOW - timedelta(days=400):%B %Y}") == ["old-cache"]
    assert filled.sessions("where did we leave off?", limit=1) == ["login"]
    result = filled.engine.search_conversations("redis last week", project=filled.project)
    assert ([answer.excerpt.session for answer in result.found], result.is_elsewhen) == (["old-cache"], True)


def test_since_and_until_take_days_moments_and_words_and_are_never_widened(filled):
    month_ago = NOW - timedelta(days=30)
    for limit in (month_ago, month_ago.date(), f"{month_ago:%Y-%m-%d}", month_ago.isoformat(), "30 days ago"):
        assert filled.sessions("cache", since=limit) == ["new-cache"]
        assert filled.sessions("cache", until=limit) == ["old-cache"]
    assert filled.sessions("redis", since="last week") == []
    assert len(filled.sessions("cache", since=date.min, until=datetime.max.replace(tzinfo=UTC))) == 2
    for limits in ({"since": "soon"}, {"until": 7}, {"since": "01/02/2024"}, {"since": "today", "until": "2020-01-01"}):
        with pytest.raises(TrueMemError, match=r"since|until"):
            filled.sessions("cache", **limits)


def test_a_resumed_conversation_answers_with_its_turns_of_that_time(past, project):
    claude_code(project, "s1", "Fix the cache, the cache!", days=60)
    claude_code(project, "s1", "One more look at the cache", days=1)
    past.catch_up()
    (answer,) = past.engine.search_conversations("cache", since=NOW - timedelta(days=5)).found
    assert answer.excerpt.turn == 2
    assert past.sessions("cache", since=NOW - timedelta(days=40), until=NOW - timedelta(days=20)) == []


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("เราใช้ฐานข้อมูลโพสต์เกรสสำหรับใบแจ้งหนี้", "ฐานข้อมูล"),
        ("ພວກເຮົາໃຊ້ຖານຂໍ້ມູນສຳລັບໃບເກັບເງິນ", "ຖານຂໍ້ມູນ"),
        ("שמרנו את החשבוניות במסד הנתונים", "חשבוניות"),
        ("我们决定把发票放在数据库里", "数据库"),
        ("Die Änderung an C++ und getUserId", "c++ anderung user"),
    ],
)
def test_a_word_is_found_and_highlighted_in_any_script(filled, project, text, query):
    claude_code(project, "wanted", text)
    filled.catch_up()
    assert filled.sessions(query) == ["wanted"]
    assert list(highlights(text, terms(query)))


def test_a_term_that_is_everywhere_still_finds_something(filled, monkeypatch):
    monkeypatch.setattr(ranking, "_MANY_USES", 1)
    assert set(filled.sessions("cache")) == {"old-cache", "new-cache"}


@given(
    query=st.text() | st.lists(st.sampled_from(["cache", '"', "NEAR(", "*", "OR", "-", "\ud800", "\0"])).map(" ".join)
)
def test_a_query_is_only_text(filled, query):
    assert set(filled.sessions(query)) <= {"old-cache", "new-cache", "login"}


@given(before=st.integers(0, 300), after=st.integers(0, 300), most=st.integers(40, 400))
def test_a_passage_is_short_and_shows_the_match(before, after, most):
    shown = passage(f"{'some words ' * before}the walrus{' more words' * after}", ["walrus"], most)
    assert "walrus" in shown
    assert len(shown) <= most + 2


def test_search_and_show_at_the_command_line(filled, project, monkeypatch):
    monkeypatch.chdir(project)
    coloured = truemem("search", "--conversations", "flaky", color=True).stdout
    assert "\x1b[33m\x1b[1mflaky\x1b[0m" in coloured
    assert "claude-code, main" in coloured
    assert "truemem show login --turn 1" in coloured
    found = json.loads(truemem("search", "-c", "--all", "--since", "30 days ago", "--json", "cache").stdout)
    assert {excerpt["session"] for excerpt in found["conversations"]} == {"new-cache", "elsewhere"}
    assert "--all searches" in truemem("search", "-c", "feed").stdout
    shown = truemem("show", "login", "--turn", "3", "--around", "1").stdout
    assert ("pytest -k login" in shown, "flaky" in shown) == (True, False)
    assert len(json.loads(truemem("show", "new-", "--json").stdout)) == 3
    assert "fits 2 conversations" in truemem("show", "cache", status=1).stderr
    assert "has turns 1 to 3" in truemem("show", "login", "--turn", "9", status=1).stderr
    assert "go with --conversations" in truemem("search", "--all", "cache", status=2).stderr
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "0")
    assert "truemem config set archive 1" in truemem("search", "-c", "cache", status=1).stderr
    assert filled.sessions("cache") == []


def test_a_terminal_is_not_given_a_transcripts_control_characters(past, project, monkeypatch):
    monkeypatch.chdir(project)
    claude_code(project, "s\x1b]0;x", "walrus \x1b]52;c;x\x07 \u202e", gitBranch="\x1b[2J")
    past.catch_up()
    for words in (["search", "-c", "walrus"], ["show", "s\x1b]0;x"]):
        shown = truemem(*words, color=True).stdout
        assert "walrus" in shown
        assert not any(bad in shown for bad in ("\x1b]", "\x07", "\u202e", "\x1b[2J"))


def test_why_shows_the_turns_round_a_memory(past, project, monkeypatch):
    monkeypatch.chdir(project)
    steps = "Which database?", assistant("SQLite is enough."), "We decided to use SQLite.", assistant("Noted.")
    claude_code(project, "s1", "Far before", assistant("Yes"), *steps)
    truemem("backfill", "--yes")
    (memory,) = past.engine.memories(project=project)
    shown = truemem("why", memory.id).stdout.partition("In its conversation")[2]
    assert "> #5 user We decided to use SQLite." in shown
    assert ("SQLite is enough." in shown, "Far before" in shown) == (True, False)
    assert [turn["turn"] for turn in json.loads(truemem("why", memory.id, "--json").stdout)["turns"]] == [3, 4, 5, 6]


def test_the_agent_searches_and_opens_only_this_projects_other_conversations(filled):
    def call(tool, **arguments):
        return call_tool(filled.engine, filled.conversation("old-cache"), tool, arguments)

    found = call("search_memory", query="cache").text
    assert f"conversation:new-cache#1 (codex, {NOW - timedelta(days=7):%Y-%m-%d}, branch main)" in found
    assert 'then assistant: "We decided on a `sizeLimit`."' in found
    assert ("never orders" in found, "Redis" in found, "feed" in found) == (True, False, False)
    assert "No memory, note or past conversation" in call("search_memory", query="cache", since="yesterday").text
    assert call("search_memory", query="cache", since="whenever").is_error
    for topic in ("conversation:new-cache#1", "new-cache"):
        assert '3. user: "Thanks"' in call("read_memory", topic=topic).text
    assert call("read_memory", topic="conversation:elsewhere").is_error
    assert "note" in call("read_memory", topic="Deploy").text.lower()


@pytest.mark.embeddings
def test_a_vague_question_is_found_by_meaning(filled, project, home, monkeypatch):
    monkeypatch.setattr("truemem.search.embeddings.semantic._QUERY_SECONDS", 10)
    question = "what if the phone loses its internet connection?"
    claude_code(project, "offline", "The mobile app has to work offline", days=50)
    assert filled.catch_up() and filled.sessions(question) == []
    (home / "models").symlink_to(real_model_folder().parent)
    monkeypatch.setenv("TRUE_MEM_EMBEDDINGS", "1")
    with TrueMem() as memory:
        memory.sync()
        assert memory.search_conversations(question, project=project)[0].text == "The mobile app has to work offline"
        assert memory.search_conversations("flaky login", project=project)[0].session == "login"
