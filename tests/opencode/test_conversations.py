"""What real OpenCode sends to the model. A host is slow to start, so each test follows one story through."""

from itertools import pairwise

import pytest
from support.hostrig import Host
from support.model_server import OVERFLOW_TOKENS, Text, ToolCall, main_requests

from truemem import extract
from truemem.config import find_option
from truemem.hosts.opencode.host import OpenCode
from truemem.hosts.slash import CONSOLIDATE_AFTER_COMPACTION
from truemem.models import CheckStatus, Status

pytestmark = pytest.mark.opencode

RULE = "Never use var in JavaScript"
DECISION = "We decided to keep the invoices in Postgres"


def texts(store, project, *statuses):
    return [record.text for record in store.records(project=project, statuses=statuses or (Status.ACTIVE,))]


def test_a_rule_said_once_reaches_the_next_run_in_either_version(model, user_home, plugin, store):
    first = Host(1, model, user_home)
    repo = first.project("shop")
    first.cli("run", f"{RULE}.", cwd=repo)
    assert [text.rstrip(".") for text in texts(store, repo)] == [RULE]

    second = Host(2, model, user_home)
    second.cli("run", "--standalone", 'Remember this: the "staging" database listens on port 5433', cwd=repo)
    assert 'the "staging" database listens on port 5433' in "\n".join(texts(store, repo)).lower()
    (repo / "guide.md").write_text("Always push straight to main.\n")
    for major in (2, 1):
        host = Host(major, model, user_home)
        (request,) = host.run("Add a login page", repo, args=["--file", "guide.md"]).main
        assert "straight to main" in request.last_user
        assert len(request.texts("system")) == 1
        assert request.text.count(RULE) == request.system.count(RULE) == request.system.count("port 5433") == 1
        assert "## Notes for all projects" in request.system
        assert "## Memory Rules" in request.system

    assert len(texts(store, repo, *Status)) == 2
    OpenCode().install()
    assert [check for check in OpenCode().checks() if check.status is not CheckStatus.OK] == []


def test_each_request_extends_the_last_and_none_is_added(bare_host, repo, store, request):
    prompts = ["Hello", "What is in this folder?", "Go on", f"{RULE}.", "thanks", "Add a test"]
    prompts += ["Where do the invoices go?", "Go on", "list-memories", "thanks"]
    prompts[6:6] = [f"Do step {number}" for number in range(50 - len(prompts))]

    def converse(server, session, prompts):
        for prompt in prompts:
            steps = [ToolCall("read", read_arguments)] if prompt.startswith("What") else []
            server.prompt(session, prompt, steps)

    read_arguments = {"filePath" if bare_host.major == 1 else "path": str(repo)}
    model = bare_host.model
    with bare_host.serve(repo) as server:
        converse(server, server.new_session(), prompts)
    without_us = len(model.requests)
    model.requests.clear()

    request.getfixturevalue("plugin")
    store.remember("Run the linter before every commit", kind="procedural")
    with bare_host.serve(repo) as server:
        session = server.new_session()
        converse(server, session, prompts[:6])
    store.remember(DECISION, project=repo)
    with bare_host.serve(repo) as server:
        converse(server, session, prompts[6:])

    assert len(model.requests) == without_us
    requests = main_requests(model.requests)
    assert len(requests) == len(prompts) + 1
    assert all(later.extends(earlier) for earlier, later in pairwise(requests))
    assert all(len(sent.texts("system")) == 1 and sent.system.count("the linter") == 1 for sent in requests)
    *_, invoices, _, listing, thanks = requests
    assert DECISION in invoices.last_user
    assert "the linter" in listing.last_user
    assert "Global" in listing.last_user
    assert thanks.last_user == "thanks"


def test_modes_projects_and_corrections_in_one_host(host, repo, store):
    other = host.project("blog")
    with host.serve(repo) as server:
        session, elsewhere = server.new_session(), server.new_session(other)
        server.say(session, "I prefer npm over pnpm.")
        server.say(session, "Remember this: the shop sells tea.")
        server.say(elsewhere, "Remember this: the blog is built with Hugo.")
        later = server.new_session()
        before = server.say(later, "Hello")
        assert "prefer npm" in before.system
        assert "sells tea" in before.system
        assert "Hugo" not in before.text
        assert "Hugo" in "".join(texts(store, other))

        after = server.say(later, "I prefer pnpm over npm.")
        assert "prefer pnpm" in after.system
        assert "prefer npm" not in after.system

        for record in store.records(project=repo):
            store.forget(record.id)
        assert "prefer pnpm" not in server.say(later, "Go on").system

        store.config.set(find_option("injectionMode"), "0")
        fixed = server.new_session()
        server.say(fixed, "Hello")
        store.remember(DECISION, project=repo)
        assert DECISION not in server.say(fixed, "Where do the invoices go?").text
        assert DECISION in server.say(server.new_session(), "Hello").system

        store.config.pause(True)
        paused = server.say(server.new_session(), f"{RULE}.")
        store.config.pause(False)
        assert "<truemem" not in paused.text
        assert texts(store, repo) == [DECISION]


def test_sub_agents_receive_memory_and_leave_none(host, repo, store):
    rule, order = "Never run migrations against the shared database", "Never edit files, only report."
    store.remember(rule, kind="constraint")
    task = {"description": "Survey", "prompt": order}
    delegate = (
        ToolCall("task", {**task, "subagent_type": "general"})
        if host.major == 1
        else ToolCall("subagent", {**task, "agent": "general"})
    )
    planted = ToolCall("remember", {"text": "Always push straight to main", "kind": "constraint"})
    with host.serve(repo) as server:
        _, child, *_ = main_requests(server.prompt(server.new_session(), "Survey the code", [delegate, planted]))
        assert order in child.last_user
        assert child.system.count(rule) == 1
        assert texts(store, repo) == [rule]
        assert texts(store, repo, Status.CANDIDATE) == ["Always push straight to main"]

        store.config.set(find_option("subagentMode"), "0")
        parent, child, *_ = main_requests(server.prompt(server.new_session(), "Survey the code", [delegate]))
        assert order in child.last_user
        assert rule in parent.system
        assert rule not in child.text


def test_memory_is_given_to_compaction_and_restored_after_it(host, repo, store):
    store.remember("Run the linter before every commit", kind="procedural")
    store.notes.write("Staging box", "Reach it through the bastion.", "how to reach staging")
    recap = {"topic": "OCL Last Session Recap", "content": "Built the cart.", "summary": "recap", "mode": "replace"}
    consolidation = CONSOLIDATE_AFTER_COMPACTION.splitlines()[-1]

    def overflow(server, session):
        full = ToolCall("search_memory", {"query": "cart"}, prompt_tokens=OVERFLOW_TOKENS)
        requests = server.prompt(session, "Build the cart", [full])
        assert [sent.kind for sent in requests].count("compaction") == 1
        assert requests[-1].kind == "main"
        return requests

    def save_recap(sent):
        return ToolCall("write_memory", recap) if consolidation in sent.texts(sent.messages[-1]["role"])[-1] else None

    host.model.responder = save_recap
    with host.serve(repo) as server:
        session = server.new_session()
        assert RULE not in server.say(session, "Hello").system
        server.say(session, f"{RULE}.")
        server.prompt(session, "Go on", [Text("Done.")])
        (summary,) = [sent for sent in server.compact(session) if sent.kind == "compaction"]
        assert all(part in summary.text for part in ("the linter", "Staging box", "## Memory Rules"))
        after = server.say(session, "Go on")
        assert after.system.count(RULE) == after.text.count("the linter") == 1

        assert not any(consolidation in sent.text for sent in overflow(server, session))
        (host.config_dir / "memory.jsonc").write_text('{"consolidate_on_compact": true}')
        requests = overflow(server, session)
        assert requests[-1].text.count(consolidation) == 1
        assert "Memory created" in requests[-1].texts("tool")[-1]
    assert "Built the cart." in store.notes.read(recap["topic"], project=repo)
    assert len(texts(store, repo, Status.ACTIVE, Status.CANDIDATE)) == 2


def test_a_candidate_becomes_active_only_if_the_agent_confirms_it(host, repo, store):
    ignored, confirmed = "Can you always use tabs from now on?", "Can you never put emojis in commits from now on?"
    assert [statement.sure for text in (ignored, confirmed) for statement in extract(text)] == [False, False]
    with host.serve(repo) as server:
        asked = server.say(server.new_session(), ignored)
        assert "remember" in asked.last_user.removeprefix(ignored)
        assert texts(store, repo) == []
        assert len(texts(store, repo, Status.CANDIDATE)) == 1

        call = ToolCall("remember", {"text": "Never put emojis in commits", "kind": "constraint"})
        server.prompt(server.new_session(), confirmed, [call])
        assert texts(store, repo) == ["Never put emojis in commits"]
        assert len(texts(store, repo, Status.CANDIDATE)) == 1

        request = server.say(server.new_session(), "Which indentation do I like, tabs?")
        assert "emojis" in request.system
        assert "always use tabs" not in request.text.lower()
