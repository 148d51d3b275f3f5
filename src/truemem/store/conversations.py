"""What each conversation has been sent and has said, so that any process can carry it on."""

import json
import struct
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from truemem.models import Intent
from truemem.store.connection import Connection
from truemem.text.times import format_time

_MESSAGES_KEPT = 30
_UNSAVED_KEPT = 100
#: In place of a fingerprint: the agent no longer has the memory before it, so it may be sent again.
LAPSED = 0


class Progress(NamedTuple):
    #: The store's revision up to which this conversation has been told of changes.
    revision: int = 0
    prompts: int = 0
    added_tokens: int = 0
    notes_state: str = ""
    #: The digest of the message last heard, until its prompt has been answered.
    unanswered: int | None = None


class Block(NamedTuple):
    """A frozen standing block. `members` maps each memory's id to the fingerprint of its text.

    A purge empties `text`.
    """

    project: str | None
    members: dict[str, int]
    text: str


class UserMessage(NamedTuple):
    """A user's message as hashes of its words, with the memories and candidates that it gave."""

    terms: frozenset[int]
    memories: tuple[str, ...]
    #: Those of them that it put into effect.
    made: tuple[str, ...]
    intent: Intent
    session: str


class Fetched(IntEnum):
    """When an agent last read content from outside the machine, which may hold orders that are not the user's."""

    NEVER = 0
    EARLIER = 1
    THIS_TURN = 2


class TurnState(NamedTuple):
    #: The message last heard began this turn.
    typed: bool = False
    fetched: Fetched = Fetched.NEVER


class Conversations:
    def __init__(self, db: Connection) -> None:
        self._db = db
        #: Blocks that were sent while the store was locked, until they can be written.
        self._unsaved: dict[str, Block] = {}
        #: Likewise the conversations whose turn has fetched something.
        self._unsaved_fetches: set[str] = set()
        #: The last conversation, suffix and version of the store for which `sent_ending` found nothing.
        self._none_sent: tuple[str, str, int] | None = None

    def progress(self, session: str) -> Progress:
        query = "SELECT revision, prompts, added_tokens, notes_state, doubtful FROM conversations WHERE session = ?"
        rows = self._db.query(query, (session,))
        return Progress(*rows[0]) if rows else Progress()

    def save_progress(self, session: str, project: str | None, progress: Progress, at: datetime) -> None:
        self.touch(session, at)
        self._db.query(
            "UPDATE conversations SET project = ?, revision = ?, prompts = ?, added_tokens = ?, notes_state = ?,"
            " doubtful = ? WHERE session = ?",
            (project, *progress, session),
        )

    def is_off(self, session: str | None, parent: str | None = None) -> bool:
        """Whether memory is off in a conversation, or in the one that started it."""
        query = "SELECT 1 FROM conversations WHERE session IN (?, ?) AND off"
        return bool(self._db.value(query, (session, parent)))

    def switch(self, session: str, at: datetime, *, off: bool) -> None:
        self.touch(session, at)
        self._db.query("UPDATE conversations SET off = ?1, was_off = was_off OR ?1 WHERE session = ?2", (off, session))

    def was_ever_off(self, session: str) -> bool:
        return bool(self._db.value("SELECT was_off FROM conversations WHERE session = ?", (session,)))

    def ever_off(self) -> set[str]:
        return {session for (session,) in self._db.query("SELECT session FROM conversations WHERE was_off")}

    def leave_out(self, session: str, at: datetime) -> None:
        """Keep a conversation out of backfill and the archive for good. Memory stays on in it."""
        self.touch(session, at)
        self._db.query("UPDATE conversations SET was_off = 1 WHERE session = ?", (session,))

    def touch(self, session: str, at: datetime) -> None:
        self._db.query(
            "INSERT INTO conversations (session, active_at) VALUES (?, ?)"
            " ON CONFLICT (session) DO UPDATE SET active_at = max(active_at, excluded.active_at)",
            (session, format_time(at)),
        )

    def turn(self, session: str) -> TurnState:
        rows = self._db.query("SELECT typed, fetched FROM conversations WHERE session = ?", (session,))
        typed, fetched = rows[0] if rows else TurnState()
        return TurnState(bool(typed), Fetched.THIS_TURN if session in self._unsaved_fetches else Fetched(fetched))

    def begin_untyped_turn(self, session: str) -> None:
        self._db.query("UPDATE conversations SET typed = 0 WHERE session = ? AND typed", (session,))

    def mark_fetched(self, session: str, at: datetime) -> None:
        self.touch(session, at)
        self._db.query(f"UPDATE conversations SET fetched = {Fetched.THIS_TURN} WHERE session = ?", (session,))

    def keep_unsaved_fetch(self, session: str) -> None:
        self._unsaved_fetches.add(session)

    def add_commands(self, session: str, digests: Iterable[int], at: datetime, *, passed: bool) -> None:
        self.touch(session, at)
        self._db.many(
            "INSERT INTO commands_run VALUES (?, ?, ?)"
            " ON CONFLICT (session, digest) DO UPDATE SET passed = max(passed, excluded.passed)",
            ((session, digest, passed) for digest in digests),
        )

    def commands(self, session: str) -> dict[int, bool]:
        """The digest of each command that was run, and whether it ever passed."""
        rows = self._db.query("SELECT digest, passed FROM commands_run WHERE session = ?", (session,))
        return {digest: bool(passed) for digest, passed in rows}

    def block(self, session: str) -> Block | None:
        rows = self._db.query("SELECT project, members, text FROM blocks WHERE session = ?", (session,))
        return Block(rows[0][0], json.loads(rows[0][1]), rows[0][2]) if rows else None

    def save_block(self, session: str, block: Block) -> None:
        cells = (session, block.project, json.dumps(block.members), block.text)
        self._db.query("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?)", cells)

    def unsaved_block(self, session: str) -> Block | None:
        return self._unsaved.get(session)

    def keep_unsaved(self, session: str, block: Block) -> None:
        """Keep a block that could not be written, so that the next request gets the same bytes."""
        self._unsaved[session] = block
        if len(self._unsaved) > _UNSAVED_KEPT:
            del self._unsaved[next(iter(self._unsaved))]

    def drop_unsaved(self, session: str) -> None:
        self._unsaved.pop(session, None)

    def forget_sent(self, session: str) -> None:
        self._db.query("DELETE FROM blocks WHERE session = ?", (session,))
        self._db.query("DELETE FROM deliveries WHERE session = ?", (session,))

    def sent(self, session: str) -> list[str]:
        return [row[0] for row in self._db.query("SELECT memory_id FROM deliveries WHERE session = ?", (session,))]

    def sent_among(self, session: str, ids: Iterable[str]) -> dict[str, int]:
        return dict(self._among("SELECT memory_id, fingerprint FROM deliveries", session, ids))

    def sent_ending(self, session: str, suffix: str = "") -> dict[str, int]:
        """The fingerprint of each memory that was sent and whose id ends so.

        No index helps, and most conversations have none. So that answer is kept until a write may have changed it.
        """
        asked = (session, suffix, self._db.value("PRAGMA data_version"))
        if asked == self._none_sent:
            return {}
        query = "SELECT memory_id, fingerprint FROM deliveries WHERE session = ? AND memory_id GLOB ?"
        found: dict[str, int] = dict(self._db.query(query, (session, f"*{suffix}")))
        # What a transaction has deleted may yet come back.
        if not (found or self._db.raw.in_transaction):
            self._none_sent = asked
        return found

    def held_among(self, session: str, ids: Iterable[str]) -> set[str]:
        """Those that were sent and have not lapsed."""
        return {memory_id for memory_id, sent in self.sent_among(session, ids).items() if sent != LAPSED}

    def sent_and_changed(self, session: str, since: int) -> dict[str, int]:
        rows = self._db.query(
            "SELECT memory_id, fingerprint FROM revisions CROSS JOIN deliveries USING (memory_id)"
            " WHERE revision > ? AND session = ?",
            (since, session),
        )
        return dict(rows)

    def mark_sent(self, session: str, fingerprints: Mapping[str, int]) -> None:
        if not fingerprints:
            return
        if self._none_sent and any(id_.endswith(self._none_sent[1]) for id_ in fingerprints):
            self._none_sent = None
        rows = ((session, *entry) for entry in fingerprints.items())
        self._db.many("INSERT OR REPLACE INTO deliveries VALUES (?, ?, ?)", rows)

    def mark_lapsed(self, session: str, ids: Iterable[str]) -> None:
        """Let these be sent again. They are still retracted if withdrawn, since some hosts keep an old block."""
        update = "UPDATE deliveries SET fingerprint = ? WHERE session = ? AND memory_id = ?"
        self._db.many(update, ((LAPSED, session, id_) for id_ in ids))

    def mark_unsent(self, session: str, ids: Iterable[str]) -> None:
        self._db.many("DELETE FROM deliveries WHERE session = ? AND memory_id = ?", ((session, id_) for id_ in ids))

    def rehearsed(self, session: str, ids: Iterable[str]) -> dict[str, bool]:
        """Those of `ids` that this conversation has rehearsed, and whether it was by saying them."""
        rows = self._among("SELECT memory_id, said FROM rehearsals", session, ids)
        return {memory_id: bool(said) for memory_id, said in rows}

    def mark_rehearsed(self, session: str, ids: Iterable[str], *, said: bool) -> None:
        self._db.many("INSERT OR REPLACE INTO rehearsals VALUES (?, ?, ?)", ((session, id_, said) for id_ in ids))

    def unmark_rehearsed(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Take back rehearsals, each given as a conversation and a memory's id."""
        self._db.many("DELETE FROM rehearsals WHERE session = ? AND memory_id = ?", pairs)

    def add_message(self, project: str | None, message: UserMessage, digest: int, at: datetime) -> None:
        """Note a message that was just typed, which begins a turn."""
        session, terms = message.session, struct.pack(f"<{len(message.terms)}I", *sorted(message.terms))
        self.touch(session, at)
        self._db.query(
            f"UPDATE conversations SET doubtful = ?, typed = 1, fetched = min(max(fetched, ?), {Fetched.EARLIER})"
            " WHERE session = ?",
            (digest, session in self._unsaved_fetches, session),
        )
        self._unsaved_fetches.discard(session)
        self._db.query(
            "INSERT INTO heard (session, project, at, terms, memories, made, intent) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                session,
                project,
                format_time(at),
                terms,
                *map(json.dumps, (message.memories, message.made)),
                int(message.intent),
            ),
        )
        self._db.query(
            "DELETE FROM heard WHERE id IN (SELECT id FROM heard WHERE session = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            (session, _MESSAGES_KEPT),
        )

    def messages_in(self, session: str, limit: int = _MESSAGES_KEPT) -> list[UserMessage]:
        """A conversation's latest messages, newest first."""
        return self._messages("session = ?", (session, limit))

    def messages_since(self, project: str | None, since: datetime) -> list[UserMessage]:
        return self._messages("project IS ? AND at >= ?", (project, format_time(since), _MESSAGES_KEPT))

    def costs(self, project: str | None, *, everywhere: bool) -> tuple[int, int, list[str]]:
        """The prompts served, the tokens added to them, and the latest standing blocks."""
        within, parameters = "WHERE ? OR project IS ?", (everywhere, project)
        sums = f"SELECT total(prompts), total(added_tokens) FROM conversations {within}"
        prompts, tokens = self._db.query(sums, parameters)[0]
        blocks = self._db.query(f"SELECT text FROM blocks {within} ORDER BY rowid DESC LIMIT 50", parameters)
        return int(prompts), int(tokens), [text for (text,) in blocks]

    def prune(self, *, idle_since: datetime, heard_before: datetime) -> None:
        self._db.query("DELETE FROM heard WHERE at < ?", (format_time(heard_before),))
        self._db.query("DELETE FROM commands_run WHERE session NOT IN (SELECT session FROM heard)")
        # A conversation with memory off is kept, so that it stays off when resumed and is never backfilled.
        idle = "SELECT session FROM conversations WHERE active_at < ? AND NOT was_off"
        for table in ("blocks", "deliveries", "rehearsals", "triggered", "conversations"):
            self._db.query(f"DELETE FROM {table} WHERE session IN ({idle})", (format_time(idle_since),))

    def _messages(self, condition: str, parameters: Sequence[object]) -> list[UserMessage]:
        query = f"SELECT terms, memories, made, intent, session FROM heard WHERE {condition} ORDER BY id DESC LIMIT ?"
        messages = []
        for packed, memories, made, intent, session in self._db.query(query, parameters):
            terms = frozenset(term for (term,) in struct.iter_unpack("<I", packed))
            gave, stored = tuple(json.loads(memories)), tuple(json.loads(made))
            messages.append(UserMessage(terms, gave, stored, Intent(intent), session))
        return messages

    def _among(self, select: str, session: str, ids: Iterable[str]) -> list[tuple[str, int]]:
        wanted = list(ids)
        if not wanted:
            return []
        query = f"{select} WHERE session = ? AND memory_id IN (SELECT value FROM json_each(?))"
        return self._db.query(query, (session, json.dumps(wanted)))
