"""Keeping the table of triggers in step with the memories, whoever changed them."""

from contextlib import suppress

from truemem.errors import StoreError
from truemem.memories.operation import Operation
from truemem.models import Trigger

_TIMEOUT = 0.05
_ALL = -1


def update_triggers(op: Operation, limit: int = _ALL) -> tuple[list[str], list[Trigger]]:
    """Work out the triggers of the memories that have changed, and store them if that can be done now.

    Returns those memories' ids, and their triggers.
    """
    table = op.db.triggers
    revision, ids = table.outdated(limit)
    if not ids:
        return [], []
    triggers = []
    for record in table.eligible(ids):
        from truemem.triggers.inference import triggers_of

        triggers += triggers_of(record)
    with suppress(StoreError), op.transaction(timeout=_TIMEOUT, durable=False):
        # Another process may have changed or purged one meanwhile.
        if table.outdated(len(ids)) == (revision, ids):
            table.replace(ids, triggers, revision)
    return ids, triggers
