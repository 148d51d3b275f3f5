"""Where truemem keeps its files, and the folders that it shares with other programs."""

import os
from pathlib import Path

Folder = str | os.PathLike[str]

CONFIG_NAME = "config.jsonc"
LAST_GOOD_CONFIG_NAME = "config.last-good.json"
DATABASE_NAME = "memory.db"
LOG_NAME = "plugin-debug.log"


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


def pause_marker(home: Path) -> Path:
    return home / "paused"


def spool_folder(home: Path) -> Path:
    return home / "waiting"


def models_folder(home: Path) -> Path:
    return home / "models"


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
