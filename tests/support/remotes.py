"""Empty remotes of both kinds. A test file takes the fixture with `remote_address = remotes.remote_address`."""

import subprocess
from pathlib import Path

import pytest
from support.postgres import postgres_address


def git_address(folder: Path) -> str:
    """The address of a new bare repository in that folder."""
    subprocess.run(["git", "init", "--quiet", "--bare", str(folder)], check=True)
    return str(folder)


@pytest.fixture(params=["git", "postgres"])
def remote_address(request, tmp_path):
    """A path, or an address that starts with "postgresql://"."""
    return git_address(tmp_path / "remote.git") if request.param == "git" else postgres_address()
