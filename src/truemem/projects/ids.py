"""A project's id. It is made from what every machine knows of the project, and is kept when that changes."""

import hashlib
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from truemem.paths import real_path
from truemem.projects.remotes import respelt
from truemem.store.projects import IdBasis, KnownCheckout, ProjectId, ProjectIds

_ID_CHARS = 12


def shown_id(ids: Sequence[ProjectId]) -> str:
    """The id that a project goes by: the oldest of those with the best basis, so that all stores choose alike."""
    return min(ids, key=lambda known: (list(IdBasis).index(known.basis), known.since, known.id)).id


def remote_id(remote: str) -> str:
    return _digest(remote)


def lacking_ids(table: ProjectIds, checkout: KnownCheckout, now: datetime) -> list[ProjectId]:
    """The id that a checkout's project should have besides those in the table, if any."""
    own = table.of(checkout.project)
    basis, seed = _seed(checkout)
    is_settled = any(list(IdBasis).index(known.basis) <= list(IdBasis).index(basis) for known in own)
    new_id = _digest(seed)
    # Each remote counts, since a fresh clone on another machine knows only the latest.
    if is_settled and (basis is not IdBasis.REMOTE or table.owner(new_id)):
        return []
    while table.owner(new_id):
        # An unrelated project has it, such as another copy of one template.
        new_id = _digest(f"{new_id} {checkout.path}")
    return [ProjectId(new_id, basis, now)]


def _seed(checkout: KnownCheckout) -> tuple[IdBasis, str]:
    path = Path(checkout.path)
    if checkout.remote:
        return IdBasis.REMOTE, respelt(checkout.remote)
    if checkout.root_commit:
        # Projects made from one template share their first commit.
        return IdBasis.COMMIT, f"{checkout.root_commit} {path.name}"
    home = real_path(Path.home())
    return IdBasis.PATH, f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else checkout.path


def _digest(seed: str) -> str:
    # A Mac may hold an accented name in another form than the user's other machines.
    return hashlib.sha256(unicodedata.normalize("NFC", seed).encode()).hexdigest()[:_ID_CHARS]
