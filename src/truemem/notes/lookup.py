"""From a topic's name to its entry or its file."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from truemem.errors import AmbiguousError, NotFoundError, StoreError
from truemem.notes.folder import Folder, FolderListing
from truemem.notes.index import IndexEntry
from truemem.notes.names import NAMELESS_FILE, file_names, is_topic_file, name_key, slug

_MAX_LISTED = 10


class _Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def file(self) -> str: ...


_Topic = TypeVar("_Topic", bound=_Named)
_Item = TypeVar("_Item")


def exact_matches(topics: Sequence[_Topic], wanted: str) -> list[_Topic]:
    """The topics with that name or file. The file name as written comes first, as it tells namesakes apart."""
    key = name_key(wanted)
    return (
        [topic for topic in topics if topic.file == wanted]
        or [topic for topic in topics if name_key(topic.name) == key]
        or [topic for topic in topics if name_key(topic.file) == key]
    )


def partial_matches(topics: Sequence[_Topic], wanted: str) -> list[_Topic]:
    key = name_key(wanted)
    return [t for t in topics if key and (key in name_key(t.name) or key in name_key(t.file.removesuffix(".md")))]


def several_matches(heading: str, matches: Sequence[_Item], label: Callable[[_Item], str]) -> str:
    lines = [heading, *(f"- {label(match)}" for match in matches[:_MAX_LISTED])]
    if len(matches) > _MAX_LISTED:
        lines.append(f"and {len(matches) - _MAX_LISTED} more")
    return "\n".join(lines)


def find_topic(topics: Sequence[_Topic], wanted: str) -> _Topic:
    """An exact name or file name wins; otherwise `wanted` must be part of just one."""
    matches = exact_matches(topics, wanted) or partial_matches(topics, wanted)
    if not matches:
        raise NotFoundError(f'no note matches "{wanted[:200]}"')
    if len(matches) > 1:
        heading = f'"{wanted[:200]}" matches several notes; give one name or file name:'
        raise AmbiguousError(several_matches(heading, matches, lambda topic: f"{topic.name} ({topic.file})"))
    return matches[0]


def file_for_new_topic(name: str, entries: Sequence[IndexEntry], folder: Folder, listing: FolderListing) -> str:
    """A free file name, or the topic's own earlier file if it was removed or its write was cut short."""
    indexed = {entry.file for entry in entries}
    names = file_names(slug(name))
    while True:
        file = next(names)
        if not listing.exists(file):
            break
        if file not in indexed and _holds(folder, file, name):
            return file
    # A carried-over or renamed topic has a file that its slug does not lead to.
    return next((old for old in folder.tombstones() if _is_removed_topic(old, name, indexed, folder)), file)


def _is_removed_topic(file: str, name: str, indexed: set[str], folder: Folder) -> bool:
    return is_topic_file(file) and file != NAMELESS_FILE and file not in indexed and _holds(folder, file, name)


def _holds(folder: Folder, file: str, name: str) -> bool:
    try:
        return name_key(folder.topic(file).header.get("name")) == name_key(name)
    except StoreError:
        return False
