"""`truemem explain` and `demo`, which show what capture does and leave the user's memory alone."""

import sys
import tempfile
from pathlib import Path

import click

from truemem import capture
from truemem.capture import Verdict
from truemem.cli.common import decode_input, echo_json, json_option
from truemem.cli.display import dim, heading
from truemem.context import render
from truemem.engine import Engine
from truemem.errors import PausedError
from truemem.models import Action, Outcome
from truemem.text.display import limits, safe

# In two parts, so that no scanner takes this file for a leak.
_MADE_UP_KEY = "sk_live_" + "51Hq8TzLmW3vXc9RbN2kYdPf"
_CONVERSATION = (
    "Fix the login test. And never push directly to main.",
    "I prefer npm over pnpm.",
    "Should we always run the linter first?",
    "Don't touch the README for now.",
    "We decided to use SQLite for the job queue.",
    f"Remember that billing calls Stripe with the key {_MADE_UP_KEY}",
    "Actually, I prefer pnpm over npm.",
)
_NEXT_PROMPT = "Add a retry column to the job queue."


@click.command()
@click.argument("text")
@json_option
def explain(text: str, as_json: bool) -> None:
    """Show what a message would leave in memory, and why. Nothing is stored.

    Each sentence gets a verdict (store, candidate or skip) and the layer that decided it. With - as TEXT, the message
    is read from standard input.

    \b
    Example:
      truemem explain "I prefer tabs over spaces. Can you fix the header?"
    """
    verdicts = capture.explain(decode_input(sys.stdin.buffer.read()) if text == "-" else text)
    if as_json:
        echo_json([_as_json(verdict) for verdict in verdicts])
        return
    if not verdicts:
        click.echo("Nothing to judge: the message is empty, private, or text that a host added.")
    for verdict in verdicts:
        click.echo(f"{_outcome(verdict):9}  {safe(verdict.sentence)}")
        click.echo(f"{'':9}  {verdict.layer}: {safe(verdict.reason)}")
        if kept := verdict.statement:
            traits = safe(", ".join([kept.kind, kept.scope, *limits(kept)]))
            click.echo(f"{'':9}  {traits}, confidence {kept.confidence:.2f}: {safe(kept.text)}")


def _outcome(verdict: Verdict) -> str:
    if verdict.statement is None:
        return "skip"
    return "store" if verdict.statement.sure else "candidate"


def _as_json(verdict: Verdict) -> dict[str, object]:
    kept = verdict.statement
    return {
        "sentence": verdict.sentence,
        "verdict": _outcome(verdict),
        "layer": verdict.layer,
        "reason": verdict.reason,
        "statement": {name: getattr(kept, name) for name in ("text", "kind", "scope", "confidence", "paths", "until")}
        if kept
        else None,
    }


@click.command()
def demo() -> None:
    """Play a short conversation through the real engine, in a temporary home. Your own memory is not touched.

    \b
    Example:
      truemem demo
    """
    with tempfile.TemporaryDirectory(prefix="truemem-demo-") as scratch:
        root = Path(scratch)
        (project := root / "shop").mkdir()
        with Engine(root / "home", notes_home=root / "notes", source="demo") as engine:
            if reason := engine.paused():
                raise PausedError(reason)
            heading("One conversation")
            for message in _CONVERSATION:
                click.echo(f"\n> {message}")
                _show(message, engine.observe(message, project=project, session="first"))
            delivery = engine.preview(_NEXT_PROMPT, project=project)
    heading("\nThe next conversation")
    click.echo(f"\n> {_NEXT_PROMPT}\n")
    memories = render.memories_section([render.MemoryLine(choice.record) for choice in delivery.in_block], 0)
    lines = ["<truemem>", memories, dim("(the notes index and rules)"), "</truemem>", delivery.addition]
    click.echo("\n".join(filter(None, lines)))
    click.echo(f"\n{dim('To have this in your agent, run: truemem install')}")


def _show(message: str, outcomes: list[Outcome]) -> None:
    for verdict in capture.explain(message):
        if verdict.statement is None:
            reason = "nothing in it seems lasting" if verdict.layer == "evidence" else verdict.reason
            click.echo(f"  {click.style('dropped  ', fg='yellow')} {verdict.sentence} {dim(f'({reason})')}")
    for outcome in outcomes:
        memory = outcome.memory
        verb = "candidate" if outcome.action is Action.CANDIDATE else "kept"
        click.echo(
            f"  {click.style(verb.ljust(9), fg='green')} {memory.text} {dim(f'({memory.kind}, {memory.scope})')}"
        )
        for old in outcome.replaced:
            click.echo(f"  {click.style('replaced ', fg='magenta')} {old.text}")
