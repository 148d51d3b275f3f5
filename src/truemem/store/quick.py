"""Whether any memory may bear on a tool call, for a process that must answer before it could load the rest."""

import os
import sqlite3

#: A longer shell line is let through unread.
MAX_LINE_CHARS = 64 * 1024
#: The revision up to which the table `triggers` is complete.
CURSOR = "coalesce((SELECT value FROM facts WHERE name = 'triggers_revision'), 0)"
_QUERY = (
    f"SELECT EXISTS (SELECT 1 FROM revisions WHERE revision > {CURSOR})"
    " OR EXISTS (SELECT 1 FROM triggers WHERE instr(?, hint))"
)


def searched_text(*parts: str | None) -> str:
    """A call's words as a trigger's hint is looked for in them: without the quoting that a shell would remove."""
    text = " ".join(part for part in parts if part and len(part) <= MAX_LINE_CHARS)
    return text.replace('"', "").replace("'", "").replace("\\", "").encode(errors="replace").decode()


def may_apply(database: str | os.PathLike[str], *, command: str | None = None, path: str | None = None) -> bool:
    """False only if no trigger can match the call. Give `path` in full, or with the conversation's folder."""
    if not os.path.exists(database):  # noqa: PTH110 - pathlib takes longer to import than this takes to run
        return False
    try:
        connection = sqlite3.connect(database, timeout=0.05)
        try:
            # The last connection to close moves the log into the file.
            connection.execute("PRAGMA checkpoint_fullfsync = ON")
            return bool(connection.execute(_QUERY, (searched_text(command, path),)).fetchone()[0])
        finally:
            connection.close()
    except sqlite3.Error:
        return True
