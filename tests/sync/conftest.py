from itertools import permutations

import pytest
from support import remotes
from support.postgres import postgres_address
from support.remotes import git_address

remote_address = remotes.remote_address


@pytest.fixture
def switch_to(tmp_path, monkeypatch):
    """Go on as the user of another machine."""

    def switch(name):
        for variable in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(variable, str(tmp_path / name))
        return tmp_path / name / ".true-mem"

    return switch


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


@pytest.fixture(params=["export", "git", "postgres"])
def exchange(request, tmp_path):
    """Brings machines up to date with each other, in each of the three ways."""
    if request.param == "export":
        return lambda *machines: [a.send_export(b) for _ in range(2) for a, b in permutations(machines, 2)]
    address = git_address(tmp_path / "remote.git") if request.param == "git" else postgres_address()
    return lambda *machines: [each.sync_with(address) for each in machines * 2]
