import pytest
from support.command_line import truemem
from support.stores import insert_rows, texts

from truemem import TrueMem
from truemem.config import Config, Settings, require_option
from truemem.engine import Engine
from truemem.errors import PausedError


def write_config(home, text, name="config.jsonc"):
    home.mkdir(exist_ok=True)
    (home / name).write_bytes(text.encode())


def test_the_first_run_writes_a_commented_file_of_defaults(home):
    TrueMem().close()
    assert "// Memories in the standing block" in (home / "config.jsonc").read_text()
    assert (Config().settings, Config().problems) == (Settings(), [])


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"maxMemories": 12, "embeddingModel": "a//b"}',
        '// mine\r\n\r\n{\r\n  "maxMemories": 12, /* why */\r\n  "embeddingModel": "a//b",\r\n}\r\n',
        '// mine\r{"MAXMEMORIES": "12", "embeddingModel": "a//b"}',
    ],
)
def test_the_file_loads_however_it_was_saved(home, text):
    write_config(home, text)
    assert (Config().settings, Config().problems) == (Settings(max_memories=12, embedding_model="a//b"), [])


def test_environment_beats_file_beats_default(home, monkeypatch):
    write_config(home, '{"maxMemories": 12, "askAgent": false}')
    monkeypatch.setenv("TRUE_MEM_MAX_MEMORIES", "30")
    monkeypatch.setenv("TRUE_MEM_SUBAGENT_MODE", "perhaps")
    config = Config()
    assert config.settings == Settings(max_memories=30, ask_agent=0)
    assert [config.sources[key] for key in ("maxMemories", "askAgent", "ranker")] == [
        "TRUE_MEM_MAX_MEMORIES",
        "file",
        "default",
    ]
    assert config.problems == ["TRUE_MEM_SUBAGENT_MODE must be 0 or 1, and is ignored"]


@pytest.mark.parametrize("broken", ['{\n"storageLocation": opencode}', '{\n"storageLocaton": "opencode"}'])
def test_a_typo_names_its_line_and_never_switches_the_store(home, user_home, broken):
    write_config(home, '{"storageLocation": "opencode"}')
    with TrueMem() as memory:
        memory.remember("Never use var")
    assert (user_home / ".config/opencode/true-mem/memory.db").exists()
    write_config(home, broken)
    with Engine() as engine:
        assert "line 2" in engine.config.problems[0]
        assert texts(engine.memories()) == ["Never use var"]
    assert not (home / "memory.db").exists()


def test_a_new_storage_location_starts_from_a_copy(memory, user_home, monkeypatch):
    memory.remember("Never use var")
    monkeypatch.setenv("TRUE_MEM_STORAGE_LOCATION", "opencode")
    assert texts(memory.memories()) == ["Never use var"]
    assert (user_home / ".config/opencode/true-mem/memory.db").exists()


def test_an_old_config_json_is_carried_forward_and_kept(home):
    write_config(home, '{"maxMemories": 33, "lastChecked": "2026-01-01"}', "config.json")
    TrueMem().close()
    assert '"maxMemories": 33' in (home / "config.jsonc").read_text()
    assert (home / "config.json").exists()


def test_a_file_over_the_limit_is_refused(home):
    write_config(home, "{" + " " * 2**20 + "}")
    assert "1 MB" in Config().problems[0]


def test_edits_apply_without_a_restart(memory, home, project):
    memory.memories()
    insert_rows(home, [f"fact number {n}" for n in range(40)])
    assert len(memory.context("hi", project=project, session="a").memories) == 20
    Config().set(require_option("maxmemories"), "10")
    assert len(memory.context("hi", project=project, session="b").memories) == 10


def test_true_mem_home_moves_everything(tmp_path, home, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_HOME", str(tmp_path / "other"))
    with TrueMem() as memory:
        memory.remember("Never use var")
    assert (tmp_path / "other" / "memory.db").exists()
    assert not home.exists()


@pytest.mark.parametrize("how", ["project", "everywhere", "variable"])
def test_paused_means_nothing_is_read_or_written(memory, project, monkeypatch, how):
    memory.remember("Never use var")
    if how == "variable":
        monkeypatch.setenv("TRUE_MEM_DISABLED", "1")
    else:
        memory.pause(project if how == "project" else None)
    assert memory.observe("Never use eval", project=project, session="s") == []
    assert memory.context("var", project=project, session="s").standing == ""
    assert memory.search("var", project=project) == []
    assert memory.conversation("s", project=project).prompt("Never use goto").standing == ""
    with pytest.raises(PausedError):
        memory.remember("Never use with", project=project)
    monkeypatch.delenv("TRUE_MEM_DISABLED", raising=False)
    memory.resume(None)
    assert texts(memory.context("hi", project=project, session="s").memories) == ["Never use var"]


def test_a_paused_project_leaves_the_others_alone(memory, project, tmp_path):
    memory.pause(project)
    assert memory.observe("Never use var", project=tmp_path, session="s")


def test_disabled_creates_nothing(user_home, project, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_DISABLED", "true")
    with TrueMem() as memory:
        memory.observe("Never use var", project=project, session="s")
        memory.context("hi", project=project, session="s")
        memory.sync()
        assert memory.memories(project=project) == []
        with pytest.raises(PausedError):
            memory.notes.write("Deploys", "Use Helm", "how we deploy")
    assert list(user_home.iterdir()) == []


def test_a_conversation_with_memory_off_neither_reads_nor_writes(memory, project):
    memory.remember("Never use var")
    private, normal = (memory.conversation(name, project=project) for name in ("private", "normal"))
    private.switch(False)
    assert private.prompt("Never use eval").standing == ""
    assert memory.conversation("child", project=project, subagent=True, parent="private").prompt("go").standing == ""
    assert "Never use var" in normal.prompt("Never use goto").standing
    assert texts(memory.memories()) == ["Never use goto", "Never use var"]
    private.switch(True)
    assert "Never use var" in private.prompt("hi").standing


def test_a_comment_left_open_is_a_typo_and_not_an_empty_file(memory, home):
    memory.memories()
    (home / "config.jsonc").write_text('{"storageLocation": "opencode"}')
    memory.remember("Never use var")
    (home / "config.jsonc").write_text('\n/* my settings\n{"storageLocation": "opencode"}')
    assert len(memory.memories()) == 1
    assert "line 2: this comment is never closed" in memory.config.problems[0]


@pytest.mark.parametrize("command", ["history", "stats", "undo", "backup", "why abcd", "forget var"])
def test_no_command_creates_a_store_while_disabled(home, monkeypatch, command):
    monkeypatch.setenv("TRUE_MEM_DISABLED", "1")
    assert "TRUE_MEM_DISABLED" in truemem(*command.split(), status=1).output
    assert not home.exists()
