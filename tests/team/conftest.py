from itertools import count

import pytest
from support.stores import repository


@pytest.fixture
def repo(project, monkeypatch):
    monkeypatch.chdir(repository(project))
    return project


@pytest.fixture
def file(repo):
    return repo / ".truemem" / "memory.md"


@pytest.fixture
def write(file):
    def write(content):
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


@pytest.fixture
def own(memory, repo):
    """Stores a memory of the user's for this project."""
    return lambda text, **options: memory.remember(text, scope="project", project=repo, **options).memory


@pytest.fixture
def block(memory, repo):
    """The block of a new conversation."""
    sessions = count()
    return lambda folder=repo: memory.context("hello", project=folder, session=f"new {next(sessions)}").standing
