"""OpenCode 1 and 2: the plugin and its installer, the bridge that serves it, and the history reader."""
