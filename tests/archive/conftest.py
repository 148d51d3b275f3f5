import pytest

from truemem.engine import Engine
from truemem.hosts.archiving import catch_up
from truemem.hosts.registry import all_hosts


class Past:
    """An engine on the real clock, with the archive on."""

    def __init__(self, engine, project):
        self.engine, self.project = engine, project

    def catch_up(self):
        """Returns the number of new turns."""
        return catch_up(self.engine, all_hosts(), wait=10)[0]

    def sessions(self, query="", **options):
        result = self.engine.search_conversations(query, **{"project": self.project} | options)
        return [answer.excerpt.session for answer in result.found]

    def turns(self, session):
        return self.engine.transcript(session, project=self.project, around=None, reach=0).turns

    def texts(self, session):
        return [turn.text for turn in self.turns(session)]

    def conversation(self, session="now", **options):
        return self.engine.conversation(session, **{"project": self.project} | options)

    def files_holding(self, text):
        # Reading a database's files from here would drop this process's locks on them.
        self.engine.close()
        files = [path for path in self.engine.config.home.rglob("*") if path.is_file()]
        return [path.name for path in files if text.lower().encode() in path.read_bytes().lower()]


@pytest.fixture
def past(project, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1")
    with Engine() as engine:
        yield Past(engine, project)


@pytest.fixture
def blog(tmp_path):
    (tmp_path / "blog").mkdir()
    return tmp_path / "blog"
