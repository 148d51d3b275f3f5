"""How a new statement stands to an older one: a repeat, a correction, or something else."""

from truemem.compare.verdict import compare, search_hints

__all__ = ["compare", "search_hints"]
