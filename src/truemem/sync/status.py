"""How far this store is with its remote, and when each device last synced."""

from contextlib import suppress
from datetime import datetime

import msgspec

from truemem.memories.operation import Operation

#: While this fact is there, the store's triggers fill the outbox.
_FACT = "remote"


class Device(msgspec.Struct):
    id: str
    name: str
    synced_at: datetime


class SyncStatus(msgspec.Struct):
    #: Without any password.
    address: str = ""
    cursor: str = ""
    #: The paused and isolated projects, which have missed something.
    closed: list[str] = []
    #: The folder of the global notes. Another has missed them all.
    notes_folder: str = ""
    synced_at: datetime | None = None
    #: Why the latest try failed, if it did.
    failure: str = ""
    #: As the remote has them, by id.
    devices: dict[str, Device] = {}


def sync_status(op: Operation) -> SyncStatus:
    with suppress(ValueError, TypeError):
        return msgspec.json.decode(op.db.metadata.get(_FACT, "{}"), type=SyncStatus)
    return SyncStatus()


def save_status(op: Operation, status: SyncStatus) -> None:
    op.db.metadata.set(_FACT, msgspec.json.encode(status).decode())
