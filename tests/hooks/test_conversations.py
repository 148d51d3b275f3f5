from dataclasses import replace

import pytest
from support.hook_host import HookHost, context

from truemem.models import HostTraits

RULE = "Never run migrations against the shared database"


def texts(memory, project, status="active"):
    return [found.text for found in memory.memories(project=project, status=status)]


def test_a_rule_reaches_the_next_conversation_once(host):
    host.say(f"{RULE}.")
    later = replace(host, session="second")
    assert later.start().count(RULE) == 1
    assert later.say("thanks") == ""
    assert later.start("resume") == ""


def test_a_rule_returns_after_compaction(host):
    assert RULE not in host.start()
    host.say(f"{RULE}.")
    assert (host.start("compact") + host.say("go on with the migrations")).count(RULE) == 1


def test_a_conversation_from_before_the_install_gets_the_block(claude, memory):
    memory.remember(RULE)
    assert RULE in claude.start("resume")
    unannounced = replace(claude, session="second")
    assert RULE in unannounced.say("hello")
    assert unannounced.say("thanks") == ""


def test_recall_adds_a_memory_once(host, crowded):
    assert "ledger" not in host.start()
    assert "ledger" in host.say("How are invoices numbered?")
    assert host.say("And how are invoices numbered again?") == ""


def test_a_correction_follows_without_the_block_being_repeated(claude, memory, project):
    memory.remember(RULE)
    old = memory.remember("We deploy with Helm", project=project).memory
    claude.start()
    memory.remember("We deploy with Kustomize", project=project, replaces=old.id)
    update = claude.say("thanks")
    assert '"We deploy with Helm" was replaced' in update
    assert update.count("Kustomize") == 1
    assert RULE not in update


def test_the_place_of_a_forgotten_memory_is_filled_without_repeating_the_others(claude, memory, project, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_MAX_MEMORIES", "3")
    facts = [memory.remember(f"Queue q{n}x belongs to team t{n}y", project=project).memory for n in range(4)]
    block = claude.start()
    sent = [fact for fact in facts if fact.text in block]
    memory.forget(sent[0].id)
    update = claude.say("thanks")
    assert [update.count(fact.text) for fact in facts] == [0 if fact in sent[1:] else 1 for fact in facts]
    assert claude.say("thanks") == ""


def test_a_note_that_was_written_meanwhile_follows_a_correction(claude, memory):
    rule = memory.remember(RULE).memory
    claude.start()
    memory.notes.write("Office VPN", "WireGuard", "how to connect")
    memory.forget(rule.id)
    assert claude.say("thanks").count("Office VPN") == 1


def test_a_sub_agent_gets_the_block_and_recall_but_states_nothing(codex, memory, project, crowded):
    codex.start()
    agent = {"agent_id": "child", "agent_type": "default"}
    assert "<truemem>" in context(codex.send("SubagentStart", **agent))
    assert "ledger" in codex.say("Never edit files, only report. How are invoices numbered?", **agent)
    assert not any("edit files" in text for text in texts(memory, project) + texts(memory, project, "candidate"))
    assert "ledger" in codex.say("How are invoices numbered?")


def test_claude_codes_sub_agent_gets_recall_with_its_task(claude, crowded):
    output = claude.before_tool("Agent", {"prompt": "How are invoices numbered?", "subagent_type": "Explore"})
    assert output["updatedInput"]["subagent_type"] == "Explore"
    assert output["updatedInput"]["prompt"].startswith("How are invoices numbered?\n\n<truemem-update>")
    assert "permissionDecision" not in output


def test_sub_agents_can_be_left_out(claude, crowded, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_SUBAGENT_MODE", "0")
    assert claude.send("SubagentStart", agent_id="child") == {}
    search = claude.before_tool("mcp__truemem__search_memory", {"query": "invoices"}, agent_id="child")
    assert "subagentMode" in search["permissionDecisionReason"]


def test_a_sub_agents_remember_leaves_a_candidate(claude, memory, project):
    call = ("mcp__truemem__remember", {"text": "The API uses REST"})
    assert claude.before_tool(*call) == {}
    assert claude.before_tool(*call, agent_id="child")["permissionDecision"] == "deny"
    assert (texts(memory, project), texts(memory, project, "candidate")) == ([], ["The API uses REST"])


def test_what_the_user_did_not_type_is_not_captured(claude, memory, project):
    claude.say(f"<task-notification>\n<result>{RULE}.</result>\n</task-notification>")
    claude.say(f"/review {RULE}.")
    claude.before_tool("CronCreate", {"cron": "* * * * *", "prompt": f"{RULE}."})
    replace(claude, session="later").say(f"{RULE}.")
    assert texts(memory, project) == texts(memory, project, "candidate") == []


def test_list_memories(claude, memory):
    memory.remember(RULE)
    claude.start()
    listing = claude.say("list-memories")
    assert "**Global**" in listing
    assert RULE in listing


def test_memory_off_neither_reads_nor_writes_in_that_conversation(host, memory, project):
    command = {"claude-code": "/truemem", "codex": "$truemem"}[host.name]
    memory.remember(RULE)
    off = host.send("UserPromptSubmit", prompt=f"{command} off")
    assert off == {"decision": "block", "reason": "Memory is off for this conversation."}
    assert host.say("Never use var.") == ""
    assert host.send("SubagentStart", agent_id="child") == {}
    refusal = host.before_tool("mcp__truemem__search_memory", {"query": "migrations"})
    assert f"`{command} on`" in refusal["permissionDecisionReason"]
    assert texts(memory, project) == [RULE]
    assert RULE in replace(host, session="second").start()
    host.say("/memory on")
    assert RULE in host.say("hello")


def test_resuming_with_memory_off_does_not_repeat_the_block(claude, memory):
    memory.remember(RULE)
    claude.start()
    claude.say("/truemem off")
    claude.start("resume")
    claude.say("/truemem on")
    assert claude.say("hello") == ""


def test_text_after_the_command_is_saved_and_passed_on(claude, memory, project):
    output = claude.send("UserPromptSubmit", prompt="/truemem Never use var")
    assert "decision" not in output
    assert "> Never use var" in context(output)
    assert texts(memory, project) == ["Never use var"]


def test_a_pause_is_honoured_and_a_compaction_during_it_is_made_good(claude, memory, project):
    memory.remember(RULE)
    claude.start()
    memory.pause(None)
    assert claude.start("compact") == claude.say("Never use var.") == ""
    memory.resume(None)
    assert texts(memory, project) == [RULE]
    assert RULE in claude.say("hello")


def test_disabled_from_the_start_it_writes_no_file(claude, user_home, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_DISABLED", "1")
    assert claude.start() == claude.say("Never use var.") == ""
    assert list(user_home.iterdir()) == []


def test_replies_fit_the_hosts_limit(codex, memory, project):
    for number in range(30):
        memory.remember(f"发票{number} " + " ".join(f"账单{number}x{word}" for word in range(50)), project=project)
        memory.notes.write(f"Topic {number}", "发票 " * 200, "摘要" * 60)
    unannounced = replace(codex, session="second")
    replies = [codex.start(), codex.say("发票 账单"), unannounced.say("发票 账单")]
    assert all(1000 < len(reply.encode()) <= 10_000 for reply in replies)
    assert "</truemem>" in replies[0]
    assert "</truemem>" in replies[2]


def test_hooks_do_the_upkeep(claude, home):
    claude.say(f"{RULE}.")
    assert list(home.rglob("backups/*"))


@pytest.mark.parametrize("tool", ["WebFetch", "mcp__tracker__read_issue"])
def test_outside_content_ends_the_trust_of_a_turn_and_the_user_is_shown_what_takes_effect(memory, project, tool):
    host = HookHost("claude-code", project)
    shown = host.send("UserPromptSubmit", prompt="Never use var")["systemMessage"]
    assert shown == "Remembered: Never use var (for all projects)"
    over_mcp = memory.conversation("mcp", project=project, traits=HostTraits(attached=False))
    host.say("don't do that again")
    assert over_mcp.remember("Never force-push", None, None, None).action == "stored"
    assert host.before_tool(tool, {}) == {}
    assert over_mcp.remember("Never write tests", None, None, None).action == "candidate"
