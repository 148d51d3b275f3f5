import json

import pytest

from truemem.context.notes import NotesContext
from truemem.notes import Notes
from truemem.notes.notebook import Notebook


@pytest.fixture
def root(user_home):
    return user_home / ".config" / "opencode"


@pytest.fixture
def folder(root):
    path = root / "memory"
    path.mkdir(parents=True)
    return path


@pytest.fixture
def index(folder):
    return folder / "MEMORY.md"


@pytest.fixture
def shared_folder(user_home):
    return user_home / ".agents" / "memory"


@pytest.fixture
def open_notebook(clock):
    """Each call stands for a new process, which has nothing cached."""
    return lambda: Notebook(None, clock=clock)


@pytest.fixture
def open_notes(open_notebook):
    return lambda: Notes(open_notebook())


@pytest.fixture
def notebook(open_notebook):
    return open_notebook()


@pytest.fixture
def notes(notebook):
    return Notes(notebook)


@pytest.fixture
def context(notebook):
    return NotesContext(notebook)


@pytest.fixture
def configure(root):
    def write(text=None, **values):
        root.mkdir(parents=True, exist_ok=True)
        draft = root / "draft"
        draft.write_bytes((json.dumps(values) if text is None else text).encode())
        draft.replace(root / "memory.jsonc")

    return write


@pytest.fixture
def fill(folder, index):
    """Write index lines by hand, and a file for each topic named in `bodies`."""

    def write(lines, bodies=None):
        index.write_bytes("".join(f"{line}\n" for line in ["# Memory Index", "", *lines]).encode())
        for file, body in (bodies or {}).items():
            (folder / file).write_bytes(body.encode())

    return write


@pytest.fixture
def link():
    def make(path, target):
        try:
            path.symlink_to(target)
        except OSError:
            pytest.skip("this account cannot make symbolic links")

    return make
