"""`truemem notes`."""

from dataclasses import asdict
from pathlib import Path

import click

from truemem.cli.common import decode_input, echo_json, json_option, open_engine, project_option, scope_option, warn
from truemem.errors import InputError
from truemem.notes.topic import MAX_NOTE_BYTES, TOO_LARGE
from truemem.text.display import safe


@click.group()
def notes() -> None:
    """Read and write Markdown notes, the topics listed in MEMORY.md.

    TOPIC is a note's name or file name. Except in `write`, a part of just one will do. A note is for
    all projects, unless it was written with `--scope project`.

    \b
    Examples:
      truemem notes write "Office VPN" "WireGuard, UDP 51820." --summary "How to connect"
      truemem notes show vpn
    """


@notes.command("list")
@project_option
@json_option
def list_notes(project: Path, as_json: bool) -> None:
    """List every topic, with its date and flags.

    \b
    Example:
      truemem notes list --json
    """
    with open_engine() as engine:
        found = engine.notes.list(project=project)
        for problem in engine.notes_context_in(project).problems():
            warn(problem)
    if as_json:
        echo_json([asdict(note) for note in found])
        return
    for note in found:
        flags = (" [pin]" if note.pinned else "") + (" [stale?]" if note.stale else "")
        summary = f" -- {note.summary}" if note.summary else ""
        _echo(f"{(note.date or 'undated'):10.10}  {note.name} ({note.file}){flags}{summary}")
    if not found:
        click.echo("No notes yet. `truemem notes write` adds one.", err=True)


@notes.command()
@click.argument("topic")
@project_option
@json_option
def show(topic: str, project: Path, as_json: bool) -> None:
    """Print a topic's body.

    \b
    Example:
      truemem notes show "Office VPN"
    """
    with open_engine() as engine:
        note, body = engine.notebook_in(project).open(topic)
    if as_json:
        echo_json({**asdict(note), "body": body})
    else:
        _echo(body)


@notes.command()
@click.argument("topic")
@click.argument("content", default="-")
@click.option("--summary", required=True, metavar="TEXT", help="The one line that the index shows.")
@click.option("--replace", is_flag=True, help="Replace the body instead of adding a dated section.")
@click.option("--pin", "pinned", is_flag=True, help="Pin the topic too.")
@scope_option
@project_option
def write(
    topic: str, content: str, summary: str, replace: bool, pinned: bool, scope: str | None, project: Path
) -> None:
    """Create a topic, or add to it. Without CONTENT, read standard input.

    \b
    Examples:
      truemem notes write "Office VPN" "WireGuard, UDP 51820." --summary "How to connect"
      truemem notes write Release --scope project --summary "Release steps" --replace < release.md
      truemem notes write Release --summary "Release steps" -- "- text that starts with a dash"
    """
    if content == "-":
        content = _standard_input()
    mode = "replace" if replace else "append"
    with open_engine() as engine:
        _echo(engine.notes.write(topic, content, summary, pinned, mode, scope=scope, project=project))


@notes.command()
@click.argument("topic")
@project_option
def pin(topic: str, project: Path) -> None:
    """Pin a topic. It is then shown first over the cap, never goes stale and cannot be removed.

    \b
    Example:
      truemem notes pin vpn
    """
    with open_engine() as engine:
        _echo(engine.notes.pin(topic, project=project))


@notes.command()
@click.argument("topic")
@project_option
def unpin(topic: str, project: Path) -> None:
    """Take the pin off a topic.

    \b
    Example:
      truemem notes unpin vpn
    """
    with open_engine() as engine:
        _echo(engine.notes.pin(topic, False, project=project))


@notes.command()
@click.argument("topic")
@project_option
def remove(topic: str, project: Path) -> None:
    """Drop a topic from the index. Its file stays.

    \b
    Example:
      truemem notes remove "Office VPN"
    """
    with open_engine() as engine:
        _echo(engine.notes.remove(topic, project=project))


@notes.command()
@project_option
def repair(project: Path) -> None:
    """Index unlisted topic files. Those that were removed on purpose stay out.

    \b
    Example:
      truemem notes repair
    """
    with open_engine() as engine:
        _echo(engine.notes.repair(project=project))


def _standard_input() -> str:
    with click.open_file("-", "rb") as stream:
        if stream.isatty():
            click.echo("Type the note, then Ctrl-D (Ctrl-Z and Enter on Windows).", err=True)
        data: bytes = stream.read(MAX_NOTE_BYTES + 1)
    if len(data) > MAX_NOTE_BYTES:
        raise InputError(TOO_LARGE)
    return decode_input(data)


def _echo(text: str) -> None:
    click.echo(safe(text))
