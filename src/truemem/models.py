"""The values that every part of truemem shares."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import IntFlag, StrEnum
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

Clock = Callable[[], datetime]

MAX_MEMORY_CHARS = 2000
SHORT_ID_CHARS = 8
#: In place of a memory's id, on an event that concerns a note.
NOTE_ID = "note"


class Scope(StrEnum):
    GLOBAL = "global"
    PROJECT = "project"


class Reach(StrEnum):
    """What a statement's message shows about where it holds."""

    #: It says that it is for all projects.
    EVERYWHERE = "everywhere"
    #: A plain rule, taste or lesson that would make sense in any repository.
    GENERAL = "general"
    #: Nothing ties it to a place, and nothing shows that it is general. Saying it in a second project does.
    DOUBTFUL = "doubtful"
    #: Something ties it to this project.
    PROJECT = "project"
    #: It is about the package in which it was said, which in a monorepo is less than the project.
    PACKAGE = "package"
    #: It was said in two unrelated projects.
    SHARED = "shared"
    #: The user or a program named its scope, so nothing guesses again.
    GIVEN = "given"


class Author(StrEnum):
    """Whose word a memory is. One that an agent worded for the user is still the user's."""

    USER = "user"
    #: A finding: what an agent found out by working.
    AGENT = "agent"
    #: An item of the team's file, which is never stored.
    TEAM = "team"


class Intent(IntFlag):
    """What a message tells about the agent's use of memory in its turn. The numbers are stored."""

    NONE = 0
    #: It gave a candidate, and the agent was asked about it.
    ASKED = 1
    #: It asks for something to be saved, or agrees to that.
    SAVE = 2
    #: It is no more than a yes.
    YES = 4
    FORGET = 8
    #: It speaks of all projects, or of this one.
    EVERYWHERE = 16
    HERE = 32
    #: It says that something has changed.
    CHANGE = 64
    #: It names a day.
    DATED = 128


class Store(StrEnum):
    STM = "stm"
    LTM = "ltm"


DECAY_PER_DAY = {Store.STM: 0.05, Store.LTM: 0.01}


class Kind(StrEnum):
    CONSTRAINT = "constraint"
    PREFERENCE = "preference"
    LEARNING = "learning"
    PROCEDURAL = "procedural"
    DECISION = "decision"
    SEMANTIC = "semantic"
    EPISODIC = "episodic"


#: Kinds that tell an agent how to behave. A new one is sent at once, whatever the prompt.
RULE_KINDS = frozenset({Kind.CONSTRAINT, Kind.PREFERENCE, Kind.PROCEDURAL})
#: Kinds that are global by default, and that only a person's own words can create.
PERSONAL_KINDS = RULE_KINDS | {Kind.LEARNING}
#: Kinds that only say how things are or were.
FACT_KINDS = frozenset({Kind.SEMANTIC, Kind.EPISODIC})


class Status(StrEnum):
    ACTIVE = "active"
    CANDIDATE = "candidate"
    SUPERSEDED = "superseded"
    DECAYED = "decayed"
    FORGOTTEN = "forgotten"
    #: Its last day has passed.
    EXPIRED = "expired"


class Action(StrEnum):
    STORED = "stored"
    REINFORCED = "reinforced"
    SUPERSEDED = "superseded"
    CANDIDATE = "candidate"


class Relation(StrEnum):
    """How a new statement stands to an older one."""

    DUPLICATE = "duplicate"
    CONFLICT = "conflict"
    UNSURE = "unsure"
    COMPLEMENT = "complement"


class Comparison(NamedTuple):
    relation: Relation
    #: For a repeat, a conflict or a doubt, the rule behind it in words for the user.
    reason: str = ""


class EventAction(StrEnum):
    """What an event in the history did to its memory."""

    STORED = "stored"
    REINFORCED = "reinforced"
    CANDIDATE = "candidate"
    CONFIRMED = "confirmed"
    SUPERSEDED = "superseded"
    #: It gained or lost a memory that it may conflict with.
    CONTESTED = "contested"
    SETTLED = "settled"
    OVERRIDES = "overrides"
    PROMOTED = "promoted"
    DECAYED = "decayed"
    EXPIRED = "expired"
    FORGOTTEN = "forgotten"
    RESTORED = "restored"
    EDITED = "edited"
    PINNED = "pinned"
    UNPINNED = "unpinned"
    IMPORTED = "imported"
    #: The body of a note was replaced.
    REPLACED = "replaced"
    UNDONE = "undone"


class CheckStatus(StrEnum):
    """How a check by `truemem doctor` came out."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Statement:
    """Something in a message that may be worth keeping. It is stored if `sure`, and is otherwise a candidate."""

    text: str
    kind: Kind
    scope: Scope
    confidence: float
    sure: bool
    #: The user asked for it to be remembered.
    explicit: bool = False
    #: How many separate pieces of evidence fired.
    signals: int = 1
    #: The redacted sentence that it was taken from.
    quote: str = ""
    #: The evidence behind `scope`. None where the scope follows from the kind.
    reach: Reach | None = None
    #: Globs for the files that it is limited to.
    paths: tuple[str, ...] = ()
    #: The last day on which it holds.
    until: date | None = None
    #: It can be understood without its conversation, unlike "never do that again".
    stands_alone: bool = True
    #: Patterns for the shell commands that it is about. Capture finds none.
    commands: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Memory:
    """One stored statement."""

    id: str
    text: str
    kind: Kind
    scope: Scope
    store: Store
    status: Status
    strength: float
    frequency: int
    pinned: bool
    project: str | None
    created_at: datetime
    #: Globs, from the project's root, for the files that it is limited to.
    paths: tuple[str, ...] = ()
    #: The last day on which it holds, in local time.
    until: date | None = None
    author: Author = Author.USER
    #: Patterns for the shell commands at which the agent is reminded of it.
    commands: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of a statement. `replaced` holds the memories that it took the place of."""

    memory: Memory
    action: Action
    replaced: tuple[Memory, ...] = ()
    #: The memories that were kept although they may conflict with it.
    rivals: tuple[Memory, ...] = ()
    #: The rule by which it was merged with a memory, or replaced one.
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Context:
    """What an agent is sent: `standing` in the system prompt and `addition` on this user message."""

    standing: str = ""
    addition: str = ""
    memories: list[Memory] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Advice:
    """What to do about a tool call: tell the agent `text`, which is often empty, and stop the call if `hold`."""

    text: str = ""
    hold: bool = False
    memories: list[Memory] = field(default_factory=list)
    #: A pinned rule holds it every time, so a host that can ask the user should.
    asks: bool = False


class Trigger(NamedTuple):
    """A command pattern or a glob at which the agent is reminded of a memory."""

    memory_id: str
    pattern: str
    #: Text that every matching call holds.
    hint: str
    is_path: bool
    #: It was read from the memory's words, and not given.
    inferred: bool
    #: It is what the rule bans, and not a remedy or a condition.
    forbids: bool


@dataclass(frozen=True, slots=True)
class Event:
    """One entry in a memory's history. The events of one `change` are undone together."""

    change: int
    memory_id: str
    action: str
    text: str
    at: datetime
    source: str
    session: str | None
    quote: str
    undone: bool
    #: The rule behind a merge, a replacement or a doubt.
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Filters:
    """Which memories a list holds: the global ones, with those of one `project` (its key) or of every one."""

    #: With none, any status passes.
    statuses: tuple[Status, ...] = (Status.ACTIVE,)
    kind: Kind | None = None
    project: str | None = None
    everywhere: bool = False
    #: Parts of words that the text must hold.
    query: str = ""


class Finding(Struct, frozen=True):
    """The result of one check by `truemem doctor`. Unless it is OK, the message ends with the next step."""

    #: A part of truemem, or a host.
    part: str
    status: CheckStatus
    message: str


class HostActivity(Struct, frozen=True):
    """When a host last passed on a message, had something captured, and received memory."""

    host: str
    heard_at: datetime | None
    captured_at: datetime | None
    delivered_at: datetime | None


class InstructionFiles(NamedTuple):
    """The files that a host puts in its agent's prompt by itself."""

    #: They are looked for from the conversation's folder up to the project's root. Of each group, one name counts.
    of_project: tuple[tuple[str, ...], ...] = ()
    #: The first that exists counts.
    of_user: tuple[Path, ...] = ()
    #: The names of those in which a line such as `@AGENTS.md` includes another file.
    importing: tuple[str, ...] = ()


class HostTraits(NamedTuple):
    """What a conversation has to know about its host."""

    #: The most that the host takes as a block or as an addition.
    max_bytes: int | None = None
    #: What the host is sent stays in its history, and the block cannot be replaced.
    append_only: bool = False
    #: False where the host does not say which of its conversations is calling, as over MCP.
    attached: bool = True
    #: What the user types for our slash command.
    command: str = "/memory"
    instructions: InstructionFiles = InstructionFiles((("AGENTS.md",), ("CLAUDE.md",)), importing=("CLAUDE.md",))


class ProjectNotes(NamedTuple):
    """Where a project keeps its own notes."""

    project: str
    #: One for each id that it has had. The first is in use.
    folders: list[Path]
    isolated: bool


class Document(NamedTuple):
    """What the search index is told about an active memory or a candidate."""

    id: str
    text: str
    project: str | None
    session: str | None
    #: Seconds since the epoch.
    created: float
    candidate: bool = False


class Record(NamedTuple):
    """A memory with everything that the store keeps about it. It is a tuple because a prompt copies dozens."""

    id: str
    text: str
    kind: Kind
    project: str | None
    store: Store
    status: Status
    session: str | None
    created_at: datetime
    updated_at: datetime
    rehearsed_at: datetime
    said_at: datetime
    importance: float
    novelty: float
    confidence: float
    utility: float = 0.5
    interference: float = 0.0
    strength: float = 0.0
    #: One, plus the conversations in which it was said again or recalled.
    frequency: int = 1
    times_said: int = 1
    times_recalled: int = 0
    pinned: bool = False
    #: A candidate that an agent proposed. Only the user can confirm it.
    proposed: bool = False
    #: The project in which it was said, whatever its scope.
    origin: str | None = None
    superseded_by: str | None = None
    #: Memories that it may conflict with.
    rivals: tuple[str, ...] = ()
    #: Memories that it sets aside where and while it holds: global ones, or ones that outlast it.
    overrides: tuple[str, ...] = ()
    #: Project files that it names, and that existed when it was stored.
    files: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    until: date | None = None
    #: The evidence behind its scope. None where that followed from its kind.
    reach: Reach | None = None
    author: Author = Author.USER
    commands: tuple[str, ...] = ()

    @property
    def scope(self) -> Scope:
        return Scope.GLOBAL if self.project is None else Scope.PROJECT

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID_CHARS]

    @property
    def is_active(self) -> bool:
        return self.status is Status.ACTIVE

    @property
    def is_rule(self) -> bool:
        return self.kind in RULE_KINDS and self.author is not Author.AGENT

    def visible_in(self, project: str | None) -> bool:
        return self.project is None or self.project == project

    def public(self) -> Memory:
        return Memory(
            id=self.id,
            text=self.text,
            kind=self.kind,
            scope=self.scope,
            store=self.store,
            status=self.status,
            strength=self.strength,
            frequency=self.frequency,
            pinned=self.pinned,
            project=self.project,
            created_at=self.created_at,
            paths=self.paths,
            until=self.until,
            author=self.author,
            commands=self.commands,
        )


def content_hash(text: str) -> str:
    """True-Mem's hash of a memory's text."""
    return hashlib.sha256(text.strip().lower().encode()).hexdigest()


def fingerprint(*parts: str) -> int:
    """A 63-bit digest that ignores letter case, spacing and closing punctuation."""
    plain = "\0".join(" ".join(part.casefold().split()).strip(" .!。！") for part in parts)
    return int.from_bytes(hashlib.blake2b(plain.encode(), digest_size=8).digest()) >> 1


def message_digest(message: str) -> int:
    """A digest that tells one message from the next. It is short, so that it gives away no secret in the message."""
    return fingerprint(message[:200]) & 0xFFFF
