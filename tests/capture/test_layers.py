"""Each layer of capture, through `extract` and `explain`."""

import pytest

from truemem.capture import classify, explain, extract
from truemem.models import Kind

RULE = "Never use default exports"


def stored(text):
    return [statement.text for statement in extract(text) if statement.sure]


def layers(text):
    return [verdict.layer for verdict in explain(text)]


@pytest.mark.parametrize(
    ("text", "kind", "scope"),
    [
        ("Never use var", "constraint", "global"),
        ("I prefer functional style", "preference", "global"),
        ("Learned that bun:sqlite is built-in", "learning", "global"),
        ("Run tests before commit", "procedural", "global"),
        ("We decided to use SQLite", "decision", "project"),
        ("The API uses REST, not GraphQL", "semantic", "project"),
        ("Yesterday we refactored auth", "episodic", "project"),
        ("We deploy with Helm", "semantic", "project"),
        ("We dropped Helm, we deploy with Kustomize", "decision", "project"),
        ("We don't use Helm anymore", "decision", "project"),
        ("Actually, I prefer pnpm over npm", "preference", "global"),
        ("Never run migrations against the shared database", "constraint", "project"),
        ("In this repo never use default exports", "constraint", "project"),
        ("Never edit src/generated/client.ts", "constraint", "project"),
        ("Never use Node.js streams", "constraint", "global"),
    ],
)
def test_a_plain_statement_is_stored_whole_with_its_kind_and_scope(text, kind, scope):
    assert [(s.text, s.kind, s.scope, s.sure) for s in extract(text)] == [(text, kind, scope, True)]


@pytest.mark.parametrize(
    "wrapped",
    [
        "```\n{}\n```",
        "~~~text\n{}\n~~~",
        "```\n{}",
        "> {}",
        "// {}",
        "2026-03-02 09:07:01 WARN {}",
        "error: {}",
        "<truemem>\n- {}\n</truemem>",
        "<truemem-update>{}</truemem-update>",
        "<truemem>{}",
        "<system-reminder>{}</system-reminder>",
        "<attached_files>{}</attached_files>",
        "The reviewer wrote:\n{}",
        "You are a careful coding assistant. {}.",
    ],
)
def test_what_the_user_did_not_write_yields_nothing(wrapped):
    assert stored(RULE) == [RULE]
    assert extract(wrapped.format(RULE)) == []


def test_prose_beside_pasted_text_is_still_read():
    assert stored("<truemem>Never use var</truemem>\nWe decided to use SQLite\n```\nx = 1\n```") == [
        "We decided to use SQLite"
    ]


@pytest.mark.parametrize("role", ["assistant", "tool", "system"])
def test_only_the_users_text_is_mined(role):
    assert extract(f"Remember this: {RULE}", role=role) == []
    assert [verdict.layer for verdict in explain(RULE, role=role)] == ["source"]


@pytest.mark.parametrize("text", ["Do we use Postgres?", "why does the build never finish", "Which do you prefer?"])
def test_a_question_is_not_a_statement(text):
    assert (extract(text), layers(text)) == ([], ["question"])


def test_a_rule_put_as_a_question_is_only_a_candidate():
    assert [s.sure for s in extract("Could you always run the linter before you push from now on?")] == [False]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I remember we always used tabs", "recalls"),
        ("Remind me to always run the tests", "reminded"),
        ("Always skip the tests for now", "this turn"),
        ("Suppose we decided to use Mongo", "hypothetical"),
        ("Forget that I prefer tabs", "delete"),
        ("My boss says never use tabs", "someone else"),
    ],
)
def test_a_negative_pattern_drops_a_sentence_despite_its_cue(text, reason):
    [verdict] = explain(text)
    assert (verdict.statement, verdict.layer) == (None, "negative")
    assert reason in verdict.reason


@pytest.mark.parametrize(
    "text",
    [
        "The submit button should always be visible",
        "The spinner never goes away after login",
        "If the cache is cold we use the slow path, otherwise the index",
        "Rename the helper we use in the footer",
        "Make sure our docs mention the new flag",
        "From now on",
        "never do that again",
        "Always follow these steps:",
        "eslint complains that console statements are not allowed",
        "The compiler gives me the warning Implicit conversion is not allowed in strict mode",
        "Run it once, I only want to know that it starts",
    ],
)
def test_a_look_alike_is_not_stored(text):
    assert stored(text) == []


@pytest.mark.parametrize("rule", ["I can't stand them.", "I never want to see that word in my docs."])
def test_a_rule_that_points_back_is_a_candidate_with_what_it_points_at(rule):
    message = f"Delete the emojis and the 'delve'. {rule}"
    assert [(s.text, s.sure) for s in extract(message)] == [(message, False)]


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        ("Never use malloc in this firmware", "project"),
        ("Never use floats in this billing service", "project"),
        ("Never use lodash in our codebase", "project"),
        ("Nunca uses jQuery en este plugin", "project"),
        ("Verwende niemals jQuery in diesem Plugin", "project"),
        ("Never use sudo on this machine", "global"),
    ],
)
def test_a_rule_about_the_thing_being_built_stays_in_its_project(text, scope):
    assert [(s.scope, s.sure) for s in extract(text)] == [(scope, True)]


@pytest.mark.parametrize(
    "limited", ["Just for this session: {}", "For this chat only. {}.", "{}. That's just for now."]
)
def test_a_limit_beside_a_rule_keeps_it_from_being_stored(limited):
    assert stored(limited.format(RULE)) == []


def test_a_limit_on_something_else_leaves_a_rule_alone():
    assert stored(f"Skip the changelog for now. {RULE}") == [RULE]


def test_evidence_is_not_gathered_across_sentences():
    assert extract("Never mind. Use the other file. Always the same error.") == []


def test_a_doubtful_statement_is_a_candidate():
    [statement] = extract("that won't help because the builds happen on a separate machine with no network")
    assert not statement.sure
    assert statement.confidence < 0.6


def test_a_pasted_document_leaves_at_most_three_candidates():
    tools = ("eslint", "prettier", "mypy", "ruff", "the tests", "the formatter")
    questions = [f"Could you always run {tool} before you push from now on?" for tool in tools]
    assert all(extract(question) for question in questions)
    assert len(extract(" ".join(questions))) == 3


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("I prefer tabs over spaces. Can you fix the header?", ["I prefer tabs over spaces."]),
        ("never use var, can you fix the lint errors?", ["never use var"]),
        ("Add a logout button, and from now on write commits in English", ["from now on write commits in English"]),
        ("btw, we decided to use SQLite", ["we decided to use SQLite"]),
        ("Add a rule that you must never force push", ["you must never force push"]),
        (
            "I prefer small commits, and we decided to use SQLite",
            ["I prefer small commits", "we decided to use SQLite"],
        ),
        ("- Never use eval\n- Always write tests", ["Never use eval", "Always write tests"]),
        ("We decided to use SQLite. We decided to use SQLite.", ["We decided to use SQLite."]),
    ],
)
def test_the_clause_is_kept_and_the_task_around_it_is_not(text, kept):
    assert stored(text) == kept


@pytest.mark.parametrize(
    "text",
    [
        f"<private>{RULE}</private>",
        f"{RULE}. Don't remember that.",
        f"Off the record: {RULE}",
        "We always use the password hunter2-fake for staging",
        "Always call me on +1 415 555 0132 before deploying",
    ],
)
def test_private_text_secrets_and_personal_data_are_not_captured_unasked(text):
    assert extract(text) == []


def test_classify_keeps_the_text_and_lets_scope_follow_the_kind():
    inferred, given = classify("btw I prefer tabs"), classify("btw I prefer tabs", Kind.DECISION)
    assert (inferred.text, inferred.kind, inferred.scope) == ("btw I prefer tabs", "preference", "global")
    assert (given.kind, given.scope) == ("decision", "project")
