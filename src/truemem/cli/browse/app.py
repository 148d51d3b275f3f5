"""The Textual application."""

import os
from pathlib import Path
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from truemem.cli.browse.backend import Backend
from truemem.cli.browse.controls import Controls
from truemem.cli.browse.theme import THEME
from truemem.engine import Engine


class Browser(App[None]):
    TITLE = "truemem browse"
    CSS_PATH = "browser.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(self, engine: Engine, folder: Path, *, everywhere: bool = False) -> None:
        # Textual takes even an empty NO_COLOR as set, and turns colours to greys unless they are the terminal's own.
        plain = bool(os.environ.get("NO_COLOR"))
        if not plain:
            os.environ.pop("NO_COLOR", None)
        super().__init__(ansi_color=plain)
        self.register_theme(THEME)
        self.theme = THEME.name
        self._backend = Backend(engine, folder)
        self._everywhere = everywhere

    def get_default_screen(self) -> Controls:
        return Controls(self._backend, everywhere=self._everywhere)

    def on_unmount(self) -> None:
        self._backend.close()
