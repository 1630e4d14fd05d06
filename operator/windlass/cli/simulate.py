"""`windlass simulate`: what a policy would have done with a recorded workload."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

import typer
from rich.console import Console
from rich.progress import Progress

from windlass.api.base import Json
from windlass.api.policy import BackfillPolicy
from windlass.api.units import format_duration
from windlass.cli.console import Files, Format, Output, fail, print_json, print_table, printable
from windlass.cli.files import Manifests, read_manifests
from windlass.policy.lint import lint
from windlass.simulator import report
from windlass.simulator.swf import Trace, TraceError, read_file


class Mode(StrEnum):
    EASY = "easy"
    CONSERVATIVE = "conservative"
    NONE = "none"


class Order(StrEnum):
    ARRIVAL = "arrival"
    SHORTEST_FIRST = "shortest-first"


def simulate(
    trace: Annotated[Path, typer.Argument(help='A trace in the Standard Workload Format, plain or gzipped, or "-".')],
    files: Files = None,
    backfill: Annotated[
        Mode | None, typer.Option(case_sensitive=False, help="In place of the policy's mode. Default: easy.")
    ] = None,
    backfill_order: Annotated[
        Order | None,
        typer.Option(case_sensitive=False, help="How jobs behind the bookings are tried; arrival is by priority."),
    ] = None,
    depth: Annotated[int | None, typer.Option(min=1, max=1000, help="How many blocked jobs get a booking.")] = None,
    cpus: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="The machine's size. Default: the trace's header.")
    ] = None,
    perfect_estimates: Annotated[
        bool, typer.Option("--perfect-estimates", help="Give each job its real run time as walltime.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Replay a workload trace through the scheduler, and report waits, slowdown and utilization."""
    if Path("-") in (files or ()) and trace == Path("-"):
        fail("the trace and the manifests cannot both come from standard input")
    manifests = read_manifests(files) if files else Manifests([], [])
    if cpus and manifests.nodes:
        fail("--cpus has no effect, since the manifests hold Nodes: leave out one or the other")
    try:
        workload = _read(trace)
        site = report.make_site(manifests.objects, manifests.nodes, cpus or workload.cpus)
        chosen = _override(site.policy.backfill, backfill, backfill_order, depth)
        site = site.with_object(site.policy_object.replace(spec=site.policy.replace(backfill=chosen)))
        for finding in lint(site, workload.start):
            print(printable(f"warning: {finding.title}: {finding.message}"), file=sys.stderr)
        with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
            task = bar.add_task("Replaying", total=len(workload.jobs))
            figures = report.simulate(
                workload,
                site,
                chosen,
                perfect_estimates=perfect_estimates,
                progress=None if bar.disable else lambda: bar.advance(task),
            )
    except TraceError as error:
        fail(str(error))
    if output == Format.JSON:
        print_json(figures)
    else:
        print_table(["FIGURE", "VALUE"], _rows(figures))


def _read(path: Path) -> Trace:
    if path == Path("-"):
        return read_file(io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer)), "standard input")
    try:
        with path.open("rb") as file:
            return read_file(file, str(path))
    except OSError as error:
        raise TraceError(f"{path}: {error.strerror}") from None


def _override(policy: BackfillPolicy, mode: Mode | None, order: Order | None, depth: int | None) -> BackfillPolicy:
    if mode and mode.title() != policy.mode:
        # The policy's depth belongs to its own mode: with it, "conservative" could mean a single booking.
        policy = policy.replace(mode=mode.title(), depth=None)
    if order:
        policy = policy.replace(order="Priority" if order == Order.ARRIVAL else "ShortestFirst")
    return policy.replace(depth=depth or policy.depth)


def _rows(figures: Json) -> list[tuple[str, object]]:
    rows: list[tuple[str, object]] = [
        ("Jobs that ran", figures["jobs"]),
        ("CPUs", figures["cpus"]),
        ("Utilization", f"{figures['utilization']:.1%}"),
        ("Mean bounded slowdown", f"{figures['meanBoundedSlowdown']:.2f}"),
        ("Mean wait", format_duration(figures["meanWaitSeconds"])),
        ("95th percentile wait", format_duration(figures["p95WaitSeconds"])),
        ("Longest wait", format_duration(figures["maxWaitSeconds"])),
        ("Backfilled jobs", figures["backfilledJobs"]),
    ]
    exceptions = [
        ("Preemptions", figures["preemptions"]),
        *((f"Jobs refused: {reason}", count) for reason, count in figures["refusedJobs"].items()),
        ("Jobs that never started", figures["neverStartedJobs"]),
        ("Jobs cut to their estimate", figures["jobsCutToEstimate"]),
        ("Jobs with no estimate", figures["jobsWithoutEstimate"]),
        ("Unusable records", figures["skippedRecords"]),
    ]
    return rows + [row for row in exceptions if row[1]]
