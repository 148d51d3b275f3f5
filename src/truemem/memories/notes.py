"""What the store knows about notes: where a project keeps its own, and which bodies were replaced."""

from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from truemem.errors import NotFoundError
from truemem.files import remove_file
from truemem.memories.operation import Operation
from truemem.models import NOTE_ID, Event, EventAction, ProjectNotes
from truemem.paths import project_notes_folder, replaced_notes_folder
from truemem.projects.registry import project_with_key
from truemem.redact import redact
from truemem.store.history import ReplacedNote

if TYPE_CHECKING:
    from truemem.notes.notebook import Notebook
    from truemem.notes.writing import Written

_KEPT_FOR = timedelta(days=30)


def project_notes(op: Operation) -> ProjectNotes | None:
    if op.project is None:
        return None
    folders = [project_notes_folder(op.config.home, known.id) for known in op.projects.ids(op.project.key)]
    return ProjectNotes(op.project.key, folders, bool(op.projects.isolated_by(op.project)))


def record_replacement(
    op: Operation, written: "Written", project: str | None, action: EventAction = EventAction.REPLACED
) -> None:
    """Enter it in the history. The former body stays in its file, since a note may hold a secret."""
    if written.copy:
        change, name = op.change, redact(written.entry.name)
        event = Event(change.begin(), NOTE_ID, action, name, change.at, change.source, change.session, "", undone=False)
        op.db.history.add_note(event, ReplacedNote(project, written.entry.file, written.copy.name))


def undo_replacement(op: Operation, notebook: "Notebook", replaced: ReplacedNote) -> None:
    """Put a note's former body back. The present one is kept in turn, so what was added since is not lost."""
    from truemem.notes.names import one_line, summary_line
    from truemem.notes.writing import write_topic

    former = notebook.replaced.topic(replaced.copy) if notebook.replaced else None
    if former is None or not former.text:
        raise NotFoundError(f"the former text of {replaced.file} is gone from {replaced_notes_folder(op.config.home)}")
    notebook = notebook.within(project_notes(op._replace(project=project_with_key(replaced.project))))
    folder = notebook.folders()[0]
    entry = notebook.index(folder).merged().get(replaced.file)
    name = entry.name if entry else one_line(former.header.get("name")) or replaced.file
    summary = summary_line(former.header.get("description")) or (entry.summary if entry else name)
    written = write_topic(notebook, folder, name, former.text, summary, replace=True)
    record_replacement(op, written, replaced.project, EventAction.UNDONE)


def prune_replaced(op: Operation) -> None:
    for replaced in op.db.history.drop_notes(before=op.now - _KEPT_FOR):
        with suppress(OSError):
            remove_file(replaced_notes_folder(op.config.home) / replaced.copy)
