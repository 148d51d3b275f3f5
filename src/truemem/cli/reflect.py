"""`truemem reflect`, and its part in `truemem backfill`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click

from truemem.archive.search import timespan
from truemem.cli.common import all_option, echo_json, json_option, open_engine, project_option, warn
from truemem.cli.display import dim, heading, memory_json, row, short
from truemem.cli.progress import INTERRUPTED, progress
from truemem.engine import Engine
from truemem.errors import InputError
from truemem.hosts import reflecting
from truemem.hosts.base import Host
from truemem.hosts.registry import hosts_with_history
from truemem.reflection.prompts import SOURCE
from truemem.reflection.replies import Result
from truemem.reflection.run import Estimate, Options, Reflection
from truemem.text.display import count, limits, one_line

_OTHERS = {"added": "replaces", "merged": "into", "retired": "for", "kept": "beside"}
_COLOURS = {"added": "green", "candidate": "yellow", "refused": "red"}


@dataclass(slots=True)
class _Report:
    estimate: Estimate
    dry_run: bool
    #: The requests that were sent, and the messages that have now been read.
    requests: int = 0
    messages: int = 0
    tokens: int = 0
    results: list[Result] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    change: int | None = None
    interrupted: bool = False

    @property
    def status(self) -> int:
        has_read = self.messages if self.estimate.messages else self.requests > len(self.failures)
        return INTERRUPTED if self.interrupted else int(bool(self.failures) and not has_read)


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Send without asking first.")
@click.option("--dry-run", is_flag=True, help="Change nothing. It still asks the model, if you agree.")
@click.option("--since", metavar="DAY", help='Only what was typed since then: 2026-03-05, or "last month".')
@click.option("--again", is_flag=True, help="Also what a model has already read.")
@project_option
@all_option
@json_option
def reflect(
    yes: bool, dry_run: bool, since: str | None, again: bool, project: Path, everywhere: bool, as_json: bool
) -> None:
    """Have the model in the setting reflectWith read what you typed here, and turn it into memories.

    It says what that will cost before it sends anything. It is safe to interrupt and to repeat.

    \b
    Examples:
      truemem config set reflectWith host
      truemem reflect --since "last month"
      truemem reflect --all --yes
    """
    with open_engine(SOURCE) as engine:
        timespan(since, None, engine.now(), prefix="--")
        options = Options(everywhere, engine.start_of(since) if since else None, again, dry_run)
        status = reflect_on(engine, hosts_with_history(), project, options, send=yes or None, as_json=as_json)
    if status:
        raise click.exceptions.Exit(status)


def reflect_on(
    engine: Engine,
    hosts: Sequence[Host],
    project: Path | None,
    options: Options,
    *,
    send: bool | None,
    as_json: bool = False,
) -> int:
    """Estimate, run and report. Unless `send` says, the user is asked first. Returns the exit status."""
    usable = reflecting.readable(engine, hosts)
    for host in hosts:
        if host not in usable:
            warn(f"what you typed in {host.name} is left out; to read it, set reflectWith to a command")
    with engine.reflecting(project, options) as job:
        with progress("Reading histories", unit="files") as advance:
            estimate, faults = reflecting.gather(engine, job, usable, advance)
        for fault in faults:
            warn(fault)
        report = _Report(estimate, options.dry_run)
        click.echo(_cost(engine, estimate), err=as_json)
        if estimate.requests and (_agreed(dry_run=options.dry_run) if send is None else send):
            _run(job, report)
        elif estimate.requests:
            click.echo("Nothing was sent.", err=as_json)
    if as_json:
        echo_json(_as_json(report))
    else:
        _show(report)
    return report.status


def _cost(engine: Engine, estimate: Estimate) -> str:
    elsewhere = f"\n--all adds {count(estimate.elsewhere, 'message')} of other projects." if estimate.elsewhere else ""
    if not estimate.requests:
        return f"Nothing new to read.{elsewhere}"
    model = engine.settings.reflect_with
    to = "the model of the agent that you typed each one in" if model == reflecting.HOST else f"`{one_line(model)}`"
    what = count(estimate.messages, "unread message")
    what += f" and {count(estimate.memories, 'memory', 'memories')} to tidy" if estimate.memories else ""
    return f"{what}: about {estimate.tokens:,} tokens in {count(estimate.requests, 'request')} to {to}.{elsewhere}"


def _agreed(*, dry_run: bool) -> bool:
    try:
        return click.confirm("Send them?", err=True)
    except click.Abort:
        click.echo(err=True)
        if dry_run:
            return False
        raise InputError("nothing was sent; answer y, or pass --yes") from None


def _run(job: Reflection, report: _Report) -> None:
    try:
        with progress("Reflecting", report.estimate.requests, unit="requests", line_every=1) as advance:
            for answer in job.run():
                report.requests += 1
                report.messages += answer.messages
                report.tokens += answer.tokens
                report.results += answer.results
                report.failures += filter(None, [answer.failure])
                advance(1)
    except KeyboardInterrupt:
        report.interrupted = True
    report.change = job.change


def _show(report: _Report) -> None:
    if not (report.requests or report.interrupted):
        return
    for result in report.results:
        _show_result(result, with_id=not report.dry_run)
    for failure, number in Counter(report.failures).items():
        warn(f"{count(number, 'request')} failed: {failure}")
    done = ", ".join(f"{number:,} {action}" for action, number in Counter(r.action for r in report.results).items())
    heading(f"\nRead {count(report.messages, 'message')} for about {report.tokens:,} tokens: {done or 'no proposals'}.")
    if report.dry_run:
        click.echo("This was a dry run. Nothing was changed, and the messages still count as unread.")
    elif report.messages < report.estimate.messages or report.interrupted:
        unread = count(report.estimate.messages - report.messages, "message")
        click.echo(f"{'Interrupted. ' if report.interrupted else ''}Still unread: {unread}. Run it again to go on.")
    if report.change and any(result.action == "candidate" for result in report.results):
        click.echo("Candidates take effect if you accept them in `truemem review`.")
    if report.change:
        click.echo(dim(f"`truemem undo --change {report.change}` takes it all back."))


def _show_result(result: Result, *, with_id: bool) -> None:
    memory, margin = result.memory, " " * 10
    text = f"{memory.short_id} {memory.text}" if memory and with_id else result.text
    if memory:
        text += (
            f" ({', '.join([memory.kind, Path(memory.project).name if memory.project else 'global', *limits(memory)])})"
        )
    row(click.style(result.action.ljust(len(margin)), fg=_COLOURS.get(result.action)), one_line(text))
    if result.quote:
        row(margin, dim(f"“{one_line(result.quote)}”"))
    for other in result.others:
        click.echo(f"{margin}{_OTHERS[result.action]} {short(other)}")
    if result.reason:
        row(margin, one_line(result.reason))


def _as_json(report: _Report) -> dict[str, object]:
    proposals = [
        result._asdict()
        | {"memory": result.memory and memory_json(result.memory), "others": [*map(memory_json, result.others)]}
        for result in report.results
    ]
    return {
        "estimate": report.estimate._asdict(),
        "requests": report.requests,
        "messages": report.messages,
        "tokens": report.tokens,
        "proposals": proposals,
        "failures": report.failures,
        "change": report.change,
    }
