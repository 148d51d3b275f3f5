"""`truemem context`."""

from pathlib import Path

import click

from truemem.cli.common import echo_json, json_option, one_line, open_engine, project_option, safe, warn
from truemem.cli.display import dim, heading, memory_json, row
from truemem.context.render import tokens


@click.command()
@click.argument("prompt", nargs=-1)
@project_option
@json_option
def context(prompt: tuple[str, ...], project: Path, as_json: bool) -> None:
    """Show what a new conversation here would be sent, with PROMPT as its first message. Nothing is changed.

    Token counts are estimates.

    \b
    Examples:
      truemem context
      truemem context "add a migration for invoices"
    """
    with open_engine() as engine:
        for problem in engine.load_embeddings() if prompt else ():
            warn(problem)
        briefing = engine.preview(" ".join(prompt), project=project)
    standing, addition = briefing.block.text, briefing.addition
    chosen = [("standing", choice) for choice in briefing.in_block] + [("addition", c) for c in briefing.added]
    if as_json:
        memories = [memory_json(choice.record) | {"part": part, "reason": choice.reason} for part, choice in chosen]
        cost = {"standing": tokens(standing), "addition": tokens(addition)}
        echo_json({"standing": standing, "addition": addition, "memories": memories, "tokens": cost})
        return
    heading(f"In the system prompt of every request: about {tokens(standing):,} tokens")
    click.echo(safe(standing))
    if prompt:
        heading(
            f"\nAdded to this prompt: about {tokens(addition):,} tokens"
            if addition
            else "\nAdded to this prompt: nothing"
        )
    if addition:
        click.echo(safe(addition))
    if chosen:
        heading("\nWhy")
    for part, (record, reason) in chosen:
        identity = click.style(one_line(record.short_id), fg="cyan")
        row(f"{identity} {dim(f'{part}, strength {record.strength:.2f}')}  ", reason)
