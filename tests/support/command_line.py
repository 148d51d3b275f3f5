"""Running truemem's commands, and reading what they stored."""

from click.testing import CliRunner

from truemem.cli.main import cli
from truemem.engine import Engine
from truemem.models import Status


def truemem(*words, status=0, **options):
    result = CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def stored(*statuses, project=None):
    """The memories by their text: the active ones unless `statuses` are given, and of every project unless one is."""
    with Engine() as engine:
        wanted = [Status(status) for status in statuses or ["active"]]
        records = engine.records(project=project, everywhere=project is None, statuses=wanted)
    assert len({(record.text, record.project) for record in records}) == len(records)
    return {record.text: record for record in records}
