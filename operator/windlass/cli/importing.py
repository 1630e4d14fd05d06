"""`windlass import`: manifests on stdout, and the report on stderr."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from windlass.cli.console import fail
from windlass.importers.source import LARGEST_FILE, Source
from windlass.policy.refusal import counted
from windlass.terminal import printable

# Lists, so that an option given twice is refused. Otherwise the first file would be dropped without a word.
Paths = list[Path] | None


def _source(option: str, paths: Paths) -> Source | None:
    if not paths:
        return None
    if len(paths) > 1:
        fail(f"{option} takes one file: join them into one")
    try:
        with sys.stdin.buffer if str(paths[0]) == "-" else paths[0].open("rb") as file:
            return Source("stdin" if str(paths[0]) == "-" else str(paths[0]), file.read(LARGEST_FILE + 1))
    except OSError as error:
        fail(f"{paths[0]}: {error.strerror}")


def import_(
    context: typer.Context,
    qmgr: Annotated[Paths, typer.Option(metavar="FILE", help="The output of qmgr -c 'print server'.")] = None,
    nodes: Annotated[Paths, typer.Option(metavar="FILE", help="Torque's server_priv/nodes.")] = None,
    maui: Annotated[Paths, typer.Option(metavar="FILE", help="maui.cfg.")] = None,
    yarn: Annotated[Paths, typer.Option(metavar="FILE", help="YARN's capacity-scheduler.xml.")] = None,
    server_host: Annotated[
        str | None, typer.Option(metavar="HOST", help="The host of pbs_server, from which Torque always took jobs.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Write no manifests, and exit with 1, if a setting is unsupported.")
    ] = False,
) -> None:
    """Turn Torque, PBS Pro, Maui or YARN configuration into manifests.

    The manifests go to stdout, and a report on every setting to stderr. Give all of a site's files in one run.
    One FILE may be "-", for standard input.
    """
    from windlass.importers.run import import_site  # Here, so that other commands start without it.

    given = [str(path) for paths in (qmgr, nodes, maui, yarn) for path in paths or ()]
    if not given:
        fail("give at least one of --qmgr, --nodes, --maui and --yarn")
    if given.count("-") > 1:
        fail("only one file can be read from standard input")
    # Nearly all that an import makes lives to its end. On a large one the collector would take a third of the time.
    gc.disable()
    context.call_on_close(gc.enable)
    imported = import_site(
        qmgr=_source("--qmgr", qmgr),
        nodes=_source("--nodes", nodes),
        maui=_source("--maui", maui),
        yarn=_source("--yarn", yarn),
        server_host=server_host,
    )
    refused = imported.report.unsupported if strict else []
    if not refused:
        # Manifests are UTF-8 whatever the locale.
        sys.stdout.buffer.write(imported.manifests().encode())
        sys.stdout.flush()
    for line in imported.report.lines():
        print(printable(line), file=sys.stderr)
    if refused:
        print(f"error: --strict: {counted(len(refused), 'setting')} unsupported; no manifests written", file=sys.stderr)
        raise typer.Exit(1)
