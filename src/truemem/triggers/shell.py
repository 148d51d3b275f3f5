"""A shell line as the simple commands that it runs. Quoted text, comments and here-documents are not commands."""

import re
import time
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_DEEPEST_NESTING = 4
#: The grammar looks characters up in C's table of digits, and one beyond that table can crash the process.
_TO_ASCII = bytes(byte if 0 < byte < 128 else ord("A") + byte % 26 for byte in range(256))
#: A broken pipeline takes memory by the square of its length. As a list, it has the same commands.
_MOST_PIPES = 500
#: Of the processor's time. Syntax errors cost the square of their number, and an `eval` within an `eval` more.
_READING_SECONDS = 0.25
_CHUNK_BYTES = 512
#: `shlex` takes time by the square of a word's length.
_QUOTED = re.compile(r"""'(?P<single>[^']*+)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\(?P<escaped>.)""", re.DOTALL)
_ESCAPE = re.compile(r'\\([$`"\\])')
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash"})
#: Programs that run the rest of their arguments, each with those of its options that take a value.
_WRAPPERS = {
    "sudo": ("-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "--user", "--group"),
    "doas": ("-u", "-C"),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "nice": ("-n",),
    "timeout": ("-s", "-k", "--signal", "--kill-after"),
    "xargs": ("-n", "-I", "-P", "-d", "-L", "-s", "-a", "-E"),
    "time": ("-f", "-o"),
    "stdbuf": ("-i", "-o", "-e"),
    "exec": ("-a",),
    "npx": ("-p", "--package"),
    "bunx": ("-p", "--package"),
    "command": (),
    "nohup": (),
}
_WRAPPER_SETTING = re.compile(r"\w+=.*|[\d.]+[smhd]?", re.DOTALL)
_WRITERS = frozenset({"rm", "mv", "tee", "touch", "truncate"})


class SimpleCommand(NamedTuple):
    #: Without its folder.
    program: str
    arguments: tuple[str, ...]

    @property
    def writes(self) -> bool:
        """Whether it plainly changes the files that it names."""
        edits_in_place = self.program in ("sed", "perl") and any(word.startswith("-i") for word in self.arguments)
        return edits_in_place or self.program in _WRITERS


def simple_commands(line: str) -> list[SimpleCommand]:
    """The commands of a line, with those that they run in turn. A line that does not parse has none.

    A redirection into a file counts as a call of `tee`. Commands that are not reached in time are left out.
    """
    return _commands(line, 0, time.thread_time() + _READING_SECONDS)


def _commands(line: str, depth: int, deadline: float) -> list[SimpleCommand]:
    source = line.encode(errors="replace")
    root = _parse(source, deadline) if depth <= _DEEPEST_NESTING else None
    commands: list[SimpleCommand] = []
    late_words: dict[int, list[Node]] = {}
    waiting = [root] if root else []
    while waiting and time.thread_time() < deadline:
        node = waiting.pop()
        waiting += reversed(node.named_children)
        if node.type == "redirected_statement":
            late_words[_last_command(node).id] = _words_after_redirections(node)
        elif node.type == "command":
            words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            words += late_words.get(node.id, [])
            commands += _unwrapped([_unquoted(word, source) for word in words], depth, deadline)
        elif node.type == "file_redirect" and (files := node.children_by_field_name("destination")):
            is_output = any(">" in child.type for child in node.children)
            commands.append(SimpleCommand("tee" if is_output else "cat", (_unquoted(files[0], source),)))
    return commands


def _parse(source: bytes, deadline: float) -> Node | None:
    """The tree of a line, if it parses. The parser is given a copy that has the same shape and offsets."""
    copy = source.translate(_TO_ASCII)
    if copy.count(b"|") > _MOST_PIPES:
        copy = copy.replace(b"||", b"&&").replace(b"|", b";")

    def read(offset: int, _point: object) -> bytes:
        return copy[offset : offset + _CHUNK_BYTES] if time.thread_time() < deadline else b""

    root = Parser(_bash()).parse(read).root_node
    return None if root.has_error else root


def _last_command(statement: Node) -> Node:
    """The command that a redirection follows. The grammar gives it to the whole of `a && b >log`."""
    node = statement.named_children[0]
    while node.type in ("list", "pipeline", "negated_command"):
        node = node.named_children[-1]
    return node


def _words_after_redirections(statement: Node) -> list[Node]:
    """The grammar takes these, as in `git push 2>log --force`, for more of the redirection's files."""
    redirections = statement.children_by_field_name("redirect")
    return [word for each in redirections for word in each.children_by_field_name("destination")[1:]]


def _unquoted(node: Node, source: bytes) -> str:
    text = source[node.start_byte : node.end_byte].decode(errors="replace")
    return _QUOTED.sub(lambda part: part["single"] or part["escaped"] or _ESCAPE.sub(r"\1", part["double"] or ""), text)


def _unwrapped(words: list[str], depth: int, deadline: float) -> Iterator[SimpleCommand]:
    for _ in range(_DEEPEST_NESTING + 1):
        if not words:
            return
        program, arguments = words[0].rpartition("/")[2], words[1:]
        yield SimpleCommand(program, tuple(arguments))
        if script := _script_of(program, arguments):
            yield from _commands(script, depth + 1, deadline)
        only_looks_up = program == "command" and not {"-v", "-V"}.isdisjoint(arguments)
        if program not in _WRAPPERS or only_looks_up:
            return
        words = _after_options(arguments, _WRAPPERS[program])


def _script_of(program: str, arguments: list[str]) -> str:
    """The shell text that `sh -c` or `eval` runs."""
    if program == "eval":
        return " ".join(arguments)
    for position, word in enumerate(arguments[:-1] if program in _SHELLS else ()):
        if re.fullmatch(r"-[a-z]*c[a-z]*", word):
            return arguments[position + 1]
    return ""


def _after_options(arguments: list[str], with_a_value: tuple[str, ...]) -> list[str]:
    position = 0
    while position < len(arguments):
        word = arguments[position]
        if not (word.startswith("-") or _WRAPPER_SETTING.fullmatch(word)):
            break
        position += 2 if word in with_a_value else 1
    return arguments[position:]


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())
