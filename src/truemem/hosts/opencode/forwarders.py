"""Small files in `OPENCODE_CONFIG_DIR` that lead OpenCode 2 to the plugin in the usual folder.

With that variable set, OpenCode 2 loads plugins from its folder alone, and OpenCode 1 from both. The plugin stays in
the usual folder, where an OpenCode that is started without the variable finds it too.
"""

import json
import os
from pathlib import Path

from truemem import paths
from truemem.files import decode_json, encode_json
from truemem.hosts.opencode.presence import health
from truemem.hosts.settings_files import write_file

_HEADER = "// Leads OpenCode 2 to truemem's plugin. `truemem install` writes this file and replaces any edit.\n"
_SHIM = """\
import plugin from {url}

// OpenCode 1 calls `server`, and has loaded the plugin from its usual folder already.
export default {{ ...plugin, server: async () => ({{}}) }}
"""
_TUI = "export {{ default }} from {url}\n"


def folders() -> list[Path]:
    """The folder that the variable names now, and those that it named at earlier installs and that still exist."""
    try:
        recorded = decode_json(_record_file().read_bytes(), list[str])
    except (OSError, ValueError):
        recorded = []
    usual = paths.opencode_config_folder()
    found = [Path(folder) for folder in recorded if os.access(folder, os.F_OK)]
    found.append(paths.from_variable("OPENCODE_CONFIG_DIR", usual))
    return [folder for folder in dict.fromkeys(found) if os.path.realpath(folder) != os.path.realpath(usual)]


def record_folders() -> None:
    """Note the folders, so that uninstall finds them in a terminal that lacks the variable."""
    names = [str(folder) for folder in folders()]
    if names:
        write_file(_record_file(), encode_json(names))


def files(shim: Path, tui: Path) -> dict[Path, bytes]:
    """Each forwarder with its content."""
    found = {}
    for folder in folders():
        for target, template in ((tui, _TUI), (shim, _SHIM)):
            path = folder / target.relative_to(paths.opencode_config_folder())
            # Where the user has linked one to the other, a forwarder would overwrite the plugin.
            if os.path.realpath(path) != os.path.realpath(target):
                found[path] = (_HEADER + template.format(url=json.dumps(target.as_uri()))).encode()
    return found


def _record_file() -> Path:
    return health().folder / "config-folders.json"
