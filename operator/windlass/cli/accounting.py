"""`windlass accounting`: Torque's accounting log, for the reporting tools that a site already has."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from windlass.cli.console import fail, say
from windlass.pbs.accounting import catch_up, follow, open_log
from windlass.pbs.server import Server
from windlass.terminal import warn


def accounting(
    directory: Annotated[Path, typer.Option("--dir", help="Where the daily files are.", show_default=False)],
    keep_following: Annotated[
        bool, typer.Option("--follow", help="Keep running, and log changes as they happen.")
    ] = False,
) -> None:
    """Write Torque accounting records for every job. Records that the files already hold are not repeated."""
    server = Server.connect(warn)
    try:
        with open_log(directory) as log:
            count, version = catch_up(server, log)
            say(f"{count} new record{'s' * (count != 1)} in {directory}")
            sys.stdout.flush()
            if keep_following:
                follow(server, log, version, warn)
    except BlockingIOError:
        fail(f"another `windlass accounting` is writing to {directory}")
    except BrokenPipeError:
        raise
    except OSError as error:
        fail(f"cannot write to {directory}: {error.strerror}")
