"""Which list is shown and how it is filtered, and the words for that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from truemem.cli.browse.backend import quoted
from truemem.cli.browse.theme import project_name
from truemem.models import Filters, Kind, Status


class Tab(StrEnum):
    MEMORIES = "Memories"
    CANDIDATES = "Candidates"
    NOTES = "Notes"
    CONVERSATIONS = "Conversations"


#: The filters that each list has.
FILTERS = {
    Tab.MEMORIES: ("project", "kind", "status"),
    Tab.CANDIDATES: ("project", "kind"),
    Tab.NOTES: (),
    Tab.CONVERSATIONS: ("project",),
}

_EMPTY = {
    Tab.MEMORIES: "Nothing is remembered here yet.\n\n"
    "Tell your agent “Remember that we deploy on Fridays”, or run `truemem remember`.",
    Tab.CANDIDATES: "No candidates are waiting.\n\n"
    "When truemem is unsure whether to keep something that you said, it waits here for you to accept or reject.",
    Tab.NOTES: "There are no notes yet.\n\nAsk your agent to write one, or run `truemem notes write`.",
    Tab.CONVERSATIONS: "The archive has no conversations from this project.",
}


@dataclass(frozen=True, slots=True)
class View:
    tab: Tab
    chosen: Filters
    #: The key of the project that the browser was opened in.
    here: str | None = None

    @property
    def shown(self) -> Filters:
        """What is chosen, as this list takes it. No conversation is global, so this project stands in for that."""
        if self.tab is Tab.CONVERSATIONS and not (self.chosen.project or self.chosen.everywhere):
            return replace(self.chosen, project=self.here)
        return self.chosen

    @property
    def filters(self) -> Filters:
        return replace(self.chosen, statuses=(Status.CANDIDATE,)) if self.tab is Tab.CANDIDATES else self.shown

    def label(self, name: str) -> str:
        if name == "project":
            return "all" if self.chosen.everywhere else project_name(self.shown.project)
        return (self.chosen.kind if name == "kind" else ", ".join(self.chosen.statuses)) or "any"

    def options(self, name: str, projects: Sequence[str]) -> list[tuple[str, Filters]]:
        """What one filter can be set to."""
        chosen = self.chosen
        if name == "kind":
            return [(kind or "any", replace(chosen, kind=kind)) for kind in (None, *Kind)]
        if name == "status":
            each = [(status.value, replace(chosen, statuses=(status,))) for status in Status]
            return [("any", replace(chosen, statuses=())), *each]
        keys = dict.fromkeys(filter(None, [*projects, self.shown.project]))
        options = [("all projects", replace(chosen, project=None, everywhere=True))]
        if self.tab is not Tab.CONVERSATIONS:
            options.append(("global memories only", replace(chosen, project=None, everywhere=False)))
        options += [(f"{project_name(key)} ({key})", replace(chosen, project=key, everywhere=False)) for key in keys]
        return options

    def why_empty(self) -> str:
        """Say why the list is empty, and what to try next."""
        chosen, names = self.chosen, FILTERS[self.tab]
        by_kind = "kind" in names and chosen.kind is not None
        by_status = "status" in names and bool(chosen.statuses)
        by_project = "project" in names and not chosen.everywhere
        hints = {
            "Only whole words are found.": self.tab is Tab.CONVERSATIONS and bool(chosen.query.strip()),
            "P shows other projects.": by_project,
            "K shows other kinds.": by_kind,
            "S shows other statuses.": by_status,
        }
        wider = [hint for hint, applies in hints.items() if applies]
        if chosen.query.strip():
            return "\n".join([f"Nothing matches {quoted(chosen.query)}.\n", "Esc clears the search.", *wider])
        if by_kind or (by_status and chosen.statuses != (Status.ACTIVE,)):
            return "\n".join(["Nothing passes these filters.\n", *wider])
        return "\n".join([f"{_EMPTY[self.tab]}\n", *wider]).strip()
