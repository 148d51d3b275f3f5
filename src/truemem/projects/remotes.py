"""A remote's address, the same for every way of writing it."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from truemem.files import read_loosely
from truemem.paths import path_key, real_path

_ADDRESS = re.compile(
    r"(?:(?P<scheme>[a-z][\w+.-]*)://(?:[^/]*@)?(?P<host>[^/:@]+)(?::\d*)?/|(?:[^/@]+@)?(?P<ssh>[^/:\\]{2,}):(?!//))(.*)",
    re.IGNORECASE,
)
_FILE_SCHEME = re.compile(r"\Afile://(?:/(?=[A-Za-z]:/))?")
#: Other names under which a service answers.
_RESPELLINGS = tuple(
    (re.compile(pattern), spelling)
    for pattern, spelling in (
        (r"^(?:www|ssh|altssh)\.(github\.com|gitlab\.com|bitbucket\.org)/", r"\1/"),
        (r"^(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/([^/]+/[^/]+)/", r"dev.azure.com/\1/_git/"),
        (r"^([^./]+)\.visualstudio\.com/(?:defaultcollection/)?", r"dev.azure.com/\1/"),
        (r"^(dev\.azure\.com/[^/]+)/_git/([^/]+)$", r"\1/\2/_git/\2"),
    )
)
_SSH_LINE = re.compile(r"^[ \t]*(host|hostname|match|include)[ \t=]+([^#\n]*)", re.IGNORECASE | re.MULTILINE)
_IP_ADDRESS = re.compile(r"[\d.]+|.*:.*")
_DEEPEST_INCLUDE = 3


def normalise_remote(url: str, base: Path) -> str:
    """The address without scheme, credentials and port. A remote on this machine is its path, taken from `base`."""
    address = _ADDRESS.fullmatch(url)
    if not address:
        local = real_path(base / _FILE_SCHEME.sub("", url))
        return path_key(local.parent if local.name == ".git" else local)
    host = (address["host"] or address["ssh"]).lower()
    if address["ssh"] or "ssh" in address["scheme"].lower():
        host = _behind_alias(host)
    return respelt(f"{host}/{address[4].strip('/')}".lower().removesuffix(".git"))


def respelt(remote: str) -> str:
    for pattern, spelling in _RESPELLINGS:
        remote = pattern.sub(spelling, remote)
    return remote


def have_one_name(first: str, second: str) -> bool:
    """Whether two remotes end in the same owner and name, as an address and an unknown alias or mirror of it do."""
    return first.count("/") > 1 and first.split("/")[-2:] == second.split("/")[-2:]


def _behind_alias(alias: str) -> str:
    """The host that ~/.ssh/config gives for a name. `ssh -G` would say too, but it may run the user's commands."""
    applies = True
    for keyword, words in _ssh_settings(Path.home() / ".ssh" / "config"):
        if keyword == "hostname" and applies and words:
            # Those who clone over HTTPS use the name, not the number.
            return alias if _IP_ADDRESS.fullmatch(words[0]) else words[0].lower().replace("%h", alias)
        if keyword != "hostname":
            matching = [word for word in words if fnmatchcase(alias, word.lower().removeprefix("!"))]
            applies = keyword == "host" and bool(matching) and not any(word.startswith("!") for word in matching)
    return alias


def _ssh_settings(path: Path, included_by: tuple[Path, ...] = ()) -> list[tuple[str, list[str]]]:
    if path in included_by:
        return []
    settings = []
    for keyword, value in _SSH_LINE.findall(read_loosely(path)):
        words = value.replace('"', "").split()
        if keyword.lower() != "include":
            settings.append((keyword.lower(), words))
        elif len(included_by) < _DEEPEST_INCLUDE:
            import glob

            for word in words:
                pattern = os.path.join(Path.home(), ".ssh", os.path.expanduser(word))  # noqa: PTH111, PTH118
                for included in sorted(glob.glob(pattern)):  # noqa: PTH207 - Path.glob takes no absolute pattern
                    settings += _ssh_settings(Path(included), (*included_by, path))
    return settings
