"""The Standard Workload Format of the Parallel Workloads Archive: a header of comments, then one job a line."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

MOST_JOBS = 5_000_000
LONGEST_LINE = 10_000
_COLUMNS = 18
_LARGEST_VALUE = 1e10
# With any separators in the number, so that "1,024" is refused and not read as 1.
_HEADER = re.compile(r"\s*(MaxProcs|MaxNodes|UnixStartTime)\s*:\s*([0-9]+(?:[,.'\s][0-9]+)*)", re.IGNORECASE)


class TraceError(ValueError):
    """A trace that cannot be replayed. The message says where and why."""


class TraceJob(NamedTuple):
    submitted: float
    run_time: float
    cpus: int
    estimate: float | None
    user: int
    group: int
    queue: int


class Trace(NamedTuple):
    jobs: list[TraceJob]
    cpus: int | None  # The header's machine.
    start: float  # The Unix time of second 0.
    unusable: int  # Records with no submit time, run time or processors, such as cancelled jobs.


def _numbers(line: str, where: str) -> list[float]:
    fields = line.split()
    if len(fields) != _COLUMNS:
        raise TraceError(
            f"{where}: an SWF record has {_COLUMNS} fields separated by spaces, but this has {len(fields)}: "
            f"{line.strip()[:40]!r}"
        )
    numbers = []
    for column, text in enumerate(fields, 1):
        try:
            numbers.append(float(text))
        except ValueError:
            numbers.append(math.nan)
        if not abs(numbers[-1]) <= _LARGEST_VALUE:
            raise TraceError(f'{where}: field {column} is "{text[:30]}", which is not a number below 1e10')
    return numbers


def read_file(file: io.BufferedReader, source: str) -> Trace:
    """Plain or gzipped, as the archive serves it. Only comments hold anything but ASCII."""
    try:
        data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        with io.TextIOWrapper(data, "utf-8-sig", errors="replace") as text:
            return read_trace(iter(partial(text.readline, LONGEST_LINE + 1), ""), source)
    except (OSError, EOFError, zlib.error) as error:
        raise TraceError(f"{source}: cannot be read: {error}") from None


def read_trace(lines: Iterable[str], source: str) -> Trace:
    header: dict[str, int] = {}
    jobs: list[TraceJob] = []
    unusable = 0
    for number, line in enumerate(lines, 1):
        if len(line) > LONGEST_LINE:
            raise TraceError(f"{source}:{number}: the line is over the limit of {LONGEST_LINE:,} characters")
        if "\0" in line:
            raise TraceError(f"{source}:{number}: this is not plain text: save the trace as ASCII or UTF-8")
        record, _, comment = line.partition(";")
        if not record.strip():
            if entry := _HEADER.match(comment):
                if not re.fullmatch(r"[0-9]{1,10}", entry[2]):
                    raise TraceError(f'{source}:{number}: {entry[1]} is "{entry[2][:30]}": write up to 10 plain digits')
                header.setdefault(entry[1].lower(), int(entry[2]))
            continue
        f = _numbers(record, f"{source}:{number}")
        submitted, run_time, cpus = f[1], f[3], int(f[7] if f[7] > 0 else f[4])
        if submitted < 0 or run_time < 0 or cpus < 1:
            unusable += 1
        elif len(jobs) == MOST_JOBS:
            raise TraceError(f"{source}:{number}: the trace is over the limit of {MOST_JOBS:,} jobs")
        else:
            jobs.append(
                TraceJob(submitted, run_time, cpus, f[8] if f[8] > 0 else None, int(f[11]), int(f[12]), int(f[14]))
            )
    if not jobs:
        raise TraceError(f"{source}: there is no job with a submit time, a run time and processors")
    jobs.sort(key=lambda job: job.submitted)
    return Trace(jobs, header.get("maxprocs") or header.get("maxnodes"), header.get("unixstarttime", 0), unusable)
