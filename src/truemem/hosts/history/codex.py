"""Codex's rollout files. Only the events are read: the model's input repeats them, mixed with other text."""

import os
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from truemem.checkout import normalise_remote
from truemem.flows.backfill import Typed
from truemem.hosts.history.reading import Fields, Tally, inner, json_lines, text_of
from truemem.hosts.typed_text import typed_in_codex
from truemem.store.rows import to_moment

#: A fork starts with a copy of its parent's file, header included, and dates every copied line anew.
_COPYING_TIME = timedelta(seconds=2)


def files() -> Iterator[Path]:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    for folder in ("sessions", "archived_sessions"):
        for path in sorted((home / folder).rglob("rollout-*.jsonl*")):
            # While a file is being packed or unpacked, both forms exist.
            is_packed = path.name.endswith(".jsonl.zst") and not path.with_suffix("").exists()
            if (is_packed or path.suffix == ".jsonl") and path.is_file():
                yield path


def read(path: Path, tally: Tally) -> Iterator[Typed]:
    header: Fields = {}
    folder = copied_until = None
    for line in json_lines(path, tally):
        kind, payload, time = line.get("type"), inner(line, "payload"), line.get("timestamp")
        if kind == "session_meta" and not header:
            header, folder = payload, payload.get("cwd")
            if _is_another_agent(header):
                tally.accounted += 1
                return
        elif kind == "session_meta" and payload.get("id") != header.get("id"):
            copied_until = to_moment(str(time))
        elif kind == "turn_context":
            folder = payload.get("cwd") or folder
        elif kind == "event_msg" and (text := _message(payload)) is not None:
            is_copy = copied_until is not None and to_moment(str(time)) - copied_until < _COPYING_TIME
            for turn in tally.turn("" if is_copy else typed_in_codex(text), folder, header.get("id"), time):
                yield turn._replace(remote=_remote(header) if folder == header.get("cwd") else None)


def _remote(header: Fields) -> str | None:
    url = inner(header, "git").get("repository_url")
    is_address = isinstance(url, str) and ":" in url and url.isprintable() and not url.startswith("file:")
    return normalise_remote(str(url), Path()) if is_address else None


def _is_another_agent(header: Fields) -> bool:
    """With the source `mcp`, another agent is using Codex as its tool."""
    source = header.get("source")
    names = source if isinstance(source, dict) else [source]
    return bool(header.get("parent_thread_id")) or any(name in ("subagent", "internal", "mcp") for name in names)


def _message(event: Fields) -> str | None:
    if event.get("type") == "user_message":
        return text_of(event.get("message"))
    item = inner(event, "item")
    is_message = event.get("type") == "item_completed" and item.get("type") == "UserMessage"
    return text_of(item.get("content")) if is_message else None
