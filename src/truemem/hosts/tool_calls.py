"""What a tool event of Gemini CLI or Cursor is about. Every tool call waits for this, so it imports next to nothing."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: Cursor names an MCP tool without its server, so ours are known by these names.
OUR_TOOLS = (
    "remember",
    "search_memory",
    "forget_memory",
    "read_memory",
    "write_memory",
    "remove_memory",
    "pin_memory",
    "repair_memory",
)


class HostTools:
    """A host's names for its tools, and for the events around a call."""

    def __init__(self, *, before: str, after: str, shell: str, reads: str, writes: str, fetches: str, mcp: str) -> None:
        self.before, self.after = before.split(), after.split()
        self.shell = shell
        self.reads, self.writes, self.fetches = reads.split(), writes.split(), fetches.split()
        #: How the name of an MCP server's tool begins.
        self.mcp = mcp


HOST_TOOLS = {
    "gemini": HostTools(
        before="BeforeTool",
        after="AfterTool",
        shell="run_shell_command",
        reads="read_file",
        writes="write_file replace",
        fetches="web_fetch google_web_search read_mcp_resource",
        mcp="mcp_",
    ),
    "cursor": HostTools(
        before="preToolUse beforeShellExecution",
        after="postToolUse postToolUseFailure",
        shell="Shell",
        reads="Read",
        writes="Write Delete",
        fetches="Fetch WebFetch WebSearch FetchMcpResource",
        mcp="MCP:",
    ),
}


class HookedCall:
    """A tool call that is about to run, or is over."""

    def __init__(self, host: str, payload: dict[str, Any]) -> None:
        tools = HOST_TOOLS[host]
        name, arguments = text_at(payload, "tool_name"), payload.get("tool_input")
        if payload["hook_event_name"] == "beforeShellExecution":
            name, arguments = tools.shell, payload
        self.arguments: dict[str, Any] = arguments if isinstance(arguments, dict) else {}
        self.is_over = payload["hook_event_name"] in tools.after
        self.command = text_at(arguments, "command") if name == tools.shell else ""
        self.writes = name in tools.writes
        file = text_at(arguments, "file_path") if self.writes or name in tools.reads else ""
        self.path = file and os.path.join(folder_of(payload), file)
        #: What a shell line printed, if it seems to have failed.
        self.failure = _failure(payload) if self.command and self.is_over else ""
        #: Its name in our MCP server, if it is one of ours.
        self.our_tool = _our_tool(host, name)
        self.fetches = name in tools.fetches or (name.startswith(tools.mcp) and not self.our_tool)

    @property
    def needs_advice(self) -> bool:
        """Whether this event is the one at which the call is matched. A read is never held, so it has only one hook."""
        if self.command or self.writes:
            return not self.is_over
        return bool(self.path) and self.is_over

    @property
    def needs_noting(self) -> bool:
        """Whether the store must learn of this event, even if there is nothing to say."""
        return bool(self.command) if self.is_over else self.fetches


def hooked_call(host: str, payload: dict[str, Any]) -> HookedCall | None:
    tools = HOST_TOOLS[host]
    return HookedCall(host, payload) if payload.get("hook_event_name") in (*tools.before, *tools.after) else None


def session_of(payload: dict[str, Any]) -> str:
    return text_at(payload, "conversation_id") or text_at(payload, "session_id")


def folder_of(payload: dict[str, Any]) -> str:
    """The conversation's folder. Cursor's `cwd` is that of one command, and a window may have no folder at all."""
    roots = payload.get("workspace_roots")
    if not isinstance(roots, list):
        return text_at(payload, "cwd")
    root = str(roots[0]) if roots else os.path.expanduser("~")
    # On Windows it is written as in a URL: /c:/shop.
    return root[1:] if os.name == "nt" and root[2:3] == ":" else root


def text_at(table: object, key: str) -> str:
    value = table.get(key) if isinstance(table, dict) else None
    # JavaScript can send half of a surrogate pair, which is not text.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def _failure(payload: dict[str, Any]) -> str:
    """Gemini CLI names the exit status only of a failure. Cursor has an event for one, or gives the result as JSON."""
    result, as_json = text_at(payload.get("tool_response"), "llmContent"), text_at(payload, "tool_output")
    if "\nExit Code: " in result:
        return result.partition("Output: ")[2]
    if '"exitCode"' in as_json and '"exitCode":0' not in as_json.replace(" ", ""):
        import json

        try:
            return "\n".join(text_at(json.loads(as_json), name) for name in ("output", "stdout", "stderr"))
        except (ValueError, RecursionError):
            return ""
    return text_at(payload, "error_message")


def _our_tool(host: str, name: str) -> str:
    prefix = "mcp_truemem_" if host == "gemini" else HOST_TOOLS[host].mcp
    tool = name.removeprefix(prefix)
    return tool if name.startswith(prefix) and tool in OUR_TOOLS else ""
