"""Finding the folder or file type that a rule is limited to. When in doubt there is none."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from truemem.capture.lexicon import lexicon_of, spelling, technical
from truemem.capture.parsing import ParsedText
from truemem.capture.patterns import PatternHit
from truemem.models import RULE_KINDS, Kind

_EXTENSIONS_BY_NAME = {
    "python": "py",
    "typescript": "ts tsx",
    "javascript": "js jsx mjs cjs",
    "markdown": "md",
    "yaml": "yaml yml",
    "rust": "rs",
    "ruby": "rb",
    "kotlin": "kt",
    "shell": "sh",
    "bash": "sh",
    "terraform": "tf",
    "protobuf": "proto",
}
_EXTENSIONS = (
    "c cpp cs css csv dart ex go graphql h hpp html ini ipynb java js json jsx kt lua md mdx php proto py rb rs rst "
    "scala scss sh sql svelte svg swift tex tf toml ts tsx txt vue xml yaml yml"
)
#: After one of these, "a/b" is a folder even with nothing else to show it, unlike "client/server" or a branch.
_USUAL_ROOTS = (
    "api app apps assets backend bin cmd components config crates db deploy docs e2e examples frontend infra internal "
    "lib libs migrations modules packages pkg plugins public scripts services spec src test tests tools vendor web"
)
# Compiled on first use, which most messages never reach.
_PATH = r"(?<![\w/.~:@*$\\-])(?:\./)?(?:\.?[\w*][\w.*-]{0,80}/){1,12}(?:[\w.*-]{0,80}[\w*])?(?![\w/\\*]|:\S)"
_STARRED_TYPE = r"(?<![\w/.*])\*(?:\.[a-z0-9]{1,10}){1,2}(?![\w/])"
_MAX_TARGETS = 6


class Target(NamedTuple):
    """A folder or a file type, named in words `start` to `end`."""

    start: int
    end: int
    globs: tuple[str, ...]
    is_folder: bool


def find_targets(marked: ParsedText, kind: Kind) -> list[Target]:
    """The folders or file types that a clause is limited to."""
    if kind is Kind.EPISODIC or not marked.find("files.inside") or marked.find("files.excluding"):
        return []
    targets = _targets(marked)
    if not targets or len(targets) > _MAX_TARGETS:
        return []
    spare = marked.covered("files.fill", "files.folder", "files.file")
    listed = spare | marked.covered("files.also")
    start, end = targets[0].start, targets[-1].end
    for target in targets:
        listed.update(range(target.start, target.end))
    # Two places apart in a sentence are more likely a source and a destination than a limit.
    if not listed.issuperset(range(start, end)):
        return []
    marker = _marker(marked, start, end, spare)
    if marker is None:
        return []
    before = range(marked.without_fillers().start, min(marker.start, start))
    opens = (spare | marked.covered("files.inside")).issuperset(before)
    set_off = opens and (max(marker.end, end) in marked.words.pauses or not lexicon_of(marked).head_final)
    # "Put tests in tests/unit" says where they go, and must be known outside that folder.
    if not set_off and marked.find("files.placing"):
        return []
    if not opens and kind not in RULE_KINDS:
        return []
    if len({target.is_folder for target in targets}) > 1:
        return _combined(targets)
    return targets


def _combined(targets: list[Target]) -> list[Target]:
    """One file type inside one folder."""
    if len(targets) != 2:
        return []
    file_type, folder = sorted(targets, key=lambda target: target.is_folder)
    if not folder.globs[0].endswith("/**"):
        return []
    globs = tuple(folder.globs[0].removesuffix("**") + glob for glob in file_type.globs)
    return [Target(targets[0].start, targets[1].end, globs, is_folder=True)]


def _marker(marked: ParsedText, start: int, end: int, spare: set[int]) -> PatternHit | None:
    """The "in" or "for" that governs words `start` to `end`."""
    for hit in marked.find("files.inside"):
        if hit.end <= start and spare.issuperset(range(hit.end, start)):
            return hit
        if lexicon_of(marked).head_final and hit.end > end and spare.issuperset(range(end, hit.start)):
            return hit
    return None


def _targets(marked: ParsedText) -> list[Target]:
    targets: list[Target] = []
    for target in (*_written_targets(marked), *_named_targets(marked)):
        if all(target.end <= other.start or other.end <= target.start for other in targets):
            targets.append(target)
    return sorted(targets)


def _written_targets(marked: ParsedText) -> Iterator[Target]:
    """Paths and globs: packages/web, docs/, *.sql."""
    text, spans = marked.words.text, marked.words.spans
    if "/" not in text and "*" not in text:
        return
    folders = marked.covered("files.folder")
    for found in re.finditer(f"{_STARRED_TYPE}|{_PATH}", text, re.ASCII):
        inside = [
            at for at in range(marked.start, marked.end) if spans[at][0] < found.end() and found.start() < spans[at][1]
        ]
        if not inside:
            continue
        start, end = inside[0], inside[-1] + 1
        if spelling(marked.words, start, end).count(" "):
            continue  # It is an argument of a command.
        glob = _glob(found[0], is_called_a_folder=start - 1 in folders or end in folders)
        if glob:
            yield Target(start, end, (glob,), is_folder=not glob.startswith("**/*."))


def _glob(written: str, *, is_called_a_folder: bool) -> str:
    path = written.removeprefix("./")
    parts = path.rstrip("/").split("/")
    if ".." in parts or path.lower() in technical() or any("**" in part and part != "**" for part in parts):
        return ""
    if "/" not in path:
        return f"**/{path}"
    if parts[-1] in ("*", "**") or path.endswith("/"):
        folder = path.rstrip("*").rstrip("/")
        return f"{folder}/**" if folder.strip("*/") else ""
    if "*" in parts[-1]:
        return path
    if "." in parts[-1] or "." in parts[0][1:]:
        return ""  # It is a file, or an address.
    is_plain = is_called_a_folder or path != written or path[0] == "." or parts[0] in _USUAL_ROOTS.split()
    return f"{path}/**" if is_plain else ""


def _named_targets(marked: ParsedText) -> Iterator[Target]:
    """A name beside the word for a file or a folder: SQL files, the migrations folder."""
    for noun in marked.find("files.file", "files.folder"):
        for at in (noun.start - 1, noun.end):
            if not marked.start <= at < marked.end or max(at, noun.start) in marked.words.pauses:
                continue
            name = spelling(marked.words, at, at + 1)
            is_folder = noun.name == "files.folder"
            globs = _folder_globs(name) if is_folder else _type_globs(name.strip("`.").lower())
            if globs:
                yield Target(at, at + 1, globs, is_folder)
                break


def _type_globs(name: str) -> tuple[str, ...]:
    if name in _EXTENSIONS_BY_NAME:
        return tuple(f"**/*.{extension}" for extension in _EXTENSIONS_BY_NAME[name].split())
    return (f"**/*.{name}",) if name in _EXTENSIONS.split() else ()


def _folder_globs(name: str) -> tuple[str, ...]:
    """The name may be a description ("the same folder"), and the folder may lie at any depth."""
    is_literal = bool(re.fullmatch(r"`[\w-]+`", name))
    if is_literal or name in _USUAL_ROOTS.split():
        return (f"**/{name.strip('`')}/**",)
    return ()
