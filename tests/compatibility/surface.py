"""Everything that programs may rely on, a line each. Running this adds new lines to surface.txt, and removes none."""

import dataclasses
import enum
import inspect
import json
import os
import tempfile
from pathlib import Path

import click
from click.testing import CliRunner

import truemem
from truemem import errors
from truemem.cli.main import cli
from truemem.config import OPTIONS
from truemem.engine import Engine
from truemem.hosts.tools import TOOLS
from truemem.notes import Notes

SNAPSHOT = Path(__file__).with_name("surface.txt")


def parameters(name, function):
    yield f"python {name}"
    for position, parameter in enumerate(
        p for p in inspect.signature(function).parameters.values() if p.name != "self"
    ):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {position}"
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"python {name}({parameter.name}{default}) {place}"


def python():
    for name, value in [*((name, getattr(truemem, name)) for name in truemem.__all__), ("TrueMem.notes", Notes)]:
        yield f"python {name}"
        if isinstance(value, enum.EnumType):
            yield from (f"python {name}.{member.name} == {member.value!r}" for member in value)
        elif dataclasses.is_dataclass(value):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(value))
        elif inspect.isfunction(value) or value is truemem.TrueMem:
            yield from parameters(name, value)
        if value in (truemem.TrueMem, Notes):
            for method, function in inspect.getmembers(value, inspect.isfunction):
                yield from () if method.startswith("_") else parameters(f"{name}.{method}", function)
    for name, error in inspect.getmembers(errors, inspect.isclass):
        yield f"python errors.{name}({error.__base__.__name__})"


def commands(context):
    for name in context.command.list_commands(context):
        child = click.Context(context.command.get_command(context, name), context, name)
        yield f"command {child.command_path}"
        arguments = [parameter for parameter in child.command.params if isinstance(parameter, click.Argument)]
        for parameter in child.command.params:
            flags = [f"argument {arguments.index(parameter)}"] if parameter in arguments else parameter.opts
            for line in (f"command {child.command_path} {flag}{' required' * parameter.required}" for flag in flags):
                yield line
                yield from (f"{line} {choice}" for choice in getattr(parameter.type, "choices", ()))
        if isinstance(child.command, click.Group):
            yield from commands(child)


def tools():
    for tool in TOOLS:
        yield f"tool {tool.name}"
        for name, schema in tool.schema["properties"].items():
            yield (
                line := f"tool {tool.name} {name}: {schema['type']}{' required' * (name in tool.schema['required'])}"
            )
            yield from (f"{line} {choice}" for choice in schema.get("enum", ()))


def fields(path, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(f"{path}.{key}", inner)
    elif isinstance(value, list):
        yield f"{path}[]"
        for inner in value:
            yield from fields(f"{path}[]", inner)
    else:
        yield path


def json_fields(project):
    """It needs an empty home."""
    with Engine(source="opencode") as engine:
        engine.remember("I prefer npm over pnpm")
        rule = engine.remember("I prefer pnpm over npm").memory
        engine.remember("We decided to use SQLite", project=project)
        conversation = engine.conversation("s", project=project)
        conversation.prompt("why did we decide on SQLite?")
        conversation.remember("Never write documentation", None, None, None)
        conversation.prompt("I prefer small functions")
        engine.notes.write("Storage", "SQLite runs in WAL mode.", "how data is stored")
    here = ["--project", str(project)]
    runs = {
        "list": here,
        "search": ["SQLite", *here],
        "why": [rule.id],
        "history": here,
        "context": ["SQLite", *here],
        "stats": here,
        "review": here,
        "explain": ["Never use var"],
        "config": [],
        "doctor": here,
        "notes list": [],
        "notes show": ["Storage"],
    }
    for command, words in runs.items():
        output = CliRunner().invoke(cli, [*command.split(), *words, "--json"], catch_exceptions=False).stdout
        yield from fields(f"json {command} ", json.loads(output))
    for line in CliRunner().invoke(cli, ["export"], catch_exceptions=False).stdout.splitlines():
        yield from fields("json export ", json.loads(line))


def surface(project):
    settings = (f"setting {option.key} {option.variable or ''}".strip() for option in OPTIONS)
    root = click.Context(cli, info_name="truemem")
    return {*python(), *commands(root), *tools(), *settings, *json_fields(project)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for variable in [name for name in os.environ if name.startswith(("TRUE_MEM_", "XDG_", "OPENCODE_", "OCL_"))]:
            del os.environ[variable]
        os.environ.update(HOME=scratch, USERPROFILE=scratch)
        known = SNAPSHOT.read_text("utf-8").splitlines() if SNAPSHOT.exists() else []
        SNAPSHOT.write_text("\n".join(sorted({*known, *surface(Path(scratch))})) + "\n", "utf-8")
