"""Plays Claude Code or Codex to the real hook process, with events of the shapes that those hosts send."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from truemem.hosts.base import own_command


def run_hook(*arguments, data):
    done = subprocess.run([*own_command(), "hook", *arguments], input=data, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if done.stdout else {}


def context(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


@dataclass
class HookHost:
    name: str
    folder: Path
    session: str = "first"

    def payload(self, event, **fields):
        common = {"session_id": self.session, "transcript_path": None, "cwd": str(self.folder), "model": "scripted"}
        return json.dumps(common | {"hook_event_name": event} | fields).encode()

    def send(self, event, **fields):
        output = run_hook(self.name, data=self.payload(event, **fields))
        assert output.get("hookSpecificOutput", {}).get("hookEventName", event) == event
        return output

    def start(self, source="startup"):
        return context(self.send("SessionStart", source=source))

    def say(self, prompt, **fields):
        return context(self.send("UserPromptSubmit", prompt=prompt, **fields))

    def before_tool(self, tool, arguments, **fields):
        output = self.send("PreToolUse", tool_name=tool, tool_input=arguments, tool_use_id="call1", **fields)
        return output.get("hookSpecificOutput", {})
