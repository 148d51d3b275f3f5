import asyncio
from contextlib import asynccontextmanager

import pytest
from textual import events

from truemem.cli.browse.app import Browser
from truemem.engine import Engine


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Window:
    """The browser as its user has it: keys in, a screen of text out."""

    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.screen

    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        """All at once, as from a fast typist: the pilot's own `press` lets each key settle before the next."""
        names = {"/": "slash", "?": "question_mark", " ": "space"}
        for key in keys:
            self.app.post_message(events.Key(names.get(key, key), key if len(key) == 1 else None))
        await self.pilot.pause()

    async def shows(self, *texts, without=()):
        def is_right(screen):
            return all(text in screen for text in texts) and not any(text in screen for text in without)

        for _ in range(1000):
            if is_right(screen := self.screen()):
                return screen
            await asyncio.sleep(0.02)
        raise AssertionError(f"wanted {texts} without {without} in\n{screen}")


@pytest.fixture
def browse(clock, project, monkeypatch):
    """The browser has an engine of its own, so that what `memory` does comes from outside."""
    monkeypatch.delenv("NO_COLOR", raising=False)

    @asynccontextmanager
    async def open_window(size=(120, 36), **options):
        with Engine(clock=clock, source="browse", timeout=0.2) as engine:
            async with Browser(engine, project, **options).run_test(size=size) as pilot:
                await pilot.app.screen.check_store()
                await pilot.app.screen.catch_up()
                yield Window(pilot)

    return open_window
