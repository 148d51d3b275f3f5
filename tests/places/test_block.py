"""What gets into a full block, and what the host sends by itself."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.hook_host import HookHost
from support.stores import insert_rows, repository, sql

from truemem.context.selection import choose_block
from truemem.models import Kind, Record, Status, Store

ENV = "Never commit .env files"


def test_a_twenty_first_rule_pushes_out_one_and_not_the_dangerous_ban(memory, sent, clock, project):
    memory.remember(ENV)
    for number in range(20):
        assert len(sent(project)) == number + 1
        clock.advance(days=1)
        memory.remember(f"Never import module m{number}x from package p{number}y")
    standing = memory.context("hi", project=project, session="s").standing
    assert (len(sent(project)), "1 more is left out" in standing) == (20, True)
    assert standing.index(ENV) < standing.index("Never import")


@pytest.mark.parametrize(
    "ban", [ENV, "Lösche niemals die Datenbank", "本番データを消さないで", "Никогда не удаляй ветки"]
)
def test_a_weak_dangerous_ban_is_found_among_many_strong_rules(memory, sent, home, project, ban):
    memory.memories()
    insert_rows(home, [ban], kind="constraint", strength=0.1)
    insert_rows(home, [f"Never import m{number}" for number in range(300)], kind="constraint", strength=0.9)
    sql(home, "UPDATE memory_units SET importance = strength, created_at = iif(strength > 0.5, '2026-05-31', '2026')")
    assert ban in sent(project)


def record(number, kind, is_global, strength, is_pinned, is_dangerous):
    at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)
    text, project = "Never delete it" if is_dangerous else "Be brief", None if is_global else "/shop"
    plain = Record(str(number), text, kind, project, Store.STM, Status.ACTIVE, None, at, at, at, at, 0.5, 0.5, 0.5)
    return plain._replace(strength=strength, pinned=is_pinned)


RARELY = st.sampled_from([False] * 5 + [True])
TRAITS = st.tuples(st.sampled_from(Kind), st.booleans(), st.floats(0, 1), RARELY, RARELY)


@given(traits=st.lists(TRAITS, min_size=12, max_size=40), slots=st.integers(1, 14))
def test_one_more_memory_pushes_out_at_most_one_and_each_scope_has_its_share(traits, slots):
    pool, before = [], set()
    for number, each in enumerate(traits):
        pool.append(record(number, *each))
        block = [choice.record for choice in choose_block(pool, slots)]
        assert len(block) == min(slots, len(pool))
        assert len(before - {member.id for member in block}) <= 1
        before = {member.id for member in block}
        for scope in ("global", "project") if slots > 1 and not any(r.pinned for r in pool) else ():
            assert sum(r.scope == scope for r in block) >= min(0.3 * slots, sum(r.scope == scope for r in pool))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_what_agents_md_says_is_left_out(memory, sent, project, newline):
    said = ["Always use pnpm", "Never commit generated files.", "Run the linter before each commit", "Never use var"]
    unsaid = ["Never use ===", "Always use tabs", "Never use eval", "Prefer small functions"]
    for text in (*said, *unsaid):
        memory.remember(text, kind="constraint", scope="project", project=repository(project))
    lines = [
        "\ufeff# Rules", "", "- Always use `pnpm`.", "- **Never** commit generated", "  files. Ask if in doubt.",
        "1. RUN THE LINTER BEFORE EACH COMMIT", "", "Be kind. Never use var!", "- Never use ==",
        "- In Makefiles, always use tabs.", "<!-- Never use eval -->", "```", "Prefer small functions", "```",
    ]  # fmt: skip
    (project / "AGENTS.md").write_bytes(newline.join(lines).encode())
    (project / "src").mkdir()
    assert sent(project / "src", "should I use pnpm or var?") == sorted(unsaid)
    assert "left out" not in memory.context("hi", project=project, session="s").standing
    assert memory.search("pnpm", project=project)


def test_many_imported_rules_do_not_crowd_out_the_others(memory, sent, home, project):
    memory.remember("Never use var")
    rules = [f"Never import m{number}" for number in range(200)]
    insert_rows(home, rules, kind="constraint", strength=0.99)
    sql(home, "UPDATE memory_units SET created_at = '2020-01-01' WHERE summary LIKE '%var'")
    (project / "CLAUDE.md").write_text("".join(f"- {rule}\n" for rule in rules))
    assert sent(project) == ["Never use var"]


def test_only_the_file_that_a_host_sends_counts(memory, project):
    for name, rule in (("AGENTS.md", "Never use var"), ("CLAUDE.md", "Never use eval")):
        memory.remember(rule)
        (project / name).write_text(f"- {rule}\n")

    def rules_sent(host, session):
        block = HookHost(host, project, session).start()
        return [word for word in ("var", "eval") if f"Never use {word}" in block]

    assert (rules_sent("claude-code", "a"), rules_sent("codex", "b")) == (["var"], ["eval"])
    (project / "CLAUDE.md").write_text("@AGENTS.md\n")
    assert rules_sent("claude-code", "c") == ["eval"]


def test_a_rule_that_the_file_limits_or_cancels_is_still_sent(memory, sent, project):
    limited = ["Always use tabs", "Never use eval", "Never use var"]
    for text in (*limited, "Always use pnpm", "Never skip tests"):
        memory.remember(text)
    lines = [
        "# Shop", "## Code style", "In Makefiles:", "", "- Always use tabs", "", "Always use pnpm.",
        "## Only in legacy/", "### Style", "- Never use var", "## Old rules, no longer valid", "- Never use eval",
        "## Testing instructions", "Follow these rules:", "- Never skip tests",
    ]  # fmt: skip
    (project / "AGENTS.md").write_text("\n".join(lines))
    assert sent(project) == limited
