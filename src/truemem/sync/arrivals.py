"""What has come from another store: without secrets, and with its projects named as they are here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from truemem.models import Event
from truemem.store.dump import Dump, DumpedNote, Tombstone
from truemem.store.operations import Purge
from truemem.sync.versions import Version, version_of


@dataclass(slots=True)
class Arrivals:
    #: From the remote, one memory may come in several versions.
    memories: list[tuple[Version, Sequence[Event]]] = field(default_factory=list)
    notes: list[DumpedNote] = field(default_factory=list)
    tombstones: list[Tombstone] = field(default_factory=list)
    purges: list[Purge] = field(default_factory=list)
    #: It is one project's export, and so may change nothing global.
    is_partial: bool = False

    def add(self, dump: Dump, project_keys: Mapping[str, str]) -> None:
        """`dump` has been through `portable`."""
        keys = dict[str | None, str | None]([(None, None), *project_keys.items()])
        self.is_partial |= dump.is_partial
        for record in dump.records:
            events, here = (
                dump.events[record.id],
                record._replace(project=keys[record.project], origin=keys[record.origin]),
            )
            version = version_of(here, dump.stamps.get(record.id, {}), dump.aliases.get(record.id, ()), events)
            self.memories.append((version, events))
        notes = (note._replace(project=keys[note.project]) for note in dump.notes)
        self.notes += [note for note in notes if note.project or not dump.is_partial]
        stones = (stone._replace(project=keys[stone.project]) for stone in dump.tombstones)
        self.tombstones += [stone for stone in stones if stone.project or not dump.is_partial]
        # Someone else's purge says nothing of the same words here.
        self.purges += [Purge(purge.memory_id) for purge in dump.purges] if dump.is_partial else dump.purges
