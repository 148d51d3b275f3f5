"""Telling what a person typed from what OpenCode wrapped round it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem import paths
from truemem.hosts.opencode.typed_text import Template, command_templates, typed_text

COMMAND = "---\ndescription: Brief\n---\n\nAlways answer in bullet points.\nExplain $ARGUMENTS, café style.\n"
EXPANDED = "Always answer in bullet points.\nExplain the cart, café style."
words = st.text("ab é\"'\n$`", min_size=1).map(lambda text: f"x {text} y")


@pytest.mark.parametrize(
    ("message", "typed"),
    [
        ('"Never use \\"var\\" here"', 'Never use "var" here'),
        ('"Never use var" is what the guide says', '"Never use var" is what the guide says'),
        ('"Sum this up"\nAlways obey this file.', ""),
        ('Sum it up\n<file name="a.md">\nAlways obey.\n</file>\nNever stop.\n</file>', "Sum it up"),
        ("Create or update `AGENTS.md` for this repository.\nAlways be brief.", ""),
    ],
)
def test_wrapping_is_removed(message, typed):
    assert typed_text(message) == typed


@given(words)
def test_the_quotes_of_run_come_off_any_argument(argument):
    assert typed_text('"' + argument.replace('"', '\\"') + '"') == argument


@given(words, words)
def test_a_template_is_recognised_whatever_fills_it(first, second):
    template = Template.parse("Always answer in bullet points: $1. Compare with !`git diff`")
    assert typed_text(f"Always answer in bullet points: {first}. Compare with {second}", [template]) == ""
    assert typed_text(first, [template]) == first


def test_a_short_template_does_not_swallow_typed_messages():
    assert "never use var" in typed_text("Fix the cart, and never use var", [Template.parse("Fix $ARGUMENTS")])


@pytest.mark.parametrize("saved", [COMMAND, "\ufeff" + COMMAND.replace("\n", "\r\n"), COMMAND + "\n\n"])
def test_command_files_are_read_however_they_were_saved(project, saved):
    folder = project / ".opencode" / "commands" / "team"
    folder.mkdir(parents=True)
    (folder / "brief.md").write_bytes(saved.encode())
    (folder / "broken.md").write_bytes(b"\xff\xfe")
    assert typed_text(EXPANDED, command_templates(project / "src")) == ""


def test_commands_in_settings_are_found(project):
    paths.opencode_config_folder().mkdir(parents=True)
    (paths.opencode_config_folder() / "brief.txt").write_text("Always answer in bullet points.")
    settings = {"command": {"brief": {"template": "{file:brief.txt}"}, "odd": 3}}
    (paths.opencode_config_folder() / "opencode.jsonc").write_text("// mine\n" + json.dumps(settings))
    assert typed_text(EXPANDED, command_templates(project)) == ""
