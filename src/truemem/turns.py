"""The turns of past conversations: as a host's history has them, and as a search finds them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

#: How the name begins by which an agent opens a conversation.
CONVERSATION = "conversation:"
#: The first line of a request that reflection sends. The model may be a host, which we then hear it from.
REFLECTION_MARK = "[truemem reflection]"
#: A log of prompts dates one after the hooks have run, and so later than its transcript did.
LOG_DELAY = timedelta(seconds=10)
#: A transcript may date a message a little later than we heard it.
CLOCK_SLACK = timedelta(minutes=5)


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    #: A shell line that the agent ran.
    COMMAND = "command"
    #: The name of a file that the agent changed.
    FILE = "file"


class HistoryTurn(NamedTuple):
    """A turn as a host's history has it, not yet redacted. A user's turn holds only what was typed."""

    text: str
    folder: str
    #: The host's own id, under which the conversation may have been heard live.
    session: str
    at: datetime
    role: Role = Role.USER
    #: The host's id for the turn, where it has one. A later turn with the same id takes its place.
    id: str = ""
    #: A command's exit status, where the host records it, and what it printed.
    status: int | None = None
    output: str = ""
    branch: str = ""
    #: The folder's remote, where the host records it.
    remote: str | None = None
    #: The folder that the agent was in by then, where the host records it.
    agent_folder: str | None = None
    #: A program sent it, as with `claude -p`, so only an explicit request to remember counts.
    by_program: bool = False
    #: It comes from a list of prompts that has outlived the transcript, and dates it a little differently.
    from_log: bool = False


class Bookmark(NamedTuple):
    """A place in a history file from which its reader can go on. It holds no text of the conversation."""

    offset: int = 0
    #: Tells whether what comes before the offset is still the same.
    check: int = 0
    #: What the reader has learned so far, as JSON.
    state: bytes = b""


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The part of a past conversation that best matches a search."""

    #: The host's own id for the conversation.
    session: str
    host: str
    project: str
    at: datetime
    role: Role
    text: str
    #: Empty where the host does not record it.
    branch: str = ""
    #: Its number in the conversation, from 1.
    turn: int = 0


def is_reflection_request(text: str) -> bool:
    # `opencode run` puts a message in quotation marks.
    return text.startswith((REFLECTION_MARK, f'"{REFLECTION_MARK}'))
