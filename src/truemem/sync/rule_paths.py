"""Which files the rules of a file are for, going by its front matter and the folder that it is in."""

import re
from pathlib import Path
from typing import NamedTuple

from truemem.errors import InputError
from truemem.files import bad_line
from truemem.globs import as_globs, folder_glob
from truemem.sync.found_rules import FoundRules
from truemem.sync.markdown import MarkdownFile
from truemem.text.front_matter import FrontMatter

#: In lower case. Each holds for the folder that it is in.
INSTRUCTION_FILES = frozenset(
    {"agents.md", "agents.override.md", "claude.md", "claude.local.md", "gemini.md", ".cursorrules"}
)
#: The rules in one of these hold for the folder above it.
_HOST_FOLDERS = (".claude", ".cursor")
#: Those of Claude Code, Cursor and GitHub Copilot.
_PATH_KEYS = ("paths", "globs", "applyTo")
#: Front matter that was not read as such, because a title is above it or it is not closed.
_STRAY_FRONT_MATTER = re.compile(rf"\s*+(?:(?!```|~~~).++\s*+)?(---)\s++(?:\w++:.*+\s++)*?(?:{'|'.join(_PATH_KEYS)}):")
_EVERY_FILE = frozenset({"*", "**", "**/*", "**/**", "**/*.*", "*.*"})
_DOUBLE_STAR_BEFORE_NAME = re.compile(r"(?<![^/])\*\*(?=\.)")


class RuleLimits(NamedTuple):
    paths: tuple[str, ...] = ()
    #: The conditions that `paths` cannot express, which go before each rule.
    titles: tuple[str, ...] = ()


def governed_folder(path: Path, root: Path) -> str:
    """The folder, from the project's root, that a rule file holds for. It is empty for the whole project."""
    if not path.is_relative_to(root):
        return ""
    folders = path.parent.relative_to(root).parts
    for depth, name in enumerate(folders):
        if name in _HOST_FOLDERS:
            return "/".join(folders[:depth])
    return "/".join(folders) if path.name.lower() in INSTRUCTION_FILES else ""


def has_rule_front_matter(header: FrontMatter) -> bool:
    return any(header.line_of(key) for key in (*_PATH_KEYS, "alwaysApply"))


def read_limits(document: MarkdownFile, folder: str, found: FoundRules) -> RuleLimits:
    """A file's limits. Its globs start at `folder`."""
    if stray := _STRAY_FRONT_MATTER.match("\n".join(document.lines)):
        cause = "front matter must be at the very top of the file, between two lines of ---"
        raise bad_line(document.path, stray.string.count("\n", 0, stray.start(1)) + 1, cause)
    whole_folder = (folder_glob(folder),) if folder else ()
    # Cursor sends such a rule whatever its globs are.
    if _flag(document, "alwaysApply") == "true":
        return RuleLimits(whole_folder)
    for header in document.front_matters:
        for key in _PATH_KEYS:
            globs = header.get_list(key)
            if not globs:
                continue
            try:
                limits = _from_globs(globs, folder)
            except InputError as error:
                what = f"`{key}` as paths, so each rule names them in words ({error})"
                found.leave_out(document.path, header.line_of(key), what)
                return RuleLimits(whole_folder, (f"Only for {', '.join(globs)}",))
            return RuleLimits(limits.paths or whole_folder, limits.titles)
    if document.path.suffix.lower() == ".mdc" or _flag(document, "alwaysApply"):
        # Without globs, Cursor's agent goes by the description to tell when the rule applies.
        for header in document.front_matters:
            if header.get("description"):
                return RuleLimits(whole_folder, (header.get("description"),))
    return RuleLimits(whole_folder)


def _flag(document: MarkdownFile, key: str) -> str:
    for header in document.front_matters:
        for value in header.get_list(key):
            return value.lower()
    return ""


def _from_globs(globs: list[str], folder: str) -> RuleLimits:
    excluded = [glob[1:] for glob in globs if glob.startswith("!")]
    titles = (f"Except in {', '.join(excluded)}",) if excluded else ()
    paths = []
    for glob in globs:
        if glob.removeprefix("./") in _EVERY_FILE:
            return RuleLimits((), titles)
        if not glob.startswith("!"):
            paths.append(_from_root(glob, folder))
    return RuleLimits(as_globs(paths), titles)


def _from_root(glob: str, folder: str) -> str:
    glob = _DOUBLE_STAR_BEFORE_NAME.sub("**/*", glob.replace("\\", "/").removeprefix("./").removeprefix("/"))
    if not folder or glob.startswith(f"{folder}/"):
        return glob
    if glob.startswith("*") and "/" not in glob:
        glob = f"**/{glob}"
    return folder_glob(folder).removesuffix("**") + glob
