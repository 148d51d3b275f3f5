"""One conversation as each version of OpenCode stores it, with all the text that only looks like the user's."""

import base64
import json
from contextlib import closing
from typing import NamedTuple

from support.histories import ago, open_opencode

TEMPLATE = "Always reply with a numbered list. Review"
_ATTACHED = "Never write docstrings.\n\nAlways indent with eight spaces."
_SUMMARY = "Always deploy on Fridays."
_CONTINUE = "Never stop before the work is done."
_FOR_SUB_AGENT = "I prefer terse reports. Never open a browser."
_REPLY = "I prefer camelCase names."
_OUTPUT = "Never upgrade the compiler."

_SESSION_COLUMNS = "id PRIMARY KEY, parent_id, directory, title, time_created, time_updated"
_TABLES = {
    1: (
        f"session ({_SESSION_COLUMNS})",
        "message (id PRIMARY KEY, session_id, time_created, time_updated, data)",
        "part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data)",
    ),
    2: (
        f"session_v2 ({_SESSION_COLUMNS})",
        "session_part (message_id, session_id, ordinal, type, call_id, time_created, time_updated, data)",
    ),
}
_MESSAGES_2 = "session_message (id PRIMARY KEY, session_id, type, seq, time_created, time_updated, data)"
_SESSIONS = [("main", None, "/home/dev/shop"), ("sub", "main", "/home/dev/shop"), ("run", None, "/home/dev/blog")]


class _Message(NamedTuple):
    #: "user", "assistant", "attached" in the app, "piped" to `opencode run`, "compaction" or "synthetic".
    form: str
    text: str
    session: str = "main"


_CONVERSATION = [
    _Message("user", "I prefer rebasing over merge commits."),
    _Message("assistant", _REPLY),
    _Message("user", "We decided to use RabbitMQ instead of Kafka for this project. Where is the worker?"),
    _Message("user", _FOR_SUB_AGENT, "sub"),
    _Message("user", f"{TEMPLATE} the till"),
    _Message("attached", "What does this file say?"),
    _Message("user", "Remember this: never edit the vendor folder."),
    _Message("compaction", _SUMMARY),
    _Message("synthetic", _CONTINUE),
    _Message("user", "Recuerda que siempre prefiero los comentarios en español."),
    # `opencode run` adds the quotes.
    _Message("user", '"The site uses Hugo, not Jekyll."', "run"),
    _Message("piped", "Is this worth reading?", "run"),
]
_AFTER_UPGRADE = _Message("user", "Never use wildcard imports.")


def write(versions):
    """Write the history of those versions in turn. Version 2 copies what version 1 left, and is told one more rule."""
    messages = [*_CONVERSATION, _AFTER_UPGRADE] if len(versions) == 2 else _CONVERSATION
    times = [round(said.at.timestamp() * 1000) for said in ago(2, *messages)]
    with closing(open_opencode(_MESSAGES_2, *(table for version in versions for table in _TABLES[version]))) as db, db:
        for version in versions:
            sessions = "session" if version == 1 else "session_v2"
            db.executemany(f"INSERT INTO {sessions} VALUES (?, ?, ?, 'A title', {times[0]}, {times[-1]})", _SESSIONS)
        for number, (message, time) in enumerate(zip(messages, times, strict=True)):
            id_, is_old = f"msg_{number:03}", 1 in versions and message is not _AFTER_UPGRADE
            if is_old:
                data, parts = _in_version_1(message)
                _insert(db, "message", id_, message.session, time, time, data)
                for place, part in enumerate(parts):
                    _insert(db, "part", f"prt_{number:03}{place}", id_, message.session, time, time, part)
            if 2 in versions:
                for place, (kind, data) in enumerate(_in_version_2(message, copied=is_old)):
                    _insert(db, "session_message", id_ + "x" * place, message.session, kind, number, time, time, data)


def _insert(db, table, *values):
    db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", (*values[:-1], json.dumps(values[-1])))


def _text(text, **marks):
    return {"type": "text", "text": text, **marks}


def _in_version_1(message):
    form, text, _ = message
    if form == "assistant":
        state = {"status": "completed", "input": {"command": "cat TODO"}, "output": _OUTPUT, "metadata": {"exit": 0}}
        tool = {"type": "tool", "tool": "bash", "callID": "call_1", "state": state}
        return {"role": "assistant"}, [{"type": "step-start"}, tool, _text(text), {"type": "step-finish"}]
    if form == "compaction":
        return {"role": "assistant", "mode": "compaction", "summary": True}, [_text(text)]
    if form == "synthetic":
        return {"role": "user"}, [_text(text, synthetic=True, metadata={"compaction_continue": True})]
    file = [_text(_ATTACHED, synthetic=True), {"type": "file", "mime": "text/plain", "filename": "guide.txt"}]
    parts = {"user": [_text(text)], "attached": [_text(text), *file], "piped": [*file, _text(text)]}
    return {"role": "user"}, parts[form]


def _in_version_2(message, *, copied):
    form, text, _ = message
    if form == "assistant":
        state = {"status": "completed", "input": {"command": "cat TODO"}, "content": [_text(_OUTPUT)]}
        tool = {"type": "tool", "id": "call_1", "name": "shell", "state": state}
        return [("assistant", {"content": [tool, _text(text)]}), ("idle", {"outcome": "succeeded"})]
    if form == "compaction":
        return [(form, {"status": "completed", "summary": text})]
    if form in ("user", "synthetic"):
        return [(form, {"text": text})]
    if copied:
        lost = "[Attachment unavailable after migration: guide.txt (text/plain)]"
        return [("user", {"text": f"{text}\n\n{lost}"}), ("synthetic", {"text": _ATTACHED})]
    if form == "piped":
        return [("user", {"text": f'{text}\n\n<file name="guide.txt">\n{_ATTACHED}\n\n</file>', "files": []})]
    file = {"data": base64.b64encode(_ATTACHED.encode()).decode(), "mime": "text/plain", "name": "guide.txt"}
    return [("user", {"text": text, "files": [file]})]
