"""Markdown notes: MEMORY.md and its topic files, in the format that openclaude-memory and openpi-memory share."""

from truemem.notes.api import Notes
from truemem.notes.notebook import Note

__all__ = ["Note", "Notes"]
