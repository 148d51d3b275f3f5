"""The browser's colours and marks. Text is always styled by span and never parsed, so stored text stays text."""

from pathlib import Path

from textual.theme import Theme

from truemem.models import Kind
from truemem.text.display import one_line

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
