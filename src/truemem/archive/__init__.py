"""The archive: a searchable record of past conversations, from every host."""
