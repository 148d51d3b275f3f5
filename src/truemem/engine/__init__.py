"""The engine: it opens the parts, and everything that the API, the hosts and the commands do goes through it."""

from truemem.engine.operations import Engine

__all__ = ["Engine"]
