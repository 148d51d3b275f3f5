"""The `truemem` command. A host waits for the bridge and for hooks, so they start without the rest."""

import os
import sys

from truemem.cli import streams


def main() -> None:
    # NumPy would otherwise start a thread for each core, which costs more than our small sums gain.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    streams.stand_in_for_closed_streams()
    try:
        _run(sys.argv[1:])
    except OSError as error:
        # What the commands do not report themselves, such as help that cannot be printed.
        streams.complain(f"Error: {error.strerror or error}")
        sys.exit(1)
    finally:
        streams.drop_unwritten_output()


def _run(words: list[str]) -> None:
    wants_help = "--help" in words or "-h" in words
    if words[:1] == ["bridge"] and not wants_help:
        from truemem.hosts.opencode import bridge

        streams.require_open_streams()
        bridge.main()
    elif words[:1] == ["hook"] and not wants_help:
        from truemem.hosts import quick_hook

        quick_hook.main(words[1:])
    else:
        from truemem.cli.main import cli

        streams.refuse_output_if_unread()
        cli(prog_name="truemem")


if __name__ == "__main__":
    main()
