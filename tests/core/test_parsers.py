"""Property tests for the small readers: settings, git's files, rows, and waiting messages."""

import json
from contextlib import suppress
from datetime import UTC
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from truemem.config import OPTIONS, Config
from truemem.context.render import MemoryLine
from truemem.errors import SettingsError
from truemem.jsonc import parse_jsonc
from truemem.memories.spool import Message, Spool
from truemem.memories.strength import as_of
from truemem.models import Kind, Record, Scope, Statement
from truemem.projects.checkouts import find_checkout
from truemem.projects.files import named_files
from truemem.projects.remotes import normalise_remote
from truemem.store.records import to_cell, to_record

AWKWARD = st.lists(st.sampled_from(['"', "\\", "//", "/*", "*/", ",", "}", "]", "\n", "\r", " ", "a", "é"])).map(
    "".join
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | AWKWARD,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(AWKWARD, inner, max_size=3),
)
COMMENTS = st.sampled_from(["", " ", '/* ", // */', '// "x", /*\n', "// é\r\n", "/**/"])
CELLS = st.none() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text() | st.binary() | st.datetimes().map(str)
NAMES = st.text("abcXYZ019-_", min_size=2, max_size=8)


@given(st.dictionaries(AWKWARD, VALUES, max_size=4), COMMENTS, st.booleans())
def test_comments_and_trailing_commas_never_change_a_value(values, comment, trailing):
    entries = [f"{comment}{json.dumps(key)}{comment}:{json.dumps(value)}{comment}" for key, value in values.items()]
    text = f"{comment}{{{','.join(entries)}{',' * (trailing and bool(entries))}{comment}}}{comment}"
    assert parse_jsonc(text, Path("x")) == values


@given(AWKWARD | st.text())
def test_any_text_is_settings_or_a_clear_error(text):
    with suppress(SettingsError):
        assert isinstance(parse_jsonc("{" + text, Path("x")), dict)


@given(st.binary() | st.dictionaries(st.sampled_from([o.key for o in OPTIONS]), VALUES).map(json.dumps).map(str.encode))
def test_any_settings_file_leaves_usable_settings(home, content):
    home.mkdir(exist_ok=True)
    (home / "config.jsonc").write_bytes(content)
    settings = Config().settings
    assert all(option.parse(getattr(settings, option.field)) == getattr(settings, option.field) for option in OPTIONS)


@given(NAMES, NAMES, NAMES)
def test_every_spelling_of_a_remote_is_one_address(host, team, name):
    forms = ["git@{}:{}/{}.git", "https://u:p@{}/{}/{}", "ssh://git@{}:22/{}/{}.git/", "git://{}/{}/{}"]
    addresses = {normalise_remote(form.format(host, team, name), Path()) for form in forms}
    assert addresses == {f"{host}/{team}/{name}".lower()}


@given(st.binary() | st.text().map(lambda url: f'[remote "origin"]\nurl = {url}'.encode()), st.text())
def test_any_git_files_give_a_project(project, config, common):
    (project / ".git").mkdir(exist_ok=True)
    (project / ".git" / "HEAD").write_text("ref: refs/heads/main")
    (project / ".git" / "config").write_bytes(config)
    assert find_checkout(project).main == project
    (project / ".git" / "commondir").write_bytes(common.encode())
    assert find_checkout(project).root == project
    (project / ".git" / "commondir").unlink()


@given(st.tuples(*[CELLS] * len(Record._fields)))
def test_any_row_is_a_memory_that_can_be_shown_and_written_back(clock, row):
    record = to_record(row)
    assert 0 <= as_of(record, clock(), 7).strength <= 1
    assert "\n" not in str(MemoryLine(record))
    cells = tuple(map(to_cell, record))
    assert tuple(map(to_cell, to_record(cells))) == cells


@given(st.text(), st.sampled_from(Kind), st.none() | st.text(), st.datetimes(timezones=st.just(UTC)))
def test_a_waiting_message_reads_back_as_written(tmp_path, text, kind, session, at):
    spool = Spool(tmp_path)
    message = Message([Statement(text, kind, Scope.GLOBAL, 0.7, True, quote=text)], None, session, "test", at)
    spool.put(message)
    assert [read for _, read in spool.read()] == [message]
    spool.remove(spool.files())


@given(st.text() | st.text("./\\ab ", max_size=400))
def test_a_named_file_exists_and_lies_inside_the_project(project, text):
    (project / "a.b").touch()
    found = named_files(f"{text} a.b", project)
    assert found
    assert all((project / path).resolve().is_relative_to(project) and (project / path).exists() for path in found)
