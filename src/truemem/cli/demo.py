"""`truemem demo`: made-up conversations, played through the real engine in a temporary home."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import click

from truemem import capture
from truemem.cli.display import dim, heading
from truemem.engine import Engine
from truemem.errors import PausedError
from truemem.models import Action, Memory
from truemem.text.times import local_day
from truemem.turns import HistoryTurn, Role

# In two parts, so that no scanner takes this file for a leak.
_MADE_UP_KEY = "sk_live_" + "51Hq8TzLmW3vXc9RbN2kYdPf"
_MESSAGES = (
    "Fix the login test. And never push directly to main.",
    "For this client, always use British spelling.",
    "I prefer npm over pnpm.",
    "Should we always run the linter first?",
    f"Remember that billing calls Stripe with the key {_MADE_UP_KEY}",
    "Actually, I prefer pnpm over npm.",
)
_COMMAND = "git commit -am 'Fix login' && git push origin main"
_OLD_TURNS = (
    (Role.USER, "The cart is slow again. Is the cache worth keeping?"),
    (Role.ASSISTANT, "Postgres is fast enough for the cart, so we can drop Redis."),
)
_QUESTION = "Why did we drop Redis?"


@click.command()
def demo() -> None:
    """Play made-up conversations through the real engine. Your own memory is not touched.

    \b
    Example:
      truemem demo
    """
    with _default_settings(), tempfile.TemporaryDirectory(prefix="truemem-demo-") as scratch:
        root = Path(scratch)
        shop, blog, home = root / "shop", root / "blog", root / "home"
        for folder in (shop, blog, home):
            folder.mkdir()
        (home / "config.jsonc").write_text('{"archive": 1}', "utf-8")
        with Engine(home, notes_home=root / "notes", source="demo") as engine:
            if reason := engine.paused():
                raise PausedError(reason)
            heading("You work in the project shop")
            for message in _MESSAGES:
                _type(engine, shop, message)
            for project, title in ((shop, "The next conversation in shop"), (blog, "One in another project, blog")):
                heading(f"\n{title}")
                for choice in engine.preview("", project=project).in_block:
                    _say("knows", "green", choice.record.text)
            _run_command(engine, shop)
            _ask_about_the_past(engine, shop)
    click.echo(f"\n{dim('To have this in your agent, run: truemem install')}")


@contextmanager
def _default_settings() -> Iterator[None]:
    """Set the user's variables aside, since one could turn off what is shown, or download a model."""
    names = [name for name in os.environ if name.startswith("TRUE_MEM_") and name != "TRUE_MEM_DISABLED"]
    aside = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(aside)


def _type(engine: Engine, project: Path, message: str) -> None:
    click.echo(f"> {message}")
    for verdict in capture.explain(message):
        if verdict.statement is None:
            reason = "nothing in it seems lasting" if verdict.layer == "evidence" else verdict.reason
            _say("dropped", "yellow", verdict.sentence, reason)
    for outcome in engine.observe(message, project=project, session="first"):
        verb = "candidate" if outcome.action is Action.CANDIDATE else "kept"
        _say(verb, "green", outcome.memory.text, _place(outcome.memory))
        for old in outcome.replaced:
            _say("replaced", "magenta", old.text)


def _run_command(engine: Engine, project: Path) -> None:
    heading("\nLater in shop, the agent is about to run a command")
    click.echo(f"$ {_COMMAND}")
    advice = engine.preview_call(project=project, command=_COMMAND, path=None, writes=False)
    for memory in advice.memories:
        _say("held" if advice.hold else "reminded", "red", memory.text)


def _ask_about_the_past(engine: Engine, project: Path) -> None:
    then = engine.now() - timedelta(weeks=6)
    turns = [HistoryTurn(text, str(project), "old", then, role) for role, text in _OLD_TURNS]
    with engine.archiving(wait=0) as writer:
        writer.take("codex", "made-up history", lambda bookmark: turns, lambda count: None)
    heading("\nWith the archive on, you ask about a conversation from six weeks ago")
    click.echo(f"> {_QUESTION}")
    for answer in engine.search_conversations(_QUESTION, project=project).found:
        excerpt = answer.excerpt
        _say("found", "cyan", excerpt.text, f"{excerpt.host}, {local_day(excerpt.at, engine.now())}")


def _place(memory: Memory) -> str:
    return "this project" if memory.project else "all projects"


def _say(verb: str, colour: str, text: str, remark: str = "") -> None:
    line = f"  {click.style(verb.ljust(9), fg=colour)} {text}"
    click.echo(f"{line} {dim(f'({remark})')}" if remark else line)
