"""Having a language model turn what the user typed into memories, and tidy those that there are."""
