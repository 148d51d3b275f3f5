"""Drives the real Gemini CLI offline, against a scripted model. POSIX only.

Its settings turn off whatever would call out, and its proxy is the scripted server, which forwards nothing.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.model_server import Text, ToolCall

PACKAGE, VERSION = "@google/gemini-cli", "0.72.0"
CACHE = Path(__file__).resolve().parents[2] / ".cache" / "gemini" / VERSION
_OFFLINE = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "tools": {"useRipgrep": False},
    # A named model spares the request that chooses one.
    "model": {"name": "gemini-2.5-flash"},
}

# Taken at import, before any fixture moves HOME: npm needs the user's own settings.
_ENVIRONMENT = dict(os.environ)


def gemini_command():
    """Fetches Gemini CLI from npm once. Where it cannot be had the test is skipped, or fails if CI is set."""
    if os.name != "posix":
        pytest.skip("the Gemini CLI rig runs on POSIX systems only")
    import fcntl

    node, npm = (shutil.which(name, path=_ENVIRONMENT.get("PATH")) for name in ("node", "npm"))
    if not (node and npm):
        (pytest.fail if _ENVIRONMENT.get("CI") else pytest.skip)(f"{PACKAGE} needs node and npm on PATH")
    package = CACHE / "package"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not package.exists():
            options = ["--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund", "--no-update-notifier"]
            command = [npm, "install", "--prefix", scratch, *options, f"{PACKAGE}@{VERSION}"]
            done = subprocess.run(command, env=_ENVIRONMENT, capture_output=True, text=True)
            if done.returncode:
                pytest.fail(f"npm could not fetch {PACKAGE}@{VERSION}:\n{done.stderr[-2000:]}")
            Path(scratch, "node_modules", PACKAGE).replace(package)
    return [node, str(package / "bundle" / "gemini.js")]


class GeminiModel(ThreadingHTTPServer):
    """The Gemini API on 127.0.0.1, playing a script. Any other request is refused, and listed in `strays`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.strays, self.replies = [], [], deque()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if not re.match(r"/v1beta/models/[\w.-]+:streamGenerateContent", self.path):
            self.refuse()
            return
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        reply = self.server.replies.popleft() if self.server.replies else Text("OK.")
        is_call = isinstance(reply, ToolCall)
        part = {"functionCall": {"name": reply.name, "args": dict(reply.args)}} if is_call else {"text": reply.text}
        answer = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
        }
        payload = f"data: {json.dumps(answer)}\n\n".encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def refuse(self):
        self.server.strays.append(f"{self.command} {self.path}")
        with suppress(ConnectionError):
            self.send_error(403)

    do_GET = do_HEAD = do_PUT = do_CONNECT = refuse

    def log_message(self, *_):
        """Stay quiet."""


@dataclass(frozen=True)
class GeminiRun:
    requests: list
    #: What the user was shown beside the answer.
    stderr: str

    @property
    def prompt(self):
        """The user's message as the model got it."""
        return "\n".join(part.get("text", "") for part in self.requests[0]["contents"][-1]["parts"])

    @property
    def results(self):
        """What the model was told of each tool call."""
        return [json.dumps(request["contents"][-1]["parts"]) for request in self.requests[1:]]

    @property
    def tools(self):
        return {tool["name"] for group in self.requests[0]["tools"] for tool in group.get("functionDeclarations", [])}


class GeminiCli:
    def __init__(self, model, home):
        self._command, self._model = gemini_command(), model
        scratch = home / ".rig"
        scratch.mkdir()
        (home / ".gemini").mkdir()
        (home / ".gemini" / "settings.json").write_text(json.dumps(_OFFLINE, indent=2))
        self._environment = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(home),
            "TMPDIR": str(scratch),
            "LANG": "C.UTF-8",
            "GEMINI_API_KEY": "unused",
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_FORCE_FILE_STORAGE": "true",
            "GEMINI_TELEMETRY_ENABLED": "false",
            # Google's libraries would otherwise look for a cloud machine's metadata server.
            "METADATA_SERVER_DETECTION": "none",
            "HTTP_PROXY": model.url,
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1,localhost",
        }

    def run(self, prompt, project, *replies, args=()):
        """Send one prompt to a new conversation, with `gemini -p`."""
        self._model.replies = deque(replies)
        seen = len(self._model.requests)
        with tempfile.TemporaryFile("w+", encoding="utf-8") as errors:
            process = subprocess.Popen(
                [*self._command, *args, "-p", prompt],
                cwd=project,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )
            try:
                process.wait(120)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            errors.seek(0)
            stderr = errors.read()
        assert process.returncode == 0, stderr[-2000:]
        return GeminiRun(self._model.requests[seen:], stderr)
