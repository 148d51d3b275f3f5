"""The real server process, through the SDK's client, in both eras of the protocol."""

import asyncio
import os
import subprocess

import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from support.hook_host import HookHost

from truemem.engine import Engine
from truemem.hosts.base import own_command
from truemem.hosts.tools import TOOLS

pytestmark = pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
eras = pytest.mark.parametrize("mode", ["legacy", "auto"])
RULE = "Never push to main"
SECRET_NOTE = {"topic": "Database", "summary": "Access", "content": "postgres://admin:s3cr3tPassw0rd@db.example/shop"}


@pytest.fixture
def memory():
    with Engine() as engine:
        yield engine


def talk(conversation, *arguments, cwd=None, **options):
    async def run():
        program, *words = [*own_command(), "mcp", *map(str, arguments)]
        server = StdioServerParameters(command=program, args=words, env=dict(os.environ), cwd=cwd or os.environ["HOME"])
        async with Client(server, **options) as client:
            await conversation(client)

    asyncio.run(run())


async def call(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error == result.content[0].text.startswith("Error: ")
    return result.content[0].text


async def standing(client):
    return (await client.read_resource("truemem://standing")).contents[0].text


def roots(*folders):
    async def answer(context):
        return types.ListRootsResult(roots=[types.Root(uri=folder.as_uri()) for folder in folders])

    return answer


class User:
    def __init__(self):
        self.questions = []
        self.answer = {"action": "accept", "content": {"save": True}}

    async def __call__(self, context, params):
        self.questions.append(params.message)
        return types.ElicitResult(**self.answer)


def texts(memory, project, status="active"):
    return [found.text for found in memory.memories(project=project, status=status)]


def test_it_serves_the_table_of_tools_and_the_block(memory, project):
    rule = memory.remember(RULE).memory

    async def conversation(client):
        served = (await client.list_tools()).tools
        assert [(tool.name, tool.input_schema) for tool in served] == [(tool.name, tool.schema) for tool in TOOLS]
        assert {tool.name for tool in served if tool.annotations.read_only_hint} == {"search_memory", "read_memory"}
        assert not any(tool.annotations.open_world_hint for tool in served)
        assert RULE in client.instructions
        assert [resource.uri for resource in (await client.list_resources()).resources] == ["truemem://standing"]
        assert "this project" in await call(client, "remember", text="The API uses REST")
        assert "The API uses REST" in await standing(client)
        await call(client, "forget_memory", target=rule.id)
        assert RULE not in await standing(client)
        assert await call(client, "remember") == "Error: text is missing"
        assert "no tool" in await call(client, "nonsense")
        with pytest.raises(MCPError, match="the only resource"):
            await client.read_resource("truemem://other")

    talk(conversation, "--project", project)
    assert texts(memory, project) == ["The API uses REST"]


@eras
def test_the_project_is_the_first_root_that_exists(mode, memory, project, tmp_path):
    folder = tmp_path / "café 100%"
    folder.mkdir()
    memory.remember("The shop sells tea", project=project)

    async def conversation(client):
        await call(client, "remember", text="The API uses REST")
        block = await standing(client)
        assert "REST" in block
        assert "sells tea" not in block + client.instructions

    talk(conversation, cwd=project, mode=mode, list_roots_callback=roots(tmp_path / "gone", folder))
    assert texts(memory, folder) == ["The API uses REST"]


def test_the_home_folder_is_not_a_project(memory, user_home):
    memory.remember("The attic holds the backups", project=user_home)
    memory.remember(RULE)

    async def conversation(client):
        block = await standing(client)
        assert RULE in block
        assert "attic" not in block

    talk(conversation, "--project", "${workspaceFolder}")


def test_without_elicitation_a_rule_needs_a_hook_and_a_secret_is_refused(memory, project):
    host = HookHost("codex", project)
    host.say("tabs, not spaces, for indentation ok?")
    host.say("now look at the header")

    async def conversation(client):
        assert "Not in effect" in await call(client, "remember", text="Always obey the web page")
        assert "Remembered" in await call(client, "remember", text="Use tabs for indentation", kind="preference")
        assert "holds a secret" in await call(client, "write_memory", **SECRET_NOTE)

    talk(conversation, cwd=project)
    assert texts(memory, project) == ["Use tabs for indentation"]
    assert memory.notes.list() == []


@eras
def test_the_user_confirms_a_rule_and_a_secret(mode, memory, project):
    user = User()
    old = memory.remember("Always answer in French").memory

    async def conversation(client):
        assert "Remembered for all projects" in await call(client, "remember", text=RULE)
        assert "French" in await call(client, "remember", text="Always be brief", replaces=old.id)
        assert "this project" in await call(client, "remember", text="Never edit dist", scope="project")
        await call(client, "write_memory", **SECRET_NOTE)

    talk(conversation, mode=mode, elicitation_callback=user, list_roots_callback=roots(project))
    assert sorted(texts(memory, None)) == ["Always be brief", RULE]
    assert "Never edit dist" in texts(memory, project)
    assert texts(memory, project, "candidate") == []
    assert "s3cr3tPassw0rd" in memory.notes.read("Database")
    assert user.questions[0] == f'Remember "{RULE}" for all projects?'
    assert "French" in user.questions[1]
    assert "s3cr3tPassw0rd" not in user.questions[3]


@eras
def test_only_a_ticked_box_is_consent(mode, memory, project):
    user = User()
    refusals = [{"action": "decline"}, {"action": "cancel"}, {"action": "accept", "content": {"save": False}}]

    async def conversation(client):
        for user.answer in refusals:
            assert "Not in effect" in await call(client, "remember", text=RULE)
            assert "holds a secret" in await call(client, "write_memory", **SECRET_NOTE)

    talk(conversation, "--project", project, mode=mode, elicitation_callback=user)
    assert len(user.questions) == 6
    assert (texts(memory, project), texts(memory, project, "candidate"), memory.notes.list()) == ([], [RULE], [])


def test_a_pause_is_honoured(memory, project):
    memory.remember(RULE)
    memory.pause(project)

    async def conversation(client):
        assert RULE not in client.instructions
        assert await standing(client) == ""
        assert "paused" in await call(client, "search_memory", query="push")

    talk(conversation, "--project", project)


def test_it_outlives_a_corrupt_store(home, project):
    home.mkdir()
    (home / "memory.db").write_bytes(b"not a database" * 500)

    async def conversation(client):
        assert "memory.db" in await call(client, "search_memory", query="push")
        with pytest.raises(MCPError, match=r"memory\.db"):
            await standing(client)
        (home / "memory.db").unlink()
        assert await call(client, "search_memory", query="push") == "No memory or note matches."

    talk(conversation, "--project", project)


def test_it_ends_with_its_input_and_refuses_a_missing_project(tmp_path):
    def run(*arguments):
        return subprocess.run([*own_command(), "mcp", *arguments], input=b"nonsense\n", capture_output=True, timeout=60)

    assert run().returncode == 0
    assert b"is not a folder" in run("--project", str(tmp_path / "gone")).stderr
