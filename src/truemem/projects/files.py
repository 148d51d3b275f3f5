"""The files and folders of a project that a memory is about."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

# Scripts without spaces run straight into a path, so only alphabets count as part of one.
_PATH = re.compile(r"[A-Za-z0-9_@.+/\\\u00c0-\u052f-]++")
_MOST_FILES = 8
_MANIFESTS = (
    "package.json", "deno.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle",
    "build.gradle.kts", "composer.json", "Gemfile", "mix.exs", "pubspec.yaml", "Package.swift", "project.json",
)  # fmt: skip


def named_files(text: str, root: Path, starts: Iterable[str] = ()) -> tuple[str, ...]:
    """The paths in `text` that exist below `root`. A bare word is never one, even if a folder has that name.

    A path may also start from one of the folders in `starts`, from a folder above those, or from one in the text.
    """
    words = (word.rstrip(".").replace("\\", "/").removeprefix("./") for word in _PATH.findall(text))
    paths = [word for word in dict.fromkeys(words) if "/" in word or "." in word or word.endswith("file")]
    named = [path.removeprefix("@").rstrip("/") for path in paths if _is_inside(path.removeprefix("@"))]
    folders = [*starts, *[path for path in named if os.path.isdir(root / path)][:_MOST_FILES]]  # noqa: PTH112
    bases = dict.fromkeys([*(base for folder in folders for base in folders_up_from(folder)), ""])
    found = []
    for path in paths:
        # Agents' prompts put an @ before a file, but a folder's name may begin with one too.
        spellings = (base + spelling for base in bases for spelling in (path, path.removeprefix("@")))
        found += [each for each in spellings if _is_inside(each) and os.path.lexists(root / each)][:1]
    return tuple(dict.fromkeys(found))[:_MOST_FILES]


def missing_files(files: Iterable[str], root: Path) -> list[str]:
    return [path for path in files if not os.path.lexists(root / path)]


def package_folder(root: Path, folder: str) -> str:
    """The nearest folder from `folder` up that has a package's manifest, or else `folder`. Both are from `root`."""
    for base in folders_up_from(folder):
        if any(os.path.lexists(root / base / manifest) for manifest in _MANIFESTS):
            return base.rstrip("/")
    # With a manifest at the root alone, the package is the whole project, unless that only gathers others.
    is_one_package = any(os.path.lexists(root / manifest) for manifest in _MANIFESTS)
    return "" if is_one_package and not folder.startswith(("packages/", "apps/")) else folder


def folders_up_from(folder: str) -> list[str]:
    """A folder and those above it, without the root, each ending in a slash."""
    parts = [part for part in folder.split("/") if part]
    return ["/".join(parts[:depth]) + "/" for depth in range(len(parts), 0, -1)]


def _is_inside(path: str) -> bool:
    return bool(path) and not path.startswith("/") and ".." not in path.split("/")
