"""Which project a folder belongs to, through worktrees, clones, moves and renames."""
