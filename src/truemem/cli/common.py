"""What every command uses: the engine, common options, warnings and JSON output."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, is_dataclass
from datetime import datetime
from pathlib import Path

import click
import msgspec

from truemem.engine import Engine
from truemem.errors import InputError
from truemem.models import Scope
from truemem.text.display import UNSAFE, safe

ARCHIVE_ADVICE = (
    "The archive is off. With it, any agent can search your past conversations, knows where you\n"
    "left off, and is told how an error was fixed before. It stays on this machine.\n"
    "To turn it on, run: truemem config set archive 1 && truemem backfill"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
project_option = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="FOLDER",
    help="A folder in the project.  [default: the current folder]",
)
scope_option = click.option(
    "--scope",
    type=click.Choice([scope.value for scope in Scope], case_sensitive=False),
    help="All projects, or only this one.",
)
all_option = click.option("--all", "everywhere", is_flag=True, help="Every project, not only this one.")


@contextmanager
def open_engine(source: str = "cli") -> Iterator[Engine]:
    with Engine(source=source) as engine:
        for problem in engine.config.problems:
            warn(problem)
        try:
            yield engine
        finally:
            if engine.loss:
                warn(engine.loss)


def decode_input(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("standard input is not UTF-8 text; save it as UTF-8") from error


def warn(message: str) -> None:
    # A warning that cannot be shown must not stop the command.
    with suppress(OSError):
        click.echo(f"Warning: {safe(message)}", err=True)


def echo_json(value: object) -> None:
    text = json.dumps(value, default=_plain, ensure_ascii=False, indent=2)
    click.echo(UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)
