"""The rules of docs/architecture.md that import-linter cannot hold."""

import ast
import re
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "src" / "truemem"


def nodes(*folders):
    for folder in folders:
        for path in sorted(folder.rglob("*.py")):
            yield from ((path.relative_to(ROOT), node) for node in ast.walk(ast.parse(path.read_bytes())))


def test_no_two_classes_share_a_name():
    names = Counter(node.name.lstrip("_") for _, node in nodes(SOURCE) if isinstance(node, ast.ClassDef))
    assert [name for name, uses in names.items() if uses > 1] == []


def test_commands_and_hosts_open_no_operation_or_transaction():
    opened = [
        f"{path}:{node.lineno}"
        for path, node in nodes(SOURCE / "cli", SOURCE / "hosts")
        if isinstance(node, ast.Attribute)
        and re.search(r"engine\.(read|write|spool|recalls|_\w+)$|\.transaction$", ast.unparse(node))
    ]
    assert opened == []


def test_the_libraries_that_are_imported_are_those_that_are_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    required = [*project["dependencies"], *extras["embeddings"], *extras["postgres"]]
    declared = {normalised(re.match(r"[\w.-]+", requirement)[0]) for requirement in required}
    imported = set()
    for _, node in nodes(SOURCE):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module.partition(".")[0])
    # Which of these two is installed depends on the version of Python.
    distributions = packages_distributions() | {"backports": ["backports.zstd"]}
    libraries = imported - sys.stdlib_module_names - {"truemem", "compression"}
    assert {normalised(distributions.get(name, [name])[0]) for name in libraries} == declared


def test_the_architecture_page_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|\.js|/))`", (ROOT / "docs" / "architecture.md").read_text("utf-8"))
    assert len(named) > 30
    assert [name for name in named if not ((SOURCE / name).exists() or (ROOT / name).exists())] == []


def normalised(name):
    return re.sub(r"[._]", "-", name.lower())
