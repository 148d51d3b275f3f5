"""A short standing statement typed as a whole message is stored, whatever it names."""

import pytest

from truemem.capture import extract

NAMES = ["zebra", "Quillfish", "frobnik", "marmalade", "Vexor"]
FORMS = [
    "Never use {}",
    "Never use the {} library",
    "never import {} directly",
    "Never commit {} files.",
    "Never touch the {} folder",
    "Never call the {} API from tests",
    "Never deploy {} on Fridays",
    "Never log {} tokens",
    "Always use {}",
    "Always use the {} client for requests.",
    "always run {} before committing",
    "Always pin the {} version",
    "Always validate {} input",
    "Always write tests for {} modules",
    "I prefer {}",
    "I prefer {} over npm",
    "I prefer {} to gadgets.",
    "We decided to use {}",
    "We decided to drop {}",
    "We decided to keep {} in the monorepo",
    "We deploy with {}",
    "We use {} for billing",
    "From now on use {}",
    "From now on, format everything with {}",
    "Don't ever use {}",
]


@pytest.mark.parametrize("form", FORMS)
def test_a_plain_statement_is_stored(form):
    texts = [form.format(name) for name in NAMES]
    assert [s.text for text in texts for s in extract(text) if s.sure] == texts


@pytest.mark.parametrize(
    "setting",
    [
        "I want to add a sync feature. {}",
        "## Goal\nSpeed up the sync.\n## Limits\n{}",
        "Here is the feedback from the reviewer. {}",
        "Write a system prompt for the bot. {}",
    ],
)
def test_a_rule_inside_a_brief_for_one_job_is_a_candidate_unless_it_says_that_it_lasts(setting):
    def sure(rule):
        return [s.sure for s in extract(setting.format(rule)) if s.text.endswith(rule)]

    assert sure("Never use default exports.") == [False]
    assert sure("From now on never use default exports.") == [True]


def test_a_rule_counts_for_more_after_a_complaint_than_after_an_order():
    rule = "Don't leave commented out code around."
    complaint, order = (
        next(s.confidence for s in extract(f"{opening} {rule}") if s.text == rule)
        for opening in ("You forgot again.", "Refactor the parser.")
    )
    assert complaint > order


def test_a_rule_is_cut_from_a_long_story_before_it():
    story = "I went over the branch on the train home and there were prints in nearly all of the handlers"
    assert [s.text for s in extract(f"{story}, never use print") if s.sure] == ["never use print"]


def test_a_preference_and_a_procedure_in_one_sentence_are_two_statements():
    found = extract("I prefer zebrafish over npm, and always run tests before commit.")
    assert [(s.kind, s.sure) for s in found] == [("preference", True), ("procedural", True)]


def test_the_users_own_earlier_words_are_not_a_quotation():
    assert [s.text for s in extract("As I said, never use default exports") if s.sure] == ["never use default exports"]


@pytest.mark.parametrize("form", ["can you always use tabs in the {} modules?", "Could you never touch the {} list?"])
def test_a_plain_rule_put_as_a_question_is_a_candidate(form):
    assert [s.sure for name in NAMES for s in extract(form.format(name))] == [False] * len(NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "actually staging DB is on port 6543 now",
        "The staging database is on port 6543 now.",
        "the default branch is now trunk",
        "docs moved to Quillfish",
        "The API no longer uses Vexor",
        "Actually, the region is eu-north-1",
        "Yesterday we fixed the double charge bug",
    ],
)
def test_a_terse_correction_or_event_is_stored(text):
    assert [s.sure for s in extract(text)] == [True]


@pytest.mark.parametrize("text", ["actually the mascot is a zebra now", "marmalade is now the name of our frobnik"])
def test_a_correction_of_anything_else_is_at_least_a_candidate(text):
    assert extract(text)


@pytest.mark.parametrize(
    "text", ["the server is running now", "staging is down now", "the page is now blank", "the API no longer responds"]
)
def test_a_passing_state_is_not_a_correction(text):
    assert not any(s.sure for s in extract(text))


def test_a_cue_cut_from_its_question_is_no_candidate():
    assert "From now on" not in [s.text for s in extract("From now on, can you never put emojis in commits?")]
