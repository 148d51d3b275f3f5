"""`truemem browse`, the terminal browser. Textual is imported only when it runs."""

import os
import sys
from pathlib import Path

import click

from truemem.cli.common import all_option, project_option
from truemem.engine import Engine
from truemem.errors import InputError

#: Seconds to wait for a locked store. Keys wait meanwhile, so it is short.
_TIMEOUT = 2


@click.command()
@project_option
@all_option
def browse(project: Path, everywhere: bool) -> None:
    """Search, read and correct memories, candidates, notes and past conversations, full screen. Press ? for the keys.

    \b
    Examples:
      truemem browse
      truemem browse --all
    """
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)) or _is_dumb():
        raise InputError("browse needs a terminal; in a script or a pipe, use `truemem list` or `truemem search`")

    from truemem.cli.browse.app import Browser

    with Engine(source="browse", timeout=_TIMEOUT) as engine:
        browser = Browser(engine, project, everywhere=everywhere)
        browser.run()
    sys.exit(browser.return_code)


def _is_dumb() -> bool:
    return os.environ.get("TERM") == "dumb"
