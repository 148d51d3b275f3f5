"""The lossless export: a header, then projects, memories and tombstones, one JSON object to a line."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, structs

from truemem.files import MEGABYTE, bad_line, read_lines
from truemem.models import MAX_MEMORY_CHARS, Event, EventAction, Kind, Record, Status, Store
from truemem.store.dump import Dump, Tombstone
from truemem.store.history import ELSEWHERE
from truemem.store.projects import ProjectOrigin
from truemem.text.times import to_milliseconds

VERSION = 1
MAX_EXPORT_BYTES = 256 * MEGABYTE

Name = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"\A[^\x00]*\Z")]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Moment = Annotated[datetime, Meta(tz=True)]


class _Fields(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A line that refuses unknown fields, since "projet" taken for an absent field would make a memory global."""


class Header(_Fields, tag="truemem-export"):
    version: int


class ExportedProject(_Fields, tag="project"):
    name: Name
    path: Name
    remote: Name | None = None
    root_commit: Name | None = None


class ExportedTombstone(_Fields, tag="tombstone"):
    fingerprint: Annotated[str, Meta(pattern=r"\A[0-7][0-9a-f]{15}\Z")]
    project: Name | None = None


class ExportedEvent(_Fields, kw_only=True):
    action: EventAction
    at: Moment
    source: str
    session: str | None = None
    #: Left out where it is the memory's present text.
    text: str | None = None
    quote: str = ""
    undone: bool = False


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
    history: tuple[ExportedEvent, ...] = ()


Line = Header | ExportedProject | ExportedMemory | ExportedTombstone
_DECODER = msgspec.json.Decoder(Line)


def write_export(dump: Dump) -> bytes:
    text = "".join(f"{msgspec.json.encode(line).decode()}\n" for line in _lines(dump))
    # JSON allows these raw, but an editor breaks the line at some, and a terminal obeys others.
    for code in (*range(0x7F, 0xA0), 0x2028, 0x2029):
        text = text.replace(chr(code), f"\\u{code:04x}")
    return text.encode()


def _lines(dump: Dump) -> Iterator[Line]:
    # Named by its remote, a project reads the same in the exports of two machines.
    origins = {key: dump.origins[key] for key in dump.projects()}
    uses = Counter([*origins, *(origin.remote for origin in origins.values())])
    names: dict[str | None, str] = {
        key: origin.remote if origin.remote and uses[origin.remote] == 1 else key for key, origin in origins.items()
    }
    yield Header(version=VERSION)
    for key in sorted(origins, key=names.__getitem__):
        yield ExportedProject(name=names[key], **origins[key]._asdict())
    for record in sorted(dump.records, key=lambda record: (record.created_at, record.id)):
        fields = record._replace(project=names.get(record.project), origin=names.get(record.origin))._asdict()
        del fields["strength"]
        yield ExportedMemory(**fields, history=tuple(_entry(event, record) for event in dump.events.get(record.id, ())))
    for name, digest in sorted((names.get(project, ""), digest) for digest, project in dump.tombstones):
        yield ExportedTombstone(fingerprint=f"{digest:016x}", project=name or None)


def _entry(event: Event, record: Record) -> ExportedEvent:
    return ExportedEvent(
        action=EventAction(event.action),
        at=event.at,
        source=event.source,
        session=event.session,
        text=None if event.text == record.text else event.text,
        quote=event.quote,
        undone=event.undone,
    )


def read_export(path: Path) -> Dump:
    """Read an export. The lines may come in any order, and a line that a merge has doubled counts once."""
    lines = read_lines(path, MAX_EXPORT_BYTES, "an export")
    parsed = [(number, _decode(path, number, line)) for number, line in enumerate(lines, 1) if line.strip()]
    if not any(isinstance(line, Header) for _, line in parsed):
        raise bad_line(path, 1, f"an export begins with {msgspec.json.encode(Header(version=VERSION)).decode()}")
    dump, first = Dump(), dict[str, tuple[int, ExportedMemory]]()
    dump.origins = {
        p.name: ProjectOrigin(p.path, p.remote, p.root_commit) for _, p in parsed if isinstance(p, ExportedProject)
    }
    for number, line in parsed:
        for name in (getattr(line, "project", None), getattr(line, "origin", None)):
            if name and name not in dump.origins:
                raise bad_line(path, number, f"no project line has the name {name!r}")
        if isinstance(line, ExportedTombstone):
            dump.tombstones.append(Tombstone(int(line.fingerprint, 16), line.project))
        elif isinstance(line, ExportedMemory):
            earlier, other = first.setdefault(line.id, (number, line))
            if other != line:
                raise bad_line(path, number, f"line {earlier} has the same id; keep one of the two")
            if earlier == number:
                try:
                    _add_memory(dump, line)
                except OverflowError:
                    raise bad_line(path, number, "a date is out of range") from None
    return dump


def _decode(path: Path, number: int, line: str) -> Line:
    try:
        decoded: Line = _DECODER.decode(line.strip())
    except msgspec.ValidationError as error:
        raise bad_line(path, number, error) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise bad_line(path, number, f"expected one whole JSON object on the line ({error})") from None
    if isinstance(decoded, Header) and decoded.version != VERSION:
        advice = f"this truemem reads version {VERSION}, so a later one needs an upgrade"
        raise bad_line(path, number, f"the export has version {decoded.version}; {advice}")
    return decoded


def _add_memory(dump: Dump, line: ExportedMemory) -> None:
    fields = structs.asdict(line)
    fields |= {name: _stored(value) for name, value in fields.items() if isinstance(value, datetime)}
    del fields["history"]
    dump.records.append(Record(**fields))
    dump.events[line.id] = [
        Event(ELSEWHERE, line.id, e.action, e.text or line.text, _stored(e.at), e.source, e.session, e.quote, e.undone)
        for e in line.history
    ]


def _stored(moment: datetime) -> datetime:
    return to_milliseconds(moment.astimezone(UTC))
