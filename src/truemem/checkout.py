"""Recognising the checkout that a folder belongs to, and the files in it that a memory names.

Git's files are read directly, as git may not be on PATH.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_SECTION = re.compile(r'\s*\[\s*([\w.-]+)(?:\s+"(.*)")?\s*\]')
_URL_KEY = re.compile(r'\s*url\s*=\s*"?([^"\r\n]*?)"?\s*(?:\s[#;].*)?$', re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[a-z][\w+.-]*://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/@]+@)?([^/:\\]{2,}):(?!//))(.*)", re.I)
_ROOT_COMMIT_SECONDS = 0.25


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
        """None when there is no commit or no git, or when the history is too long to walk during a prompt."""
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


def find_checkout(folder: str | os.PathLike[str]) -> Checkout:
    """A folder outside git is a checkout of its own."""
    start = Path(os.path.realpath(Path(folder).expanduser()))
    for root in _with_git(start):
        # A dotfiles repository in the home folder does not make one project of all that lies below it.
        if root != start and root == Path(os.path.realpath(Path.home())):
            break
        if own := _git_folder(root):
            shared = Path(os.path.realpath(own / _read(own / "commondir").strip()))
            main = root if shared == own else shared.parent if shared.name in {".git", ".bare"} else shared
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


# Scripts without spaces run straight into a path, so only alphabets count as part of one.
_PATH = re.compile(r"[A-Za-z0-9_@.+/\\\u00c0-\u052f-]++")
_MOST_FILES = 8


def named_files(text: str, root: Path) -> tuple[str, ...]:
    """The paths in `text` that exist below `root`. A bare word is never one, even if a folder has that name."""
    words = (word.rstrip(".").replace("\\", "/").removeprefix("./") for word in _PATH.findall(text))
    paths = (word for word in words if "/" in word or "." in word or word.endswith("file"))
    inside = (path for path in dict.fromkeys(paths) if not path.startswith("/") and ".." not in path.split("/"))
    return tuple(path for path in inside if os.path.lexists(root / path))[:_MOST_FILES]


def missing_files(files: Iterable[str], root: Path) -> list[str]:
    return [path for path in files if not os.path.lexists(root / path)]
