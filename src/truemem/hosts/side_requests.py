"""Asking the model of Claude Code or Codex one question, with the user's own login and outside any conversation."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit

from truemem.errors import ModelError
from truemem.files import read_loosely
from truemem.hosts.codex import Codex
from truemem.hosts.model_command import run_command
from truemem.hosts.settings_files import table_at

_SYSTEM_PROMPT = "Do as the message asks, in a single reply. Use no tools."

_CLAUDE_ARGUMENTS = (
    "--print",
    "--model=haiku",
    "--effort=low",
    f"--system-prompt={_SYSTEM_PROMPT}",
    "--tools=",
    # No hooks, plugins or CLAUDE.md. Unlike --bare, it still reads a subscription's login.
    "--safe-mode",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
)
_CLAUDE_VARIABLES = {
    # Otherwise an `@path` in the prompt sends that file along, even without tools.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    # The one tool that --tools leaves.
    "CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # Writing to the cache costs extra, and no prompt is sent twice.
    "DISABLE_PROMPT_CACHING": "1",
    # Where it would report to the conversation whose MCP server we descend from.
    "CLAUDE_CODE_CHILD_NOTES_DIR": "",
}

#: Settings are overridden one by one, as --ignore-user-config would also drop the user's provider.
_CODEX_ARGUMENTS = ("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", "--json", "-")
_CODEX_SETTINGS = (
    "model_reasoning_effort=low",
    "approval_policy=never",
    "web_search=disabled",
    "notify=[]",
    "developer_instructions=",
    "project_root_markers=[]",
    "project_doc_max_bytes=0",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "skills.include_instructions=false",
    "agents.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
)
#: Whatever the settings say, Codex offers its models `exec` and `wait`. Without code_mode_host, those run nothing.
_CODEX_FEATURES_OFF = (
    "apps browser_use code_mode code_mode_host code_mode_only computer_use daemon_auto_start fast_mode goals hooks "
    "image_generation memories multi_agent_v2 plugins request_permissions_tool shell_snapshot shell_tool sleep_tool "
    "standalone_web_search tool_suggest unbounded_connection_retries view_image workspace_dependencies"
)
_CODEX_VARIABLES = {
    # Older models are offered apply_patch instead. This leaves it no machine to work on.
    "CODEX_EXEC_SERVER_URL": "none",
    # A line of the log would hide the reason for a failure.
    "RUST_LOG": "off",
}
#: Codex adds the text of each skill that a prompt names as `$skill`, so it is shown this look-alike.
_WIDE_DOLLAR = "\N{FULLWIDTH DOLLAR SIGN}"
#: The innermost message of a failure, which may be JSON within JSON and cut short.
_JSON_MESSAGE = re.compile(r'.*"message\\?": ?\\?"(.+?)(?:\\?"(?:[,}]|\\n)|$)')


def ask_claude_code(prompt: str, folder: Path, seconds: float) -> str:
    """The reply of Claude Code's small model. The prompt must not start with a slash, which marks a command."""
    return _run("claude", _CLAUDE_ARGUMENTS, _CLAUDE_VARIABLES, prompt, folder, seconds)


def ask_codex(prompt: str, folder: Path, seconds: float) -> str:
    """The reply of the model that Codex is set to use, at low effort. Codex always adds the user's global AGENTS.md."""
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        instructions, reply = Path(scratch, "instructions.txt").absolute(), Path(scratch, "reply.txt").absolute()
        instructions.write_text(_SYSTEM_PROMPT, encoding="utf-8")
        settings = [
            *_CODEX_SETTINGS,
            *(f"features.{feature}=false" for feature in _CODEX_FEATURES_OFF.split()),
            f"mcp_servers={_codex_servers_off()}",
            f"model_instructions_file={instructions}",
        ]
        arguments = [*_CODEX_ARGUMENTS, f"--output-last-message={reply}", *(f"--config={line}" for line in settings)]
        _run("codex", arguments, _CODEX_VARIABLES, prompt.replace("$", _WIDE_DOLLAR), folder, seconds)
        return read_loosely(reply).replace(_WIDE_DOLLAR, "$")


def _codex_servers_off() -> str:
    """A TOML table that switches off each of the user's MCP servers. Codex has no switch for them all."""
    path = Codex().folder / "config.toml"
    try:
        servers = table_at(tomlkit.parse(read_loosely(path)), "mcp_servers")
    except tomlkit.exceptions.TOMLKitError as error:
        raise ModelError(f"cannot read {path}: {error}") from error
    return "{" + ",".join(json.dumps(name, ensure_ascii=False) + "={enabled=false}" for name in servers) + "}"


def _run(
    name: str, arguments: Sequence[str], variables: Mapping[str, str], prompt: str, folder: Path, seconds: float
) -> str:
    program = shutil.which(name)
    if program is None:
        raise ModelError(f"cannot run {name}: it is not on PATH")
    try:
        return run_command([program, *arguments], prompt, folder, seconds, variables)
    except ModelError as error:
        found = _JSON_MESSAGE.match(str(error))
        raise ModelError(f"{name} failed: {found[1] if found else error}") from error
