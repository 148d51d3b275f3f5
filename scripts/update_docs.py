"""Rewrites the parts of the manual that are made from the code: the commands, the tools and the settings."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import click

from truemem.cli.main import COMMANDS, cli
from truemem.config import OPTIONS
from truemem.hosts.tools import TOOLS

DOCS = Path(__file__).resolve().parents[1] / "docs"


def table(*rows: tuple[str, ...]) -> list[str]:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return [lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]


def settings() -> list[str]:
    rows = (
        (
            f"`{option.key}`",
            f"`{option.variable}`" if option.variable else "",
            f"`{json.dumps(option.default)}`",
            option.meaning,
        )
        for option in OPTIONS
    )
    return table(("Key", "Variable", "Default", "Meaning"), *rows)


def tools() -> list[str]:
    rows = []
    for tool in TOOLS:
        names = (name + "?" * (name not in tool.schema["required"]) for name in tool.schema["properties"])
        rows.append((f"`{tool.name}({', '.join(names)})`", tool.description))
    return table(("Tool", "What the agent is told"), *rows)


def commands() -> list[str]:
    root, rows = click.Context(cli, info_name="truemem"), []
    for group in dict.fromkeys(entry.group for entry in COMMANDS.values() if entry.group):
        for name, entry in COMMANDS.items():
            if entry.group == group:
                rows += _described(root, name, entry.summary)
    return table(("`truemem`", "Does", "Options"), *rows)


def _described(parent: click.Context, name: str, summary: str = "") -> Iterator[tuple[str, str, str]]:
    """A row for the command, and one for each of its subcommands."""
    assert isinstance(parent.command, click.Group)
    command = parent.command.get_command(parent, name)
    assert command is not None
    context = click.Context(command, parent, name)
    arguments = [piece for piece in command.collect_usage_pieces(context)[1:] if "COMMAND" not in piece]
    usage = " ".join([*context.command_path.split()[1:], *arguments])
    flags = [max(each.opts, key=len) for each in command.params if isinstance(each, click.Option) and not each.hidden]
    summary = summary or command.get_short_help_str(limit=120).rstrip(".")
    yield f"`{usage}`", summary, " ".join(f"`{flag}`" for flag in flags)
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _described(context, child)


def updated(text: str) -> str:
    parts = {"settings": settings, "tools": tools, "commands": commands}

    def fill(found: re.Match[str]) -> str:
        return "\n".join([f"<!-- {found[1]} -->", *parts[found[1]](), "<!-- end -->"])

    return re.sub(rf"<!-- ({'|'.join(parts)}) -->.*?<!-- end -->", fill, text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        if (text := updated(before := page.read_text("utf-8"))) != before:
            page.write_text(text, "utf-8")
