"""The shell reader, whose grammar is C code: a fault there ends the process, so the worst lines run in a child."""

import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mutations import made_of

from truemem.triggers.shell import SimpleCommand, simple_commands

PUSH = SimpleCommand("git", ("push", "--force"))
SHELL_MARKS = [*" \n;|&<>(){}[]$`'\"\\#=!1a", "<<E", "\nE\n", "..", "$((", "eval ", "sh -c ", "sudo ", "case a in "]


def programs_read_by_a_child(expression, first=""):
    code = f"from truemem.triggers.shell import *; print(*(each.program for each in simple_commands({expression})))"
    done = subprocess.run([sys.executable, "-c", first + code], capture_output=True, text=True, timeout=60, check=True)
    return done.stdout.split()


def test_a_character_beyond_the_table_of_digits_does_not_crash_the_process():
    assert programs_read_by_a_child(r"'echo {\U0010ffff..1}; git push'") == ["echo", "git"]


def test_a_line_of_syntax_errors_is_given_up():
    assert programs_read_by_a_child("')' * 500_000") == []


def test_a_very_long_quoted_word_does_not_hang():
    assert programs_read_by_a_child("""'echo "' + 'a' * 3_000_000 + '"'""") in (["echo"], [])


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_a_long_broken_pipeline_is_read_in_little_memory():
    limit = "from resource import *; setrlimit(RLIMIT_AS, (2**29, 2**29)); "
    assert set(programs_read_by_a_child("'a|' * 10_000", limit)) <= {"a"}


@pytest.mark.parametrize(
    "line",
    [
        "git push 2>log --force",
        "make && git push 2>log --force",
        "yes | git push >log 2>&1 --force",
        "! git push <in --force",
        "cat <<終\nrm x\n終\ngit push --force",
        "cat <<E\n" + "| a | b |\n" * 300 + "E\nfalse || yes | git push --force",
    ],
)
def test_the_whole_command_is_found(line):
    assert PUSH in simple_commands(line)


def test_words_after_a_redirection_go_to_the_last_command_only():
    assert simple_commands("git push && echo >log --force")[0] == SimpleCommand("git", ("push",))


@pytest.mark.parametrize(
    ("written", "word"),
    [(r'"a \"b\" \$c \d"', r'a "b" $c \d'), (r"a\ b", "a b"), (r"'a\'b", r"a\b"), ("''", ""), ("é'中'\"😀\"", "é中😀")],
)
def test_quotes_are_taken_off_as_the_shell_does(written, word):
    assert simple_commands(f"run {written}") == [SimpleCommand("run", (word,))]


@given(st.lists(made_of(*SHELL_MARKS).filter(lambda word: "\ud800" not in word), max_size=3))
def test_quoted_words_come_back_whole_through_a_nested_shell(words):
    line = shlex.join(["sh", "-c", shlex.join(["run", *words])])
    assert simple_commands(line)[1:] == [SimpleCommand("run", tuple(words))]


@given(made_of(*SHELL_MARKS, most=30))
def test_a_command_is_found_whatever_follows_it_unless_the_line_does_not_parse(rest):
    commands = simple_commands(f"git push --force;\n{rest}")
    assert not commands or commands[0] == PUSH
