"""The projects that the store knows: finding a folder's, and telling a move or a clone from something unrelated."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from truemem.errors import InputError, StoreError
from truemem.paths import Folder, other_spellings, path_key, with_parents
from truemem.projects.checkouts import Checkout, find_checkout, with_git
from truemem.projects.ids import lacking_ids, remote_id
from truemem.projects.remotes import have_one_name, respelt
from truemem.store.database import Database
from truemem.store.projects import KnownCheckout, ProjectId, ProjectOrigin

_REGISTER_TIMEOUT = 0.1


class Project(NamedTuple):
    #: Its `project_scope`.
    key: str
    #: The top of the working copy in use, where the files that memories name are looked for.
    root: Path
    #: The folder that the user is in, from the root. It is empty at the root.
    subfolder: str = ""


def project_with_key(key: str | None) -> Project | None:
    """A stored project, with its main checkout as the working copy."""
    return Project(key, Path(key)) if key else None


@contextmanager
def checking_folder(folder: object) -> Iterator[None]:
    """Turn any fault in the first use of what a caller gave as a project into an `InputError`."""
    try:
        yield
    except (TypeError, ValueError, RuntimeError, OSError) as error:
        cause = f" ({error.strerror})" if isinstance(error, OSError) else ""
        raise InputError(f"project must be a folder, not {folder!r}{cause}") from error


class Projects:
    """Finds each folder's project, and registers the checkouts that it has not seen before."""

    def __init__(self, db: Database, now: datetime) -> None:
        self._db, self._checkouts, self._now = db, db.checkouts, now

    def identify(self, folder: Folder | None) -> Project | None:
        if folder is None:
            return None
        with checking_folder(folder):
            checkout = find_checkout(folder)
        known = self._checkouts.get(checkout.key)
        seen = _as_it_is(checkout, known)
        key = seen.project if seen == known else self._register(checkout, seen)
        if checkout.folder == checkout.root:
            return Project(key, checkout.root)
        return Project(key, checkout.root, path_key(checkout.folder.relative_to(checkout.root)).replace(os.sep, "/"))

    def recorded(self, path: str) -> Project:
        """The project of a path that was written down elsewhere. One in another system's form is not looked for."""
        with suppress(InputError):
            if Path(path).is_absolute() and (found := self.identify(path)):
                return found
        return Project(path, Path(path))

    def of_history(self, path: str, remote: str | None) -> Project:
        """The project of a folder that a host's history names, with its remote if the host recorded one."""
        if not remote or os.path.isdir(path):  # noqa: PTH112 - this never raises
            return self.recorded(path)
        # Worktrees come and go, and checkouts move.
        with self._db.connection.transaction(durable=False):
            key = self.attach({path: ProjectOrigin(path, remote)})[path]
        return Project(key, Path(key))

    def register_existing(self, folders: Iterable[str]) -> None:
        """Identify those of these folders that exist. It may run git, so call it outside a transaction."""
        for folder in folders:
            if os.path.isdir(folder):  # noqa: PTH112 - this never raises
                self.recorded(folder)

    def ids(self, key: str) -> list[ProjectId]:
        """Every id of a project, in the order in which it got them here. One from an earlier format gets its first."""
        table = self._db.project_ids
        if known := table.of(key):
            return known
        checkouts = self._checkouts.of(key) or [KnownCheckout(key, key)]
        first = lacking_ids(table, max(checkouts, key=lambda checkout: bool(checkout.remote)), self._now)
        with suppress(StoreError), self._db.connection.transaction(timeout=_REGISTER_TIMEOUT, durable=False):
            table.add(key, first)
        return first

    def paused_by(self, project: Project | None) -> str | None:
        """The paused project or folder that covers this one, if any."""
        return self._covered_by(project, self._db.pauses.projects())

    def was_paused(self, project: Project, at: datetime) -> bool:
        """Whether a pause covered a project at that time, or does now."""
        held = self._db.pauses.held(at)
        return None in held or bool(self._covered_by(project, set(filter(None, held))))

    def isolated_by(self, project: Project | None) -> str | None:
        return self._covered_by(project, self._db.isolations.projects())

    def own_keys(self, project: Project | None) -> list[str]:
        """What a pause or an isolation that was begun in this very folder may be filed under."""
        # The folder may have become part of a repository since.
        keys = [project.key, path_key(project.root / project.subfolder)] if project else []
        return [*keys, *other_spellings(keys, self._marked())]

    def enclosing(self, project: Project) -> list[str]:
        """The keys of a project, and of every folder and project that it lies in, nearest first."""
        folder = project.root / project.subfolder
        # A submodule may lie in a worktree or a second clone, whose project has another path.
        outer = [find_checkout(root).key for root in with_git(project.root)] if project.root.is_absolute() else []
        folders = [*with_parents(path_key(folder)), *outer]
        known = filter(None, map(self._checkouts.get, folders))
        keys = [project.key, *folders, *(checkout.project for checkout in known)]
        return list(dict.fromkeys([*keys, *with_parents(project.key)]))

    def merge(self, old: str, new: str) -> None:
        """Make one project of two, for good: the folders of `old` lead to `new` from now on."""
        self.ids(new), self.ids(old)
        if not self._checkouts.get(old):
            self._checkouts.put(KnownCheckout(old, old))
        self._checkouts.merge(old, new)

    def attach(self, origins: Mapping[str, ProjectOrigin]) -> dict[str, str]:
        """The key here of each project of another store. One that is not here is entered for a clone to take up."""
        roots = Counter(origin.root_commit for origin in origins.values() if not origin.remote)
        keys, entered = {}, set[str]()
        for name, origin in origins.items():
            former = KnownCheckout(
                origin.path, origin.path, origin.remote and respelt(origin.remote), origin.root_commit
            )
            alike = [other for other in self._checkouts.alike(former) if other.project not in entered]
            key = _counterpart(former, alike, root_is_unique=roots[origin.root_commit] == 1)
            key = key or self._owner(former, origin.ids)
            if key is None:
                key = self._enter(former)
                entered.add(key)
            self._db.project_ids.add(key, origin.ids)
            if origin.isolated:
                self._db.isolations.begin(key)
            keys[name] = key
        return keys

    def _covered_by(self, project: Project | None, marked: set[str]) -> str | None:
        if not (project and marked):
            return None
        keys = self.enclosing(project)
        # A folder may have been marked under another spelling, or renamed in case alone since.
        return next((key for key in keys if key in marked), None) or min(other_spellings(keys, marked), default=None)

    def _owner(self, former: KnownCheckout, ids: Iterable[ProjectId]) -> str | None:
        """The project here that has one of the ids of another store's."""
        theirs = [known.id for known in ids]
        for owner in filter(None, map(self._db.project_ids.owner, theirs)):
            ours = {known.id for known in self._db.project_ids.of(owner)}
            remotes = {remote_id(checkout.remote) for checkout in self._checkouts.of(owner) if checkout.remote}
            # Two clones of one template share its id, but neither has ever had the remote that the other has now.
            if not (former.remote and remotes) or remote_id(former.remote) in ours or not remotes.isdisjoint(theirs):
                return owner
        return None

    def _enter(self, former: KnownCheckout) -> str:
        path, known = former.path, self._checkouts.get(former.path)
        if not (former.remote or former.root_commit):
            if os.path.isdir(path):  # noqa: PTH112 - this never raises
                return self.recorded(path).key
            return known.project if known else path
        # Something else may be at its path.
        key = _name_aside(former) if known or self._checkouts.of(path) or os.path.lexists(path) else path
        self._checkouts.put(former._replace(path=key, project=key))
        return key

    def _register(self, checkout: Checkout, seen: KnownCheckout) -> str:
        checkouts = self._checkouts
        with suppress(StoreError), self._db.connection.transaction(timeout=_REGISTER_TIMEOUT, durable=False):
            known = checkouts.get(seen.path)
            if known:
                # Its id comes from what it was, before that is overwritten.
                self.ids(known.project)
            if known and _are_unrelated(known, seen, checkout):
                self._set_aside(known)
                known = None
            elif known and self._leaves(known, seen):
                known = None
            own = known.project if known else seen.path
            relatives = self._relatives(seen, checkout)
            project = next((other.project for other in relatives if _is_in_place(checkouts.get(other.project))), own)
            for relative in relatives:
                self.ids(relative.project)
                # The folder above it, which was isolated or paused, may be what was renamed.
                gone = [above for above in with_parents(relative.path)[1:] if not os.path.lexists(above)]
                self._mark(project, *self._marks(gone))
            for scope in {own, *(other.project for other in relatives), *self._strays(checkout)} - {project}:
                checkouts.merge(scope, project)
            for scope in set(self._respelt(seen, checkout)) - {project}:
                self.ids(scope)
                checkouts.merge(scope, project)
            for relative in relatives:
                if relative.remote != seen.remote or not seen.remote:
                    self._forget_if_gone(relative)
            checkouts.put(seen._replace(project=project))
            self._db.project_ids.add(
                project, lacking_ids(self._db.project_ids, seen._replace(project=project), self._now)
            )
            return project
        # The store cannot be written just now, but reading needs the answer all the same.
        known = checkouts.get(seen.path)
        own = _name_aside(seen) if known and _are_unrelated(known, seen, checkout) else seen.project
        others = [other.project for other in self._relatives(seen, checkout)] or self._respelt(seen, checkout)
        return others[0] if others else own

    def _respelt(self, seen: KnownCheckout, checkout: Checkout) -> list[str]:
        """The projects that are this very folder under another spelling, as True-Mem and 0.1.0 stored them."""
        stored = {*self._checkouts.scopes(), *self._checkouts.projects(), *self._marked()}
        known = (self._checkouts.get(key) or KnownCheckout(key, key) for key in other_spellings([seen.path], stored))
        return sorted(other.project for other in known if not _are_unrelated(other, seen, checkout))

    def _marked(self) -> set[str]:
        return self._db.pauses.projects() | self._db.isolations.projects()

    def _leaves(self, known: KnownCheckout, seen: KnownCheckout) -> bool:
        """Part it from a clone that has gone to a third remote. Both were then copies of a template."""
        if not (known.remote and seen.remote) or _repository_name(known.remote) == _repository_name(seen.remote):
            return False
        ours = {_repository_name(known.remote), _repository_name(seen.remote)}
        for other in self._checkouts.of(known.project):
            if other.remote and _repository_name(other.remote) not in ours and _is_in_place(other):
                isolated, paused = self._marks([known.project])
                if known.project == known.path:
                    self._checkouts.merge(known.project, other.path)
                self._mark(seen.path, isolated, paused)
                return True
        return False

    def _marks(self, keys: list[str]) -> tuple[bool, bool]:
        """Whether any of these is isolated, and whether any is paused."""
        return not self._db.isolations.projects().isdisjoint(keys), not self._db.pauses.projects().isdisjoint(keys)

    def _mark(self, project: str, isolated: bool, paused: bool) -> None:
        if isolated:
            self._db.isolations.begin(project)
        if paused and project not in self._db.pauses.projects():
            self._db.pauses.begin(project, self._now)

    def _forget_if_gone(self, checkout: KnownCheckout) -> None:
        if not _is_in_place(checkout):
            self._checkouts.remove(checkout.path)

    def _relatives(self, seen: KnownCheckout, checkout: Checkout) -> list[KnownCheckout]:
        """The other clones of its remote, and the place that this checkout was moved from."""
        if not seen.is_repository:
            aside = self._checkouts.get(_name_aside(seen))
            return [aside] if aside else []
        others = [other for other in self._checkouts.alike(seen) if other.path != seen.path]
        clones = [other for other in others if _are_clones(seen, other) and not _has_left(other)]
        moved = [other for other in others if seen.birth and other.birth == seen.birth]
        if clones or moved:
            return [*clones, *moved]
        # Moved to another disk, it has only its first commit to go by.
        gone = [other for other in others if _continues(seen, other) and not os.path.lexists(other.path)]
        gone = [other for other in gone if not checkout.lacks(other.tip)]
        return gone if len(gone) == 1 else []

    def _strays(self, checkout: Checkout) -> list[str]:
        """Scopes under which True-Mem, or an earlier layout of the folders, filed this project's memories."""
        if checkout.git_folder is None:
            return []
        checkouts, worktrees = self._checkouts, checkout.worktrees()

        def belongs(scope: str) -> bool:
            known = checkouts.get(scope)
            if known and known.remote and known.remote != checkout.remote:
                return False
            if not (os.path.isabs(scope) and os.path.isdir(scope)):  # noqa: PTH112, PTH117 - these never raise
                return scope in worktrees
            other = find_checkout(scope)
            return other.key == checkout.key or (other.remote is not None and other.remote == checkout.remote)

        below = [scope for root in (checkout.key, *worktrees) for scope in checkouts.scopes_below(root)]
        unknown = checkouts.unknown_scopes() if checkout.remote else []
        return [scope for scope in {*worktrees, *below, *unknown} if belongs(scope)]

    def _set_aside(self, former: KnownCheckout) -> None:
        """Rename a project whose path another repository has taken. It keeps its memories until it is back."""
        self._checkouts.remove(former.path)
        name = _name_aside(former)
        if self._checkouts.get(name):
            # Another copy of the same template was here before it.
            name = f"{name} ({former.birth})"
        if former.project == former.path:
            self._checkouts.merge(former.project, name)
        self._checkouts.put(
            former._replace(path=name, project=name if former.project == former.path else former.project)
        )


def _as_it_is(checkout: Checkout, known: KnownCheckout | None) -> KnownCheckout:
    """What the store should know of a checkout. Git is slow, so it is asked only if its answer may have changed."""
    before = known or KnownCheckout(checkout.key, checkout.key)
    seen = before._replace(inode=checkout.inode() or before.inode)
    if checkout.git_folder is None:
        is_same_folder = before.inode in (None, seen.inode)
        return seen if is_same_folder else KnownCheckout(before.path, before.project, inode=seen.inode)
    seen = seen._replace(remote=checkout.remote, birth=checkout.birth())
    if seen == known and seen.remote and seen.root_commit:
        return seen
    seen = seen._replace(branches=checkout.branches())
    if seen == known:
        return seen
    if root_commit := checkout.root_commit():
        return seen._replace(root_commit=root_commit, tip=None if seen.remote else checkout.tip())
    if before.birth in (None, seen.birth):
        return seen
    if before.root_commit and not (before.remote or seen.remote):
        # Only its first commit will show whether it is the one that was here, so what we know of that one is kept.
        return before
    return seen._replace(root_commit=None, tip=None)


def _are_unrelated(before: KnownCheckout, now: KnownCheckout, checkout: Checkout) -> bool:
    """Whether something else has taken a checkout's path. What is not known of either never counts."""
    if before.is_repository != now.is_repository:
        return bool(before.inode and now.inode) and before.inode != now.inode
    if (before.remote and before.remote == now.remote) or (before.birth and before.birth == now.birth):
        return False
    if before.root_commit and now.root_commit and (before.root_commit != now.root_commit or checkout.lacks(before.tip)):
        return True
    return bool(before.birth and now.birth) and before.remote != now.remote and not _are_clones(before, now)


def _are_clones(first: KnownCheckout, second: KnownCheckout) -> bool:
    if not (first.remote and second.remote):
        return False
    share_history = first.root_commit is not None and first.root_commit == second.root_commit
    # A stored remote may be in a spelling that an earlier release took for another address.
    ours, theirs = respelt(first.remote), respelt(second.remote)
    return ours == theirs or (share_history and have_one_name(ours, theirs))


def _continues(seen: KnownCheckout, former: KnownCheckout) -> bool:
    """Whether it may be a checkout with no remote that has moved, or a clone made from that very folder."""
    if former.remote or not former.root_commit or seen.root_commit != former.root_commit:
        return False
    # Over ssh, the remote is the path with a host before it.
    return not seen.remote or seen.remote.lower().endswith(former.path.lower())


def _repository_name(remote: str) -> str:
    return remote.rpartition("/")[2]


def _name_aside(former: KnownCheckout) -> str:
    return f"{former.path} ({former.remote or former.root_commit or former.birth or former.inode})"


def _counterpart(former: KnownCheckout, alike: list[KnownCheckout], *, root_is_unique: bool) -> str | None:
    """The project here that a checkout of another store belongs to."""
    for other in alike:
        same_place = other.path in (former.path, _name_aside(former)) and other.root_commit == former.root_commit
        if _are_clones(former, other) or (same_place and not (other.remote and former.remote)):
            return other.project
    # Projects made from one template share their first commit, so it decides only where there is no choice.
    continued = {other.project for other in alike if root_is_unique and _continues(other, former)}
    return continued.pop() if len(continued) == 1 else None


def _is_in_place(known: KnownCheckout | None) -> bool:
    return known is not None and os.path.isdir(known.path)  # noqa: PTH112 - this never raises


def _has_left(known: KnownCheckout) -> bool:
    """Whether it was given another remote since we last saw it, as a clone of a template is."""
    now = find_checkout(known.path)
    if now.git_folder is None or now.key != known.path or now.remote == known.remote:
        return False
    return not _are_clones(known, known._replace(remote=now.remote)) and now.root_commit() == known.root_commit
