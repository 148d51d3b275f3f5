"""Asking OpenCode's small model, with the user's login, in a private OpenCode process that stores no conversation.

The user's plugins stay on, because some of them provide a login.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from truemem.errors import ModelError, SettingsError
from truemem.files import decode_json
from truemem.hosts.model_command import run_command
from truemem.jsonc import parse_jsonc
from truemem.paths import from_variable, opencode_config_folder
from truemem.redact import redact
from truemem.text.display import one_line, shortened

_NAME = "truemem-side-request"
_ERROR_CHARS = 200

#: Loaded for one request. OpenCode 1 calls `server`, and OpenCode 2 `setup`.
_PLUGIN = r"""
import { readFileSync, rmSync, writeSync } from "node:fs"
const id = "truemem-side-request"

function fail(message) {
  writeSync(2, `\n${String(message).split("\n")[0]}\n`)
  process.exit(1)
}

async function server() {
  let prompt
  let requests = 0
  return {
    async config(config) {
      prompt = config.agent[id].prompt
      config.agent[id].model = config.agent.title?.model ?? config.small_model
      Object.assign(config, { mcp: {}, instructions: [] })
    },
    async "experimental.chat.system.transform"(_, { system }) {
      system.splice(0, system.length, prompt)
    },
    async "chat.params"({ agent }) {
      if (agent === id && ++requests > 1) fail("the model did not finish its reply")
    },
    // OpenCode would go on retrying, and prints some errors without their cause.
    async event({ event: { type, properties } }) {
      if (type === "session.error") fail(properties.error?.data?.message ?? properties.error?.name)
      if (properties?.status?.type === "retry") fail(properties.status.message)
    },
  }
}

async function setup(ctx) {
  if (!ctx.rpc) return
  async function ask() {
    try {
      const file = new URL("prompt.txt", import.meta.url)
      const prompt = readFileSync(file, "utf8")
      rmSync(file)
      const { model } = (await ctx.agent.get({ agentID: "title" })).data
      return { text: (await ctx.experimental.generate.text({ prompt, model })).text }
    } catch (error) {
      return { error: error?.message || String(error) }
    }
  }
  await ctx.rpc.register({ id, methods: { ask: { input: {}, output: {} } }, events: {} }, { ask })
}

export default { id, server, setup }
"""


class _PluginAnswer(msgspec.Struct):
    text: str = ""
    error: str = ""


class _Response(msgspec.Struct):
    output: _PluginAnswer


def ask(prompt: str, folder: Path, seconds: float) -> str:
    """The reply of OpenCode's `small_model`, or of its default model if there is none."""
    program = shutil.which("opencode")
    if program is None:
        raise ModelError("cannot ask OpenCode's model: there is no `opencode` on PATH")
    try:
        version = run_command([program, "--version"], "", folder, seconds)
        with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name:
            plugin = Path(name).resolve()
            (plugin / "index.js").write_text(_PLUGIN, encoding="utf-8")
            # When in doubt it is version 2, which would start its background service if it were run as version 1 is.
            ask_version = _ask_version_1 if version.startswith("1.") else _ask_version_2
            return ask_version(program, plugin, prompt, folder, seconds).strip()
    except (ModelError, SettingsError, OSError) as error:
        raise ModelError(f"cannot ask OpenCode's model: {error}") from error


def _ask_version_1(program: str, plugin: Path, prompt: str, folder: Path, seconds: float) -> str:
    """Hold a conversation in a database in memory. Logins are in a file of their own."""
    config = _inline_config()
    agent = {"mode": "primary", "prompt": "Do as the message asks.", "permission": {"*": "deny"}}
    config["agent"] = {**config.get("agent", {}), _NAME: agent}
    config["plugin"] = [*config.get("plugin", []), str(plugin)]
    config["share"] = "disabled"
    env = _environment(config) | {
        "OPENCODE_DB": ":memory:",
        "OPENCODE_PURE": "0",
        "OPENCODE_DISABLE_AUTOCOMPACT": "1",
        # This version cannot leave out one plugin, so ours is loaded and must do nothing.
        "TRUE_MEM_DISABLED": "1",
        "TRUE_MEM_ARCHIVE": "0",
    }
    return run_command([program, "run", "--agent", _NAME, "--title", _NAME], prompt, folder, seconds, env)


def _ask_version_2(program: str, plugin: Path, prompt: str, folder: Path, seconds: float) -> str:
    """Generate text without a conversation. Logins are in the user's database, so no other will do.

    `opencode api` takes a request's body only as an argument, so the plugin reads the prompt from a file.
    """
    (plugin / "prompt.txt").write_bytes(prompt.encode(errors="replace"))
    config = _inline_config()
    config["plugins"] = [*config.get("plugins", []), "-truemem", "-opencode.config.mcp", str(plugin)]
    # The folder of a request is recorded as a project. OpenCode uses this one for its own requests, such as logins.
    place = from_variable("OPENCODE_CONFIG_DIR", opencode_config_folder())
    command = [program, "api", "--standalone", "post", f"/api/rpc/{_NAME}/ask", "--data", '{"input":{}}']
    command += ["--header", f"x-opencode-directory:{quote(str(place))}"]
    printed = run_command(command, "", folder, seconds, _environment(config))
    try:
        answer = decode_json(printed, _Response).output
    except ValueError as error:
        raise ModelError("this version of OpenCode answers in a way that truemem does not know") from error
    if answer.error:
        raise ModelError(shortened(one_line(redact(answer.error)), _ERROR_CHARS))
    return answer.text


def _inline_config() -> dict[str, Any]:
    """The settings that the user has in the variable that also carries ours."""
    return parse_jsonc(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}", Path("OPENCODE_CONFIG_CONTENT"))


def _environment(config: dict[str, Any]) -> dict[str, str]:
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
    }
