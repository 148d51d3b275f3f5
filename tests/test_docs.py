import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

from truemem.cli.main import COMMANDS, cli

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)


@pytest.mark.parametrize("name", ["commands.md", "settings.md"])
def test_the_references_are_current(name):
    """Run `python scripts/update_docs.py` if this fails."""
    text = (ROOT / "docs" / name).read_text("utf-8")
    assert "<!-- end -->" in text
    assert runpy.run_path(str(ROOT / "scripts" / "update_docs.py"))["updated"](text) == text


@pytest.mark.parametrize("name", [name for name, entry in COMMANDS.items() if entry.group])
def test_each_command_has_help_with_an_example(name):
    assert f"truemem {name}" in cli.get_command(click.Context(cli), name).help


@each_page
def test_the_commands_and_flags_that_a_page_names_exist(page):
    for line in re.findall(r"(?:`|^ *|&& )truemem ([a-z][^`#\n&|>]*)(?=`| +#| &&| [|>]|$)", _code(page), re.MULTILINE):
        context, words = click.Context(cli), shlex.split(line)
        while isinstance(context.command, click.Group) and words and words[0].isalpha() and words[0].islower():
            command = context.command.get_command(context, words.pop(0))
            assert command, f"truemem {line}"
            context = click.Context(command, context)
        flags = {flag for parameter in context.command.get_params(context) for flag in parameter.opts}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= flags, f"truemem {line}"


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`|^    .*?$", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_python_example_runs(project, monkeypatch):
    monkeypatch.chdir(project)
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python-api.md").read_text("utf-8"), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["context"].memories


def _code(page):
    """The fenced blocks and code spans, each on lines of its own."""
    text = page.read_text("utf-8")
    return "\n".join([*re.findall(r"```sh\n(.*?)```", text, re.DOTALL), *re.findall(r"`truemem [^`\n]*`", text)])
