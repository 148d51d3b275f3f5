from itertools import count

import pytest
from support.stores import repository


@pytest.fixture
def blog(tmp_path):
    """A second project."""
    (tmp_path / "blog").mkdir()
    return tmp_path / "blog"


@pytest.fixture
def third(tmp_path):
    (tmp_path / "third").mkdir()
    return tmp_path / "third"


@pytest.fixture
def say(memory):
    """Types a message in a new conversation, and returns the one outcome."""
    sessions = count()

    def say(text, folder):
        [outcome] = memory.observe(text, project=folder, session=f"said {next(sessions)}")
        return outcome

    return say


@pytest.fixture
def sent(memory):
    """The texts that a new conversation is sent."""
    sessions = count()

    def sent(folder, prompt="hello"):
        return sorted(m.text for m in memory.context(prompt, project=folder, session=f"new {next(sessions)}").memories)

    return sent


@pytest.fixture
def monorepo(project):
    for name in ("web", "api"):
        (project / "packages" / name / "src").mkdir(parents=True)
        (project / "packages" / name / "package.json").write_text("{}")
    return repository(project)
