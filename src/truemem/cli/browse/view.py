"""Which list is shown and how it is filtered, and the words for that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from truemem.cli.browse.look import project_name
from truemem.cli.browse.steering import quoted
from truemem.flows.catalogue import Filters
from truemem.models import Kind, Status


class Tab(StrEnum):
    MEMORIES = "Memories"
    CANDIDATES = "Candidates"
    NOTES = "Notes"


#: The filters that each list has.
FILTERS = {Tab.MEMORIES: ("project", "kind", "status"), Tab.CANDIDATES: ("project", "kind"), Tab.NOTES: ()}

_EMPTY = {
    Tab.MEMORIES: "Nothing is remembered here yet.\n\n"
    "Tell your agent “Remember that we deploy on Fridays”, or run `truemem remember`.",
    Tab.CANDIDATES: "No candidates are waiting.\n\n"
    "When truemem is unsure whether to keep something that you said, it waits here for you to accept or reject.",
    Tab.NOTES: "There are no notes yet.\n\nAsk your agent to write one, or run `truemem notes write`.",
}


@dataclass(frozen=True, slots=True)
class View:
    tab: Tab
    chosen: Filters

    @property
    def filters(self) -> Filters:
        return replace(self.chosen, status=Status.CANDIDATE) if self.tab is Tab.CANDIDATES else self.chosen

    def label(self, name: str) -> str:
        if name == "project":
            return "all" if self.chosen.everywhere else project_name(self.chosen.project)
        return (self.chosen.kind if name == "kind" else self.chosen.status) or "any"

    def options(self, name: str, projects: Sequence[str]) -> list[tuple[str, Filters]]:
        """What one filter can be set to."""
        chosen = self.chosen
        if name == "kind":
            return [(kind or "any", replace(chosen, kind=kind)) for kind in (None, *Kind)]
        if name == "status":
            return [(status or "any", replace(chosen, status=status)) for status in (None, *Status)]
        keys = dict.fromkeys(filter(None, [*projects, chosen.project]))
        return [
            ("all projects", replace(chosen, project=None, everywhere=True)),
            ("global memories only", replace(chosen, project=None, everywhere=False)),
            *((f"{project_name(key)} ({key})", replace(chosen, project=key, everywhere=False)) for key in keys),
        ]

    def why_empty(self) -> str:
        """With what to try next."""
        chosen, names = self.chosen, FILTERS[self.tab]
        by_kind = "kind" in names and chosen.kind is not None
        by_status = "status" in names and chosen.status is not None
        elsewhere = ["P shows other projects."] * ("project" in names and not chosen.everywhere)
        wider = [*elsewhere, *["K shows other kinds."] * by_kind, *["S shows other statuses."] * by_status]
        if chosen.query.strip():
            return "\n".join([f"Nothing matches {quoted(chosen.query)}.\n", "Esc clears the search.", *wider])
        if by_kind or (by_status and chosen.status is not Status.ACTIVE):
            return "\n".join(["Nothing passes these filters.\n", *wider])
        return "\n".join([f"{_EMPTY[self.tab]}\n", *wider]).strip()
