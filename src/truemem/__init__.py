"""Local, lasting memory for coding agents."""

from truemem.errors import TrueMemError
from truemem.version import __version__

# Importing `typing` for this would double the time of a hook that has nothing to say.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from truemem.api import TrueMem
    from truemem.capture import extract
    from truemem.models import Action, Advice, Context, Event, Kind, Memory, Outcome, Scope, Statement, Status, Store
    from truemem.notes import Note
    from truemem.turns import Excerpt

__all__ = [
    "Action",
    "Advice",
    "Context",
    "Event",
    "Excerpt",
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

_MODULES = {"TrueMem": "api", "extract": "capture", "Note": "notes", "Excerpt": "turns"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Every command and hook imports this package, and most need little of it.
        if name not in __all__:
            raise AttributeError(f"module 'truemem' has no attribute {name!r}")
        from importlib import import_module

        value = globals()[name] = getattr(import_module(f"truemem.{_MODULES.get(name, 'models')}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted(__all__)
