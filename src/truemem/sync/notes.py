"""Notes between machines. Each version knows those that it took the place of; if neither of two does, both are kept.

Notes are files that anything may edit, so a change is found by looking, and gets its version only then.
"""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from truemem.errors import StoreError
from truemem.files import file_stamp
from truemem.memories.notes import project_notes
from truemem.memories.operation import Operation
from truemem.notes.folder import Folder
from truemem.notes.index import IndexEntry, NoteIndex, find_date, format_date, new_entry
from truemem.notes.names import one_line, summary_line
from truemem.notes.notebook import Notebook
from truemem.notes.topic import Topic
from truemem.notes.writing import save_index
from truemem.paths import project_notes_folder
from truemem.projects.registry import project_with_key
from truemem.redact import redact
from truemem.store.dump import DumpedNote
from truemem.store.outbox import NoteState, Unsent
from truemem.text.times import EPOCH

if TYPE_CHECKING:
    from truemem.sync.merge import ImportSummary

#: A machine that is further behind than this gets a second copy, and loses nothing.
_MOST_ANCESTORS = 200
_LONGEST_NAME = 200
#: While this fact is set, the next sync reads the whole remote again.
NOTES_LOST = "notes_lost"
#: The note that is being written, with its digest in the place of its text.
_TAKING = "taking_note"


class NoteVersions:
    def __init__(self, op: Operation, notebook: Notebook) -> None:
        self._op, self._notebook = op, notebook
        self._states = op.db.outbox.notes()
        #: A line for each note that stays at home, with the reason.
        self.withheld: list[str] = []

    def scan(self, projects: Collection[str | None] | None = None) -> dict[str, str | None]:
        """Give each note that has changed a new version. Returns the project of each note, by its name in the store."""
        self._finish_taking()
        found = {}
        for project in self._projects() if projects is None else projects:
            folder = self._folder(project)
            entries, start = folder.index().merged(), _name(project, folder, "")
            known = (name.removeprefix(start) for name in self._states if name.startswith(start))
            for file in {*entries, *known}:
                try:
                    if self._look(project, folder, file, entries.get(file)):
                        found[start + file] = project
                except StoreError as error:
                    self.withheld.append(str(error))
        return found

    def dump(self, notes: dict[str, str | None], *, wait: bool = False) -> Iterator[DumpedNote]:
        """Those of the scanned notes that may leave this machine. With `wait`, a write that is under way ends first."""
        for name, project in sorted(notes.items()):
            folder, file = self._folder(project), name.partition("/")[2]
            if wait:
                with suppress(StoreError), folder.locked():
                    pass
            note = self._read(project, folder, file, self._notebook.index(folder).merged().get(file))
            if any(redact(text) != text for text in (note.text or "", note.name, note.summary)):
                self.withheld.append(
                    f"{folder.path / file} holds a secret or private text, so it stays on this machine"
                )
            elif _digest(note) == self._states[name].digest:  # Or it has just changed again, and goes next time.
                yield note

    def take(self, notes: Sequence[DumpedNote], summary: "ImportSummary", *, from_remote: bool = False) -> None:
        self._finish_taking()
        by_project: dict[str | None, list[DumpedNote]] = {}
        for note in notes:
            by_project.setdefault(note.project, []).append(_cleaned(note))
        for project, own in by_project.items():
            if self._op.projects.paused_by(project_with_key(project)):
                continue
            folder = self._folder(project)
            with folder.locked():
                index = folder.index()
                for note in own:
                    if not self._is_readable(folder, note.file):
                        if note.text is not None:
                            self._keep_beside(folder, index, note, summary)
                    elif self._take(folder, index, note, summary) == note and from_remote:
                        with self._op.transaction(durable=False):
                            self._op.db.outbox.remove(Unsent.NOTE, [_name(project, folder, note.file)])

    def _is_readable(self, folder: Folder, file: str) -> bool:
        try:
            folder.topic(file)
        except StoreError:
            return False
        return True

    def _keep_beside(self, folder: Folder, index: NoteIndex, note: DumpedNote, summary: "ImportSummary") -> None:
        copy = _second_version(note)
        summary.conflicts.append(str(folder.path / copy.file))
        self._take(folder, index, copy, summary)

    def _take(self, folder: Folder, index: NoteIndex, theirs: DumpedNote, summary: "ImportSummary") -> DumpedNote:
        """Merge one note. Returns the version that now has its name."""
        project, file = theirs.project, theirs.file
        entry = index.merged().get(file)
        is_known = self._look(project, folder, file, entry)
        ours = self._read(project, folder, file, entry) if is_known else self._unlisted(project, folder, file)
        result, loser = (theirs, None) if ours is None else _merged(ours, theirs)
        if ours and ours.text is None and result.text and ours.version not in theirs.ancestors:
            # Removing a note leaves its file, which may hold what was never sent.
            left = self._unlisted(project, folder, file)
            loser = left if left and _body(left) not in _body(result) else None
        if loser:
            # First, so that a crash cannot lose it.
            self._keep_beside(folder, index, loser, summary)
        if not is_known or ours is None or (_digest(result), result.pins) != (_digest(ours), ours.pins):
            with self._op.transaction(durable=False):
                self._op.db.metadata.set(_TAKING, msgspec.json.encode(result._replace(text=_digest(result))).decode())
            self._write(folder, index, result)
            summary.notes += 1
        if not is_known or result != ours:
            self._mark_taken(folder, result)
        return result

    def _mark_taken(self, folder: Folder, note: DumpedNote) -> None:
        state = NoteState(note.version, note.ancestors, _digest(note), note.pins)
        with self._op.transaction():
            self._put(_name(note.project, folder, note.file), state)
            self._op.db.metadata.set(_TAKING, None)

    def _finish_taking(self) -> None:
        """Finish a note whose file was written just before a kill. It would pass for an edit made here."""
        metadata = self._op.db.metadata
        if not (begun := metadata.get(_TAKING)):
            return
        with suppress(StoreError, ValueError):
            sketch = msgspec.json.decode(begun, type=DumpedNote)
            folder = self._folder(sketch.project)
            with folder.locked():
                if metadata.get(_TAKING) != begun:  # Its writer was alive.
                    self._states = self._op.db.outbox.notes()
                    return
                note = sketch._replace(text=(folder.read(sketch.file) or b"").decode(errors="replace"))
                if _digest(note) == sketch.text:
                    self._write(folder, folder.index(), note)
                    self._mark_taken(folder, note)
                with self._op.transaction():
                    metadata.set(_TAKING, None)

    def _look(self, project: str | None, folder: Folder, file: str, entry: IndexEntry | None) -> bool:
        """Bring a note's version up to date. False if it has none, and is not there now."""
        name = _name(project, folder, file)
        old = self._states.get(name)
        seen = _hash(str(file_stamp(folder.path / file)), entry.line) if entry else "gone"
        if old and old.seen == seen:
            return True
        digest = _digest(self._read(project, folder, file, entry))
        if old and old.digest and not digest and file not in folder.tombstones():
            # Nobody removed it: its folder or its index has been lost. Other machines keep it, and bring it back.
            del self._states[name]
            with suppress(StoreError), self._op.transaction():
                self._op.db.outbox.drop_note(name)
                self._op.db.metadata.set(NOTES_LOST, 1)
            return False
        if not (old or digest):
            return False
        state = old or NoteState(_hash(digest), (), digest)
        if digest != state.digest:
            ancestors = (state.version, *state.ancestors)[:_MOST_ANCESTORS]
            state = NoteState(_hash(state.version, digest), ancestors, digest, state.pins)
        if entry and entry.pinned != bool(state.pins % 2):
            state = state._replace(pins=state.pins + 1)
        self._states[name] = state._replace(seen=seen)
        # A store that cannot be written can still be exported, and comes to the same version next time.
        with suppress(StoreError), self._op.transaction(durable=False):
            self._put(name, self._states[name], is_news=state != old)
        return True

    def _put(self, name: str, state: NoteState, *, is_news: bool = True) -> None:
        self._states[name] = state
        self._op.db.outbox.put_note(name, state)
        if is_news:
            self._op.db.outbox.add(Unsent.NOTE, name)

    def _read(self, project: str | None, folder: Folder, file: str, entry: IndexEntry | None) -> DumpedNote:
        state = self._states.get(_name(project, folder, file), NoteState("", (), ""))
        note = DumpedNote(project, file, state.version, state.ancestors, state.pins)
        data = folder.read(file) if entry else None
        if entry is None or data is None:
            return note
        folder.topic(file)  # It says what is wrong with one that is not UTF-8.
        name = one_line(entry.name)[:_LONGEST_NAME].strip() or "Note"
        return note._replace(name=name, summary=summary_line(entry.summary), date=entry.date or "", text=data.decode())

    def _unlisted(self, project: str | None, folder: Folder, file: str) -> DumpedNote | None:
        """A file of that name which is in no index. It is not overwritten either."""
        if not folder.listing().exists(file):
            return None
        note = self._read(project, folder, file, new_entry("Note", file, "", ""))
        return note._replace(name=one_line(file.removesuffix(".md")) or "Note", version=_hash(_digest(note)))

    def _write(self, folder: Folder, index: NoteIndex, note: DumpedNote) -> None:
        removed = [file for file in folder.tombstones() if file != note.file]
        if note.text is None:
            removed.append(note.file)
            # First, as a note that is gone without one counts as lost, and is brought back.
            folder.save_tombstones(removed)
            index.drop(note.file)
        else:
            folder.write(note.file, note.text.encode())
            date = note.date or format_date(self._op.now)
            index.put(new_entry(note.name, note.file, date, note.summary, pinned=bool(note.pins % 2)))
        save_index(self._notebook, folder, index, folder.listing())
        if removed != folder.tombstones():
            folder.save_tombstones(removed)

    def _projects(self) -> list[str | None]:
        """Those that have notes, and None for the global ones."""
        folders = project_notes_folder(self._op.config.home, "x").parent.glob("*")
        return [None, *sorted({*filter(None, (self._op.db.project_ids.owner(folder.name) for folder in folders))})]

    def _folder(self, project: str | None) -> Folder:
        return self._notebook.within(project_notes(self._op._replace(project=project_with_key(project)))).folders()[0]


def _merged(ours: DumpedNote, theirs: DumpedNote) -> tuple[DumpedNote, DumpedNote | None]:
    """The version that stays under the note's name, and the other if it must be kept beside it."""
    pins = max(ours.pins, theirs.pins)
    is_behind, is_ahead = ours.version in theirs.ancestors, theirs.version in ours.ancestors
    if is_behind != is_ahead:
        return (theirs if is_behind else ours)._replace(pins=pins), None
    loser, winner = sorted((theirs, ours), key=_recency) if ours.version != theirs.version else (theirs, ours)
    past = dict.fromkeys((*winner.ancestors[:1], loser.version, *winner.ancestors, *loser.ancestors))
    ancestors = tuple(each for each in past if each != winner.version)[:_MOST_ANCESTORS]
    is_kept = ours.version != theirs.version and _body(loser) not in ("", _body(winner))
    return winner._replace(ancestors=ancestors, pins=pins), loser if is_kept else None


def _recency(note: DumpedNote) -> tuple[object, ...]:
    """An edit outlasts a removal."""
    return note.text is not None, find_date(note.date)[1] or EPOCH, note.version


def _second_version(note: DumpedNote) -> DumpedNote:
    """Every machine that meets the conflict makes the same copy."""
    stem = note.file.removesuffix(".md").encode()[:180].decode(errors="ignore").rstrip(".") or "note"
    mark = note.version[:6]
    copy = note._replace(file=f"{stem}.other-{mark}.md", name=f"{note.name[:170]}, other version {mark}", pins=0)
    return copy._replace(version=_hash(_digest(copy)), ancestors=())


def _cleaned(note: DumpedNote) -> DumpedNote:
    if note.text is None:
        return note
    name = one_line(redact(note.name))[:_LONGEST_NAME].strip() or "Note"
    date = find_date(note.date)[0] or ""
    return note._replace(name=name, summary=summary_line(redact(note.summary)), date=date, text=redact(note.text))


def _name(project: str | None, folder: Folder, file: str) -> str:
    return f"{folder.path.name if project else 'shared' * folder.shared}/{file}"


def _body(note: DumpedNote) -> str:
    return Topic.parse((note.text or "").encode()).text


def _digest(note: DumpedNote) -> str:
    return "" if note.text is None else _hash(note.name, note.summary, note.text)


def _hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]
