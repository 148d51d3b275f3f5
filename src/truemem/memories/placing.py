"""Where a statement holds, once its wording is set beside the project's folders and what the store knows."""

import os
from dataclasses import replace
from pathlib import Path

from truemem.globs import cover, fixed_start, folder_glob
from truemem.memories.operation import Operation
from truemem.memories.similar import Similar
from truemem.models import Reach, Record, Scope, Statement
from truemem.projects.files import folders_up_from, package_folder
from truemem.projects.registry import Project, project_with_key

#: Nobody named the scope of these.
GUESSED = frozenset({Reach.GENERAL, Reach.DOUBTFUL, Reach.PROJECT, Reach.PACKAGE})
#: Nothing in the words of these ties them to one project.
UNTIED = frozenset({Reach.GENERAL, Reach.DOUBTFUL})


def with_folders(statement: Statement, project: Project) -> Statement:
    """Tie the paths that were read from a statement's words to the project's real folders."""
    if statement.reach is Reach.PACKAGE and not statement.paths:
        folder = package_folder(project.root, project.subfolder)
        return replace(statement, paths=(folder_glob(folder),) if folder else ())
    if not statement.paths or statement.reach is Reach.EVERYWHERE:
        return statement
    found = [_from_root(glob, project) for glob in statement.paths]
    # A wrong limit would hide the rule. Without one, its own words still say where it holds.
    return replace(statement, paths=tuple(found) if all(found) else ())


def _from_root(glob: str, project: Project) -> str:
    """A glob as seen from the root, or "" if its folder is not there."""
    start = fixed_start(glob)
    if not start:
        return glob
    for base in [*folders_up_from(project.subfolder), ""]:
        if os.path.lexists(project.root / base / start):
            return folder_glob(base.rstrip("/")).removesuffix("**") + glob if base else glob
    return "" if _has_folders(project.root) else glob


def _has_folders(root: Path) -> bool:
    """False for a new project or one that is gone, which can tell nothing about a path."""
    return any(not name.startswith(".") for name in next(os.walk(root), ("", [], []))[1])


def place(op: Operation, statement: Statement, similar: Similar, replaces: Record | None) -> Statement:
    """Keep a statement in its project if that is isolated, or if it is a guess and meets something there."""
    project = op.project
    if project is None:
        return statement
    if statement.reach in GUESSED and project.subfolder and not statement.paths:
        here = [folder_glob(project.subfolder)]
        for old in similar.conflicts:
            if old.project and old.paths and cover(old.paths, here):
                # It corrects the rule of the folder in which it is said.
                return replace(statement, scope=Scope.PROJECT, reach=Reach.PACKAGE, paths=old.paths)
    stays = statement.reach is Reach.GENERAL and _must_stay(op, similar.within(statement.paths), replaces)
    return replace(statement, scope=Scope.PROJECT) if stays or op.projects.isolated_by(project) else statement


def may_travel(op: Operation, statement: Statement, similar: Similar) -> bool:
    """Whether a captured statement is global, or would be if another project had said it too."""
    if not (op.project and statement.sure) or statement.paths:
        return False
    if statement.scope is Scope.GLOBAL:
        return statement.reach in {Reach.GENERAL, Reach.EVERYWHERE}
    is_free = statement.reach is Reach.DOUBTFUL and not (statement.until or _must_stay(op, similar, None))
    return is_free and not op.projects.isolated_by(op.project)


def find_twin(op: Operation, statement: Statement, similar: Similar, elsewhere: Similar) -> Record | None:
    """The memory of an unrelated project that says the same, and stayed there only for lack of evidence."""
    if op.project is None or statement.until or any(old.is_active for old in similar.duplicates):
        return None
    for twin in elsewhere.duplicates:
        theirs = project_with_key(twin.project)
        if theirs and twin.reach is Reach.DOUBTFUL and not (twin.overrides or twin.until):
            nested = theirs.key in op.projects.enclosing(op.project) or op.project.key in op.projects.enclosing(theirs)
            if not (nested or op.projects.isolated_by(theirs) or op.projects.paused_by(theirs)):
                return twin
    return None


def is_foreign(op: Operation, rule: Record) -> bool:
    """Whether it is a global memory that another project relies on."""
    said_elsewhere = rule.reach is Reach.SHARED or rule.origin not in {None, op.project_key}
    return rule.project is None and op.project is not None and said_elsewhere


def _must_stay(op: Operation, similar: Similar, replaces: Record | None) -> bool:
    """Whether it repeats or corrects something of this project's own, or goes against another project's rule."""
    own = [old for old in similar.duplicates if old.project and old.is_active]
    if any(old.overrides or old.reach not in {None, Reach.DOUBTFUL} for old in own):
        return True
    corrected = [*similar.conflicts, *([replaces] if replaces else [])]
    return any(old.project for old in corrected) or any(is_foreign(op, old) for old in (*corrected, *similar.rivals))
