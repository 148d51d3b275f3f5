"""Advice that waits for the end of its tool call, in hosts that take no text before one.

The store counts it as sent, so it lies in a file until the conversation's next hook that can carry it.
"""

import os
import time

_KEPT_SECONDS = 3600
_NAME_BYTES = 100


def is_waiting(home: str, host: str, session: str) -> bool:
    return os.path.exists(_file(home, host, session))


def keep(home: str, host: str, session: str, text: str) -> None:
    from pathlib import Path

    from truemem.files import private_folder

    path = Path(_file(home, host, session))
    for folder in reversed(path.parents[:3]):
        private_folder(folder)
    # Calls run side by side, so each appends.
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        file.write(text.encode(errors="replace") + b"\n")


def take(home: str, host: str, session: str) -> str:
    from contextlib import suppress

    from truemem.files import remove_file, replace_file

    path = _file(home, host, session)
    mine = f"{path}.{os.getpid()}"
    try:
        replace_file(path, mine)
        with open(mine, encoding="utf-8", errors="replace") as file:
            text = file.read()
    except OSError:
        return ""
    with suppress(OSError):  # `prune` gets it later.
        remove_file(mine)
    return text.strip()


def prune(home: str, host: str) -> None:
    """Remove the advice of conversations that ended before it could be sent."""
    from truemem.files import remove_file

    try:
        with os.scandir(_folder(home, host)) as files:
            for file in files:
                if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    remove_file(file.path)
    except OSError:
        return


def _folder(home: str, host: str) -> str:
    return os.path.join(home, "hooks", host, "unsent")


def _file(home: str, host: str, session: str) -> str:
    return os.path.join(_folder(home, host), session.encode(errors="replace")[:_NAME_BYTES].hex())
