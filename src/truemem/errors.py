"""Every error that truemem raises on purpose. Each message is written for the user.

TrueMemError
├── InputError
│   ├── NotFoundError
│   └── AmbiguousError
├── ModelError
├── PausedError
├── RemoteError
├── SettingsError
└── StoreError
    ├── StoreBusyError
    ├── StoreCorruptError
    └── StoreTooNewError
"""


class TrueMemError(Exception):
    """The root of truemem's errors."""


class InputError(TrueMemError):
    """An argument or a file cannot be used. Nothing was changed."""


class NotFoundError(InputError):
    """No memory or note has that id or name."""


class AmbiguousError(InputError):
    """An id, name or phrase matches several things, which the message lists."""


class ModelError(TrueMemError):
    """The model that reflection asked gave no reply that can be used."""


class PausedError(TrueMemError):
    """Memory is paused here."""


class RemoteError(TrueMemError):
    """The remote that is synced with cannot be reached, or holds something that cannot be used."""


class SettingsError(TrueMemError):
    """A settings file, ours or a host's, cannot be read."""


class StoreError(TrueMemError):
    """The database or the notes folder cannot be read or written."""


class StoreBusyError(StoreError):
    """Another process holds the lock."""


class StoreCorruptError(StoreError):
    """The database is damaged."""


class StoreTooNewError(StoreError):
    """A later truemem wrote the database."""
