"""Writing whole conversations, with their commands and files, in the shapes that the hosts do."""

import json
import re
from contextlib import closing
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import NamedTuple

from support.histories import NOW, claude_folder, codex_file, codex_line, open_opencode, opencode_file, write_lines

CONTENTS = "contents-of-the-file"
_ids = count()


class Step(NamedTuple):
    role: str
    text: str
    status: int = 0
    output: str = ""


def user(text):
    return Step("user", text)


def assistant(text):
    return Step("assistant", text)


def ran(line, status=0, output="ordinary-output"):
    return Step("command", line, status, output)


def wrote(file):
    return Step("file", file)


def _timed(steps, days):
    """Each step with an id and a time. A plain text is the user's."""
    for number, step in enumerate(steps):
        at = NOW - timedelta(days=days) + timedelta(seconds=number)
        yield user(step) if isinstance(step, str) else step, f"id{next(_ids):06}", at


def claude_code(folder, session, *steps, days=1, **fields):
    lines = []
    for (role, text, status, output), id_, at in _timed(steps, days):
        record = {"cwd": str(folder), "sessionId": session, "timestamp": at.isoformat(), "gitBranch": "main"} | fields
        if role in ("user", "assistant"):
            lines.append(record | {"type": role, "uuid": id_, "message": {"content": [{"type": "text", "text": text}]}})
            continue
        call = {"name": "Bash", "input": {"command": text}}
        call = call if role == "command" else {"name": "Write", "input": {"file_path": text, "content": CONTENTS}}
        result = {"content": f"Exit code {status}\n{output}" if status else output, "is_error": bool(status)}
        lines += [
            record | {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id_} | call]}},
            record | {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id_} | result]}},
        ]
    return write_lines(claude_folder(folder) / f"{session}.jsonl", lines)


def codex(folder, session, *steps, days=1):
    """As before version 0.147. The tests with the real Codex cover the later form."""
    header = codex_line("session_meta", NOW, id=session, cwd=str(folder), source="cli", git={"branch": "main"})
    lines = [] if codex_file(session).exists() else [header]
    for (role, text, status, output), id_, at in _timed(steps, days):
        if role in ("user", "assistant"):
            kind = "user_message" if role == "user" else "agent_message"
            lines.append(codex_line("event_msg", at, type=kind, message=text))
            continue
        patch = ["apply_patch", f"*** Begin Patch\n*** Add File: {text}\n+{CONTENTS}\n*** End Patch"]
        arguments = json.dumps({"command": ["bash", "-lc", text] if role == "command" else patch})
        result = json.dumps({"output": output, "metadata": {"exit_code": status}})
        lines += [
            codex_line("response_item", at, type="function_call", name="shell", arguments=arguments, call_id=id_),
            codex_line("response_item", at, type="function_call_output", call_id=id_, output=result),
        ]
    return write_lines(codex_file(session), lines)


def gemini(folder, session, *steps, days=1):
    data = Path.home() / ".gemini" / "tmp" / folder.name
    path = data / "chats" / f"session-{session}.jsonl"
    lines = [] if path.exists() else [{"sessionId": session, "kind": "main"}]
    for (role, text, status, output), id_, at in _timed(steps, days):
        message = {"id": id_, "timestamp": at.isoformat(), "type": "user" if role == "user" else "gemini"}
        if role in ("user", "assistant"):
            lines.append(message | {"content": [{"text": text}] if role == "user" else text})
            continue
        call = {"id": id_, "name": "run_shell_command", "args": {"command": text}, "status": "scheduled"}
        call |= {} if role == "command" else {"name": "write_file", "args": {"file_path": text, "content": CONTENTS}}
        result = {"output": f"Output: {output}" + f"\nExit Code: {status}" * bool(status)}
        over = call | {"status": "success", "result": [{"functionResponse": {"response": result}}]}
        lines += [message | {"content": "", "toolCalls": [each]} for each in (call, over, over)]
    write_lines(path, lines)
    (data / ".project_root").write_text(str(folder))
    return path


def cursor(folder, session, *steps, days=1):
    lines = []
    for (role, text, _, _), _, at in _timed(steps, days):
        block = {"type": "text", "text": text}
        if role == "user":
            time = f"{at + timedelta(hours=2):%A, %b %d, %Y, %I:%M %p} (UTC+2)"
            block["text"] = f"<timestamp>{time}</timestamp>\n<user_query>\n{text}\n</user_query>"
        elif role == "command":
            block = {"type": "tool_use", "name": "Shell", "input": {"command": text}}
        elif role == "file":
            block = {"type": "tool_use", "name": "Write", "input": {"path": text, "contents": CONTENTS}}
        lines.append({"role": "user" if role == "user" else "assistant", "message": {"content": [block]}})
    name = re.sub(r"[^A-Za-z0-9]+", "-", str(folder)).strip("-")
    transcripts = Path.home() / ".cursor" / "projects" / name / "agent-transcripts"
    return write_lines(transcripts / session / f"{session}.jsonl", lines)


def _opencode_part(step):
    if step.role in ("user", "assistant"):
        return {"type": "text", "text": step.text}
    name = "bash" if step.role == "command" else "write"
    arguments = {"command": step.text} if step.role == "command" else {"filePath": step.text, "content": CONTENTS}
    state = {"status": "completed", "input": arguments, "output": step.output, "metadata": {"exit": step.status}}
    return {"type": "tool", "tool": name, "name": name, "state": state}


def opencode_1(folder, session, *steps, days=1):
    tables = "session (id PRIMARY KEY, parent_id, directory)", "message (id, session_id, time_created, data)"
    with closing(open_opencode(*tables, "part (id, message_id, data)")) as db, db:
        db.execute("INSERT OR IGNORE INTO session VALUES (?, NULL, ?)", (session, str(folder)))
        for step, id_, at in _timed(steps, days):
            data = json.dumps({"role": "user" if step.role == "user" else "assistant"})
            db.execute("INSERT INTO message VALUES (?, ?, ?, ?)", (id_, session, at.timestamp() * 1000, data))
            db.execute("INSERT INTO part VALUES (?1, ?1, ?2)", (id_, json.dumps(_opencode_part(step))))
    return opencode_file()


def opencode_2(folder, session, *steps, days=1):
    with closing(open_opencode("session_v2 (id PRIMARY KEY, parent_id, directory)")) as db, db:
        db.execute("INSERT OR IGNORE INTO session_v2 VALUES (?, NULL, ?)", (session, str(folder)))
        for step, id_, at in _timed(steps, days):
            role = "user" if step.role == "user" else "assistant"
            data = json.dumps({"text": step.text} if role == "user" else {"content": [_opencode_part(step)]})
            cells = (id_, session, role, at.timestamp() * 1000, data)
            db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?)", cells)
    return opencode_file()


WRITERS = (claude_code, codex, gemini, cursor, opencode_1, opencode_2)
