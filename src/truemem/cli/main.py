"""The root command. Each subcommand is imported only when it runs, which keeps start-up short."""

import io
import os
import sys
from importlib import import_module
from typing import Any, NamedTuple

import click
from click.shell_completion import CompletionItem

from truemem.errors import TrueMemError
from truemem.text.display import safe
from truemem.version import __version__


class _Subcommand(NamedTuple):
    #: "module:function", within this package.
    target: str
    #: Its heading in the help, or None to leave it out.
    group: str | None
    summary: str = ""


START, SEE, STEER, MOVE, HOSTS = "Get started", "See", "Steer", "Move and keep", "For agents"

COMMANDS = {
    "install": _Subcommand("install:install", START, "Set truemem up in your coding agents"),
    "uninstall": _Subcommand("install:uninstall", START, "Take it out again, keeping memories and notes"),
    "doctor": _Subcommand("maintenance:doctor", START, "Check that everything works, and say what to do if not"),
    "embed": _Subcommand("maintenance:embed", START, "Download the embedding model and embed every memory now"),
    "demo": _Subcommand("demo:demo", START, "Watch it work on made-up conversations"),
    "backfill": _Subcommand("backfill:backfill", START, "Learn from your earlier conversations"),
    "reflect": _Subcommand("reflect:reflect", START, "Have your own model turn what you typed into memories"),
    "browse": _Subcommand("browse:browse", SEE, "Search, read and correct memories, full screen"),
    "list": _Subcommand("reading:list_memories", SEE, "List memories"),
    "search": _Subcommand("reading:search", SEE, "Search memories and notes, or past conversations"),
    "show": _Subcommand("conversations:show", SEE, "Show a past conversation"),
    "why": _Subcommand("history:why", SEE, "Show where a memory came from and how strong it is"),
    "history": _Subcommand("history:history", SEE, "List the latest changes"),
    "context": _Subcommand("reading:context", SEE, "Show what the agent would be sent here, and why"),
    "stats": _Subcommand("reading:stats", SEE, "Count memories, recalls and tokens"),
    "explain": _Subcommand("explain:explain", SEE, "Show what capture would keep of a message, and why"),
    "remember": _Subcommand("memories:remember", STEER, "Store a memory"),
    "review": _Subcommand("review:review", STEER, "Accept or reject candidates, or check what is global"),
    "edit": _Subcommand("memories:edit", STEER, "Change a memory's text, kind, scope, paths or last day"),
    "pin": _Subcommand("memories:pin", STEER, "Have a memory sent first, and never fade"),
    "unpin": _Subcommand("memories:unpin", STEER, "Take a pin off"),
    "forget": _Subcommand("memories:forget", STEER, "Take a memory out of use, purge it, or forget a conversation"),
    "restore": _Subcommand("memories:restore", STEER, "Bring a memory back"),
    "undo": _Subcommand("history:undo", STEER, "Take a change back"),
    "share": _Subcommand("team:share", STEER, "Move a project's memory into the team's file"),
    "unshare": _Subcommand("team:unshare", STEER, "Take an item out of the team's file, and make it your own"),
    "notes": _Subcommand("notes:notes", STEER, "List, show and write Markdown notes"),
    "opencode-tui": _Subcommand("agents:opencode_tui", None),
    "sync": _Subcommand("sync:sync", MOVE, "Exchange memories and notes with your other machines"),
    "export": _Subcommand("transfer:export", MOVE, "Write memories as JSON Lines or Markdown"),
    "import": _Subcommand("transfer:import_", MOVE, "Take in an export, a database or Markdown rules"),
    "pause": _Subcommand("projects:pause", STEER, "Stop reading and writing memory"),
    "resume": _Subcommand("projects:resume", STEER, "Lift a pause"),
    "isolate": _Subcommand("projects:isolate", STEER, "Keep what is said in a project from reaching others"),
    "projects": _Subcommand("projects:projects", SEE, "List the projects, or merge two"),
    "config": _Subcommand("settings:config", STEER, "Show or set the settings"),
    "backup": _Subcommand("maintenance:backup", MOVE, "Copy the database"),
    "mcp": _Subcommand("agents:mcp", HOSTS, "Serve the memory tools to an MCP client"),
    "hook": _Subcommand("agents:hook", HOSTS, "Answer a hook event of an agent"),
    "bridge": _Subcommand("agents:bridge", HOSTS, "Serve the OpenCode plugin"),
}


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name, entry in COMMANDS.items() if entry.group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function = COMMANDS[cmd_name].target.split(":")
        command: click.Command = getattr(import_module(f"truemem.cli.{module}"), function)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            hint = "".join(f" Did you mean {name}?" for name in get_close_matches(args[0], self.list_commands(ctx), 1))
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for group in (START, SEE, STEER, MOVE, HOSTS):
            if rows := [(name.ljust(width), e.summary) for name, e in COMMANDS.items() if e.group == group]:
                with formatter.section(group):
                    formatter.write_dl(rows)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = (name for name in self.list_commands(ctx) if name.startswith(incomplete))
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=COMMANDS[name].summary) for name in names), *options]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TrueMemError, OSError) as error:
            raise click.ClickException(safe(_in_words(error))) from error


def _in_words(error: TrueMemError | OSError) -> str:
    if isinstance(error.__cause__ or error, FileNotFoundError) and not _has_current_folder():
        return "the current folder has been deleted; change to one that exists"
    if isinstance(error, OSError):
        return f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
    return str(error)


def _has_current_folder() -> bool:
    try:
        return bool(os.getcwd())  # noqa: PTH109
    except OSError:
        return False


@click.group(
    cls=_Root,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  truemem install
  truemem remember "Never push to main"
  truemem context "add a database migration"

`truemem COMMAND --help` tells more.""",
)
@click.version_option(__version__, message="truemem %(version)s")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Local, lasting memory for coding agents."""
    if os.environ.get("NO_COLOR"):
        ctx.color = False
    for stream in (sys.stdout, sys.stderr):
        # Memories come in any script, and a pipe on Windows defaults to a code page that lacks most.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
