import os
import sqlite3
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.machines import Machine
from support.remotes import git_address

SHARED = Path(__file__).resolve().parents[2] / "shared"
HOST_VARIABLES = ("TRUE_MEM_", "XDG_", "OPENCODE_", "OCL_", "CLAUDE_", "CODEX_", "GEMINI_", "GIT_")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=3000)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="many more faults, and unseeded fuzzing of the parsers")


def pytest_configure(config):
    if config.getoption("--long"):
        settings.load_profile("long")


def pytest_report_header():
    return f"SQLite {sqlite3.sqlite_version}"


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """Every test, and every process that it starts, gets an empty home folder."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith(HOST_VARIABLES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    return folder


@pytest.fixture
def home(user_home):
    return user_home / ".true-mem"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    return folder


class FakeClock:
    def __init__(self):
        self.now = datetime(2026, 6, 1, 9, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def memory(clock):
    from truemem.engine import Engine

    with Engine(clock=clock) as engine:
        yield engine


@pytest.fixture
def shared():
    """The folder of outside samples and evaluation sets, which the suite can do without."""
    if not SHARED.is_dir():
        pytest.skip("the ../shared folder is not here")
    return SHARED


@pytest.fixture
def machine(tmp_path):
    """Makes a machine, which is closed at the end."""
    with ExitStack() as stack:
        yield lambda name, **options: stack.enter_context(Machine(tmp_path / name, **options))


@pytest.fixture
def desk(machine):
    return machine("desk")


@pytest.fixture
def laptop(machine):
    return machine("laptop")


@pytest.fixture
def git_remote(tmp_path):
    return git_address(tmp_path / "remote.git")
