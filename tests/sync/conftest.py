import pytest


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
