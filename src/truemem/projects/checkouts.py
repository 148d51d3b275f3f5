"""The git checkout that holds a folder. Git's files are read directly, as git may not be on PATH."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from truemem.files import file_stamp, read_loosely
from truemem.paths import Folder, path_key, real_path, with_parents
from truemem.projects.remotes import normalise_remote

_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"(.*)")?\s*\]')
_URL_KEY = re.compile(r'\s*+url\s*+=\s*+"?+((?:[^"\s]|\s++(?![#;]|$))*+)"?+\s*+(?:[#;].*)?$', re.IGNORECASE)
_GIT_SECONDS = 0.25


class Checkout(NamedTuple):
    #: The folder that was asked about.
    folder: Path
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

    def birth(self) -> str | None:
        """A value that stays when the checkout is moved on its disk, and that no clone or copy has."""
        # Git writes this file when it makes a repository, and never again.
        return self._stamp("description")

    def branches(self) -> str | None:
        """A value that changes with the first commit, and with most others."""
        return self._stamp("reftable") or self._stamp("refs/heads")

    def inode(self) -> str | None:
        with suppress(OSError):
            return str(self.main.stat().st_ino)
        return None

    def root_commit(self) -> str | None:
        """Its first commit. None without one or without git, or if the history is too long to walk in a prompt."""
        return self._git("rev-list", "--max-parents=0", "--first-parent", "HEAD")

    def tip(self) -> str | None:
        return self._git("rev-parse", "--verify", "--quiet", "HEAD")

    def lacks(self, commit: str | None) -> bool:
        """Whether git says that this repository does not have the commit."""
        return bool(commit) and (self._git("cat-file", "--batch-check", stdin=f"{commit}\n") or "").endswith("missing")

    def worktrees(self) -> list[str]:
        """The keys of its linked worktrees, including deleted ones that git has not pruned."""
        if self.git_folder is None:
            return []
        pointers = ((path, read_loosely(path).strip()) for path in self.git_folder.glob("worktrees/*/gitdir"))
        return [path_key(real_path(path.parent / target).parent) for path, target in pointers if target]

    def _git(self, *arguments: str, stdin: str = "") -> str | None:
        import subprocess

        if self.git_folder is None:
            return None
        command = ["git", f"--git-dir={self.git_folder}", *arguments]
        try:
            # In text mode Windows would add a carriage return to the input.
            done = subprocess.run(
                command,
                input=stdin.encode(),
                capture_output=True,
                timeout=_GIT_SECONDS,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None

    def _stamp(self, name: str) -> str | None:
        stamp = file_stamp(self.git_folder / name) if self.git_folder else None
        return f"{stamp[0]}-{stamp[1]}" if stamp else None


def find_checkout(folder: Folder) -> Checkout:
    """The checkout that holds a folder. A folder outside git is a checkout of its own."""
    start = real_path(Path(folder).expanduser())
    for root in with_git(start):
        # A dotfiles repository in the home folder does not make one project of all that lies below it.
        if root != start and root == real_path(Path.home()):
            break
        if own := _git_folder(root):
            shared = real_path(own / common) if (common := read_loosely(own / "commondir").strip()) else own
            main = shared.parent if shared.name in {".git", ".bare"} else shared
            if shared == own:
                main = root
            return Checkout(start, root, main, shared, _remote(shared, main))
    return Checkout(start, start, start)


def with_git(start: Path) -> list[Path]:
    """The folders from `start` upwards that have a .git."""
    return [Path(folder) for folder in with_parents(str(start)) if os.access(f"{folder}/.git", os.F_OK)]


def _git_folder(root: Path) -> Path | None:
    marker = root / ".git"
    pointer = read_loosely(marker).strip()
    folder = root / pointer.removeprefix("gitdir:").strip() if pointer.startswith("gitdir:") else marker
    return real_path(folder) if read_loosely(folder / "HEAD") else None


def _remote(git_folder: Path, main: Path) -> str | None:
    remotes: dict[str, str] = {}
    name = None
    for line in read_loosely(git_folder / "config").splitlines():
        if section := _SECTION.match(line):
            name = section[2] if section[1].lower() == "remote" else None
        elif name and (url := _URL_KEY.match(line)) and url[1]:
            remotes.setdefault(name, url[1])
    # A lone "upstream" or "template" is where a project started from, and is shared with unrelated ones.
    own = [url for name, url in remotes.items() if name not in {"upstream", "template"}]
    chosen = remotes.get("origin") or next(iter(own), None)
    return normalise_remote(chosen, main) if chosen else None
