"""The browser's colours and marks. Text is always styled by span and never parsed, so stored text stays text."""

from collections.abc import Collection
from pathlib import Path

from rich.text import Text
from textual.theme import Theme

from truemem.models import Kind
from truemem.text.display import one_line
from truemem.text.highlights import highlights
from truemem.turns import Role

ACCENT, MUTED, FAINT = "#7aa2f7", "#8b93b5", "#414868"
GOOD, WARNING, BAD = "#9ece6a", "#e0af68", "#f7768e"
SELECTED = "#2c3657"
KIND_COLOURS = {
    Kind.CONSTRAINT: BAD,
    Kind.PREFERENCE: "#bb9af7",
    Kind.LEARNING: GOOD,
    Kind.PROCEDURAL: "#ff9e64",
    Kind.DECISION: ACCENT,
    Kind.SEMANTIC: "#73daca",
    Kind.EPISODIC: WARNING,
}
ROLE_COLOURS = {Role.USER: GOOD, Role.ASSISTANT: ACCENT, Role.COMMAND: "#bb9af7", Role.FILE: "#73daca"}
PIN, DOUBT = "◆", "!"

THEME = Theme(
    name="truemem",
    primary=ACCENT,
    accent=ACCENT,
    success=GOOD,
    warning=WARNING,
    error=BAD,
    foreground="#c8d0f0",
    background="#1a1b26",
    surface="#1a1b26",
    panel="#24283b",
    variables={"border-blurred": FAINT, "scrollbar": FAINT, "scrollbar-background": "#1a1b26"},
)


def project_name(key: str | None) -> str:
    return one_line(Path(key).name or key) if key else "global"


def highlighted(words: str, terms: Collection[str]) -> Text:
    """Text that is already safe, with a search's terms marked in a way that shows without colour too."""
    text = Text(words)
    for start, end, _ in highlights(words, terms) if terms else ():
        text.stylize(f"bold underline {WARNING}", start, end)
    return text
