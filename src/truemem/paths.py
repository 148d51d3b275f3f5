"""Where truemem keeps its files, and the folders that it shares with other programs."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

Folder = str | os.PathLike[str]

CONFIG_NAME = "config.jsonc"
LAST_GOOD_CONFIG_NAME = "config.last-good.json"
DATABASE_NAME = "memory.db"
LOG_NAME = "plugin-debug.log"
_REFLECTION_NAME = "truemem-reflection"
_EXTENDED_PREFIX = re.compile(r"\A[\\/]{2}[?.][\\/](?:(UNC[\\/])|(?=[a-z]:))", re.IGNORECASE)


def from_variable(name: str, default: Path) -> Path:
    """The folder that an environment variable names, or `default` if it is unset or empty."""
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else default


def storage_folders(home: Folder | None) -> dict[str, Path]:
    """The folder for each value of storageLocation, and the one that the earliest True-Mem used.

    A home that is given, or set in TRUE_MEM_HOME, stands for all of them.
    """
    chosen = home or os.environ.get("TRUE_MEM_HOME")
    if chosen:
        return dict.fromkeys(("legacy", "opencode"), Path(chosen).expanduser().absolute())
    return {
        "legacy": Path.home() / ".true-mem",
        # True-Mem ignores XDG_CONFIG_HOME here, so its users' data is at this fixed path.
        "opencode": Path.home() / ".config" / "opencode" / "true-mem",
        "earliest": Path.home() / ".true-memory",
    }


def path_key(path: Path) -> str:
    """A path as text that can be stored, even if its name is not valid Unicode."""
    return str(path).encode(errors="backslashreplace").decode()


def real_path(path: Folder) -> Path:
    """A path without links and as the disk spells it, which is the same for every way of writing it."""
    if sys.platform == "win32":
        # Here realpath gives the disk's spelling, but keeps the prefix if it was given one.
        return Path(_without_extended_prefix(os.path.realpath(path)))
    found = ""
    for name in os.path.realpath(path).split("/")[1:]:
        found += f"/{_name_on_disk(f'{found}/', name)}"
    return Path(found)


def _name_on_disk(folder: str, name: str) -> str:
    # The disk decides, not the system: macOS can tell case apart, and a Windows drive under Linux does not.
    other = name.swapcase()
    if name.isascii() and (other == name or not os.access(folder + other, os.F_OK)):
        return name
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 - every prompt asks
        if name not in names and os.access(folder + name, os.F_OK):
            wanted = folded(name)
            return next((each for each in names if folded(each) == wanted), name)
    return name


def _without_extended_prefix(path: str) -> str:
    return _EXTENDED_PREFIX.sub(lambda prefix: "\\\\" if prefix[1] else "", path)


def folded(path: str) -> str:
    """A value that is equal for all the spellings that some file system takes for one path."""
    return unicodedata.normalize("NFC", _without_extended_prefix(path).replace("\\", "/").casefold()).rstrip("/")


def other_spellings(folders: Iterable[str], stored: Iterable[str]) -> list[str]:
    """The stored paths that lead to one of these folders on this machine, though they are written otherwise."""
    alike = {folded(folder): folder for folder in folders}
    pairs = ((path, alike.get(folded(path), path)) for path in stored)
    return [path for path, folder in pairs if path != folder and _is_one_place(path, folder)]


def _is_one_place(first: str, second: str) -> bool:
    try:
        return real_path(first) == real_path(second)
    except (OSError, ValueError):
        return False


def with_parents(folder: str) -> list[str]:
    """A folder and every folder above it. Every prompt asks, so it works on strings."""
    found = [folder]
    while (parent := os.path.split(found[-1])[0]) not in ("", found[-1]):
        found.append(parent)
    return found


def pause_marker(home: Path) -> Path:
    return home / "paused"


def spool_folder(home: Path) -> Path:
    return home / "waiting"


def project_notes_folder(home: Path, project_id: str) -> Path:
    return home / "notes" / project_id


def replaced_notes_folder(home: Path) -> Path:
    return home / "notes" / "replaced"


def models_folder(home: Path) -> Path:
    return home / "models"


def archive_file(home: Path) -> Path:
    return home / "archive.db"


def archive_backup_folder(home: Path) -> Path:
    return home / "backups" / "archive"


def disabled_folder(home: Path) -> Path:
    """An empty file for each conversation that ran with TRUE_MEM_DISABLED while the archive or reflection was on."""
    return home / "disabled"


def reflection_folder(home: Path) -> Path:
    """The empty folder in which a model is asked. Nothing said in it is captured, archived or reflected on."""
    if home.drive.startswith("\\\\"):
        import tempfile

        # cmd.exe cannot start in a network folder, and would run the model in the Windows folder instead.
        return Path(tempfile.gettempdir(), _REFLECTION_NAME)
    return home / _REFLECTION_NAME


def is_reflection_folder(folder: Folder | None) -> bool:
    return folder is not None and folded(os.fspath(folder)).endswith(_REFLECTION_NAME)


def mirror_folder(home: Path) -> Path:
    """A copy of the git remote. It is safe to delete."""
    return home / "remote"


def hooks_folder(home: Path) -> Path:
    return home / "hooks"


def index_folder(database: Path) -> Path:
    return database.with_name("index")


def backup_folder(database: Path) -> Path:
    return database.with_name("backups")


def state_folder() -> Path:
    """Records about hosts. They lie outside our home, because a host may disagree with us on where that is."""
    return from_variable("XDG_STATE_HOME", Path.home() / ".local" / "state") / "truemem"


def opencode_config_folder() -> Path:
    """OpenCode's settings and plugins. The notes are kept here too, as openclaude-memory kept them."""
    return from_variable("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"


def opencode_data_folder() -> Path:
    return from_variable("XDG_DATA_HOME", Path.home() / ".local" / "share") / "opencode"


def shared_notes_folder() -> Path:
    return from_variable("OCL_SHARED_MEMORY_HOME", Path.home()) / ".agents" / "memory"
