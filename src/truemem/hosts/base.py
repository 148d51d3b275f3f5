"""What every host provides. A host is a coding agent that truemem serves."""

import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from truemem.files import encode_json
from truemem.models import CheckStatus, Finding, InstructionFiles
from truemem.turns import Bookmark, HistoryTurn

if TYPE_CHECKING:
    from truemem.hosts.history import HistoryStats
    from truemem.hosts.hook_protocol import HookEvent


class InstallReport(NamedTuple):
    """What an install or uninstall did, a line for each file, and what is left for the user to do."""

    changes: list[str]
    warnings: list[str]
    next_step: str


class HistoryReader(NamedTuple):
    """Reads a host's stored conversations, and changes no file."""

    #: The files of its history on this machine.
    files: Callable[[], Iterator[str]]
    #: The turns of one file that come after a bookmark, with new bookmarks between them.
    read: Callable[[Path, Bookmark | None, "HistoryStats"], Iterator[HistoryTurn | Bookmark]]
    #: For a file that holds every conversation, a bookmark from which only what has changed since a time is read.
    bookmark_at: Callable[[Path, datetime], Bookmark] | None = None


class Sender(Enum):
    PERSON = auto()
    #: A program that runs the host, as with `claude -p`. Only its explicit requests are kept.
    SCRIPT = auto()
    #: The host itself, or a model.
    HOST = auto()


class HookDialect(NamedTuple):
    """How a host that runs `truemem hook` differs from the others that do."""

    #: What a person typed, out of a prompt.
    typed_text: Callable[[str], str]
    #: What the user types for our slash command.
    command: str
    instructions: InstructionFiles
    #: The tools with which its model writes a sub-agent's task, and a prompt for later.
    agent_tools: Sequence[str] = ()
    scheduling_tools: Sequence[str] = ()
    #: The variable in which it gives a hook the folder that the conversation was opened in.
    folder_variable: str | None = None
    #: A hook can have it ask the user whether a tool call may run.
    can_ask: bool = False
    #: Who wrote a prompt, as far as the host tells.
    sender: Callable[["HookEvent"], Sender] = lambda event: Sender.PERSON
    #: Whether a shell line that is over was seen to succeed. None if the host never says.
    has_passed: Callable[["HookEvent"], bool] | None = None


class Host(Protocol):
    #: As the command line names it.
    name: str
    history: HistoryReader
    hooks: HookDialect | None

    def detected(self) -> bool:
        """Whether the host seems to be on this machine."""

    def installed(self) -> bool:
        """Whether any part of truemem is set up in it."""

    def install(self) -> InstallReport:
        """Set truemem up, without a prompt. A second call changes nothing."""

    def uninstall(self) -> InstallReport:
        """Take back what `install` did. Memories and notes stay."""

    def checks(self) -> list[Finding]:
        """Examine an installation, for `truemem doctor`."""


def finding(host: str, status: CheckStatus, message: str, next_step: str = "") -> Finding:
    return Finding(host, status, ". ".join(filter(None, (message.rstrip("."), next_step))))


def greet(command: Sequence[str], requests: Sequence[object], seconds: float) -> tuple[list[bytes], str]:
    """Start one of our servers as a host would, and send it JSON lines. Returns its lines, and why it ended."""
    import subprocess

    data = b"".join(encode_json(request) + b"\n" for request in requests)
    try:
        done = subprocess.run(command, input=data, capture_output=True, cwd=Path.home(), timeout=seconds)
    except subprocess.TimeoutExpired:
        return [], f"it did not answer within {seconds:g} seconds"
    except OSError as error:
        return [], str(error)
    complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return done.stdout.splitlines(), complaint or f"exit status {done.returncode}"


def own_command() -> list[str]:
    """The command that runs this truemem whatever the host's PATH. -E and -P keep a project's modules out."""
    return [sys.executable, "-E", "-P", "-m", "truemem"]
