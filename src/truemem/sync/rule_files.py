"""Finding the files of an import of rules: one file, a folder of them, and those that their `@file` lines name."""

import os
from functools import partial
from pathlib import Path

from truemem.errors import InputError
from truemem.files import MEGABYTE, read_loosely
from truemem.paths import real_path
from truemem.projects.checkouts import find_checkout
from truemem.sync.found_rules import FoundRules, Rule
from truemem.sync.markdown import MAX_MARKDOWN_BYTES, MarkdownBlock, read_document
from truemem.sync.markdown_rules import RuleContext, read_rules
from truemem.sync.rule_paths import INSTRUCTION_FILES, governed_folder, has_rule_front_matter, read_limits
from truemem.text.front_matter import read_front_matter

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdc")
#: As many as Claude Code follows.
_MOST_HOPS = 5
_MOST_INCLUDES = 200
_MOST_BYTES = 4 * MEGABYTE
_RULE_FOLDERS = frozenset({"rules", "instructions", ".clinerules"})


def is_rule_folder(folder: Path) -> bool:
    """Whether a folder holds rules that a person wrote, and not the notes of Claude Code's model."""
    if _is_rule_tree(folder):
        return True
    for path in folder.iterdir():
        if path.suffix.lower() == ".mdc" or path.name.lower() in INSTRUCTION_FILES:
            return not (folder / "MEMORY.md").exists()
        if path.suffix.lower() == ".md" and path.is_file() and path.stat().st_size <= MAX_MARKDOWN_BYTES:
            header = read_front_matter(read_loosely(path).splitlines())
            if has_rule_front_matter(header):
                return not (folder / "MEMORY.md").exists()
    return False


def read_rule_files(path: Path, project: Path, *, is_global: bool = False) -> FoundRules:
    """The rules of a file or a folder, for the project that holds the folder `project`."""
    reader = _FileReader(find_checkout(project).root, is_global=is_global)
    if path.is_dir():
        reader.read_folder(path)
    else:
        reader.read_file(path)
    return reader.found


def _is_rule_tree(folder: Path) -> bool:
    parts = folder.resolve().parts
    return parts[-1].lower() in _RULE_FOLDERS or parts[-3:-1] in {(".claude", "rules"), (".cursor", "rules")}


def _is_text(path: Path) -> bool:
    name = path.name.lower()
    return name.endswith((*MARKDOWN_SUFFIXES, ".txt")) or name in {"readme", ".cursorrules"}


class _FileReader:
    def __init__(self, root: Path, *, is_global: bool) -> None:
        self.found = FoundRules()
        self._root, self._is_global = root, is_global
        self._bytes_left, self._includes_left = _MOST_BYTES, _MOST_INCLUDES
        #: The files that are being read, each named by the one before it.
        self._open: list[Path] = []

    def read_folder(self, folder: Path) -> None:
        is_tree = _is_rule_tree(folder)
        paths = sorted(folder.rglob("*") if is_tree else folder.iterdir())
        # In a project's own folder, the other Markdown files are its manual.
        is_project = not is_tree and any(path.name.lower() in INSTRUCTION_FILES for path in paths)
        for path in paths:
            name, real = path.name.lower(), real_path(path)
            is_markdown = name.endswith(MARKDOWN_SUFFIXES) or name in INSTRUCTION_FILES
            if not (is_markdown or is_tree) or (path.is_dir() and not path.is_symlink()):
                continue
            if not (real.is_relative_to(self._root) or real.is_relative_to(real_path(folder))):
                self.found.leave_out(path, None, "a link that leads out of the project")
            elif name == "readme.md" or (is_project and name not in INSTRUCTION_FILES):
                self.found.leave_out(path, None, "a file that is not a rule file")
            elif not (real.is_file() and _is_text(real)):
                self.found.leave_out(path, None, "something that is not a Markdown file")
            elif real.stat().st_size > self._bytes_left:
                raise InputError(f"{folder} is over the {_MOST_BYTES // MEGABYTE} MB limit for a folder of rules")
            else:
                self.read_file(path)

    def read_file(self, path: Path) -> None:
        # CLAUDE.md is often a link to a file elsewhere, and still holds where the link is.
        place = real_path(path.parent) / path.name
        folder = ""
        if not self._is_global:
            folder = governed_folder(place, self._root_of(place))
        # A file among several is about one topic, which its title names.
        is_topic = path.suffix.lower() == ".mdc" or _is_rule_tree(place.parent)
        self._read(path, folder, RuleContext(Rule(""), project_name=None if is_topic else self._root.name))

    def _root_of(self, path: Path) -> Path:
        """The project's root or, for a file in another clone or worktree, the root of that."""
        return self._root if path.is_relative_to(self._root) else find_checkout(path.parent).root

    def _read(self, path: Path, folder: str, outer: RuleContext) -> None:
        document = read_document(path)
        self._bytes_left -= path.stat().st_size
        limits = read_limits(document, folder, self.found)
        base = Rule("", path, paths=limits.paths or outer.base.paths)
        include = partial(self._include, base)
        self._open.append(real_path(path))
        read_rules(document, RuleContext(base, outer.titles + limits.titles, outer.project_name, include), self.found)
        self._open.pop()

    def _include(self, base: Rule, line: MarkdownBlock, titles: list[str]) -> bool:
        target = self._target(line.text.removeprefix("@"))
        fault = self._fault(target)
        if fault:
            self.found.leave_out(base.path, line.line, f"{line.text}, {fault}")
            return False
        self._includes_left -= 1
        # CLAUDE.md often holds only "@AGENTS.md".
        project_name = self._root.name if target.name.lower() in {*INSTRUCTION_FILES, "readme.md"} else None
        self._read(target, "", RuleContext(base, tuple(titles), project_name))
        return True

    def _target(self, name: str) -> Path:
        """The file that a name means, after any links. Claude Code starts at the file's folder, Cursor at the root."""
        if name.startswith("~/"):
            return real_path(Path.home() / name[2:])
        beside = self._open[-1].parent / name
        is_from_root = not os.path.lexists(beside) and self._open[-1].is_relative_to(self._root)
        if is_from_root and os.path.lexists(self._root / name):
            return real_path(self._root / name)
        return real_path(beside)

    def _fault(self, target: Path) -> str:
        """Why an `@file` line is not followed, if it is not."""
        if not target.is_relative_to(self._root):
            return "which is outside the project"
        if not (os.path.isfile(target) and os.access(target, os.R_OK)):  # noqa: PTH113 - this never raises
            return "which is missing, or is not an ordinary file that can be read"
        if not _is_text(target):
            return "which is not a Markdown or text file"
        if target in self._open:
            return "which leads back to this file"
        if len(self._open) > _MOST_HOPS:
            return f"which is over {_MOST_HOPS} files deep"
        if not self._includes_left or target.stat().st_size > min(self._bytes_left, MAX_MARKDOWN_BYTES):
            return "which would make the import too large"
        return ""
