"""Looking at, and tampering with, the installed OpenCode plugin and the processes that it starts."""

import json
import subprocess
import time

from truemem.hosts.opencode.host import manifest_file
from truemem.hosts.opencode.presence import health

#: The shipped deadlines suit a person's machine. Tests that are not about them must pass on a loaded one too.
PATIENT = {"starting": 60_000, "hook": 60_000, "asked": 60_000, "hung": 120_000}


def edit_manifest(**changes):
    manifest = json.loads(manifest_file().read_bytes())
    manifest_file().write_text(json.dumps(manifest | changes))


def bridge_pids():
    return [int(file.stem.removeprefix("bridge-")) for file in health().folder.glob("bridge-*.json")]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def eventually(condition, what, seconds=90):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.1)
    return value
