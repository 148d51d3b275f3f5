"""The team's file: a Markdown list of memories in a repository. A hook imports this module, so it imports nothing."""

#: From the top of the checkout.
TEAM_FILE = ".truemem/memory.md"
#: How the id of an item ends. That of a stored memory never does.
ID_SUFFIX = "-team"
