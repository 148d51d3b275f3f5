"""Local, lasting memory for coding agents."""

from importlib import import_module
from typing import TYPE_CHECKING

from truemem.errors import TrueMemError
from truemem.version import __version__

if TYPE_CHECKING:
    from truemem.api import TrueMem
    from truemem.capture import extract
    from truemem.models import Action, Context, Event, Kind, Memory, Outcome, Scope, Statement, Status, Store
    from truemem.notes import Note

__all__ = [
    "Action",
    "Context",
    "Event",
    "Kind",
    "Memory",
    "Note",
    "Outcome",
    "Scope",
    "Statement",
    "Status",
    "Store",
    "TrueMem",
    "TrueMemError",
    "__version__",
    "extract",
]

_MODULES = {"TrueMem": "api", "extract": "capture", "Note": "notes"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Every command and hook imports this package, and most need little of it.
        if name not in __all__:
            raise AttributeError(f"module 'truemem' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"truemem.{_MODULES.get(name, 'models')}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted(__all__)
