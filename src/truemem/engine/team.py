"""What can be asked about the team's file: sharing a memory, taking one back, and what is wrong with it."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from truemem.arguments import as_text
from truemem.engine.core import EngineCore
from truemem.errors import InputError, PausedError
from truemem.memories.operation import Operation
from truemem.memories.team import read_team
from truemem.models import Memory
from truemem.paths import Folder

if TYPE_CHECKING:
    from truemem.memories.sharing import Shared


class TeamEngine(EngineCore):
    def share(self, id: str, *, project: Folder) -> "Shared":
        from truemem.memories.sharing import share

        with self.write(project, allow_paused=True) as op:
            return share(op, _root(op), as_text("id", id))

    def unshare(self, id: str, *, project: Folder) -> Memory:
        from truemem.memories.sharing import unshare

        with self.read(project, allow_paused=True) as op:
            return unshare(op, _root(op), as_text("id", id)).public()

    def team_problems(self, project: Folder) -> list[str]:
        with suppress(PausedError), self.read(project, allow_paused=True) as op:
            return list(read_team(op).problems)
        return []


def _root(op: Operation) -> Path:
    if op.project is None:
        raise InputError("the team's file is in a project; give its folder")
    return op.project.root
