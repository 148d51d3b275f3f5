"""A shell line as the simple commands that it runs. Quoted text, comments and here-documents are not commands."""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_DEEPEST_NESTING = 4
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


def simple_commands(line: str, depth: int = 0) -> list[SimpleCommand]:
    """The commands of a line, with those that they run in turn. A line that does not parse has none.

    A redirection into a file counts as a call of `tee`.
    """
    root = Parser(_bash()).parse(line.encode(errors="replace")).root_node
    if root.has_error or depth > _DEEPEST_NESTING:
        return []
    commands: list[SimpleCommand] = []
    waiting = [root]
    while waiting:
        node = waiting.pop()
        waiting += reversed(node.named_children)
        if node.type == "command":
            commands += _unwrapped(_words(node), depth)
        elif node.type == "file_redirect" and (files := node.children_by_field_name("destination")):
            is_output = any(">" in child.type for child in node.children)
            commands.append(SimpleCommand("tee" if is_output else "cat", (_unquoted(files[0]),)))
    return commands


def _words(command: Node) -> list[str]:
    words = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    # The grammar takes the words after a redirection, as in `git push 2>log --force`, for more of its files.
    if command.parent and command.parent.type == "redirected_statement":
        for redirect in command.parent.children_by_field_name("redirect"):
            words += redirect.children_by_field_name("destination")[1:]
    return list(map(_unquoted, words))


def _unquoted(node: Node) -> str:
    text = (node.text or b"").decode(errors="replace")
    if not any(mark in text for mark in "\"'\\"):
        return text
    try:
        return " ".join(shlex.split(text))
    except ValueError:
        return text


def _unwrapped(words: list[str], depth: int) -> Iterator[SimpleCommand]:
    for _ in range(_DEEPEST_NESTING + 1):
        if not words:
            return
        program, arguments = words[0].rpartition("/")[2], words[1:]
        yield SimpleCommand(program, tuple(arguments))
        if script := _script_of(program, arguments):
            yield from simple_commands(script, depth + 1)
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
