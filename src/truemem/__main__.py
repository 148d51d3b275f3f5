"""The `truemem` command. A host waits for the bridge and for hooks, so they start without the rest."""

import os
import sys


def main() -> None:
    # NumPy would otherwise start a thread for each core, which costs more than our small sums gain.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    words = sys.argv[1:]
    wants_help = "--help" in words or "-h" in words
    if words[:1] == ["bridge"] and not wants_help:
        from truemem.hosts.opencode import bridge

        bridge.main()
    elif words[:1] == ["hook"] and not wants_help:
        from truemem.hosts import quick_hook

        quick_hook.main(words[1:])
    else:
        from truemem.cli.main import cli

        cli(prog_name="truemem")


if __name__ == "__main__":
    main()
