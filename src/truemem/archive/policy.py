"""What the store and the settings say must stay out of the archive, and away from reflection's model."""

from datetime import datetime
from functools import cached_property

from truemem.arguments import as_text
from truemem.memories.operation import Operation
from truemem.projects.registry import Project
from truemem.store.archive import Archive
from truemem.text.erasures import Eraser
from truemem.turns import HistoryTurn

_DAY_MILLISECONDS = 24 * 3600 * 1000


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def is_swept(op: Operation, archive: Archive) -> bool:
    """Whether every purge has been applied to the archive."""
    return bool(archive.fact("erasures", 0) == op.db.fingerprints.erasures_version())


class Policy:
    """It holds for one operation."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        days = op.settings.archive_days
        #: Turns before this time are not kept.
        self.oldest = milliseconds(op.now) - days * _DAY_MILLISECONDS if days else 0
        self._isolated: dict[str, bool] = {}

    @cached_property
    def off(self) -> set[str]:
        """The conversations in which memory was ever off, or that the user had forgotten."""
        return self.op.db.conversations.ever_off()

    @cached_property
    def erase(self) -> Eraser:
        return Eraser(self.op.db.fingerprints.erasures())

    def is_too_old(self, at: datetime) -> bool:
        return milliseconds(at) < self.oldest

    def project_of(self, turn: HistoryTurn, known: dict[str, Project]) -> Project | None:
        """The project that a turn is filed under, or None if memory was paused there. `known` is a cache by folder."""
        places = []
        for folder, remote in ((turn.folder, turn.remote), (turn.agent_folder, None)):
            if folder and folder not in known:
                remote = remote and as_text("remote", remote)
                known[folder] = self.op.projects.of_history(as_text("folder", folder), remote)
            places += [known[folder]] if folder else []
        if any(self._was_paused(place, turn.at) for place in places):
            return None
        # What is said in an isolated folder stays there, wherever the conversation began.
        return places[1] if places[1:] and self.is_isolated(places[1]) else places[0]

    def _was_paused(self, project: Project, at: datetime) -> bool:
        return self._has_pauses and self.op.projects.was_paused(project, at)

    def is_isolated(self, project: Project) -> bool:
        if project.key not in self._isolated:
            self._isolated[project.key] = bool(self.op.projects.isolated_by(project))
        return self._isolated[project.key]

    @cached_property
    def _has_pauses(self) -> bool:
        return self.op.db.pauses.exist()
