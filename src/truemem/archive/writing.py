"""Taking the turns of the hosts' histories into the archive, a batch at a time and never twice."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from truemem.archive.cleaning import WITHHELD, Cleaner
from truemem.archive.failures import error_key, errors_in_prose
from truemem.archive.indexing import Indexer
from truemem.archive.policy import Policy, milliseconds
from truemem.arguments import as_text
from truemem.memories.operation import Operation
from truemem.projects.registry import Project
from truemem.store.archive import NUMBER_BITS, Archive, PastConversation, PastTurn, Source
from truemem.turns import Bookmark, HistoryTurn, Role
from truemem.workers import Worker

_BATCH_CHARS = 1_000_000
_CHARS_FOR_ANY_ITEM = 400
_MOST_TURNS = (1 << NUMBER_BITS) - 1


@dataclass(slots=True)
class _Batch:
    turns: list[HistoryTurn] = field(default_factory=list)
    #: Each turn's host and file.
    origins: list[tuple[str, str]] = field(default_factory=list)
    chars: int = 0
    #: How far each file has been read once the batch is written.
    sources: dict[str, Source] = field(default_factory=dict)


class _Filed(NamedTuple):
    project: Project
    project_id: str


class ArchiveWriter:
    """One run over the histories. For each file that has changed, call `take` and then `finish_file`."""

    def __init__(self, archive: Archive, read: Callable[[], AbstractContextManager[Operation]]) -> None:
        self._archive, self._read = archive, read
        self._indexer = Indexer(archive)
        self._stamps = archive.stamps()
        self._projects: dict[str, Project] = {}
        self._project_ids: dict[str, str] = {}
        self._batch = _Batch()
        #: It is started once a batch is full, and works on `_sent`.
        self._process: Worker[HistoryTurn, HistoryTurn] | None = None
        self._sent = _Batch()
        #: The conversations that the batch has touched, by host, session and project.
        self._touched: dict[tuple[str, str, str], PastConversation] = {}
        #: The turns that were new or had changed.
        self.added = 0

    def has_changed(self, path: str, stamp: str) -> bool:
        return self._stamps.pop(_key(path), None) != stamp

    def take(
        self,
        host: str,
        path: str,
        read_from: Callable[[Bookmark | None], Iterable[HistoryTurn | Bookmark]],
        advance: Callable[[int], None],
    ) -> None:
        path = _key(path)
        source = self._batch.sources[path] = self._archive.source(path)._replace(stamp="")
        for item in read_from(source.bookmark):
            batch = self._batch
            batch.chars += _CHARS_FOR_ANY_ITEM
            if isinstance(item, Bookmark):
                source = batch.sources[path] = source._replace(bookmark=item)
            else:
                batch.turns.append(item)
                batch.origins.append((host, path))
                batch.chars += len(item.text) + len(item.output)
            if batch.chars >= _BATCH_CHARS:
                self._pass_on(batch)
                self._batch = _Batch(sources={path: source})
                advance(len(batch.turns))

    def finish_file(self, path: str, stamp: str, fault: str) -> None:
        """With an empty stamp, the file is tried again next time."""
        sources = self._batch.sources
        sources[_key(path)] = sources[_key(path)]._replace(stamp=stamp, fault=as_text("fault", fault))

    def finish(self) -> None:
        """Write the last batch, and drop the bookmarks of files that are gone."""
        if self._process:
            self._pass_on(self._batch)
            self._write(self._batch, self._process.receive())
        elif self._batch.sources:
            self._write(self._batch, list(map(Cleaner().clean, self._batch.turns)))
        if gone := [path for path in self._stamps if not os.path.exists(path)]:  # noqa: PTH110 - this never raises
            with self._archive.connection.transaction(durable=False):
                self._archive.drop_sources(gone)

    def close(self) -> None:
        if self._process:
            self._process.close()

    def _pass_on(self, batch: _Batch) -> None:
        """Have a batch cleaned, and meanwhile write the one before."""
        cleaned = self._process.receive() if self._process else []
        self._process = self._process or Worker(Cleaner().clean)
        self._process.send(batch.turns)
        earlier, self._sent = self._sent, batch
        self._write(earlier, cleaned)

    def _write(self, batch: _Batch, cleaned: list[HistoryTurn]) -> None:
        # The policy is read under the lock, so a purge that it misses will find what is written now.
        with self._archive.connection.transaction(durable=False), self._read() as op:
            policy = Policy(op)
            for (host, path), turn in zip(batch.origins, cleaned, strict=True):
                if turn.text and turn.session not in policy.off and not policy.is_too_old(turn.at):
                    if filed := self._file(turn, policy):
                        self._add(host, turn, filed, policy)
                    else:
                        batch.sources[path] = batch.sources[path]._replace(waiting=True)
            growth = self._indexer.flush()
            for touched in self._touched.values():
                self._archive.update_conversation(touched._replace(terms=touched.terms + growth[touched.id]))
            for path, source in batch.sources.items():
                self._archive.put_source(path, source)
            if self._touched:
                self._archive.set_fact("changed", 1)
        self._touched = {}

    def _file(self, turn: HistoryTurn, policy: Policy) -> _Filed | None:
        project = policy.project_of(turn, self._projects)
        if project and project.key not in self._project_ids:
            self._project_ids[project.key] = policy.op.projects.ids(project.key)[0].id
        return project and _Filed(project, self._project_ids[project.key])

    def _add(self, host: str, turn: HistoryTurn, filed: _Filed, policy: Policy) -> None:
        conversation, at = self._conversation(host, turn, filed, policy), milliseconds(turn.at)
        if conversation is None or conversation.turns >= _MOST_TURNS or self._answers_withheld(conversation, turn):
            return
        text = policy.erase(_from_root(turn.text, filed.project) if turn.role is Role.FILE else turn.text)
        digest = _digest(conversation.id, at, turn.role, turn.status, text)
        key = _digest(conversation.id, turn.id) if turn.id else digest
        alike = self._archive.alike(key, digest)
        if any(old.digest == digest for old in alike):
            return
        turn_id = alike[0].id if alike else conversation.span[0] + conversation.turns + 1
        new = PastTurn(turn_id, at, turn.role, turn.status, None, key, digest, text, policy.erase(turn.output))
        if alike:
            self._indexer.remove(alike[0])
        self._archive.put_turn(with_error(new))
        self._indexer.add(new)
        self.added += 1
        self._touched[host, turn.session, filed.project_id] = conversation._replace(
            branch=turn.branch or conversation.branch,
            began=min(conversation.began, at),
            ended=max(conversation.ended, at),
            turns=max(conversation.turns, new.number),
            withholds=conversation.withholds or text == WITHHELD,
        )

    def _conversation(self, host: str, turn: HistoryTurn, filed: _Filed, policy: Policy) -> PastConversation | None:
        """The conversation that takes a turn. A transcript takes the place of what a log of prompts gave."""
        name = (host, turn.session, filed.project_id)
        found = self._touched.get(name)
        if found is None:
            stored = [other for other in self._archive.of_session(turn.session) if other.host == host]
            if turn.from_log and not all(other.from_log for other in stored):
                return None
            # A project gains ids when another is merged into it.
            ids = [known.id for known in policy.op.projects.ids(filed.project.key)] if stored else []
            found = next((other for other in stored if other.project in ids), None)
        if found and found.from_log and not turn.from_log:
            remove_conversations(self._archive, self._indexer, [found])
            found = None
        if found is None:
            at = milliseconds(turn.at)
            new = PastConversation(0, turn.session, host, filed.project_id, filed.project.key, "", at, at)
            found = self._touched[name] = self._archive.add_conversation(new._replace(from_log=turn.from_log))
        return None if turn.from_log and not found.from_log else found

    def _answers_withheld(self, conversation: PastConversation, turn: HistoryTurn) -> bool:
        """Whether a turn follows a message that is not to be remembered, which it may well repeat."""
        if turn.role is Role.USER or not conversation.withholds:
            return False
        prompt = self._archive.prompt_before(conversation, milliseconds(turn.at))
        return prompt is not None and prompt.text == WITHHELD


def with_error(turn: PastTurn) -> PastTurn:
    lines = errors_in_prose(turn.text) if turn.role is Role.USER else turn.output.splitlines()
    return turn._replace(error=error_key(lines)) if lines or turn.error else turn


def remove_conversations(archive: Archive, indexer: Indexer, conversations: Collection[PastConversation]) -> None:
    for conversation in conversations:
        for turn in archive.each_turn(*conversation.span):
            indexer.remove(turn)
        archive.drop_conversation(conversation)


def _from_root(file: str, project: Project) -> str:
    path = PurePath(file)
    return path.relative_to(project.root).as_posix() if path.is_relative_to(project.root) else file


def _key(path: str) -> str:
    return path if path.isascii() else path.encode(errors="backslashreplace").decode()


def _digest(*parts: str | int | None) -> int:
    data = "\0".join(map(str, parts)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1
