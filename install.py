#!/usr/bin/env python3
"""Install or upgrade truemem from this clone, and set up the coding agents that are on this machine.

The installation lies in your data folder, so the clone can be moved or deleted afterwards.
"""

# Only the standard library, and only syntax that Python 3.6 can parse, so that an old Python gets to say why not.
import argparse
import io
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"Error: truemem needs Python 3.11 or later, and this is {sys.version.split()[0]}."
        " Run this with a newer one, such as: python3.12 install.py"
    )

SCRIPT = Path(__file__).resolve()
WINDOWS = os.name == "nt"


class InstallerError(Exception):
    """A failure, worded for the user."""


class Layout:
    """Where the parts of an installation lie."""

    def __init__(self) -> None:
        if WINDOWS:
            data = os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local"
        else:
            data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
        self.root = Path(data).expanduser().absolute() / "truemem"
        # An upgrade keeps this path. The hosts' settings name it, and Codex distrusts a hook whose command changes.
        self.environment = self.root / "environment"
        self.staged = self.root / "environment.new"
        self.previous = self.root / "environment.old"
        self.launcher = self.root / "bin" / ("truemem.cmd" if WINDOWS else "truemem")
        #: A copy of this script, for uninstalling once the clone is gone.
        self.script = self.root / "install.py"
        #: Windows has no usual folder for a user's commands.
        self.link = None if WINDOWS else Path.home() / ".local" / "bin" / "truemem"

    def own_link(self) -> Path | None:
        """The link to the launcher, unless it is missing or something else has its name."""
        if self.link and self.link.is_symlink() and os.path.realpath(self.link) == os.path.realpath(self.launcher):
            return self.link
        return None


def python_of(environment: Path) -> Path:
    return environment / "Scripts" / "python.exe" if WINDOWS else environment / "bin" / "python"


def truemem_in(environment: Path) -> list[str]:
    """The command that runs an environment's truemem. Unlike pip's script, it survives renaming the environment."""
    return [str(python_of(environment)), "-E", "-P", "-m", "truemem"]


def succeeds(command: list[str], *, quietly: bool = False) -> bool:
    sys.stdout.flush()
    try:
        return subprocess.run(command, stdout=subprocess.DEVNULL if quietly else None).returncode == 0
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return False


def install(layout: Layout, *, embeddings: bool, postgres: bool = False) -> None:
    clone = SCRIPT.parent
    if not (clone / "src" / "truemem").is_dir():
        raise InstallerError(f"{clone} is not a clone of truemem. To install or upgrade, run the install.py of a clone")
    if not (find_spec("venv") and find_spec("ensurepip")):
        package = f"python{sys.version_info.major}.{sys.version_info.minor}-venv"
        raise InstallerError(
            "this Python lacks the venv or ensurepip module. Install it and run this again."
            f" On Debian and Ubuntu: sudo apt install {package}"
        )
    restore_previous(layout)
    is_upgrade = layout.environment.exists()
    print(f"{'Upgrading' if is_upgrade else 'Installing'} truemem in {layout.root}. This can take a few minutes.")
    try:
        build(layout.staged, clone, embeddings=embeddings, postgres=postgres)
        switch(layout)
    except (InstallerError, OSError) as error:
        outcome = "The earlier installation is unchanged" if is_upgrade else "Nothing was installed"
        raise InstallerError(f"{error}. {outcome}") from error
    finally:
        shutil.rmtree(layout.staged, ignore_errors=True)
        remove_if_empty(layout.root)
    write_launcher(layout)
    shutil.copyfile(SCRIPT, layout.script)
    link_launcher(layout)
    hosts_are_set_up = succeeds([*truemem_in(layout.environment), "install"])
    print(f"\ntruemem is {'upgraded. Restart your agents to use it' if is_upgrade else 'installed'}.")
    print(path_advice(layout))
    if not hosts_are_set_up:
        raise InstallerError("a host could not be set up. Fix what is named above, and run: truemem install")


def build(environment: Path, clone: Path, *, embeddings: bool, postgres: bool) -> None:
    """Make a new environment that holds a copy of the clone's code, and prove that it works."""
    if not succeeds([sys.executable, "-I", "-m", "venv", "--clear", str(environment)]):
        raise InstallerError(f"cannot make an environment in {environment}")
    # Without -I, pip would take what is on PYTHONPATH for installed.
    pip = [str(python_of(environment)), "-I", "-m", "pip", "--disable-pip-version-check"]
    extras = ",".join(name for name, wanted in (("embeddings", embeddings), ("postgres", postgres)) if wanted)
    requirement = f"{clone}[{extras}]" if extras else str(clone)
    if not succeeds([*pip, "install", "--quiet", "--no-user", "--no-warn-script-location", requirement]):
        advice = " (if it names onnxruntime or tokenizers, try --no-embeddings)" if embeddings else ""
        raise InstallerError(f"pip failed, for the reason above{advice}")
    # The demo captures and searches in a temporary home.
    if not succeeds([*truemem_in(environment), "demo"], quietly=True):
        raise InstallerError("the new truemem does not run, for the reason above")


def switch(layout: Layout) -> None:
    """Put the staged environment in the place of the one in use."""
    shutil.rmtree(layout.previous, ignore_errors=True)
    try:
        if layout.environment.exists():
            once_not_in_use(lambda: layout.environment.rename(layout.previous))
        once_not_in_use(lambda: layout.staged.rename(layout.environment))
    except OSError as error:
        # Windows does not rename a folder whose programs are running.
        fault = f"cannot replace {layout.environment}: {error.strerror}"
        raise InstallerError(f"{fault}. Close your agents and run this again") from error
    finally:
        restore_previous(layout)
    shutil.rmtree(layout.previous, ignore_errors=True)


def once_not_in_use(action: Callable[[], object]) -> None:
    """On Windows, wait a few seconds for a virus scanner to close the files that it has just been shown."""
    for _ in range(20 if WINDOWS else 0):
        with suppress(PermissionError):
            action()
            return
        time.sleep(0.25)
    action()


def restore_previous(layout: Layout) -> None:
    """Take back a switch that stopped between its two steps."""
    if layout.previous.exists() and not layout.environment.exists():
        once_not_in_use(lambda: layout.previous.rename(layout.environment))


def write_launcher(layout: Layout) -> None:
    if WINDOWS:
        # A relative path, because cmd.exe reads the file in a code page that may lack the letters of the user's name.
        text = '@"%~dp0..\\environment\\Scripts\\python.exe" -E -P -m truemem %*\n'
    else:
        text = f'#!/bin/sh\nexec {shlex.join(truemem_in(layout.environment))} "$@"\n'
    layout.launcher.parent.mkdir(exist_ok=True)
    layout.launcher.write_text(text, encoding="utf-8", errors="surrogateescape")
    layout.launcher.chmod(0o755)


def link_launcher(layout: Layout) -> None:
    if layout.link is None or layout.own_link():
        return
    if os.path.lexists(layout.link):
        print(f"Warning: {layout.link} is not this installer's, and was left as it is.", file=sys.stderr)
        return
    try:
        layout.link.parent.mkdir(parents=True, exist_ok=True)
        layout.link.symlink_to(layout.launcher)
    except OSError as error:
        print(f"Warning: cannot make {layout.link}: {error.strerror}.", file=sys.stderr)


def path_advice(layout: Layout) -> str:
    """Whether `truemem` runs this installation and, if not, how to make it so."""
    found = shutil.which("truemem")
    if found and Path(found).samefile(layout.launcher):
        return "To check it, run: truemem doctor"
    command = layout.own_link() or layout.launcher
    fault = f"`truemem` on your PATH is another copy, {found}" if found else "`truemem` is not on your PATH yet"
    return (
        f"{fault}. Your agents do not need it there, and you can run it as {command}.\n"
        f"To put it there, run this and open a new terminal:\n\n    {path_command(command.parent)}\n"
    )


def path_command(folder: Path) -> str:
    """A line for the user's shell that puts a folder first on the PATH for good."""
    if WINDOWS:
        entry = str(folder).replace("'", "''")
        value = f"'{entry};' + [Environment]::GetEnvironmentVariable('Path', 'User')"
        return f"[Environment]::SetEnvironmentVariable('Path', {value}, 'User')  # in PowerShell"
    shell, quoted = Path(os.environ.get("SHELL", "")).name, shlex.quote(str(folder))
    if shell == "fish":
        return f"fish_add_path --move {quoted}"
    # Terminals on macOS start login shells, which do not read .bashrc.
    files = {"zsh": "~/.zshrc", "bash": "~/.bash_profile" if sys.platform == "darwin" else "~/.bashrc"}
    line = f'export PATH={quoted}:"$PATH"'
    return f"printf '\\n%s\\n' {shlex.quote(line)} >> {files.get(shell, '~/.profile')}"


def uninstall(layout: Layout) -> None:
    restore_previous(layout)
    was_installed = layout.environment.exists()
    # Hosts that still named the environment would report a fault at every prompt.
    if was_installed and not succeeds([*truemem_in(layout.environment), "uninstall"]):
        raise InstallerError(
            "truemem could not be taken out of every host, so it stays installed. Fix what is named above,"
            " or install again if truemem itself does not start. Then run this again"
        )
    for file in (layout.own_link(), layout.launcher, layout.script):
        if file:
            once_not_in_use(partial(file.unlink, missing_ok=True))
    for folder in (layout.staged, layout.previous, layout.environment):
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            raise InstallerError(f"cannot remove all of {folder}. Close your agents, and delete it")
    remove_if_empty(layout.launcher.parent)
    remove_if_empty(layout.root)
    if was_installed:
        print("truemem is uninstalled. Your memories and notes stay.")
    else:
        print(f"truemem is not installed in {layout.root}.")


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = parser.add_mutually_exclusive_group()
    choices.add_argument("--no-embeddings", action="store_true", help="leave out the libraries for search by meaning")
    parser.add_argument("--postgres", action="store_true", help="add the library for syncing through PostgreSQL")
    choices.add_argument("--uninstall", action="store_true", help="remove truemem, and keep memories and notes")
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The code page of a pipe on Windows may lack the letters of the user's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if options.uninstall:
            uninstall(Layout())
        else:
            install(Layout(), embeddings=not options.no_embeddings, postgres=options.postgres)
    except (InstallerError, OSError) as error:
        print(f"Error: {error}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. It is safe to run this again.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
