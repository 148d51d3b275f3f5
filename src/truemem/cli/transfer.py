"""`truemem export` and `truemem import`."""

import os
import stat
from pathlib import Path

import click

from truemem.cli.common import all_option, open_engine, warn
from truemem.cli.display import dim
from truemem.engine import Engine
from truemem.errors import InputError
from truemem.files import SQLITE_OPENING, write_atomically
from truemem.hosts.claude_code_memory import project_of_memory_folder, read_memory_folder
from truemem.models import Scope
from truemem.paths import DATABASE_NAME, path_key
from truemem.sync.found_rules import Omission, Rule
from truemem.sync.markdown_export import placed_in
from truemem.sync.merge import ImportStatus, ImportSummary
from truemem.sync.rule_files import MARKDOWN_SUFFIXES, is_rule_folder, read_rule_files
from truemem.text.display import count, one_line, safe

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_OPENING_BYTES = 4096
_REPLACED_SHOWN = 10
_STATUS_LABELS = {
    ImportStatus.UPDATED: "updated from a newer copy",
    ImportStatus.KNOWN: "already here",
    ImportStatus.PURGED: "purged, as they were in the other store. That cannot be undone",
    ImportStatus.CANDIDATE: "global ones, which may be someone else's, and wait for `truemem review`",
    ImportStatus.FORGOTTEN: "left out, because you forgot them here",
    ImportStatus.PAUSED: "left out, because their project is paused",
    ImportStatus.LAPSED: "left out, as candidates over 30 days old",
}


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "markdown"], case_sensitive=False),
    help="[default: markdown for a FILE ending in .md, otherwise jsonl]",
)
@click.option("--project", type=_FOLDER, metavar="FOLDER", help="Only that project's memories, and the global ones.")
@all_option
@click.option(
    "--scope",
    type=click.Choice([scope.value for scope in Scope], case_sensitive=False),
    help="Only this project's memories, or only the global ones.",
)
def export(file: Path | None, form: str | None, project: Path | None, everywhere: bool, scope: str | None) -> None:
    """Write memories to FILE, or print them.

    JSON Lines holds every project's memories and notes, for `truemem import`. Markdown holds the active memories of
    this project and the global ones, and leaves the rest of an existing FILE as it is.

    \b
    Examples:
      truemem export memories.jsonl
      truemem export AGENTS.md --scope project
      truemem export --format markdown --all
    """
    if project and everywhere:
        raise InputError("give --project or --all, not both")
    is_markdown = form == "markdown" if form else bool(file and file.suffix.lower() in MARKDOWN_SUFFIXES)
    if (is_markdown or scope == Scope.PROJECT) and not everywhere:
        project = project or Path()
    with open_engine() as engine:
        made = engine.export(project, Scope(scope) if scope else None, markdown=is_markdown)
        isolated = (
            []
            if project or scope == Scope.GLOBAL
            else [each.path for each in engine.projects() if each.isolated and each.memories]
        )
    if isolated:
        fate = "are left out" if is_markdown else "are in this export, so keep it to yourself"
        warn(f"the memories of isolated projects {fate}: {', '.join(isolated)}")
    for line in made.withheld:
        warn(line)
    held = [count(made.project_memories, "project memory", "project memories")]
    held.append(count(made.global_memories, "global memory", "global memories"))
    held += [count(made.notes, "note")] if made.notes else []
    if file is None or str(file) == "-":
        click.echo(made.data, nl=False)
        click.echo(f"Exported {', '.join(held)}.", err=True)
    else:
        _save(file.resolve(), made.data, is_markdown=is_markdown)
        click.echo(f"Wrote {one_line(str(file))}: {', '.join(held)}.")
    if project and made.global_memories and not scope:
        click.echo(dim("The global ones are personal; --scope project leaves them out."), err=True)


def _save(path: Path, data: bytes, *, is_markdown: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    if not path.exists():
        write_atomically(path, data, mode=0o666 if is_markdown else 0o600)
        return
    opening, mode = _opening(path), stat.S_IMODE(path.stat().st_mode)
    is_export = b'"truemem-export"' in opening and not opening.startswith(SQLITE_OPENING)
    if is_markdown and not is_export and b"\0" not in opening:
        # Bytes that are not UTF-8 pass through as they are.
        document = path.read_bytes().decode(errors="surrogateescape")
        data = placed_in(document, data.decode(), path).encode(errors="surrogateescape")
    elif opening.strip() and (is_markdown or not is_export):
        raise InputError(f"{path} holds something other than this kind of export; remove it, or choose another name")
    write_atomically(path, data, mode=mode)
    path.chmod(mode)


def _opening(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file")
    with path.open("rb") as file:
        return file.read(_OPENING_BYTES)


@click.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--project", type=_FOLDER, metavar="FOLDER", help="The project that Markdown rules are for.")
@click.option(
    "--scope",
    type=click.Choice([scope.value for scope in Scope], case_sensitive=False),
    help="Whether Markdown rules hold in all projects, or only in that one.",
)
def import_(path: Path, project: Path | None, scope: str | None) -> None:
    """Take in memories from PATH: all of them, or none if it has a fault.

    PATH is an export, a True-Mem or truemem database, Claude Code's memory folder, a Markdown file of rules such as
    AGENTS.md, or a folder of them such as .cursor/rules. Rules go to the current project unless told otherwise.
    Importing twice changes nothing.

    \b
    Examples:
      truemem import memories.jsonl
      truemem import AGENTS.md
      truemem import .cursor/rules
      truemem import ~/old-laptop/.true-mem/memory.db
      truemem import ~/.claude/projects/-home-me-shop/memory
      truemem import ~/.claude/CLAUDE.md --scope global
    """
    with open_engine() as engine:
        summary = _import(engine, path, project, Scope(scope) if scope else None)
    click.echo(f"Imported {count(summary.counts[ImportStatus.NEW], 'memory', 'memories')}.")
    for place, number in summary.places.most_common():
        absent = "" if place is None or os.path.isdir(place) else dim(" (not on this machine yet)")  # noqa: PTH112
        click.echo(f"{number:>7,}  {one_line(place or 'all projects')}{absent}")
    for status, label in _STATUS_LABELS.items():
        if summary.counts[status]:
            click.echo(f"{summary.counts[status]:>7,}  {label}")
    if summary.notes:
        click.echo(f"{summary.notes:>7,}  notes written or removed, which an undo leaves as they are")
    for path_of_copy in summary.conflicts:
        click.echo(f"A note was changed on both sides. The other version is {one_line(path_of_copy)}")
    for text in summary.replaced[:_REPLACED_SHOWN]:
        click.echo(f"Replaced: {one_line(text)}")
    if rest := summary.replaced[_REPLACED_SHOWN:]:
        click.echo(f"and {len(rest):,} more")
    if summary.change:
        click.echo(dim(f"`truemem undo --change {summary.change}` takes it all back."))


def _import(engine: Engine, path: Path, project: Path | None, scope: Scope | None) -> ImportSummary:
    if (path / DATABASE_NAME).is_file():
        path /= DATABASE_NAME
    source, folder = safe(f"import of {path.resolve().name}"), path_key((project or Path()).resolve())
    if path.is_dir() and is_rule_folder(path):
        return engine.import_rules(_rules_of(path, project, scope), folder, scope, by_agent=False, source=source)
    if path.is_dir():
        found = read_memory_folder(path)
        _warn_of(found.omissions)
        folder = folder if project or scope is Scope.GLOBAL else project_of_memory_folder(path)
        # A model wrote them, so they do not replace the user's own rules.
        return engine.import_rules(found.rules, folder, scope, by_agent=True, source=source)
    # Before it is opened: closing any descriptor of our own database would drop this process's locks on it.
    if engine.config.database.exists() and path.samefile(engine.config.database):
        raise InputError(f"{path} is the store in use")
    opening = _opening(path)
    is_database = opening.startswith(SQLITE_OPENING)
    is_json = path.suffix.lower() in (".jsonl", ".json") or opening.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    if not (is_database or is_json):
        if path.suffix.lower() == ".db":
            raise InputError(f"{path} is not a SQLite database")
        return engine.import_rules(_rules_of(path, project, scope), folder, scope, by_agent=False, source=source)
    if project or scope:
        raise InputError(f"--project and --scope are for Markdown; the memories in {path} name their own projects")
    return engine.import_store(path, is_database=is_database, source=source)


def _rules_of(path: Path, project: Path | None, scope: Scope | None) -> list[Rule]:
    found = read_rule_files(path, project or Path(), is_global=scope is Scope.GLOBAL)
    _warn_of(found.omissions)
    if not (found.rules or found.has_export):
        raise InputError(f"{path} has no list items or paragraphs to import as rules")
    return found.rules


def _warn_of(omissions: list[Omission]) -> None:
    """Print one warning for each kind of thing that was left out of each file."""
    lines: dict[tuple[Path, str], set[int]] = {}
    for omission in omissions:
        numbers = lines.setdefault((omission.path, omission.what), set())
        if omission.line:
            numbers.add(omission.line)
    for (path, what), numbers in lines.items():
        place = str(path)
        if numbers:
            place += f", {'line' if len(numbers) == 1 else 'lines'} {_ranges(sorted(numbers))}"
        warn(one_line(f"{place}: left out {what}"))


def _ranges(numbers: list[int]) -> str:
    """Ascending numbers, as in "3, 7-9"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ", ".join("-".join(map(str, run)) for run in runs)
