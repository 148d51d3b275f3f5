"""Which project a folder belongs to, through worktrees, clones and moves."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from truemem.checkout import Checkout, find_checkout
from truemem.errors import InputError, StoreError
from truemem.files import file_stamp
from truemem.flows.workspace import Workspace
from truemem.store.checkouts import KnownCheckout

Folder = str | os.PathLike[str]
_REGISTER_TIMEOUT = 0.1


class Project(NamedTuple):
    #: Its `project_scope`.
    key: str
    #: The top of the working copy in use, where the files that memories name are looked for.
    root: Path


def key_of(project: Project | None) -> str | None:
    return project.key if project else None


@contextmanager
def as_folder(folder: object) -> Iterator[None]:
    """Around the first use of what a caller gave as a project."""
    try:
        yield
    except (TypeError, ValueError, RuntimeError, OSError) as error:
        cause = f" ({error.strerror})" if isinstance(error, OSError) else ""
        raise InputError(f"project must be a folder, not {folder!r}{cause}") from error


class Projects:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._examined: dict[str, object] = {}

    def identify(self, folder: Folder | None) -> Project | None:
        if folder is None:
            return None
        with as_folder(folder):
            checkout = find_checkout(folder)
        known = self._workspace.db.checkouts.get(checkout.key)
        if known is None or known.remote != checkout.remote or self._may_be_outdated(checkout):
            root_commit = checkout.root_commit() or (known.root_commit if known else None)
            seen = KnownCheckout(checkout.key, known.project if known else checkout.key, checkout.remote, root_commit)
            if seen != known:
                return Project(self._register(checkout, seen), checkout.root)
        return Project(known.project if known else checkout.key, checkout.root)

    def recorded(self, path: str) -> Project:
        """The project of a path that was written down elsewhere. One in another system's form is not looked for."""
        with suppress(InputError):
            if Path(path).is_absolute() and (found := self.identify(path)):
                return found
        return Project(path, Path(path))

    def _may_be_outdated(self, checkout: Checkout) -> bool:
        """With no remote, only the root commit can reveal a later move. Asking git is slow, so it is done seldom."""
        if checkout.remote or checkout.git_folder is None:
            return False
        branches = file_stamp(checkout.git_folder / "refs" / "heads")
        changed = self._examined.get(checkout.key, ()) != branches
        self._examined[checkout.key] = branches
        return changed

    def _register(self, checkout: Checkout, seen: KnownCheckout) -> str:
        checkouts = self._workspace.db.checkouts
        with suppress(StoreError), self._workspace.transaction(timeout=_REGISTER_TIMEOUT, durable=False):
            known = checkouts.get(seen.path)
            if known and _are_unrelated(known, seen):
                self._set_aside(known)
                known = None
            own = known.project if known else seen.path
            relative = self._relative(seen)
            project = relative.project if relative and Path(relative.project).is_dir() else own
            for scope in {own, *self._strays(checkout), *([relative.project] if relative else [])} - {project}:
                checkouts.merge(scope, project)
            if relative and not relative.remote:
                checkouts.remove(relative.path)
            checkouts.put(seen._replace(project=project))
            return project
        # The store cannot be written just now, but reading needs the answer all the same.
        relative = self._relative(seen)
        return relative.project if relative else seen.project

    def _relative(self, seen: KnownCheckout) -> KnownCheckout | None:
        """Another clone of the same remote, or the place that this checkout was moved from."""
        others = [other for other in self._workspace.db.checkouts.all() if other.path != seen.path]
        clones = (other for other in others if seen.remote and other.remote == seen.remote)
        if clone := next((other for other in clones if not _has_left(other)), None):
            return clone
        gone = [other for other in others if continues(seen, other) and not Path(other.path).exists()]
        return gone[0] if len(gone) == 1 else None

    def _strays(self, checkout: Checkout) -> list[str]:
        """Scopes under which True-Mem, or an earlier layout of the folders, filed this project's memories."""
        checkouts, worktrees = self._workspace.db.checkouts, checkout.worktrees()

        def belongs(scope: str) -> bool:
            known = checkouts.get(scope)
            if known and known.remote and known.remote != checkout.remote:
                return False
            if not (os.path.isabs(scope) and os.path.isdir(scope)):  # noqa: PTH112, PTH117 - these never raise
                return scope in worktrees
            other = find_checkout(scope)
            return other.key == checkout.key or (other.remote is not None and other.remote == checkout.remote)

        return [scope for scope in checkouts.scopes() if belongs(scope)]

    def _set_aside(self, former: KnownCheckout) -> None:
        """Another repository now has that path. The former one keeps its memories, for when it is cloned again."""
        checkouts = self._workspace.db.checkouts
        checkouts.remove(former.path)
        if former.project == former.path:
            name = f"{former.path} ({former.remote})"
            checkouts.merge(former.project, name)
            checkouts.put(former._replace(path=name, project=name))


def continues(seen: KnownCheckout, former: KnownCheckout) -> bool:
    """It may be a checkout with no remote that has moved, or a clone that was made from that very folder."""
    if former.remote or not former.root_commit or seen.root_commit != former.root_commit:
        return False
    # Over ssh, the remote is the path with a host before it.
    return not seen.remote or seen.remote.lower().endswith(former.path.lower())


def _has_left(known: KnownCheckout) -> bool:
    """It was given another remote since we last saw it, as a clone of a template is."""
    now = find_checkout(known.path)
    return (
        now.git_folder is not None
        and now.key == known.path
        and now.remote != known.remote
        and now.root_commit() == known.root_commit
    )


def _are_unrelated(before: KnownCheckout, now: KnownCheckout) -> bool:
    """A renamed remote keeps its history, and a rewritten history keeps its remote."""
    return bool(before.remote) and before.remote != now.remote and before.root_commit != now.root_commit
