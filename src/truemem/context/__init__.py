"""One conversation: what it is sent, when, and in which words."""
