import json

import pytest
from support.command_line import truemem
from support.scripted_reflection import ScriptedModel


@pytest.fixture
def model(tmp_path, project, monkeypatch):
    scripted = ScriptedModel(tmp_path / "model")
    monkeypatch.setenv("TRUE_MEM_REFLECT_WITH", scripted.command)
    monkeypatch.chdir(project)
    return scripted


@pytest.fixture
def reflect(model):
    """Runs reflection with these proposals, and returns its report."""

    def run(*proposals, options=(), first=(), status=0):
        model.proposes(*proposals, first=first)
        report = json.loads(truemem("reflect", "--yes", "--json", *options, status=status).stdout)
        report["actions"] = [proposal["action"] for proposal in report["proposals"]]
        return report

    return run
