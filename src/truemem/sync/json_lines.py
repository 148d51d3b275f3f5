"""The lossless export: a header, then projects, memories, notes and what was forgotten, one JSON object to a line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, structs

from truemem.errors import InputError
from truemem.files import MEGABYTE, bad_line, read_lines
from truemem.globs import as_globs
from truemem.models import MAX_MEMORY_CHARS, Author, Event, EventAction, Kind, Reach, Record, Status, Store
from truemem.notes.names import is_topic_file
from truemem.notes.topic import MAX_NOTE_BYTES
from truemem.store.dump import Dump, DumpedNote, Tombstone
from truemem.store.history import ELSEWHERE
from truemem.store.operations import CREATED, DELIBERATE_FIELDS, LATEST_CLOCK, Purge, Stamp
from truemem.store.projects import IdBasis, ProjectId, ProjectOrigin
from truemem.text.times import parse_time, to_milliseconds
from truemem.triggers.patterns import as_patterns

VERSION = 2
MAX_EXPORT_BYTES = 256 * MEGABYTE
_NOTE_HEADER_BYTES = 16_384
_MAX_EVENT_CHARS = 65_536
#: It leaves room for the ending of a second version's file, and of a temporary one.
_MAX_FILE_NAME_BYTES = 215

Name = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"\A[^\x00]*\Z")]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Moment = Annotated[datetime, Meta(tz=True)]
Digits = Annotated[str, Meta(pattern=r"\A[0-7][0-9a-f]{15}\Z")]
#: A clock in hexadecimal, since many programs would round it as a number, and then its device.
StampText = Annotated[str, Meta(pattern=r"\A[0-7][0-9a-f]{15}-[0-9a-z]{0,32}\Z")]
NoteVersion = Annotated[str, Meta(pattern=r"\A[0-9a-f]{12}\Z")]


class _Fields(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A line that refuses unknown fields, since "projet" taken for an absent field would make a memory global."""


class Header(_Fields, tag="truemem-export"):
    version: int
    #: It was made for one project.
    partial: bool = False


class ExportedId(_Fields):
    #: It names a folder in our home, so nothing else is let in.
    id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{12}\Z")]
    basis: IdBasis
    since: Moment


class ExportedProject(_Fields, tag="project"):
    name: Name
    path: Name
    remote: Name | None = None
    root_commit: Name | None = None
    ids: tuple[ExportedId, ...] = ()
    isolated: bool = False


class ExportedTombstone(_Fields, tag="tombstone"):
    fingerprint: Digits
    project: Name | None = None


class ExportedPurge(_Fields, tag="purge"):
    id: Name
    clock: Digits = "0" * 16
    fingerprints: tuple[Digits, ...] = ()


class ExportedNote(_Fields, tag="note"):
    project: Name | None
    file: Annotated[str, Meta(max_length=255)]
    version: NoteVersion
    ancestors: tuple[NoteVersion, ...] = ()
    pins: Count = 0
    name: Annotated[str, Meta(max_length=4096)] = ""
    summary: Annotated[str, Meta(max_length=4096)] = ""
    date: Annotated[str, Meta(max_length=40)] = ""
    text: Annotated[str, Meta(max_length=MAX_NOTE_BYTES + _NOTE_HEADER_BYTES)] | None = None


class ExportedEvent(_Fields, kw_only=True):
    action: EventAction
    at: Moment
    source: str
    session: str | None = None
    #: Left out where it is the memory's present text.
    text: Annotated[str, Meta(max_length=_MAX_EVENT_CHARS)] | None = None
    quote: Annotated[str, Meta(max_length=_MAX_EVENT_CHARS)] = ""
    undone: bool = False
    reason: str = ""


class ExportedMemory(_Fields, tag="memory", kw_only=True):
    """A Record without its strength, which follows from the rest and the clock."""

    id: Name
    text: Annotated[str, Meta(max_length=MAX_MEMORY_CHARS, pattern=r"\S")]
    kind: Kind
    project: Name | None
    status: Status
    store: Store
    pinned: bool = False
    proposed: bool = False
    session: Name | None = None
    origin: Name | None = None
    created_at: Moment
    updated_at: Moment
    rehearsed_at: Moment
    said_at: Moment
    importance: Share
    novelty: Share
    confidence: Share
    utility: Share
    interference: Share
    frequency: Count
    times_said: Count
    times_recalled: Count
    superseded_by: Name | None = None
    rivals: tuple[Name, ...] = ()
    overrides: tuple[Name, ...] = ()
    files: tuple[Name, ...] = ()
    paths: tuple[Name, ...] = ()
    until: date | None = None
    reach: Reach | None = None
    author: Author = Author.USER
    commands: tuple[Name, ...] = ()
    history: tuple[ExportedEvent, ...] = ()
    stamps: dict[str, StampText] = {}
    aliases: tuple[Name, ...] = ()


Line = Header | ExportedProject | ExportedMemory | ExportedNote | ExportedTombstone | ExportedPurge
_DECODER = msgspec.json.Decoder(Line)
#: JSON allows these raw, but an editor breaks the line at some, and a terminal obeys others.
_RAW = re.compile("[\x7f-\x9f\u2028\u2029]")


def write_export(dump: Dump) -> bytes:
    return as_text([Header(version=VERSION, partial=dump.is_partial), *lines_of(dump)]).encode()


def as_text(lines: Iterable[Line]) -> str:
    text = "".join(f"{msgspec.json.encode(line).decode()}\n" for line in lines)
    return _RAW.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def lines_of(dump: Dump) -> Iterator[Line]:
    # Named by its remote, a project reads the same in the exports of two machines.
    origins = {key: dump.origins[key] for key in dump.projects()}
    uses = Counter([*origins, *(origin.remote for origin in origins.values())])
    names: dict[str | None, str] = {
        key: origin.remote if origin.remote and uses[origin.remote] == 1 else key for key, origin in origins.items()
    }
    for key in sorted(origins, key=names.__getitem__):
        path, remote, root_commit, ids, isolated = origins[key]
        yield ExportedProject(names[key], path, remote, root_commit, tuple(ExportedId(*each) for each in ids), isolated)
    for record in sorted(dump.records, key=lambda record: (record.created_at, record.id)):
        fields = record._replace(project=names.get(record.project), origin=names.get(record.origin))._asdict()
        del fields["strength"]
        history = tuple(_entry(event, record) for event in dump.events.get(record.id, ()))
        stamps = {
            name: f"{clock:016x}-{device}" for name, (clock, device) in sorted(dump.stamps.get(record.id, {}).items())
        }
        yield ExportedMemory(
            **fields, history=history, stamps=stamps, aliases=tuple(sorted(dump.aliases.get(record.id, ())))
        )
    for note in sorted(dump.notes, key=lambda note: (names.get(note.project, ""), note.file)):
        yield ExportedNote(*note._replace(project=names.get(note.project)))
    for name, digest in sorted((names.get(project, ""), digest) for digest, project in dump.tombstones):
        yield ExportedTombstone(fingerprint=f"{digest:016x}", project=name or None)
    for memory_id, clock, digests in sorted(dump.purges):
        yield ExportedPurge(memory_id, f"{clock:016x}", tuple(f"{digest:016x}" for digest in digests))


def _entry(event: Event, record: Record) -> ExportedEvent:
    return ExportedEvent(
        action=EventAction(event.action),
        at=event.at,
        source=event.source,
        session=event.session,
        text=None if event.text == record.text else event.text,
        quote=event.quote,
        undone=event.undone,
        reason=event.reason,
    )


def read_export(path: Path) -> Dump:
    """Read an export. The lines may come in any order, and a line that a merge has doubled counts once."""
    parsed = _decoded(path, read_lines(path, MAX_EXPORT_BYTES, "an export"))
    if not any(isinstance(line, Header) for _, line in parsed):
        raise bad_line(path, 1, f"an export begins with {msgspec.json.encode(Header(version=VERSION)).decode()}")
    return _dump_of(path, parsed)


def read_part(name: str, text: str) -> Dump:
    """Read some lines of an export, with those of the projects that they name."""
    return _dump_of(name, _decoded(name, text.split("\n")))


def _decoded(path: Path | str, lines: Sequence[str]) -> list[tuple[int, Line]]:
    return [(number, _decode(path, number, line)) for number, line in enumerate(lines, 1) if line.strip()]


def _dump_of(path: Path | str, parsed: Sequence[tuple[int, Line]]) -> Dump:
    dump, first = Dump(), dict[str, tuple[int, Line]]()
    dump.origins = {line.name: _origin(line) for _, line in parsed if isinstance(line, ExportedProject)}
    for number, line in parsed:
        for name in (getattr(line, "project", None), getattr(line, "origin", None)):
            if name and name not in dump.origins:
                raise bad_line(path, number, f"no project line has the name {name!r}")
        earlier, other = (
            first.setdefault(line.id, (number, line)) if isinstance(line, ExportedMemory) else (number, line)
        )
        if other != line:
            raise bad_line(path, number, f"line {earlier} has the same id; keep one of the two")
        try:
            if earlier == number:
                _add(dump, line)
        except OverflowError:
            raise bad_line(path, number, "a date is out of range") from None
        except InputError as error:
            raise bad_line(path, number, error) from None
    return dump


def _add(dump: Dump, line: Line) -> None:
    match line:
        case Header():
            dump.is_partial |= line.partial
        case ExportedMemory():
            _add_memory(dump, line)
        case ExportedNote():
            if not (is_topic_file(line.file) and len(line.file.encode()) <= _MAX_FILE_NAME_BYTES):
                raise InputError(f"{line.file!r} cannot be a note's file")
            dump.notes.append(DumpedNote(*structs.astuple(line)))
        case ExportedTombstone():
            dump.tombstones.append(Tombstone(int(line.fingerprint, 16), line.project))
        case ExportedPurge():
            dump.purges.append(Purge(line.id, int(line.clock, 16), tuple(int(each, 16) for each in line.fingerprints)))


def _decode(path: Path | str, number: int, line: str) -> Line:
    try:
        decoded: Line = _DECODER.decode(line.strip())
    except msgspec.ValidationError as error:
        raise bad_line(path, number, error) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise bad_line(path, number, f"expected one whole JSON object on the line ({error})") from None
    if isinstance(decoded, Header) and not 1 <= decoded.version <= VERSION:
        advice = f"this truemem reads up to version {VERSION}, so a later one needs an upgrade"
        raise bad_line(path, number, f"the export has version {decoded.version}; {advice}")
    return decoded


def _origin(line: ExportedProject) -> ProjectOrigin:
    ids = tuple(ProjectId(known.id, known.basis, parse_time(known.since.isoformat())) for known in line.ids)
    return ProjectOrigin(line.path, line.remote, line.root_commit, ids, line.isolated)


def _add_memory(dump: Dump, line: ExportedMemory) -> None:
    fields = structs.asdict(line)
    if line.author is Author.TEAM:
        raise InputError("a team's item belongs in its repository, and cannot be imported")
    fields["paths"] = as_globs(line.paths)
    fields["commands"] = as_patterns(line.commands)
    fields |= {name: _stored(value) for name, value in fields.items() if isinstance(value, datetime)}
    del fields["history"], fields["stamps"], fields["aliases"]
    if line.stamps:
        stamps = {name: Stamp(int(stamp[:16], 16), stamp[17:]) for name, stamp in line.stamps.items()}
        if not stamps.keys() <= {CREATED, *DELIBERATE_FIELDS} or max(stamps.values()).clock > LATEST_CLOCK:
            raise InputError("a stamp is for no known field, or is out of range")
        dump.stamps[line.id] = stamps
    if line.aliases:
        dump.aliases[line.id] = list(line.aliases)
    dump.records.append(Record(**fields))
    dump.events[line.id] = [
        Event(
            ELSEWHERE,
            line.id,
            e.action,
            e.text or line.text,
            _stored(e.at),
            e.source,
            e.session,
            e.quote,
            e.undone,
            e.reason,
        )
        for e in line.history
    ]


def _stored(moment: datetime) -> datetime:
    return to_milliseconds(moment.astimezone(UTC))
