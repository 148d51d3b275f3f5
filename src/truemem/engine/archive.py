"""What can be asked of the archive of past conversations."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from truemem.arguments import as_count, as_text
from truemem.engine.core import EngineCore
from truemem.errors import InputError, PausedError, StoreError
from truemem.files import only_one
from truemem.memories.history import MemoryDetails
from truemem.paths import Folder, archive_file
from truemem.turns import Excerpt

# Most commands and hooks never touch the archive, so its parts are loaded when first used.
if TYPE_CHECKING:
    from truemem.archive.reading import ArchiveView, Transcript
    from truemem.archive.search import SearchResult
    from truemem.archive.writing import ArchiveWriter

ARCHIVE_IS_OFF = "the archive is off; to turn it on, run: truemem config set archive 1 && truemem backfill"
_ORIGIN_REACH = 2


class ArchiveEngine(EngineCore):
    def archiving(self, wait: float) -> AbstractContextManager["ArchiveWriter"]:
        """A run that takes histories in. It waits so many seconds for another one to end."""
        from truemem.archive.upkeep import writing

        if not self.settings.archive:
            raise InputError(ARCHIVE_IS_OFF)
        with self.read():  # A pause should show before any file is made.
            return writing(self.read, self.config.home, wait)

    def embed_archive(self, *, wait: float = 600, advance: Callable[[int], None] = lambda turns: None) -> None:
        """Embed the turns that have no vector yet, if embeddings are on."""
        settings, home = self.settings, self.config.home
        if (
            settings.archive
            and settings.embeddings_enabled
            and archive_file(home).exists()
            and not self.config.paused()
        ):
            from truemem.archive.meaning import embed_archive

            with only_one(home, "embedding", wait):
                embed_archive(home, settings.embedding_model, advance)

    def search_conversations(
        self,
        query: str,
        *,
        project: Folder | None = None,
        everywhere: bool = False,
        since: object = None,
        until: object = None,
        limit: int = 10,
    ) -> "SearchResult":
        """With no project, every project that is not isolated is searched."""
        from truemem.archive.search import SearchResult, search, timespan

        query, limit, span = as_text("query", query), as_count("limit", limit), timespan(since, until, self.now())
        with suppress(PausedError), self._viewing(project, everywhere=everywhere or project is None) as view:
            if view:
                return search(view, query, span, limit)
        return SearchResult()

    def transcript(self, session: str, *, project: Folder | None, around: int | None, reach: int) -> "Transcript":
        """The turns of a conversation: all, or those within reach of one."""
        with self._viewing(project, everywhere=True) as view:
            if view is None:
                raise InputError(
                    "the archive is empty; run: truemem backfill" if self.settings.archive else ARCHIVE_IS_OFF
                )
            return view.transcript(view.find(as_text("session", session)), around, reach)

    def turns_round(self, details: MemoryDetails, *, project: Folder | None) -> tuple[list[Excerpt], int]:
        """The turns round the one that a memory came from, and that one's number."""
        record, quote = details.record, details.origin.quote if details.origin else ""
        with suppress(PausedError), self._viewing(project, everywhere=True) as view:
            if view and record.session and (origin := view.origin(record.session, record.created_at, quote)):
                conversation, turn = origin
                return view.transcript(conversation, turn.number, _ORIGIN_REACH).turns, turn.number
        return [], 0

    def archive_version(self) -> int:
        """A number that changes when the archive does."""
        with self._lock:
            archive = self._archive_file().get() if self.settings.archive else None
            return archive.data_version() if archive else 0

    def forget_conversation(self, session: str) -> str:
        """Remove a conversation from the archive for good, even while that is off. Returns its full id."""
        from truemem.archive.reading import matching, one_session
        from truemem.archive.upkeep import sweep_if_present

        name = as_text("session", session)
        with self.read(allow_paused=True) as op:
            archive = self._archive_file().get()
            session = one_session(name, matching(archive, name) if archive else [])[0].session
            with op.transaction():
                op.db.conversations.leave_out(session, op.now)
            sweep_if_present(op)
            return session

    def back_up_archive(self) -> Path | None:
        from truemem.archive.upkeep import back_up_archive
        from truemem.store.archive import Archive

        if not archive_file(self.config.home).exists():
            return None
        with closing(Archive(archive_file(self.config.home), timeout=self._timeout)) as archive:
            return back_up_archive(archive, self.now())

    def repair_archive(self) -> str | None:
        """Restore a damaged archive. Returns what was done, if anything."""
        from truemem.archive.upkeep import repair_archive, sweep_if_present

        with self._lock:
            self._archive_file().close()
            told = repair_archive(self.config.home, self.now())
            if told:
                with suppress(PausedError), self.read(allow_paused=True) as op:
                    sweep_if_present(op)
            return told

    @contextmanager
    def _viewing(self, project: Folder | None, *, everywhere: bool) -> Iterator["ArchiveView | None"]:
        with self.read(project) as op:
            view = self.view_archive(op, everywhere=everywhere)
            if view is None and op.settings.archive:
                from truemem.archive.upkeep import loss

                if lost := loss(self.config.home):
                    raise StoreError(lost)
            yield view
