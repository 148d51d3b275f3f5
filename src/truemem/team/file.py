"""Reading and writing the team's file. A repository is not trusted, so no link in it is followed."""

import os
import stat
from pathlib import Path

from truemem.errors import InputError
from truemem.files import write_atomically
from truemem.team import TEAM_FILE

MAX_BYTES = 64 * 1024
#: Two branches that each create the file must write the same bytes here.
HEADER = "# Team memory\n\n<!-- truemem sends each item of this list to the coding agents that work here. -->\n\n"
_ATTRIBUTES = b"# When two branches each add an item, git keeps both.\n/memory.md merge=union\n"
_TOO_LARGE = f"over the limit of {MAX_BYTES // 1024} KB"


def read_text(root: Path) -> str | None:
    """The file's text in that checkout, or None if there is no file. Finding none takes one `stat`."""
    path = root / TEAM_FILE
    try:
        status = path.lstat()
        _refuse_links(root)
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{TEAM_FILE} is not a plain file")
        if status.st_size > MAX_BYTES:
            raise InputError(f"{TEAM_FILE} is {_TOO_LARGE}")
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{TEAM_FILE} cannot be read ({error.strerror})") from error
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{TEAM_FILE}, line {line}, is not saved as UTF-8 text") from error


def write_text(root: Path, text: str) -> None:
    """Replace the file in one step. A new one comes with the attribute that lets git merge it."""
    path, data = root / TEAM_FILE, text.encode()
    if len(data) > MAX_BYTES:
        raise InputError(f"{TEAM_FILE} would be {_TOO_LARGE}; remove some items first")
    _refuse_links(root)
    attributes = path.with_name(".gitattributes")
    try:
        path.parent.mkdir(exist_ok=True)
        if not (path.exists() or os.path.lexists(attributes)):
            write_atomically(attributes, _ATTRIBUTES, mode=0o666)
        write_atomically(path, data, mode=stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _refuse_links(root: Path) -> None:
    if Path(os.path.realpath(root / TEAM_FILE)) != Path(os.path.realpath(root), TEAM_FILE):
        raise InputError(f"{TEAM_FILE} or its folder is a symbolic link, which truemem does not follow")
