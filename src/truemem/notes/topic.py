"""A topic file: front matter and a Markdown body."""

import json
import re
from dataclasses import dataclass
from typing import Self

from truemem.notes.lines import Layout, line_ending, split_lines, with_line_feeds
from truemem.text.front_matter import FENCE, FrontMatter, read_front_matter

MAX_NOTE_BYTES = 1024 * 1024
TOO_LARGE = "a note holds 1 MB at most; split it into topics, or replace it with a shorter text"

_LEADING_BLANK_LINES = re.compile(r"\A\s*\n")


@dataclass(slots=True)
class Topic:
    header: FrontMatter
    body: str
    layout: Layout

    @classmethod
    def parse(cls, data: bytes) -> Self:
        lines, layout = split_lines(data)
        header = read_front_matter(lines)
        return cls(header, "".join(lines[header.length :]), layout)

    def to_bytes(self) -> bytes:
        fence = FENCE + self.layout.newline
        return self.layout.encode("".join([fence, *self.header.lines, fence, self.body]))

    @property
    def text(self) -> str:
        """The body, the same however it was saved."""
        return _trimmed(self.body)

    def describe(self, *, name: str, summary: str, date: str) -> None:
        header, newline = self.header, self.layout.newline
        is_new = not header.lines
        header.set("name", json.dumps(name, ensure_ascii=False), newline)
        header.set("description", json.dumps(summary, ensure_ascii=False), newline)
        if is_new:
            header.set("created", date, newline)
        header.set("last_updated", date, newline)
        if is_new:
            header.lines.extend([f"metadata:{newline}", f"  node_type: memory{newline}"])

    def replace(self, content: str) -> None:
        self.body = self.layout.convert(f"\n{_trimmed(content)}\n")

    def append(self, content: str, *, date: str) -> None:
        if not self.body.strip():
            self.replace(content)
            return
        gap = "\n" if line_ending(self.body) else "\n\n"
        self.body += self.layout.convert(f"{gap}## {date}\n\n{_trimmed(content)}\n")


def _trimmed(text: str) -> str:
    return _LEADING_BLANK_LINES.sub("", with_line_feeds(text)).rstrip()
