"""install.py, with real environments and the real truemem. Only pip is replaced, so that no registry is needed."""

import os
import runpy
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the launcher under test is a shell script")

ROOT = Path(__file__).resolve().parents[2]


class Installer:
    """The script of a small clone, run in this process."""

    def __init__(self, clone, capfd):
        self.clone, self._capfd = clone, capfd
        self.main = runpy.run_path(str(clone / "install.py"))["main"]
        self.names = self.main.__globals__
        self.layout = self.names["Layout"]()
        self.requirements = []
        self.pip_works = True
        self._succeeds = self.names["succeeds"]
        self.names["succeeds"] = self._without_pip

    def run(self, *arguments, status=0):
        returned = self.main(list(arguments))
        output = "".join(self._capfd.readouterr())
        assert returned == status, output
        return output

    def _without_pip(self, command, **options):
        if "venv" in command:
            venv.create(command[-1], clear=True, symlinks=True)
            return True
        if "pip" not in command:
            return self._succeeds(command, **options)
        self.requirements.append(command[-1])
        (packages,) = self.layout.staged.glob("lib/*/site-packages")
        shutil.copytree(self.clone / "src" / "truemem", packages / "truemem")
        libraries = [*site.getsitepackages(), *(path for path in sys.path if path.endswith("site-packages"))]
        (packages / "libraries.pth").write_text("\n".join(libraries))
        return self.pip_works


@pytest.fixture
def installer(tmp_path, user_home, project, monkeypatch, capfd):
    clone = tmp_path / "my clone"
    shutil.copytree(ROOT / "src", clone / "src")
    shutil.copy(ROOT / "install.py", clone)
    monkeypatch.chdir(project)
    monkeypatch.setenv("XDG_DATA_HOME", str(user_home / "Zoë's data"))
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.setenv("SHELL", "/bin/bash")
    return Installer(clone, capfd)


def shell(line):
    return subprocess.run(["/bin/sh", "-c", line], capture_output=True, text=True, check=True).stdout


def test_an_installation_outlives_its_clone_and_uninstalling_keeps_the_memories(installer, user_home, home):
    (user_home / ".claude").mkdir()
    output = installer.run()
    assert installer.requirements == [f"{installer.clone}[embeddings]"]
    assert "claude-code: installed" in output
    assert "not on your PATH" in output
    assert not list(user_home.glob(".*rc")) and not list(user_home.glob(".*profile"))
    shutil.rmtree(installer.clone)

    shell(output.strip().splitlines()[-1])
    shell('for file in ~/.bash*; do . "$file"; done; truemem remember "Never push to main"')
    assert "Never push to main" in shell("~/.local/bin/truemem list")

    subprocess.run([sys.executable, installer.layout.script, "--uninstall"], check=True)
    assert not installer.layout.root.exists()
    assert not os.path.lexists(installer.layout.link)
    assert not (user_home / ".claude" / "settings.json").exists()
    assert (home / "memory.db").exists()
    assert "not installed" in installer.run("--uninstall")


def test_an_upgrade_keeps_the_hooks_and_a_failed_one_keeps_the_old_version(installer, user_home, monkeypatch):
    monkeypatch.setenv("PATH", f"{user_home / '.local' / 'bin'}:{os.defpath}")
    (user_home / ".codex").mkdir()
    assert "truemem doctor" in installer.run("--no-embeddings")
    assert installer.requirements == [str(installer.clone)]
    hooks, version = (user_home / ".codex" / "hooks.json").read_bytes(), shell("truemem --version")

    source = installer.clone / "src" / "truemem" / "version.py"
    source.write_text("raise ImportError")
    assert "does not run" in installer.run(status=1)
    source.write_text('__version__ = "99.0.0"')
    installer.pip_works = False
    assert "The earlier installation is unchanged" in installer.run(status=1)
    # As a kill between the two steps of the switch leaves it.
    installer.layout.environment.rename(installer.layout.previous)
    installer.run(status=1)
    assert shell("truemem --version") == version

    installer.pip_works = True
    assert "upgraded" in installer.run()
    assert "99.0.0" in shell("truemem --version")
    assert (user_home / ".codex" / "hooks.json").read_bytes() == hooks
    assert sorted(path.name for path in installer.layout.root.iterdir()) == ["bin", "environment", "install.py"]


def test_a_foreign_truemem_and_broken_settings_are_left_alone(installer, user_home, monkeypatch):
    foreign = installer.layout.link
    foreign.parent.mkdir(parents=True)
    foreign.write_text("#!/bin/sh\necho foreign\n")
    foreign.chmod(0o755)
    monkeypatch.setenv("PATH", f"{foreign.parent}:{os.defpath}")
    (user_home / ".claude").mkdir()
    (user_home / ".claude" / "settings.json").write_text("{broken")
    output = installer.run(status=1)
    assert f"another copy, {foreign}" in output
    assert f"run it as {installer.layout.launcher}" in output
    assert "a host could not be set up" in output
    installer.run("--uninstall")
    assert shell("truemem") == "foreign\n"


def test_a_first_installation_that_fails_leaves_nothing(installer):
    installer.pip_works = False
    assert "Nothing was installed" in installer.run(status=1)
    assert not installer.layout.root.exists()
    assert not os.path.lexists(installer.layout.link)


def test_a_python_without_venv_is_told_what_to_install(installer):
    installer.names["find_spec"] = lambda name: None
    assert "sudo apt install python3." in installer.run(status=1)


def test_an_old_python_is_told_so(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"needs Python 3\.11"):
        patch.setattr(sys, "version_info", (3, 9, 0))
        runpy.run_path(str(ROOT / "install.py"))


def test_windows_gets_a_batch_file_and_a_powershell_line(installer, user_home, monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", str(user_home / "Zoë's"))
    installer.names["WINDOWS"] = True
    layout = installer.names["Layout"]()
    layout.root.mkdir(parents=True)
    installer.names["write_launcher"](layout)
    assert layout.launcher.name == "truemem.cmd"
    assert layout.launcher.read_bytes().isascii()
    assert "Zoë''s/truemem/bin;' + [Environment]" in installer.names["path_advice"](layout)
