"""Draw docs/browse.svg: `python scripts/screenshot.py`. The memories are made up, and go through the real engine."""

import asyncio
import os
import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from truemem.cli.browse.app import Browser
from truemem.engine import Engine

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "browse.svg"
#: It need not exist, and unlike a temporary folder it is the same on every machine.
PROJECT = Path("/code/shop")
START = datetime(2026, 3, 2, 9, 12, tzinfo=UTC)

EPISODE = "Yesterday we migrated checkout payments to Stripe."
MESSAGES = [
    "Never push directly to main.",
    "Remember that the API uses REST, not GraphQL.",
    "I prefer small functions with early returns.",
    "Remember that prices are stored in cents, as integers.",
    "We decided to use Postgres for orders.",
    "Always run the tests before committing.",
    "Remember that staging is rebuilt every night at 02:00.",
    "I learned that SQLite needs WAL mode for concurrent readers.",
    "Remember that we use npm.",
    "Never log card numbers or session tokens.",
    "Remember that product images are served from the CDN.",
    "I prefer pytest fixtures over setUp methods.",
    "We decided to keep the admin panel server-rendered.",
    "Remember that feature flags live in flags.toml.",
    "Always write commit subjects in the imperative.",
    "Remember that we use pnpm instead of npm.",
    "I learned that the tax service rounds per line, not per order.",
    "Never edit a migration that has been released.",
    "Remember that refunds go through the ledger service.",
    "We decided to queue emails rather than send them inline.",
    "Could we always use UTC in the database?",
    "I prefer tables over long lists in docs.",
    "Remember that search runs on a read replica.",
    "Always run the linter before opening a pull request.",
    "We decided to version the public API by date.",
    "I prefer named exports over default exports.",
    "Remember that order numbers are never reused.",
    EPISODE,
    "Remember that the warehouse feed arrives as CSV over SFTP.",
    "We decided to drop support for Node 18.",
    "Never add a dependency without asking first.",
    "Shouldn't we always squash before merging?",
]


class Clock:
    now = START

    def __call__(self) -> datetime:
        return self.now


def converse(engine: Engine, clock: Clock) -> None:
    for number, message in enumerate(MESSAGES):
        clock.now += timedelta(hours=14, minutes=7)
        engine.conversation(f"chat-{number}", project=PROJECT).prompt(message)
    for phrase in ("push directly", "prices cents"):
        engine.pin(engine.find_by_name(phrase, project=PROJECT).id)
    engine.conversation("chat-last", project=PROJECT).prompt(EPISODE)
    clock.now += timedelta(days=2, hours=12)


async def photograph(engine: Engine) -> str:
    episode = engine.find_by_name("checkout payment", project=PROJECT)
    browser = Browser(engine, PROJECT)
    async with browser.run_test(size=(120, 36)) as pilot:
        await pilot.press("1")
        await pilot.press(*["down"] * browser.screen.rows.keys.index(episode.id))
        await pilot.pause(0.5)
        return browser.export_screenshot(simplify=True)


def self_contained(svg: str) -> str:
    """Rich's picture would fetch a font."""
    svg = re.sub(r"\s*@font-face \{.*?\}|\s*<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "Menlo, 'DejaVu Sans Mono', Consolas, monospace")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return "".join(f"{line.strip()}\n" for line in svg.splitlines() if line.strip())


def main() -> None:
    os.environ.pop("NO_COLOR", None)
    clock = Clock()
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine(folder, clock=clock, notes_home=folder, source="opencode") as engine,
    ):
        converse(engine, clock)
        PICTURE.write_text(self_contained(asyncio.run(photograph(engine))), "utf-8")


if __name__ == "__main__":
    main()
