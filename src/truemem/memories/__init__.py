"""Memories: observing, saving, editing and querying them, their history and their strength."""
