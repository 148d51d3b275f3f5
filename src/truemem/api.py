"""The Python API."""

from collections.abc import Sequence
from datetime import date
from os import PathLike, fspath
from types import TracebackType
from typing import TYPE_CHECKING, Self

from truemem.arguments import optional_text
from truemem.engine import Engine
from truemem.models import Advice, Clock, Context, Event, Kind, Memory, Outcome, Scope, Status
from truemem.paths import Folder
from truemem.turns import Excerpt

if TYPE_CHECKING:
    from truemem.notes import Notes


class TrueMem:
    """A memory store, safe to share between threads and to open from many processes.

    `home` defaults to TRUE_MEM_HOME or ~/.true-mem, and `notes_home` to OpenCode's settings folder. `clock` returns an
    aware datetime. In every method, `project` is any folder inside a project; without one, only global memories are
    read and written. An id may be shortened to its first four characters or more.
    """

    def __init__(
        self, home: Folder | None = None, *, clock: Clock | None = None, notes_home: Folder | None = None
    ) -> None:
        self._engine = Engine(home, clock=clock, notes_home=notes_home)
        self._engine.open()

    @property
    def notes(self) -> "Notes":
        return self._engine.notes

    def observe(
        self, text: str, *, role: str = "user", project: Folder | None = None, session: str | None = None
    ) -> list[Outcome]:
        """Keep what is worth keeping of a message. If the store stays locked, it is saved later and not returned."""
        return self._engine.observe(text, role=role, project=project, session=session)

    def remember(
        self,
        text: str,
        *,
        kind: Kind | str | None = None,
        scope: Scope | str | None = None,
        project: Folder | None = None,
        pin: bool = False,
        replaces: str | None = None,
        paths: Sequence[str] = (),
        commands: Sequence[str] = (),
        until: date | str | None = None,
    ) -> Outcome:
        """Store `text` as given, less any secret, and return once it is on disk. `replaces` is a memory's id.

        `paths` are globs from the project's root for the files that it is limited to, and `until` is its last day.
        `commands` are patterns, such as "git push --force*", for the shell commands that it is about.
        """
        return self._engine.remember(
            text,
            kind=kind,
            scope=scope,
            project=project,
            pin=pin,
            replaces=replaces,
            paths=paths,
            commands=commands,
            until=until,
        )

    def context(self, prompt: str, *, project: Folder | None, session: str) -> Context:
        """What to send with a prompt. The standing block stays the same for a session, and nothing is added twice."""
        return self._engine.context(prompt, project=project, session=session)

    def before_tool(
        self,
        *,
        project: Folder | None,
        session: str,
        command: str | None = None,
        path: Folder | None = None,
        writes: bool = False,
    ) -> Advice:
        """What to tell the agent before it runs a shell line, or reads or writes a file, and whether to hold that."""
        file = optional_text("path", fspath(path) if isinstance(path, PathLike) else path)
        conversation = self._engine.conversation(session, project=project)
        return conversation.before_tool(command=optional_text("command", command), path=file, writes=bool(writes))

    def search(self, query: str, *, project: Folder | None = None, limit: int = 20) -> list[Memory]:
        """The active memories that match, best first."""
        return self._engine.search(query, project=project, limit=limit)

    def search_conversations(
        self,
        query: str,
        *,
        project: Folder | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        limit: int = 10,
    ) -> list[Excerpt]:
        """An excerpt from each archived conversation that matches, best first. It is empty while the archive is off.

        With no `project`, every project that is not isolated is searched. `since` and `until` are each a datetime, a
        day, or words such as "last week".
        """
        result = self._engine.search_conversations(query, project=project, since=since, until=until, limit=limit)
        return [answer.excerpt for answer in result.found]

    def memories(self, *, project: Folder | None = None, status: Status | str = "active") -> list[Memory]:
        """The global memories and the project's, pinned first and then strongest."""
        return self._engine.memories(project=project, status=status)

    def edit(
        self,
        id: str,
        *,
        text: str | None = None,
        kind: Kind | str | None = None,
        scope: Scope | str | None = None,
        project: Folder | None = None,
        paths: Sequence[str] | None = None,
        commands: Sequence[str] | None = None,
        until: date | str | None = None,
    ) -> Memory:
        """Change what is given. A global memory that gets project scope goes to `project`, or where it was said.

        `paths=[]`, `commands=[]` and `until="never"` take those limits off.
        """
        return self._engine.edit(
            id, text=text, kind=kind, scope=scope, project=project, paths=paths, commands=commands, until=until
        )

    def pin(self, id: str) -> Memory:
        """Have an active memory sent first, and never fade."""
        return self._engine.pin(id, True)

    def unpin(self, id: str) -> Memory:
        """Take a memory's pin off."""
        return self._engine.pin(id, False)

    def accept(self, id: str) -> Outcome:
        """Make a candidate active. Like any new memory, it may reinforce or replace another."""
        return self._engine.accept(id)

    def forget(self, id: str, *, purge: bool = False) -> Memory:
        """Take a memory out of use. With `purge`, its text is destroyed, in history and backups too."""
        return self._engine.forget(id, purge=purge)

    def restore(self, id: str) -> Memory:
        """Make a forgotten, superseded, decayed or expired memory active again."""
        return self._engine.restore(id)

    def undo(self) -> list[Event]:
        """Take back the last change, whoever made it, and return its events. Another call goes further back."""
        return self._engine.undo()

    def history(self, id: str) -> list[Event]:
        """Everything that has happened to a memory, oldest first."""
        return self._engine.history(id)

    def sync(self) -> None:
        """Finish pending work now: outside edits, decay, indexing and embedding."""
        self._engine.sync()
        self._engine.embed_archive()

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()
