"""The commands that agents run: `truemem mcp`, `hook`, `bridge` and `opencode-tui`."""

import gc
from pathlib import Path
from typing import Any

import click

from truemem.cli.common import echo_json, open_engine, project_option
from truemem.cli.streams import require_open_streams
from truemem.errors import InputError
from truemem.hosts.background import IdleWork
from truemem.hosts.opencode import panel
from truemem.text.display import safe


@click.command()
@click.option(
    "--project",
    default="",
    metavar="FOLDER",
    help="A folder in the project.  [default: the client's first root, or else the current folder]",
)
def mcp(project: str) -> None:
    """Serve the memory tools and the standing block to an MCP client, over stdio.

    With --project, the server's instructions hold the standing block too.

    \b
    Example:
      truemem mcp --project ~/code/shop
    """
    require_open_streams()
    # With no folder open, an editor leaves its ${workspaceFolder} empty or as it is.
    folder = Path(project).expanduser().absolute() if project and not project.startswith("${") else None
    if folder and not folder.is_dir():
        raise InputError(f"--project: {folder} is not a folder")

    # Before the long import, so that the archive has caught up by the first prompt.
    idle_work = IdleWork()
    # A host may send its first request without our tools, and collecting garbage slows the SDK's long import.
    gc.disable()
    from truemem.hosts.mcp_server import serve

    gc.freeze()
    gc.enable()
    serve(folder, idle_work.heard)


@click.command()
@click.argument("host", metavar="HOST")
def hook(host: str) -> None:
    """Answer one hook event, read from stdin. `truemem install` has the agent run this.

    The exit status is always 0, so that no fault can stop a prompt.

    \b
    Example:
      truemem hook claude-code < event.json
    """
    from truemem.hosts import hooks

    hooks.main([host])


@click.command()
def bridge() -> None:
    """Answer the OpenCode plugin's requests, as JSON lines on standard input and output. The plugin starts it.

    \b
    Example:
      echo '{"id": 1, "op": "probe"}' | truemem bridge
    """
    from truemem.hosts.opencode.bridge import main

    main()


@click.group(hidden=True)
@project_option
@click.pass_context
def opencode_tui(context: click.Context, project: Path) -> None:
    """Serve OpenCode's toasts and picker. This is for its TUI plugin alone, and no part of the public interface."""
    context.obj = project


@opencode_tui.command()
@click.option("--host", required=True)
@click.option("--since", type=int)
@click.option("--session", default="")
@click.pass_obj
def news(project: Path, host: str, since: int | None, session: str) -> None:
    """The toasts that are due."""
    with open_engine() as engine:
        _reply(panel.news(engine, project, host=host, since=since, session=session))


@opencode_tui.command()
@click.pass_obj
def menu(project: Path) -> None:
    """The picker's list."""
    with open_engine() as engine:
        _reply(panel.menu(engine, project))


@opencode_tui.command()
@click.argument("verb")
@click.argument("type_", type=click.Choice(["memory", "note"]))
@click.argument("id_")
@click.pass_obj
def act(project: Path, verb: str, type_: str, id_: str) -> None:
    """Carry out a choice."""
    with open_engine(source="picker") as engine:
        _reply(panel.act(engine, project, verb, type_, id_))


def _reply(value: panel.Json) -> None:
    echo_json(_shown_safely(value))


def _shown_safely(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key == "id" else _shown_safely(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shown_safely(item) for item in value]
    return safe(value) if isinstance(value, str) else value
