"""The archive as one project, or the user, may see it: its conversations and their turns."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from truemem import paths
from truemem.archive.policy import Policy, is_swept, milliseconds
from truemem.errors import InputError, StoreBusyError
from truemem.memories.operation import Operation
from truemem.projects.registry import project_with_key
from truemem.store.archive import Archive, PastConversation, PastTurn
from truemem.turns import CONVERSATION, Excerpt, Role

if TYPE_CHECKING:
    from truemem.archive.ranking import Shelf

FOR_EVER = 2**62
_SHORTEST_NAME = 4
#: A transcript may date a message a little later than we heard it.
_SLACK_MILLISECONDS = 5000
_CLOCK_ERROR = timedelta(days=1)
_TIMEOUT = 0.05


class Transcript(NamedTuple):
    """Some turns of one conversation, in order."""

    turns: list[Excerpt]
    #: How many it has in all.
    total: int


class OpenArchive:
    """An engine's connection for reading, which follows a file that was repaired or deleted."""

    def __init__(self, home: Path) -> None:
        self._path = paths.archive_file(home)
        self._archive: Archive | None = None
        self._shelf: tuple[object, Shelf] | None = None

    def get(self) -> Archive | None:
        if self._archive and not self._archive.is_current():
            self.close()
        if self._archive is None:
            with suppress(FileNotFoundError):
                self._archive = Archive(self._path, timeout=_TIMEOUT) if self._path.stat().st_size else None
        return self._archive

    def shelf(self, archive: Archive, projects: list[str]) -> "Shelf":
        from truemem.archive.ranking import Shelf

        state = (archive.data_version(), projects)
        if self._shelf is None or self._shelf[0] != state:
            self._shelf = state, Shelf.of(archive, projects)
        return self._shelf[1]

    def close(self) -> None:
        if self._archive:
            self._archive.close()
        self._archive = self._shelf = None


class ArchiveView:
    """With `everywhere`, it holds every project that is not isolated or paused, besides the operation's own."""

    def __init__(self, op: Operation, file: OpenArchive, archive: Archive, *, everywhere: bool) -> None:
        self.op, self.archive = op, archive
        self._file, self._everywhere = file, everywhere
        # What is over the age limit is hidden, whether or not it has been deleted yet.
        self._oldest = Policy(op).oldest

    @classmethod
    def of(cls, op: Operation, file: OpenArchive, *, everywhere: bool = False) -> "ArchiveView | None":
        """None if the archive has not been made yet."""
        archive = file.get()
        if archive is None:
            return None
        if not is_swept(op, archive):
            raise StoreBusyError("a purge has not reached the archive yet; run `truemem backfill --archive-only`")
        return cls(op, file, archive, everywhere=everywhere)

    @cached_property
    def projects(self) -> list[str]:
        """The ids of the projects that it holds."""
        others = filter(self._is_open, self.archive.projects()) if self._everywhere else ()
        return list(dict.fromkeys([*self._own_projects, *others]))

    @cached_property
    def _own_projects(self) -> list[str]:
        return [known.id for known in self.op.db.project_ids.of(self.op.project.key)] if self.op.project else []

    @property
    def shelf(self) -> "Shelf":
        return self._file.shelf(self.archive, self.projects)

    def holds(self, conversation: PastConversation) -> bool:
        is_here = conversation.project in self.projects and conversation.ended >= self._oldest
        return is_here and not self.op.db.conversations.was_ever_off(conversation.session)

    def conversation(self, conversation_id: int) -> PastConversation | None:
        found = self.archive.conversation(conversation_id)
        return found if found and self.holds(found) else None

    def latest(self, limit: int, since: int = 0, until: int | None = None, besides: str = "") -> list[PastConversation]:
        """With no `until`, those of a clock that was ahead are passed over, or they would stay the latest."""
        until = milliseconds(self.op.now + _CLOCK_ERROR) if until is None else until
        found = self.archive.latest(self.projects, since, until, limit + 5)
        return [each for each in found if each.session != besides and self.holds(each)][:limit]

    def find(self, name: str) -> PastConversation:
        """The conversation that a host's id means, or the start or the end of one."""
        parts = one_session(name, list(filter(self.holds, matching(self.archive, name))))
        # One that went through several projects has a part in each.
        return next((part for part in parts if part.project in self._own_projects), parts[0])

    def transcript(self, conversation: PastConversation, around: int | None, reach: int) -> Transcript:
        """The turns within reach of one, by its number, or all of them."""
        start, end = conversation.span
        if around is not None:
            if not 1 <= around <= conversation.turns:
                raise InputError(f"that conversation has turns 1 to {conversation.turns}")
            start, end = start + max(1, around - reach), min(end, start + around + reach)
        turns = self.archive.turns(start, end)
        return Transcript([self.excerpt(conversation, turn) for turn in turns], conversation.turns)

    def origin(self, session: str, at: datetime, quote: str) -> tuple[PastConversation, PastTurn] | None:
        """The turn that a memory came from: the one that holds its quote, or else the user's last one by then."""
        for conversation in filter(self.holds, self.archive.of_session(session)):
            turn = self.archive.turn_saying(conversation, quote) if quote else None
            turn = turn or self.archive.prompt_before(conversation, milliseconds(at) + _SLACK_MILLISECONDS)
            if turn:
                return conversation, turn
        return None

    def ends(self, conversation: PastConversation, last_id: int) -> Iterator[PastTurn]:
        """Its opening request, and the last thing that was said in it up to a turn."""
        opening = self.archive.turn_by(Role.USER, conversation.span[0], last_id)
        said = (
            self.archive.turn_by(role, conversation.span[0], last_id, latest=True)
            for role in (Role.USER, Role.ASSISTANT)
        )
        last = max(filter(None, said), default=None)
        yield from dict.fromkeys(filter(None, (opening, last)))

    def reply(self, conversation: PastConversation, turn: PastTurn) -> PastTurn | None:
        """The last that the assistant said after a turn, before the user spoke again."""
        prompt = self.archive.turn_by(Role.USER, turn.id + 1, conversation.span[1])
        last = prompt.id if prompt else conversation.span[1]
        return self.archive.turn_by(Role.ASSISTANT, turn.id + 1, last, latest=True)

    def excerpt(self, conversation: PastConversation, turn: PastTurn) -> Excerpt:
        project = self.op.db.project_ids.owner(conversation.project) or conversation.folder
        at = datetime.fromtimestamp(turn.at / 1000, UTC)
        text = f"{turn.text}\n(exit status {turn.status})\n{turn.output}".strip() if turn.status else turn.text
        return Excerpt(
            conversation.session, conversation.host, project, at, turn.role, text, conversation.branch, turn.number
        )

    def _is_open(self, project_id: str) -> bool:
        projects = self.op.projects
        key = self.op.db.project_ids.owner(project_id) or self.archive.latest([project_id], 0, FOR_EVER, 1)[0].folder
        return not (projects.isolated_by(project_with_key(key)) or projects.paused_by(project_with_key(key)))


def matching(archive: Archive, name: str) -> list[PastConversation]:
    """The conversations that a name fits. It may be as an agent cites it: `conversation:51457c9c#2`."""
    name = name.strip().removeprefix(CONVERSATION).partition("#")[0]
    return archive.of_session(name) or (archive.named(name) if len(name) >= _SHORTEST_NAME else [])


def one_session(name: str, found: list[PastConversation]) -> list[PastConversation]:
    """What a name found, if all of it is of one session."""
    sessions = list(dict.fromkeys(conversation.session for conversation in found))
    if not sessions:
        advice = "`truemem search --conversations` lists the latest"
        if len(name) < _SHORTEST_NAME:
            advice = f"give at least {_SHORTEST_NAME} characters of its id"
        raise InputError(f"the archive has no conversation {name[:100]!r} that can be seen from here; {advice}")
    if len(sessions) > 1:
        raise InputError(f"{name!r} fits {len(sessions)} conversations: {', '.join(sessions[:5])}")
    return found
