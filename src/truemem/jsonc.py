"""JSON with comments and trailing commas: reading it, and edits that leave every other character as it was.

Removing what was just added gives back the original text. Each function raises `UnreadableSettingsError` if the text
does not parse, or if something on the path is of the wrong type.
"""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from truemem.files import UnreadableSettingsError, read_settings_text

_COMMENT = r"//[^\r\n]*+|/\*.*?\*/"
# Strings come first, so that comment marks and commas inside them stay text.
_TOKEN = re.compile(
    rf"""(?P<string>"(?:[^"\\\n]|\\.)*+"?)|(?P<comment>{_COMMENT})|(?P<unclosed>/\*.*)"""
    rf"|(?P<trailing_comma>,(?=(?:\s|{_COMMENT})*+[\]}}]))",
    re.DOTALL,
)
_SPACE = re.compile(r"[ \t\r\n]*+")
_LINE_END = re.compile(r"[\r\n]")
_WHITE = " \t\r\n"
_DECODER = json.JSONDecoder()
_TOO_DEEP = "a value is too deeply nested or too long"


def blank(text: str, kinds: Sequence[str] = ("comment", "unclosed", "trailing_comma")) -> str:
    """Plain JSON with every value at its old offset: comments and trailing commas become spaces."""
    return _TOKEN.sub(lambda token: re.sub(r"[^\r\n]", " ", token[0]) if token.lastgroup in kinds else token[0], text)


def parse_jsonc(text: str, path: Path) -> dict[str, Any]:
    """The object in a text that was read from `path`. A text with no value is an empty object."""
    plain = blank(text, ("comment", "trailing_comma"))
    try:
        value = json.loads(plain) if plain.strip() else {}
        if isinstance(value, dict):
            return value
        reason = "line 1: expected an object in braces"
    except json.JSONDecodeError as error:
        cause = "this comment is never closed with */" if plain.startswith("/*", error.pos) else error.msg
        reason = f"line {error.lineno}: {cause}"
    except (RecursionError, ValueError):
        raise UnreadableSettingsError(_TOO_DEEP, f"{path}: {_TOO_DEEP}") from None
    raise UnreadableSettingsError(reason, f"{path}, {reason}")


def read_jsonc(path: Path) -> dict[str, Any]:
    return parse_jsonc(read_settings_text(path), path)


def set_value(text: str, path: Sequence[str], value: object) -> str:
    """Set the key at `path`, creating the objects that lead to it."""
    tree = _Tree(text)
    node, missing = tree.descend(path)
    for key in reversed(missing[1:]):
        value = {key: value}
    return tree.insert(node, missing[0], value) if missing else tree.replace(node, value)


def append_item(text: str, path: Sequence[str], value: object) -> str:
    """Add `value` to the end of the list at `path`, creating the list if there is none."""
    tree = _Tree(text)
    node, missing = tree.descend(path)
    if missing:
        return set_value(text, path, [value])
    return tree.insert(tree.expect(node, "[", path), None, value)


def replace_item(text: str, path: Sequence[str], index: int, value: object) -> str:
    """Put `value` in the place of one item of the list at `path`."""
    tree = _Tree(text)
    node, _ = tree.descend(path)
    return tree.replace(tree.expect(node, "[", path).children[index], value)


def remove_key(text: str, path: Sequence[str]) -> str:
    """Remove the key at `path`, if it is there."""
    return _remove(text, path[:-1], "{", lambda key, _: key == path[-1])


def remove_items(text: str, path: Sequence[str], matches: Callable[[Any], bool]) -> str:
    """Remove the items of the list at `path` that `matches` accepts. The list stays, even if empty."""
    return _remove(text, path, "[", lambda _, item: matches(item))


def _remove(text: str, path: Sequence[str], bracket: str, matches: Callable[[str | None, Any], bool]) -> str:
    while True:
        tree = _Tree(text)
        node, missing = tree.descend(path)
        if missing:
            return text
        for index, child in enumerate(tree.expect(node, bracket, path).children):
            if matches(child.key, tree.value(child)):
                text = tree.delete(node, index)
                break
        else:
            return text


class _Node(NamedTuple):
    """Offsets of one value. `lead` is where its key starts, and `comma` where the comma after it stands."""

    key: str | None
    lead: int
    start: int
    end: int
    comma: int | None
    children: tuple["_Node", ...]


class _Tree:
    def __init__(self, text: str) -> None:
        self.newline = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
        plain = blank(text, ("comment", "unclosed"))
        if not plain.strip(_WHITE):
            root = ("" if not text or text.endswith(("\n", "\r")) else self.newline) + "{}" + self.newline
            text, plain = text + root, plain + root
        self.text, self.plain = text, plain
        first_indent = re.search(r'^([ \t]+)"', plain, re.MULTILINE)
        self.step = first_indent[1] if first_indent else "  "
        try:
            self.root = self._parse(self._skip(0), keyed=False)
            rest = self._skip(self.root.end)
            if rest < len(plain):
                raise json.JSONDecodeError("Extra data", plain, rest)
        except json.JSONDecodeError as error:
            raise UnreadableSettingsError(f"line {error.lineno}: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise UnreadableSettingsError(_TOO_DEEP) from error

    def _skip(self, offset: int) -> int:
        match = _SPACE.match(self.plain, offset)
        return match.end() if match else offset

    def _parse(self, lead: int, *, keyed: bool) -> _Node:
        plain, key, start = self.plain, None, lead
        if keyed:
            key, after = _DECODER.raw_decode(plain, lead)
            colon = self._skip(after)
            if not isinstance(key, str) or not plain.startswith(":", colon):
                raise json.JSONDecodeError("Expecting a quoted name and ':'", plain, lead)
            start = self._skip(colon + 1)
        children: list[_Node] = []
        if closer := {"{": "}", "[": "]"}.get(plain[start : start + 1]):
            at = self._skip(start + 1)
            while not plain.startswith(closer, at):
                if children and children[-1].comma is None:
                    raise json.JSONDecodeError("Expecting ',' delimiter", plain, at)
                children.append(self._parse(at, keyed=closer == "}"))
                at = self._skip(_after(children[-1]))
            end = at + 1
        else:
            end = _DECODER.raw_decode(plain, start)[1]
        following = self._skip(end)
        return _Node(key, lead, start, end, following if plain.startswith(",", following) else None, tuple(children))

    def value(self, node: _Node) -> Any:
        return json.loads(blank(self.plain[node.start : node.end]))

    def expect(self, node: _Node, bracket: str, path: Sequence[str]) -> _Node:
        if self.plain[node.start] != bracket:
            line = self.plain.count("\n", 0, node.start) + 1
            wanted = "an object in braces" if bracket == "{" else "a list"
            raise UnreadableSettingsError(f"line {line}: expected {'.'.join(path) or 'the file'} to be {wanted}")
        return node

    def descend(self, path: Sequence[str]) -> tuple[_Node, Sequence[str]]:
        """The deepest value on `path`, and the keys that are missing below it. Of repeated keys the last counts."""
        node = self.root
        for depth, key in enumerate(path):
            named = [child for child in self.expect(node, "{", path[:depth]).children if child.key == key]
            if not named:
                return node, path[depth:]
            node = named[-1]
        return node, ()

    def _indent(self, offset: int) -> str:
        line = self.text[:offset].rpartition(self.newline[-1])[2]
        return line.removesuffix(line.lstrip(" \t"))

    def _render(self, value: object, indent: str | None) -> str:
        text = json.dumps(value, ensure_ascii=False, indent=None if indent is None else self.step)
        return text.replace("\n", self.newline + (indent or ""))

    def replace(self, node: _Node, value: object) -> str:
        return self.text[: node.start] + self._render(value, self._indent(node.lead)) + self.text[node.end :]

    def insert(self, parent: _Node, key: str | None, value: object) -> str:
        text, label = self.text, "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
        last = parent.children[-1] if parent.children else None
        # After any comments, so that each stays beside what it describes.
        at = len(text[: parent.end - 1].rstrip(_WHITE))
        outer = self._indent(parent.start)
        if at == parent.start + 1:
            inner = outer + self.step
            entry = self.newline + inner + label + self._render(value, inner) + self.newline + outer
        elif _LINE_END.search(text[at : parent.end]):
            on_own_line = last is not None and _LINE_END.search(text[parent.start : last.lead])
            inner = self._indent(last.lead) if last and on_own_line else outer + self.step
            entry = self.newline + inner + label + self._render(value, inner)
        else:
            entry = " " + label + self._render(value, None)
        if last is None:
            return text[:at] + entry + text[at:]
        if last.comma is not None:
            return f"{text[:at]}{entry},{text[at:]}"
        return f"{text[: last.end]},{text[last.end : at]}{entry}{text[at:]}"

    def delete(self, parent: _Node, index: int) -> str:
        text, node = self.text, parent.children[index]
        start = len(text[: node.lead].rstrip(_WHITE))
        tail = text[node.end :] if node.comma is None else text[node.end : node.comma] + text[node.comma + 1 :]
        if _LINE_END.search(text[start : node.lead]) and not tail.lstrip(" \t").startswith(("\n", "\r")):
            start = node.lead  # The line goes on, and must not join a comment on the line before.
        elif len(parent.children) == 1 and start == parent.start + 1:
            closing = tail.removeprefix(self.newline + self._indent(parent.start))
            tail = closing if closing.lstrip(_WHITE).startswith(("}", "]")) else tail
        elif start == parent.start + 1 and not _LINE_END.search(text[start : node.lead]):
            start, tail = node.lead, tail.lstrip(" ")
        comma = parent.children[index - 1].comma if index else None
        if node.comma is None and comma is not None:
            return text[:comma] + text[comma + 1 : start] + tail
        return text[:start] + tail


def _after(node: _Node) -> int:
    return node.end if node.comma is None else node.comma + 1
