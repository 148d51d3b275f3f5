"""How a new statement stands to an older one: a repeat, a correction, or something else."""

from truemem.compare.verdict import compare, is_negative, may_lift, search_hints

__all__ = ["compare", "is_negative", "may_lift", "search_hints"]
