"""Fetches Claude Code and Codex from npm once, into the repository's ignored `.cache` folder."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

#: For each host: its version, the package that holds one system's build, and the program in that.
BUILDS = {
    "claude-code": ("2.1.358", "@anthropic-ai/claude-code-{system}@{version}", "claude"),
    "codex": ("0.177.3", "@openai/codex@{version}-{system}", "vendor/*/bin/codex"),
}
CACHE = Path(__file__).resolve().parents[2] / ".cache" / "hosts"

# Taken at import, before any fixture moves HOME: npm needs the user's own settings.
_ENVIRONMENT = dict(os.environ)


def host_binary(name: str) -> Path:
    """The host's program. Where it cannot be had the test is skipped, or fails if CI is set."""
    if os.name != "posix":
        pytest.skip("the rig runs on POSIX systems only")
    import fcntl

    version, package, program = BUILDS[name]
    folder = CACHE / f"{name}-{version}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            processor = "arm64" if platform.machine() in ("arm64", "aarch64") else "x64"
            _fetch(package.format(system=f"{sys.platform}-{processor}", version=version), folder)
    return next(folder.glob(program))


def _fetch(package: str, folder: Path) -> None:
    npm = shutil.which("npm", path=_ENVIRONMENT.get("PATH"))
    if npm is None:
        stop = pytest.fail if _ENVIRONMENT.get("CI") else pytest.skip
        stop(f"npm is needed to fetch {package}, and is not on PATH")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        command = [npm, "pack", "--ignore-scripts", "--no-update-notifier", package]
        done = subprocess.run(command, cwd=scratch, env=_ENVIRONMENT, capture_output=True, text=True)
        if done.returncode:
            pytest.fail(f"npm could not fetch {package}:\n{done.stderr[-2000:]}")
        subprocess.run(["tar", "xzf", next(Path(scratch).glob("*.tgz"))], cwd=scratch, check=True)
        (Path(scratch) / "package").replace(folder)
