"""Junk is not stored, and cutting never changes what a statement means."""

import pytest

from truemem.capture import extract


def stored(text):
    return [statement.text for statement in extract(text) if statement.sure]


@pytest.mark.parametrize(
    "text",
    [
        "I hate you, you are useless",
        "add a retry to the uploader. remember to also bump the version file",
        "Refused to load the script because it violates the policy.\nNever allow a domain that you don't control.\n"
        "Learn more",
        "All new endpoints must return JSON",
        "You should be using the logger",
        "I want every commit signed",
        "You can forget that I prefer tabs.",
        "I prefer the blue version you made earlier",
        "Always use tabs. Just kidding.",
        "The blog post says this. Never use ORMs.",
        "你总是把代码改坏",
    ],
)
def test_what_does_not_say_that_it_lasts_is_not_stored(text):
    assert stored(text) == []


def test_a_reminder_inside_a_task_is_a_candidate_unless_it_says_that_it_lasts():
    task = "Add a retry to the uploader. Remember to"
    assert [found.sure for found in extract(f"{task} bump the version")] == [False]
    assert stored(f"{task} always bump the version") == ["always bump the version"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            "Remember this:\nNever do any of these:\n- force-push to main\n- skip the hooks",
            ["Never do any of these: force-push to main", "Never do any of these: skip the hooks"],
        ),
        ("Remember this: things to avoid\n- force-push to main", ["things to avoid: force-push to main"]),
        (
            "Remember this:\n## Frontend\n- Use Vitest\n\n## Backend\n- Use Jest\n  - except in legacy code",
            ["Frontend: Use Vitest", "Backend: Use Jest: except in legacy code"],
        ),
        ("Remember these rules:\n1. never use var\n2. always use pnpm", ["never use var", "always use pnpm"]),
        (
            "Remember this: to reset the dev db:\n1. stop the app\n2. drop the database\n3. start the app",
            ["to reset the dev db:\n1. stop the app\n2. drop the database\n3. start the app"],
        ),
        ("Remember this:\n1) bump\n2) tag\n\nNow fix the build", ["1. bump\n2. tag"]),
        ("Remember that the tests are run with\n`make check-all`", ["the tests are run with `make check-all`"]),
        ("Remember that the tests are run with\nmake check-all", ["the tests are run with make check-all"]),
        ("Remember that tests run like this:\n\n```sh\nmake check\n```", ["tests run like this: `make check`"]),
        ("Always lint first, with:\n```\nruff check .\n```", ["Always lint first, with: `ruff check .`"]),
        (
            "never edit packages/gen by hand, its generated. run make gen",
            ["never edit packages/gen by hand, its generated. run make gen"],
        ),
        ("Never use mocks. Except for the clock. Fix the header.", ["Never use mocks. Except for the clock."]),
        ("Never use var. Always use pnpm.", ["Never use var.", "Always use pnpm."]),
        ("In the Makefiles:\n- always use tabs", ["In the Makefiles: always use tabs"]),
        ("In tests:\nAlways mock the network.", ["In tests: Always mock the network."]),
        ("On Windows only:\n- never use symlinks", ["On Windows only: never use symlinks"]),
        ("For Python files only. Always use single quotes.", ["For Python files only: Always use single quotes."]),
        ("Always use tabs. I mean in Go files.", ["Always use tabs. I mean in Go files."]),
        ("Remember this:\nForbidden\nforce-push\ndelete tags", ["Forbidden\nforce-push\ndelete tags"]),
        (
            "Remember this:\n- push to main\n- skip the tests\nNever do either of those.",
            ["- push to main\n- skip the tests\nNever do either of those."],
        ),
        ("Remember this:\nDON'T\n- use eval\nDO\n- use JSON.parse", ["DON'T: use eval", "use JSON.parse"]),
        ("Remember this: to deploy\nfirst build it\nthen push it", ["to deploy\nfirst build it then push it"]),
        ("Remember that to reset, stop the app. Then start it.", ["to reset, stop the app. Then start it."]),
        ("Remember that staging is flaky. If it hangs, restart it.", ["staging is flaky. If it hangs, restart it."]),
        ("Remember these steps:\n1. bump\n2. tag", ["these steps:\n1. bump\n2. tag"]),
        ("Remember the deploy command: make ship", ["the deploy command: make ship"]),
        ("Remember that Error: ECONNREFUSED means the db is down", ["Error: ECONNREFUSED means the db is down"]),
        ("From now on:\n- never use var", ["never use var"]),
    ],
)
def test_a_statement_keeps_its_heading_steps_command_and_remedy(text, kept, newline):
    assert stored(text.replace("\n", newline)) == kept


def test_a_condition_stays_with_its_rule_when_the_task_is_cut():
    found = extract("fix the flaky test, and if a test fails in CI, always rerun it locally")
    assert [statement.text for statement in found] == ["if a test fails in CI, always rerun it locally"]
