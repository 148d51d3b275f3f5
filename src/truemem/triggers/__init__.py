"""Which tool calls a memory bears on: shell lines, command patterns, and triggers read from a rule's words. Pure."""
