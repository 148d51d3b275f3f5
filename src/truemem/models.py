"""The values that every part of truemem shares."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

Clock = Callable[[], datetime]

MAX_MEMORY_CHARS = 2000
SHORT_ID_CHARS = 8


class Scope(StrEnum):
    GLOBAL = "global"
    PROJECT = "project"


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
#: Kinds that an agent's own finding may replace.
FINDING_KINDS = frozenset({Kind.SEMANTIC, Kind.EPISODIC})


class Status(StrEnum):
    ACTIVE = "active"
    CANDIDATE = "candidate"
    SUPERSEDED = "superseded"
    DECAYED = "decayed"
    FORGOTTEN = "forgotten"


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
    FORGOTTEN = "forgotten"
    RESTORED = "restored"
    EDITED = "edited"
    PINNED = "pinned"
    UNPINNED = "unpinned"
    IMPORTED = "imported"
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


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of a statement. `replaced` holds the memories that it took the place of."""

    memory: Memory
    action: Action
    replaced: tuple[Memory, ...] = ()


@dataclass(frozen=True, slots=True)
class Context:
    """What an agent is sent: `standing` in the system prompt and `addition` on this user message."""

    standing: str = ""
    addition: str = ""
    memories: list[Memory] = field(default_factory=list)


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


class TypedMessage(NamedTuple):
    """A message that a person typed, as a host's history has it."""

    text: str
    folder: str
    #: The host's own id, under which the conversation may have been heard live.
    session: str
    at: datetime
    #: The folder's remote, where the host records it.
    remote: str | None = None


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
    #: Global memories that it sets aside in its own project.
    overrides: tuple[str, ...] = ()
    #: Project files that it names, and that existed when it was stored.
    files: tuple[str, ...] = ()

    @property
    def scope(self) -> Scope:
        return Scope.GLOBAL if self.project is None else Scope.PROJECT

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID_CHARS]

    @property
    def is_active(self) -> bool:
        return self.status is Status.ACTIVE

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
