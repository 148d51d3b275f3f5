"""The front matter of a Markdown file: the lines between two `---` at its top.

What other tools write there is often not valid YAML, so it is read and changed line by line. That also keeps the keys
that we do not know.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

FENCE = "---"
_KEY = re.compile(r"([ \t]*+)([\w-]++)[ \t]*+:")
_BLOCK_MARK = re.compile(r"[|>][+-]?\s")
#: A quoted item, or a bare one, in which a comma parts nothing inside braces.
_LIST_ITEM = re.compile(r""""([^"]*+)"|'([^']*+)'|((?:\{[^{}]*+\}|[^,\s])(?:\{[^{}]*+\}|[^,])*+)""")
_COMMA_SEPARATED = re.compile(r"(?:\{[^{}]*+\}|[^,])++")
_COMMENT = re.compile(r"(?:^|\s)#.*")
#: YAML's words for nothing, and the marks that open a block of text.
_NO_VALUE = frozenset({"", "-", "null", "~", "|", "|-", ">", ">-"})


class FrontMatter(NamedTuple):
    #: Without the fences. They keep their line endings, if they were given any.
    lines: list[str]
    #: How many lines of the file come before its body.
    length: int = 0

    def get(self, key: str, *, anywhere: bool = False) -> str:
        """A key's value, quoted or not, or "". With `anywhere`, the last one counts, nested or in any letter case."""
        value = " ".join(" ".join(self.lines[self._span(key, anywhere)]).partition(":")[2].split())
        if len(value) > 1 and value[0] == value[-1] == "'":
            return value[1:-1].replace("''", "'")
        if value.startswith('"'):
            try:
                return str(json.loads(value)).encode(errors="replace").decode()
            except ValueError:
                return value
        mark = _BLOCK_MARK.match(value)
        return value[mark.end() :] if mark else value

    def get_list(self, key: str) -> list[str]:
        """A key's values, from a YAML list of either style or from text with commas, quoted or not."""
        lines = self.lines[self._span(key, True)]
        if not lines:
            return []
        parts = []
        for line in [lines[0].partition(":")[2], *lines[1:]]:
            parts.append(_COMMENT.sub("", line).strip().removeprefix("- "))
        text = ",".join(parts).strip(",")
        if text.startswith("[") and text.endswith("]"):
            text = text[1:-1]
        values = []
        for item in _LIST_ITEM.findall(text):
            values += [value.strip() for value in _COMMA_SEPARATED.findall("".join(item))]
        return [value for value in values if value not in _NO_VALUE]

    def line_of(self, key: str) -> int | None:
        """The number of the file's line that has the key, nested or in any letter case."""
        start = self._span(key, True).start
        return self.length - len(self.lines) + start if start < len(self.lines) else None

    def set(self, key: str, value: str, newline: str) -> None:
        self.lines[self._span(key, False)] = [f"{key}: {value}{newline}"]

    def _span(self, key: str, anywhere: bool) -> slice:
        """The key's line and the more indented ones that continue it, or the empty place at the end."""
        numbered = list(enumerate(self.lines))
        for start, line in reversed(numbered) if anywhere else numbered:
            found = _KEY.match(line)
            if found and (found[2].lower() == key.lower() if anywhere else found[1] + found[2] == key):
                end, indent = start + 1, len(found[1])
                while end < len(self.lines) and _continues_value(self.lines[end], indent):
                    end += 1
                return slice(start, end)
        return slice(len(self.lines), None)


def _continues_value(line: str, indent: int) -> bool:
    # A list's items and its closing bracket need not be indented.
    return not line[: indent + 1].strip() or line.lstrip().startswith(("- ", "]"))


def read_front_matter(lines: Sequence[str]) -> FrontMatter:
    """The front matter of a file's lines. Two rulers round ordinary text are not front matter."""
    start = next((at for at, line in enumerate(lines) if line.strip()), None)
    if start is not None and lines[start].strip() == FENCE:
        end = next((at for at in range(start + 1, len(lines)) if lines[at].strip() == FENCE), None)
        inner = list(lines[start + 1 : end])
        written = [line for line in inner if line.strip()]
        first = next((line for line in written if not line.startswith("#")), "")
        has_keys = any(map(_KEY.match, written)) and not first.lstrip().startswith(("- ", "* ")) and ":" in first
        if end is not None and (has_keys or not written):
            return FrontMatter(inner, end + 1)
    return FrontMatter([])
