"""The global memories that today's rules would have kept in the project where they were said."""

from collections.abc import Iterator

from truemem.memories.operation import Operation
from truemem.models import EventAction, Reach, Record
from truemem.projects.registry import project_with_key


def doubtful_globals(op: Operation, *, most_examined: int | None = None) -> Iterator[Record]:
    """Oldest first. One whose scope the user has named or confirmed is never among them."""
    from truemem.capture import reach_of

    for record in op.db.records.unconfirmed_globals()[:most_examined]:
        if op.projects.isolated_by(project_with_key(record.origin)):
            yield op.current(record)
        elif record.reach is None:
            # The sentence may hold a tie that was cut from the memory, unless the user has reworded that since.
            said = (e for e in op.db.history.of(record.id) if e.action == EventAction.STORED and e.text == record.text)
            quote = next((event.quote for event in said), "")
            if reach_of(record.text, record.kind, quote) not in {Reach.GENERAL, Reach.EVERYWHERE}:
                yield op.current(record)
