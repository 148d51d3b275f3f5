"""A real PostgreSQL server for each test process, on a Unix socket of its own and no TCP port."""

import atexit
import functools
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import pytest

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "postgres" / "bin"
_numbers = itertools.count()


def postgres_address(options: str = "") -> str:
    """The address of a new, empty database. With no server to be had the test is skipped, or fails if CI is set."""
    if os.name != "posix":
        pytest.skip("the PostgreSQL server runs on POSIX systems only")
    folder = _server()
    name = f"test{next(_numbers)}"
    run_sql(_address(folder, "postgres"), f"CREATE DATABASE {name} {options}")
    return _address(folder, name)


def run_sql(address: str, statement: str, values=None) -> list[tuple]:
    import psycopg

    with psycopg.connect(address, autocommit=True) as db:
        rows = db.execute(statement, values)
        return rows.fetchall() if rows.description else []


def _address(folder: Path, database: str) -> str:
    return f"postgresql://truemem@/{database}?host={quote(str(folder))}&port=5432"


def _unavailable(reason: str) -> BaseException:
    return (pytest.fail if os.environ.get("CI") else pytest.skip).Exception(reason)


def _programs() -> Path:
    folders = [*os.get_exec_path(), *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), CACHE]
    for folder in folders:
        programs = Path(folder, "initdb").resolve().parent
        if (programs / "initdb").exists() and (programs / "postgres").exists():
            return programs
    raise _unavailable("PostgreSQL's server is not installed; scripts/test installs it if micromamba is on PATH")


@functools.cache
def _server() -> Path:
    programs = _programs()
    # A socket's path must be short, and pytest's folders are closed to the server's user.
    folder = Path(tempfile.mkdtemp(prefix="truemem-pg-", dir="/tmp"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    how = {"cwd": folder, "env": {"PATH": os.defpath, "LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
    if os.geteuid() == 0:
        import pwd

        # PostgreSQL does not run as root.
        nobody = pwd.getpwnam("nobody")
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    command = [programs / "initdb", "-D", "data", "-U", "truemem", "-A", "trust", "-E", "UTF8", "--no-sync"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, **how)
    except PermissionError:
        raise _unavailable(f"the user nobody cannot run the server in {programs}") from None
    assert done.returncode == 0, done.stderr
    with (folder / "log").open("wb") as log:
        command = [programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-p", "5432", "-F", "-N", "150"]
        server = subprocess.Popen(command, stdout=log, stderr=log, **how)
    atexit.register(_stop, server)
    deadline = time.monotonic() + 60
    while subprocess.run([programs / "pg_isready", "-qh", folder, "-p5432", "-Utruemem"], **how).returncode:
        assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
        time.sleep(0.05)
    return folder


def _stop(server: subprocess.Popen) -> None:
    server.send_signal(signal.SIGQUIT)
    server.wait()
