"""Drives the real Claude Code and Codex offline, against a scripted model. POSIX only.

Updates, telemetry and the search for cloud credentials are off, and the proxy forwards nothing.
"""

import json
import os
import secrets
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support.host_binaries import host_binary
from support.model_apis import ApiRequest, ApiServer
from support.model_server import Reply, Text, ToolCall
from support.terminal import Terminal, terminal

from truemem.hosts.codex import Codex
from truemem.hosts.registry import get_host

#: Codex's window asks for its announcements whatever its settings say. The proxy refuses, as it does everything.
ANNOUNCEMENTS = "CONNECT raw.githubusercontent.com:443"
_SECONDS = 90
_CODEX_SETTINGS = """\
# One that it has metadata for, as it otherwise leaves out apply_patch and tool search.
model = "gpt-6.1-sol"
model_provider = "rig"
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
mcp_oauth_credentials_store = "file"
web_search = "disabled"
approval_policy = "never"
# Its sandbox needs privileges that a container may lack. The only commands are those of the script.
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
tui.show_tooltips = false
tui.animations = false

[features]
{features}

[model_providers.rig]
name = "rig"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[projects."{project}"]
trust_level = "trusted"
"""
_CODEX_FEATURES_OFF = (
    "api_key_model_discovery apps bedrock_setup_wizard browser_use computer_use daemon_auto_start daemon_updates "
    "enable_request_compression gateway_setup_wizard gcp_setup_wizard in_app_updates model_catalog_lookup pets "
    "plugins remote_plugin shell_snapshot system_proxy_fallback tool_suggest unbounded_connection_retries "
    "workspace_dependencies"
)


@dataclass(frozen=True)
class AgentRun:
    requests: list[ApiRequest]
    output: str


class AgentRig:
    """One host in a throw-away HOME, with truemem installed."""

    name: str
    #: What its window shows once it takes a prompt.
    ready: str

    def __init__(self, model: ApiServer, home: Path, project: Path) -> None:
        self.binary, self.model, self.home, self.project = str(host_binary(self.name)), model, home, project
        (home / "tmp").mkdir()
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy"), model.url)
        self.env = proxies | {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "NO_PROXY": "127.0.0.1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "METADATA_SERVER_DETECTION": "none",
        }
        self._configure()

    def shell(self, line: str) -> ToolCall:
        raise NotImplementedError

    def run(self, prompt: str, replies: Sequence[Reply] = ()) -> AgentRun:
        """Send one prompt to a new conversation, as a script does."""
        self.model.script(replies)
        with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
            process = subprocess.Popen(
                [self.binary, *self._one_shot(), prompt],
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS)
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(0)
            text = output.read()
        assert process.returncode == 0, text[-3000:]
        return AgentRun(self.model.requests, text)

    @contextmanager
    def window(self) -> Iterator[Terminal]:
        """The host as a person uses it."""
        with terminal([self.binary], cwd=self.project, env=self.env | {"TERM": "xterm-256color"}) as window:
            window.wait_for(self.ready)
            yield window

    def say(self, window: Terminal, prompt: str, replies: Sequence[Reply] = ()) -> list[ApiRequest]:
        """Type a prompt, and wait for the end of its turn."""
        end = f"Done {secrets.token_hex(3)}"
        self.model.script([*replies, Text(end)])
        window.type(prompt)
        window.wait_for(prompt[-20:])
        # Enter straight after other keys counts as part of a paste.
        time.sleep(0.5)
        window.press("Enter")
        window.wait_for(end)
        return self.model.requests

    def _configure(self) -> None:
        raise NotImplementedError

    def _one_shot(self) -> list[str]:
        raise NotImplementedError


class ClaudeCodeRig(AgentRig):
    name, ready = "claude-code", "❯"

    def shell(self, line: str) -> ToolCall:
        return ToolCall("Bash", {"command": line})

    def _configure(self) -> None:
        key = "unused"
        switches = (
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC CLAUDE_CODE_DISABLE_AGENT_VIEW CLAUDE_CODE_IDE_SKIP_AUTO_INSTALL "
            "CLAUDE_CODE_SKIP_GOOGLE_CREDENTIAL_CHECK DISABLE_AUTOUPDATER DISABLE_TELEMETRY DISABLE_ERROR_REPORTING "
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"
        )
        self.env |= dict.fromkeys(switches.split(), "1")
        # Against another address than Anthropic's it would send every tool in full.
        self.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": key, "ENABLE_TOOL_SEARCH": "true"}
        state = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [key]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        (self.home / ".claude.json").write_text(json.dumps(state))
        (self.home / ".claude").mkdir()
        permissions = {"defaultMode": "default", "allow": ["Bash", "Write"]}
        (self.home / ".claude/settings.json").write_text(json.dumps({"permissions": permissions}))
        get_host(self.name).install()

    def _one_shot(self) -> list[str]:
        return ["--output-format", "stream-json", "--verbose", "-p"]


class CodexRig(AgentRig):
    name, ready = "codex", "GPT-6.1-Sol"

    def shell(self, line: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": line, "login": False})

    def _configure(self) -> None:
        settings = self.home / ".codex/config.toml"
        settings.parent.mkdir()
        features = "\n".join(f"{feature} = false" for feature in _CODEX_FEATURES_OFF.split())
        settings.write_text(_CODEX_SETTINGS.format(url=self.model.url, features=features, project=self.project))
        Codex().install()
        # As the user does in /hooks. Codex skips a hook whose hash we have got wrong.
        with settings.open("a") as file:
            for key, digest in Codex().trust().items():
                file.write(f'\n[hooks.state."{key}"]\ntrusted_hash = "{digest}"\n')

    def _one_shot(self) -> list[str]:
        return ["exec", "--skip-git-repo-check"]
