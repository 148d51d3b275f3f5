"""Killing a process, or filling its disk, just before one of its steps.

A step is a commit, a change to a file, the start of a program or a statement to PostgreSQL.
"""

import atexit
import os
import random
import shutil
import signal
import sys
import textwrap
from pathlib import Path

#: Windows has no limit on the size of a process's files.
FAULTS = ("kill",) if sys.platform == "win32" else ("kill", "full disk")
_FILE_EVENTS = ("os.rename", "os.remove", "os.link", "os.mkdir")
_STEP = "step: "


def arm(fault, at):
    """Call this in the child. It prints each step, and brings the fault about before the one with that number."""
    from truemem.store.connection import Connection

    steps = []

    def step(name):
        steps.append(name)
        print(_STEP + name)
        if len(steps) == at and fault == "kill":
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        elif len(steps) == at:
            import resource

            # From now on no file takes a byte, in this process or in those that it starts.
            limits = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
            # Coverage writes its data as the process ends.
            atexit.register(resource.setrlimit, resource.RLIMIT_FSIZE, limits)

    def audit(event, arguments):
        if event == "subprocess.Popen":
            step("run " + " ".join(word for word in map(str, arguments[1]) if word.replace("-", "").isalpha()))
        elif event in _FILE_EVENTS and "__pycache__" not in str(arguments[0]):
            is_needless = event == "os.mkdir" and Path(arguments[0]).exists()
            if not is_needless:
                step(f"{event} {arguments[0]}")

    def count(owner, method, name_of):
        original = getattr(owner, method)

        def counted(self, sql, *arguments, **options):
            if name := name_of(self, sql):
                step(name)
            return original(self, sql, *arguments, **options)

        setattr(owner, method, counted)

    count(
        Connection, "query", lambda db, sql: sql.startswith(("COMMIT", "VACUUM", "PRAGMA wal_")) and f"{sql} {db.path}"
    )
    if any(word.startswith("postgresql:") for word in sys.argv[1:]):
        import psycopg

        count(psycopg.Connection, "execute", lambda _, sql: "postgres " + " ".join(sql.split()[:3]))
    sys.addaudithook(audit)


class Trial:
    """Runs code in a child, again and again from the same beginning: what these folders hold now."""

    def __init__(self, child, long, folders, code, *arguments, restore=lambda: None):
        self._child, self._long, self._restore = child, long, restore
        self._code, self._arguments = textwrap.dedent(code), arguments
        self._saved = {folder: shutil.copytree(folder, f"{folder}.saved") for folder in folders}
        #: Those of the undisturbed run, whose results are in the folders until the first `interruptions`.
        self.steps, status, complaint = self._run("kill", 0)
        assert status == 0, complaint

    def interruptions(self, fault, quick, among=""):
        """Yields after a fault at each of some seeded steps whose name holds `among`, or with --long at every one."""
        numbers = [number for number, name in enumerate(self.steps, 1) if among in name]
        assert numbers
        for number in numbers if self._long else random.Random(fault).sample(numbers, min(quick, len(numbers))):
            yield self.interrupt(fault, number)

    def interrupt(self, fault, number):
        """Returns whether the code ended well all the same."""
        self.begin_again()
        # A failed test shows this.
        print(f"{fault} before step {number}: {self.steps[number - 1]}")
        _, status, complaint = self._run(fault, number)
        assert "Traceback" not in complaint, complaint
        return status == 0

    def begin_again(self):
        for folder, saved in self._saved.items():
            for file in folder.rglob("objects/*/*"):
                file.chmod(0o700)  # Windows does not delete a file that is read-only.
            shutil.rmtree(folder)
            shutil.copytree(saved, folder)
        self._restore()

    def _run(self, fault, at):
        opening = f"sys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
        opening += f"from support.interruptions import arm\narm({fault!r}, {at})\n"
        process = self._child(opening + self._code, *self._arguments)
        output, complaint = process.communicate()
        steps = [line.removeprefix(_STEP) for line in output.splitlines() if line.startswith(_STEP)]
        return steps, process.returncode, complaint


#: Code for a child that runs the command in its arguments.
COMMAND = "from truemem.cli.main import cli\ncli(sys.argv[1:])"
