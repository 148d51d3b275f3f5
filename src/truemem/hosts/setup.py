"""What every host's installer provides, and the table of hosts."""

import sys
from dataclasses import dataclass, field
from importlib import import_module
from typing import Protocol, cast

from truemem.errors import InputError
from truemem.models import CheckStatus

#: Each host's name on the command line, and the module that is its `Installer`.
HOSTS = {
    "opencode": "truemem.hosts.opencode.installer",
    "claude-code": "truemem.hosts.installers.claude_code",
    "codex": "truemem.hosts.installers.codex",
    "cursor": "truemem.hosts.installers.cursor",
    "gemini": "truemem.hosts.installers.gemini",
}
DEFAULT_HOST = "opencode"


@dataclass(frozen=True, slots=True)
class Check:
    """One finding for `truemem doctor`. Unless it is OK, it names the next step."""

    host: str
    status: CheckStatus
    message: str
    next_step: str = ""


@dataclass(frozen=True, slots=True)
class Report:
    """What an install or uninstall did, a line for each file, and what is left for the user to do."""

    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    next_step: str = ""


class Installer(Protocol):
    def detected(self) -> bool:
        """Whether the host seems to be on this machine."""

    def installed(self) -> bool:
        """Whether any part of truemem is set up in it."""

    def install(self) -> Report:
        """Set truemem up, without a prompt. A second call changes nothing."""

    def uninstall(self) -> Report:
        """Take back what `install` did. Memories and notes stay."""

    def checks(self) -> list[Check]:
        """Examine an installation."""


def installer(host: str) -> Installer:
    if host not in HOSTS:
        raise InputError(f"unknown host {host!r}; choose from {', '.join(HOSTS)}")
    return cast(Installer, import_module(HOSTS[host]))


def own_command() -> list[str]:
    """Runs this truemem whatever the host's PATH. -E and -P keep a project's modules from shadowing ours."""
    return [sys.executable, "-E", "-P", "-m", "truemem"]


def all_checks() -> list[Check]:
    """The checks of every host that has truemem, and a reminder for those that are here without it."""
    found: list[Check] = []
    for host in HOSTS:
        setup = installer(host)
        if setup.installed():
            found += setup.checks()
        elif setup.detected():
            found.append(
                Check(host, CheckStatus.WARNING, "truemem is not installed here", f"Run: truemem install {host}")
            )
    if not found:
        found.append(
            Check(DEFAULT_HOST, CheckStatus.WARNING, "truemem is not installed in any host", "Run: truemem install")
        )
    return found
