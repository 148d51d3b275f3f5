"""`truemem explain`, which shows what capture does and leaves the user's memory alone."""

import sys

import click

from truemem import capture
from truemem.capture import Verdict
from truemem.cli.common import decode_input, echo_json, json_option
from truemem.text.display import limits, safe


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
