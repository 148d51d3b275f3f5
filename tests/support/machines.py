"""Several machines of one person, each with a home, notes and a clock of its own."""

from datetime import UTC, datetime, timedelta

from truemem.engine import Engine
from truemem.store.operations import DELIBERATE_FIELDS


class Machine(Engine):
    def __init__(self, folder, skew=timedelta()):
        self.folder, self.skew = folder, skew
        super().__init__(folder / "home", notes_home=folder / "config", clock=lambda: datetime.now(UTC) + self.skew)

    def all(self):
        return {record.id: record for record in self.records(everywhere=True, statuses=[])}

    def active(self, project=None):
        return sorted(record.text for record in self.records(project=project, everywhere=project is None))

    def state(self):
        """All that two machines must agree on."""
        return {
            id_: (
                {name: getattr(record, name) for name in DELIBERATE_FIELDS},
                sorted(
                    (event.at, event.action, event.text) for event in self.history(id_) if event.action != "imported"
                ),
            )
            for id_, record in self.all().items()
            if record.status != "candidate"
        }

    def note_texts(self, project=None):
        return {note.name: self.notes.read(note.file, project=project) for note in self.notes.list(project=project)}

    def send_export(self, other, project=None):
        file = self.folder / "export.jsonl"
        file.write_bytes(self.export(project, None, markdown=False).data)
        return other.import_store(file, is_database=False, source="import")
