"""Plays Claude Code or Codex to the real MCP server, by the hooks that `truemem install` has set up."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from support.hook_host import HookHost, run_hook

from truemem.hosts.base import own_command
from truemem.hosts.registry import get_host
from truemem.jsonc import read_jsonc

_HOOK_FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}
#: On a busy machine the real deadlines would make tests fail at random.
PATIENT = "hooks.DEADLINE_SECONDS = hooks.FIRST_DEADLINE_SECONDS = 60"


class McpPipe:
    def __init__(self, process):
        self._process, self._ids = process, count(1)
        client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        self.request("initialize", client)
        self._send({"method": "notifications/initialized"})

    def request(self, method, params):
        self._send({"id": next(self._ids), "method": method, "params": params})
        return json.loads(self._process.stdout.readline())["result"]

    def hook(self, arguments, meta=None):
        result = self.request("tools/call", {"name": "hook", "arguments": arguments, "_meta": meta or {}})
        assert not result["isError"]
        return json.loads(result["content"][0]["text"] or "{}")

    def _send(self, message):
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self._process.stdin.flush()


@dataclass
class ServedHost(HookHost):
    pipe: McpPipe = None
    hooks: dict = field(default_factory=dict)

    def send(self, event, **fields):
        payload = json.loads(self.payload(event, **{"transcript_path": "missing.jsonl"} | fields))
        for group in self.hooks.get(event, []):
            if re.search(group.get("matcher", ""), payload.get("tool_name", "")):
                (handler,) = group["hooks"]
                if handler["type"] == "command":
                    return run_hook(self.name, data=json.dumps(payload).encode())
                arguments = {name: self._filled(value, payload) for name, value in handler["input"].items()}
                thread = {"threadId": payload.get("agent_id", self.session)}
                return self.pipe.hook(arguments, thread if self.name == "codex" else {})
        return {}

    def call(self, tool, arguments, **fields):
        """The result of the model's call to one of our tools, and what the user is shown after it."""
        call = {"tool_name": f"mcp__truemem__{tool}", "tool_input": arguments, "tool_use_id": os.urandom(4).hex()}
        assert self.send("PreToolUse", **call, **fields) == {}
        meta = {"callId" if self.name == "codex" else "claudecode/toolUseId": call["tool_use_id"]}
        result = self.pipe.request("tools/call", {"name": tool, "arguments": arguments, "_meta": meta})
        shown = self.send("PostToolUse", **call, **fields, tool_response=result["content"])
        return result["content"][0]["text"], shown.get("systemMessage", "")

    def _filled(self, template, payload):
        if not template.startswith("${"):
            return template
        if self.name == "codex":
            return payload[template[2:-1]]
        value = payload.get(template[2:-1], "")
        return value if isinstance(value, str) else json.dumps(value)


@contextmanager
def served_host(name, folder, prelude=PATIENT):
    """`prelude` is run in the server first, where `hooks` is the module that answers them."""
    get_host(name).install()
    hooks = read_jsonc(Path.home() / _HOOK_FILES[name])["hooks"]
    imports = "import truemem.hosts.served_hooks as hooks, truemem.hosts.mcp_server as server"
    program = f"{imports}\n{prelude}\nserver.serve(None, lambda: None)"
    command = [own_command()[0], "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=Path.home()) as process:
        yield ServedHost(name, folder, pipe=McpPipe(process), hooks=hooks)
