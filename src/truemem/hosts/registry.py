"""The hosts, by name."""

from truemem.errors import InputError
from truemem.hosts.base import Host, finding
from truemem.models import CheckStatus, Finding

HOST_NAMES = ("opencode", "claude-code", "codex", "cursor", "gemini")
DEFAULT_HOST = "opencode"


def get_host(name: str) -> Host:
    """A host, with the folders that the environment names now. Only its own code is imported, as a hook is waiting."""
    match name:
        case "opencode":
            from truemem.hosts.opencode.host import OpenCode

            return OpenCode()
        case "claude-code":
            from truemem.hosts.claude_code import ClaudeCode

            return ClaudeCode()
        case "codex":
            from truemem.hosts.codex import Codex

            return Codex()
        case "cursor":
            from truemem.hosts.cursor import Cursor

            return Cursor()
        case "gemini":
            from truemem.hosts.gemini import Gemini

            return Gemini()
    raise InputError(f"unknown host {name!r}; choose from {', '.join(HOST_NAMES)}")


def all_hosts() -> list[Host]:
    return [get_host(name) for name in HOST_NAMES]


def hosts_with_history() -> list[Host]:
    """The hosts that have stored conversations on this machine."""
    return [host for host in all_hosts() if any(host.history.files())]


def check_hosts() -> list[Finding]:
    """The checks of every host that has truemem, and a reminder for those that are here without it."""
    found: list[Finding] = []
    for host in all_hosts():
        if host.installed():
            found += host.checks()
        elif host.detected():
            next_step = f"Run: truemem install {host.name}"
            found.append(finding(host.name, CheckStatus.WARNING, "truemem is not installed here", next_step))
    nowhere = finding(DEFAULT_HOST, CheckStatus.WARNING, "truemem is not installed in any host", "Run: truemem install")
    return found or [nowhere]
