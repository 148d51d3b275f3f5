"""A git remote: a branch for each device, and a file for each key. A cursor names one commit of each branch."""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from subprocess import PIPE, Popen
from urllib.parse import unquote

from truemem.errors import RemoteError
from truemem.files import MEGABYTE, decode_json, private_folder, remove_file, remove_folder
from truemem.sync.remotes.base import MAX_FETCH_BYTES, MAX_ITEM_BYTES, REMOTE_FORMAT, FetchResult, RemoteItem
from truemem.sync.remotes.git_folder import backdate_objects, held_packs, remove_leftovers

TIMEOUT_SECONDS = 120
_BRANCHES = "refs/heads/truemem/"
_FILE = re.compile(r"(\w+)/[0-9a-f]{2}/([0-9a-f]{16,32})\.jsonl", re.ASCII)
_OVERTAKEN = re.compile(rb"stale info|but expected|reference already exists|incorrect old value")
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_MAX_PAST_COMMITS = 10_000
#: The variables that say how to reach a remote. Git's others could point it at another repository.
_KEPT = ("GIT_SSH", "GIT_SSL", "GIT_HTTP", "GIT_PROXY", "GIT_ASKPASS", "GIT_TERMINAL", "GIT_CONFIG_", "GIT_EXEC_PATH")
_FIXED = {"LC_ALL": "C", "GIT_DEFAULT_HASH": "sha1", "GIT_TRACE2": "0", "GIT_TRACE2_EVENT": "0", "GIT_TRACE2_PERF": "0"}
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}
_NO_PROMPTS |= {"SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "never"}
_SETTINGS = f"""core.hooksPath={os.devnull} core.logAllRefUpdates=false core.compression=1 push.pushOption=
    protocol.ext.allow=never protocol.fd.allow=never gc.autoDetach=false maintenance.autoDetach=false
    gc.{_BRANCHES}*.reflogExpire=now gc.{_BRANCHES}*.reflogExpireUnreachable=now"""


class GitRemote:
    def __init__(self, address: str, device: str, folder: Path, *, may_prompt: bool) -> None:
        if not address or address.startswith("-") or not address.isprintable():
            raise RemoteError("that is not the address of a git repository")
        self._address, self._device, self._may_prompt = address, device, may_prompt
        self._mirror = folder / "mirror.git"
        #: Exists from the start of an erasure until its text is gone, so that a kill only delays that.
        self._erasing = folder / "erasing"
        #: Where the remote is, if it is a folder.
        self._local = os.path.expanduser(unquote(address[7:]) if address[:7] == "file://" else address)  # noqa: PTH111
        self._settings = _SETTINGS.split()
        self._env = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name.startswith(_KEPT)}
        self._env |= _FIXED if may_prompt else _FIXED | _NO_PROMPTS
        if not may_prompt:
            self._settings.append("credential.interactive=false")
        if re.search(r"://[^/]*:.*@", address):
            self._settings.append("credential.helper=")  # A helper would save the address's password.

    def fetch(self, cursor: str) -> FetchResult:
        try:
            try:
                return self._fetch(cursor)
            except RemoteError:
                if not self._discard_if_damaged():
                    raise
            return self._fetch(cursor)
        except OSError as error:
            raise RemoteError(f"cannot use {error.filename or 'git'}: {error.strerror}") from None

    def push(self, cursor: str, items: Sequence[RemoteItem], erase: Collection[str]) -> str | None:
        files = b"".join(_file(_path(item.key), item.text) for item in items)
        paths = [_path(key) for key in erase]
        tips = _tips(cursor)
        if tips is None or not self._mirror.exists():
            return None
        try:
            try:
                return self._push(tips, files, paths)
            except RemoteError:
                if self._discard_if_damaged() or not all(self._look_up(list(tips.values()))):
                    return None
                raise
        except OSError as error:
            raise RemoteError(f"cannot use {error.filename or 'git'}: {error.strerror}") from None

    def warnings(self) -> list[str]:
        unfinished = "purged text may remain in the remote's folder while git has it locked; a later sync clears it"
        return [unfinished] if self._erasing.exists() else []

    def close(self) -> None:
        """Nothing stays open between calls."""

    def _fetch(self, cursor: str) -> FetchResult:
        if not self._mirror.exists():
            private_folder(self._mirror)
            self._git("init", "--bare", "--template=")
        remove_leftovers(Path(self._local), _BRANCHES)
        options = ["--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--show-forced-updates"]
        done = self._run("fetch", *options, "--", self._address, f"+{_BRANCHES}*:{_BRANCHES}*")
        if done.returncode:
            raise self._failure("fetch", done.stderr)
        listed = self._git("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", _BRANCHES)
        tips = dict(line.split(" ") for line in os.fsdecode(listed).split("\n") if line)
        known = _tips(cursor or "{}")
        lost = known is None or not known.keys() <= tips.keys()
        known = known or {}
        rewritten = b"(forced update)" in done.stderr
        blobs: list[tuple[str, str]] = []
        for device, tip in tips.items():
            old = known.get(device)
            if old == tip:
                continue
            self._check_format(device, tip)
            if old and self._run("merge-base", "--is-ancestor", old, tip).returncode:
                rewritten = True
                lost |= _digest(old) not in self._past(tip)
                old = None
            written, deleted = self._changes(device, old, tip)
            blobs += written
            lost |= deleted
        items = self._read(list(dict.fromkeys(blobs)))
        if rewritten or lost or self._erasing.exists():
            self._prune()
        return FetchResult(items, json.dumps(tips), lost)

    def _check_format(self, device: str, tip: str) -> None:
        (found,) = self._look_up([f"{tip}:FORMAT"])
        text = self._git("cat-file", "-p", found[0]) if found and found[1] < 1000 else b""
        stated = re.match(rb"truemem (\d+)\s", text)
        if not stated:
            raise RemoteError(f"the branch truemem/{device} is damaged or not truemem's: it states no format")
        if int(stated[1]) > REMOTE_FORMAT:
            raise RemoteError(f"the remote has the newer format {int(stated[1])}; upgrade truemem")

    def _changes(self, device: str, old: str | None, tip: str) -> tuple[list[tuple[str, str]], bool]:
        """The key and blob of each file that differs from an earlier commit, and whether any was deleted."""
        fields = self._git("diff-tree", "-r", "-z", old or _EMPTY_TREE, tip).decode(errors="replace").split("\0")
        written, deleted = [], False
        for change, path in zip(fields[:-1:2], fields[1::2], strict=True):
            _, mode, _, blob, status = change.split()
            named = _FILE.fullmatch(path)
            if status == "D":
                deleted = True
            elif named and mode.startswith("100"):
                written.append((f"{named[1]}/{named[2]}", blob))
            elif path != "FORMAT":
                raise RemoteError(f"the branch truemem/{device} is damaged: {path[:80]!r} is not one of our files")
        return written, deleted

    def _read(self, blobs: list[tuple[str, str]]) -> list[RemoteItem]:
        names = "".join(f"{blob}\n" for _, blob in blobs).encode()
        found = self._git("cat-file", "--batch-check=%(objectsize)", "--buffer", given=names)
        if b"missing" in found:
            raise RemoteError("the remote is damaged: the text of an item is missing")
        sizes = [int(size) for size in found.split()]
        _check_size("an item on the remote", max(sizes, default=0))
        if sum(sizes) > MAX_FETCH_BYTES:
            raise RemoteError(f"the remote holds more than the limit of {MAX_FETCH_BYTES // MEGABYTE} MB for one sync")
        printed = self._git("cat-file", "--batch", "--buffer", given=names)
        items, end = [], 0
        for (key, _), size in zip(blobs, sizes, strict=True):
            start = printed.index(b"\n", end + 1) + 1
            end = start + size
            try:
                items.append(RemoteItem(key, printed[start:end].decode()))
            except UnicodeDecodeError:
                raise RemoteError(f"the remote is damaged: {key} is not UTF-8 text") from None
        return items

    def _push(self, tips: dict[str, str], files: bytes, erase: list[str]) -> str | None:
        commits = {}
        if erase:
            self._erasing.touch()
            for device, tip in tips.items():
                tree, *held = self._look_up([f"{tip}^{{tree}}", *(f"{tip}:{path}" for path in erase)])
                if not tree:
                    return None
                if any(held):
                    commits[device] = _commit(device, "Erase purged items\n\n" + "\n".join(self._past(tip)))
                    commits[device] += "".join([f'M 040000 {tree[0]} ""\n', *(f"D {p}\n" for p in erase)]).encode()
        if files:
            commits.setdefault(self._device, _commit(self._device, "Sync", tips.get(self._device)))
            commits[self._device] += _file("FORMAT", f"truemem {REMOTE_FORMAT}\n") + files
        if commits:
            script = b"".join(commit + b"\nget-mark :1\n" for commit in commits.values()) + b"done\n"
            printed = self._git("fast-import", "--quiet", "--force", "--done", "--depth=0", given=script)
            made = dict(zip(commits, printed.decode().split(), strict=True))
            options = ["--porcelain", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"]
            options.append("--atomic" if len(made) > 1 else "--no-atomic")
            options += [f"--force-with-lease={_BRANCHES}{device}:{tips.get(device, '')}" for device in made]
            refs = [f"{commit}:{_BRANCHES}{device}" for device, commit in made.items()]
            done = self._run("push", *options, "--", self._address, *refs)
            if done.returncode:
                if _OVERTAKEN.search(done.stdout + done.stderr):
                    return None
                raise self._failure("push", done.stderr + b"".join(re.findall(rb"(?m)^!.*\t(.*\n)", done.stdout)))
            tips = tips | made
        if erase:
            self._prune()
        return json.dumps(tips)

    def _past(self, tip: str) -> list[str]:
        """Digests of a branch's commits, and of those that erasures replaced, which an older backup does not list."""
        printed = self._git("rev-list", "--encoding=UTF-8", "--format=%b", tip).decode(errors="replace")
        found = re.findall(r"(?m)^commit (\w+)$|^([0-9a-f]{16})$", printed)[:_MAX_PAST_COMMITS]
        return [digest or _digest(commit) for commit, digest in found]

    def _prune(self) -> None:
        """Destroy what no branch holds, in the mirror and, after our own erasure, in a local bare remote."""
        began = int(time.time())
        for kept in self._mirror.glob("objects/pack/*.keep"):
            remove_file(kept)
        self._git("gc", "--quiet", "--force", "--prune=now")
        path = self._local
        if self._erasing.exists() and self._run("rev-parse", "--is-bare-repository", at=path).stdout[:4] == b"true":
            backdate_objects(Path(path), began - 1)
            # Pruning up to "now" would take the objects of a push that is arriving, and so damage the remote.
            time.sleep(max(0, began + 1.25 - time.time()))
            done = self._run("gc", "--quiet", f"--prune=@{began} +0000", at=path)
            if done.returncode or held_packs(Path(path)):
                return
        remove_file(self._erasing)

    def _discard_if_damaged(self) -> bool:
        if not any(self._mirror.rglob("*.lock")) and not self._run("fsck", "--no-dangling").returncode:
            return False
        for path in self._mirror.glob("objects/*/*"):
            path.chmod(0o700)  # Windows does not delete a file that is read-only.
        remove_folder(self._mirror)
        return True

    def _look_up(self, names: list[str]) -> list[tuple[str, int] | None]:
        """The id and size of each object, or None if it is missing."""
        given = "".join(f"{name}\n" for name in names).encode()
        printed = self._git("cat-file", "--batch-check=%(objectname) %(objectsize)", "--buffer", given=given)
        pairs = [line.split() for line in printed.decode().splitlines()]
        return [(name, int(size)) if size.isdigit() else None for name, size in pairs]

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self._run(*arguments, given=given)
        if done.returncode:
            raise self._failure(arguments[0], done.stderr)
        return done.stdout

    def _run(self, *arguments: str, given: bytes = b"", at: str = "") -> subprocess.CompletedProcess[bytes]:
        settings = [word for setting in self._settings for word in ("-c", setting)]
        command = ["git", f"--git-dir={at or self._mirror}", *settings, *arguments]
        alone = not self._may_prompt  # In a session with no terminal, ssh cannot ask.
        flags = getattr(subprocess, "CREATE_NO_WINDOW", 0) if alone else 0
        with Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=self._env, start_new_session=alone, creationflags=flags
        ) as process:
            try:
                printed, errors = process.communicate(given, TIMEOUT_SECONDS if alone else None)
            except subprocess.TimeoutExpired:
                if sys.platform == "win32":
                    subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
                else:
                    os.killpg(process.pid, signal.SIGTERM)
                raise RemoteError(f"git {arguments[0]} did not finish within {TIMEOUT_SECONDS} s") from None
        return subprocess.CompletedProcess(arguments[0], process.returncode, printed, errors)

    def _failure(self, command: str, errors: bytes) -> RemoteError:
        """Git's complaint, without any part of the address's user, password or query."""
        text = " ".join(errors.decode(errors="replace").split())
        private = " ".join(re.findall(r"(?<=://)(?!git@).*(?=@)|\?.*", self._address))
        for word in sorted(re.findall(r"[^\s:@/?&=#]+", f"{private} {unquote(private)}"), key=len, reverse=True):
            text = re.sub(rf"(?i)(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", "***", text)
        return RemoteError(f"git {command} failed: {''.join(filter(str.isprintable, text))[:500]}")


def _tips(cursor: str) -> dict[str, str] | None:
    """The commit of each device's branch, or None if this is no cursor of a git remote."""
    try:
        tips = decode_json(cursor, dict[str, str])
    except ValueError:
        return None
    return tips if all(re.fullmatch(r"[0-9a-f]{40}", tip) for tip in tips.values()) else None


def _path(key: str) -> str:
    path = key.replace("/", f"/{key[-2:]}/") + ".jsonl"
    if not _FILE.fullmatch(path):
        raise RemoteError(f"{key[:80]!r} is not a key")
    return path


def _commit(device: str, message: str, parent: str | None = None) -> bytes:
    """The opening of a commit, for fast-import."""
    opening = f"reset {_BRANCHES}{device}\ncommit {_BRANCHES}{device}\nmark :1\n"
    opening += f"committer truemem <truemem@localhost> {int(time.time())} +0000\ndata {len(message)}\n{message}\n"
    return os.fsencode(f"{opening}from {parent}\n" if parent else opening)


def _file(path: str, text: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise RemoteError(f"{path} is not UTF-8 text") from None
    _check_size(path, len(data))
    return b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(data), data)


def _check_size(name: str, size: int) -> None:
    if size > MAX_ITEM_BYTES:
        raise RemoteError(f"{name} is over the limit of {MAX_ITEM_BYTES // MEGABYTE} MB for one item")


def _digest(commit: str) -> str:
    """Stands for a commit's id, with which a hosting service would still show erased text."""
    return hashlib.sha256(commit.encode()).hexdigest()[:16]
