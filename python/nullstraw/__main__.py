"""The command line as a process of its own."""

import atexit
import gc

from .cli.main import main


def run() -> None:
    # The libraries' imports make many objects and no garbage. Searching them for cycles, then and
    # at the exit, would take a fifth of a command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main(prog_name="nullstraw")


if __name__ == "__main__":
    run()
