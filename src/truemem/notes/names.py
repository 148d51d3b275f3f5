"""Topic names, summaries and file names, in the forms that an index line can hold."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count

INDEX_FILE = "MEMORY.md"
#: What openclaude-memory 0.6.2 called the file of a topic with no ASCII letter or digit.
NAMELESS_FILE = ".md"
MAX_SUMMARY_CHARS = 500
# At four bytes a character, a suffix and a temporary ending still fit in a file name.
_MAX_SLUG_CHARS = 48
_MAX_ASCII_SLUG_CHARS = 120

_BRACKETS = re.compile(r"[\[\]()]")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# A colon would name a drive or a stream on Windows.
_TOPIC_FILE = re.compile(r"(?!\.)(?!.*\.\.)[^/\\:\[\]()\x00-\x1f\x7f]*\.md")
_WINDOWS_DEVICE = re.compile(r"\A(?:con|prn|aux|nul|(?:com|lpt)[\d¹²³])(?=\.|\Z)")


def one_line(text: str) -> str:
    """A name or summary without the brackets and line breaks that would change its index line's meaning."""
    return " ".join(_CONTROLS.sub(" ", _BRACKETS.sub("", text)).split())


def summary_line(text: str) -> str:
    return one_line(text)[:MAX_SUMMARY_CHARS].rstrip()


def name_key(name: str) -> str:
    """A key that is equal for two spellings of one name."""
    return unicodedata.normalize("NFC", one_line(name)).casefold()


def is_topic_file(file: str) -> bool:
    """Whether an index line may lead to `file`: only a plain name inside the folder qualifies."""
    if file == NAMELESS_FILE:
        return True
    return _TOPIC_FILE.fullmatch(file) is not None and file.lower() != INDEX_FILE.lower() and file != "RULES.md"


def slug(name: str) -> str:
    """The ASCII slug that the other tools would make, or the name's own letters if that has none."""
    lowered = unicodedata.normalize("NFC", name).lower()
    plain = _hyphenate(re.sub(r"[^a-z0-9\s-]", "", lowered), _MAX_ASCII_SLUG_CHARS)
    if re.search("[a-z]", plain):
        return plain
    kept = (char for char in lowered if char in " -" or unicodedata.category(char)[0] in "LMN")
    return _hyphenate("".join(kept), _MAX_SLUG_CHARS) or "note"


def file_names(stem: str) -> Iterator[str]:
    """The file names to try for a new topic, in order."""
    # Windows takes "con.project.md" for the console too.
    stem = _WINDOWS_DEVICE.sub(r"\g<0>-2", stem)
    if is_topic_file(f"{stem}.md"):
        yield f"{stem}.md"
    for number in count(2):
        yield f"{stem}-{number}.md"


def _hyphenate(text: str, limit: int) -> str:
    return re.sub(r"[\s-]+", "-", text)[:limit].strip("-")
