"""Which project a folder belongs to, through worktrees, clones and moves, and the files in it that a memory names.

Git's files are read directly, as git may not be on PATH.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from truemem.errors import InputError, StoreError
from truemem.files import file_stamp
from truemem.paths import Folder
from truemem.store.database import Database
from truemem.store.projects import KnownCheckout, ProjectOrigin

_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"(.*)")?\s*\]')
_URL_KEY = re.compile(r'\s*url\s*=\s*"?([^"\r\n]*?)"?\s*(?:\s[#;].*)?$', re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[a-z][\w+.-]*://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/@]+@)?([^/:\\]{2,}):(?!//))(.*)", re.I)
_ROOT_COMMIT_SECONDS = 0.25
# Scripts without spaces run straight into a path, so only alphabets count as part of one.
_PATH = re.compile(r"[A-Za-z0-9_@.+/\\\u00c0-\u052f-]++")
_MOST_FILES = 8
_REGISTER_TIMEOUT = 0.1


class Checkout(NamedTuple):
    #: The top of this working copy, which may be a linked worktree.
    root: Path
    #: The top of the main checkout.
    main: Path
    git_folder: Path | None = None
    #: The address of its remote, the same for every way of writing it, and without credentials.
    remote: str | None = None

    @property
    def key(self) -> str:
        return path_key(self.main)

    def root_commit(self) -> str | None:
        """Its first commit. None without one or without git, or if the history is too long to walk in a prompt."""
        import subprocess

        if self.git_folder is None:
            return None
        command = ["git", f"--git-dir={self.git_folder}", "rev-list", "--max-parents=0", "--first-parent", "HEAD"]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_ROOT_COMMIT_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        return done.stdout.strip() if done.returncode == 0 else None

    def worktrees(self) -> list[str]:
        """The keys of its linked worktrees, including deleted ones that git has not pruned."""
        if self.git_folder is None:
            return []
        pointers = ((path, _read(path).strip()) for path in self.git_folder.glob("worktrees/*/gitdir"))
        return [path_key(Path(os.path.realpath(path.parent / target)).parent) for path, target in pointers if target]


def path_key(path: Path) -> str:
    """A path as text that can be stored, even if its name is not valid Unicode."""
    return str(path).encode(errors="backslashreplace").decode()


def find_checkout(folder: Folder) -> Checkout:
    """The checkout that holds a folder. A folder outside git is a checkout of its own."""
    start = Path(os.path.realpath(Path(folder).expanduser()))
    for root in _with_git(start):
        # A dotfiles repository in the home folder does not make one project of all that lies below it.
        if root != start and root == Path(os.path.realpath(Path.home())):
            break
        if own := _git_folder(root):
            shared = Path(os.path.realpath(own / _read(own / "commondir").strip()))
            main = shared.parent if shared.name in {".git", ".bare"} else shared
            if shared == own:
                main = root
            return Checkout(root, main, shared, _remote(shared, main))
    return Checkout(start, start)


def normalise_remote(url: str, base: Path) -> str:
    if address := _ADDRESS.fullmatch(url):
        return f"{address[1] or address[2]}/{address[3].strip('/').removesuffix('.git')}".lower()
    local = Path(os.path.realpath(base / url.removeprefix("file://")))
    return path_key(local.parent if local.name == ".git" else local)


def _with_git(start: Path) -> Iterator[Path]:
    """The folders from `start` upwards that have a .git. Every prompt asks, so it works on strings."""
    folder, below = str(start), ""
    while folder != below:
        if os.access(f"{folder}/.git", os.F_OK):
            yield Path(folder)
        folder, below = os.path.split(folder)[0], folder


def _git_folder(root: Path) -> Path | None:
    marker = root / ".git"
    pointer = _read(marker).strip()
    folder = root / pointer.removeprefix("gitdir:").strip() if pointer.startswith("gitdir:") else marker
    return Path(os.path.realpath(folder)) if _read(folder / "HEAD") else None


def _remote(git_folder: Path, main: Path) -> str | None:
    remotes: dict[str, str] = {}
    name = None
    for line in _read(git_folder / "config").splitlines():
        if section := _SECTION.match(line):
            name = section[2] if section[1].lower() == "remote" else None
        elif name and (url := _URL_KEY.match(line)) and url[1]:
            remotes.setdefault(name, url[1])
    # A lone "upstream" or "template" is where a project started from, and is shared with unrelated ones.
    own = [url for name, url in remotes.items() if name not in {"upstream", "template"}]
    chosen = remotes.get("origin") or next(iter(own), None)
    return normalise_remote(chosen, main) if chosen else None


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", errors="replace").replace("\0", "")
    except (OSError, ValueError):
        return ""


def named_files(text: str, root: Path) -> tuple[str, ...]:
    """The paths in `text` that exist below `root`. A bare word is never one, even if a folder has that name."""
    words = (word.rstrip(".").replace("\\", "/").removeprefix("./") for word in _PATH.findall(text))
    paths = (word for word in words if "/" in word or "." in word or word.endswith("file"))
    inside = (path for path in dict.fromkeys(paths) if not path.startswith("/") and ".." not in path.split("/"))
    return tuple(path for path in inside if os.path.lexists(root / path))[:_MOST_FILES]


def missing_files(files: Iterable[str], root: Path) -> list[str]:
    return [path for path in files if not os.path.lexists(root / path)]


class Project(NamedTuple):
    #: Its `project_scope`.
    key: str
    #: The top of the working copy in use, where the files that memories name are looked for.
    root: Path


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

    def __init__(self, db: Database, seen_branches: dict[str, object]) -> None:
        self._db = db
        #: For each checkout, the state of its branches when git was last asked. It outlives this object.
        self._seen_branches = seen_branches

    def identify(self, folder: Folder | None) -> Project | None:
        if folder is None:
            return None
        with checking_folder(folder):
            checkout = find_checkout(folder)
        known = self._db.checkouts.get(checkout.key)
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

    def register_existing(self, folders: Iterable[str]) -> None:
        """Identify those of these folders that exist. It may run git, so call it outside a transaction."""
        for folder in folders:
            if os.path.isdir(folder):  # noqa: PTH112 - this never raises
                self.recorded(folder)

    def attach(self, origins: Mapping[str, ProjectOrigin]) -> dict[str, str]:
        """The key here of each project of another store. One that is not here is entered for a clone to take up."""
        checkouts = self._db.checkouts
        known, keys = checkouts.all(), {}
        roots = Counter(origin.root_commit for origin in origins.values() if not origin.remote)
        for name, (path, remote, root_commit) in origins.items():
            former = KnownCheckout(path, path, remote, root_commit)
            if not (remote or root_commit):
                keys[name] = self._key_at(path, known)
            elif found := _counterpart(former, known, root_is_unique=roots[root_commit] == 1):
                keys[name] = found
            else:
                # Something else may be at its path.
                is_taken = os.path.lexists(path) or any(
                    path in (other.path, other.project) for other in checkouts.all()
                )
                keys[name] = _name_aside(former) if is_taken else path
                checkouts.put(former._replace(path=keys[name], project=keys[name]))
        return keys

    def _key_at(self, path: str, known: list[KnownCheckout]) -> str:
        if os.path.isdir(path):  # noqa: PTH112 - this never raises
            return self.recorded(path).key
        return next((other.project for other in known if other.path == path), path)

    def _may_be_outdated(self, checkout: Checkout) -> bool:
        """Whether to ask git, which is slow, for the root commit again. With no remote, only that reveals a move."""
        if checkout.remote or checkout.git_folder is None:
            return False
        branches = file_stamp(checkout.git_folder / "refs" / "heads")
        changed = self._seen_branches.get(checkout.key, ()) != branches
        self._seen_branches[checkout.key] = branches
        return changed

    def _register(self, checkout: Checkout, seen: KnownCheckout) -> str:
        checkouts = self._db.checkouts
        with suppress(StoreError), self._db.connection.transaction(timeout=_REGISTER_TIMEOUT, durable=False):
            known = checkouts.get(seen.path)
            if known and _are_unrelated(known, seen):
                self._set_aside(known)
                known = None
            own = known.project if known else seen.path
            relative = self._relative(seen)
            project = relative.project if relative and Path(relative.project).is_dir() else own
            scopes = {own, *self._strays(checkout)}
            if relative:
                scopes.add(relative.project)
            for scope in scopes - {project}:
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
        others = [other for other in self._db.checkouts.all() if other.path != seen.path]
        clones = (other for other in others if seen.remote and other.remote == seen.remote)
        if clone := next((other for other in clones if not _has_left(other)), None):
            return clone
        gone = [other for other in others if _continues(seen, other) and not Path(other.path).exists()]
        return gone[0] if len(gone) == 1 else None

    def _strays(self, checkout: Checkout) -> list[str]:
        """Scopes under which True-Mem, or an earlier layout of the folders, filed this project's memories."""
        checkouts, worktrees = self._db.checkouts, checkout.worktrees()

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
        """Rename a project whose path another repository has taken. It keeps its memories for a later clone."""
        checkouts = self._db.checkouts
        checkouts.remove(former.path)
        if former.project == former.path:
            name = _name_aside(former)
            checkouts.merge(former.project, name)
            checkouts.put(former._replace(path=name, project=name))


def _continues(seen: KnownCheckout, former: KnownCheckout) -> bool:
    """Whether it may be a checkout with no remote that has moved, or a clone made from that very folder."""
    if former.remote or not former.root_commit or seen.root_commit != former.root_commit:
        return False
    # Over ssh, the remote is the path with a host before it.
    return not seen.remote or seen.remote.lower().endswith(former.path.lower())


def _name_aside(former: KnownCheckout) -> str:
    return f"{former.path} ({former.remote or former.root_commit})"


def _counterpart(former: KnownCheckout, known: list[KnownCheckout], *, root_is_unique: bool) -> str | None:
    """The project here that a checkout of another store belongs to."""
    for other in known:
        same_place = other.path in (former.path, _name_aside(former)) and other.root_commit == former.root_commit
        if (former.remote and other.remote == former.remote) or (same_place and not (other.remote and former.remote)):
            return other.project
    # Projects made from one template share their first commit, so it decides only where there is no choice.
    alike = {other.project for other in known if root_is_unique and _continues(other, former)}
    return alike.pop() if len(alike) == 1 else None


def _has_left(known: KnownCheckout) -> bool:
    """Whether it was given another remote since we last saw it, as a clone of a template is."""
    now = find_checkout(known.path)
    return (
        now.git_folder is not None
        and now.key == known.path
        and now.remote != known.remote
        and now.root_commit() == known.root_commit
    )


def _are_unrelated(before: KnownCheckout, now: KnownCheckout) -> bool:
    """Whether both the remote and the history differ. A rename keeps one, and a rewrite the other."""
    return bool(before.remote) and before.remote != now.remote and before.root_commit != now.root_commit
