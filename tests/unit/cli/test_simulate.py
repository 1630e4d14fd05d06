"""`windlass simulate` on traces small enough to work out by hand."""

import gzip
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from windlass.cli.main import app

EXAMPLES = Path(__file__).parents[3] / "examples"
POLICY = "{apiVersion: windlass.dev/v1, kind: SchedulingPolicy, metadata: {name: default}, spec: %s}"


def swf(*jobs, header="; MaxProcs: 4\n"):
    """Each job is (submitted, run time, CPUs, estimate)."""
    return header + "".join(
        f"1 {at} 0 {run} {cpus} -1 -1 -1 {guess} -1 1 1 1 -1 1 -1 -1 -1\n" for at, run, cpus, guess in jobs
    )


# The third job can backfill only if it is known to be short; the fourth always can.
TRACE = swf((0, 100, 2, 100), (0, 100, 4, 100), (0, 50, 1, 500), (0, 5, 1, 20))


def simulate(*arguments, trace=TRACE):
    return CliRunner().invoke(app, ["simulate", "-", *map(str, arguments)], input=trace)


def figures(*arguments, **keywords):
    return json.loads(simulate("-o", "json", *arguments, **keywords).stdout)


def test_the_figures():
    assert figures() == {
        "jobs": 4,
        "meanWaitSeconds": 75,
        "meanBoundedSlowdown": (1 + 2 + 5 + 1) / 4,
        "utilization": 655 / 1000,
        "p95WaitSeconds": 200,
        "maxWaitSeconds": 200,
        "cpus": 4,
        "backfilledJobs": 1,
        "preemptions": 0,
        "refusedJobs": {},
        "neverStartedJobs": 0,
        "skippedRecords": 0,
        "jobsCutToEstimate": 0,
        "jobsWithoutEstimate": 0,
    }


@pytest.mark.parametrize(
    ("flags", "wait"), [("--backfill none", 125), ("--perfect-estimates", 25), ("--cpus 8", 0), ("--depth 2", 75)]
)
def test_flags(flags, wait):
    assert figures(*flags.split())["meanWaitSeconds"] == wait


def test_flags_override_the_policy(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(POLICY % "{backfill: {mode: None}}")
    assert [figures("-f", path, *more)["meanWaitSeconds"] for more in ([], ["--backfill", "easy"])] == [125, 75]
    assert "spec.backfill.depth has no effect" in simulate("-f", path, "--depth", 2).stderr


def test_odd_records_are_reported():
    trace = swf((0, 100, 4, 10), (0, 0, 4, -1), (0, 5, 9, 5), (0, -1, 1, 5))
    assert [
        " ".join(line.split()) for line in simulate(trace=gzip.compress(trace.encode())).stdout.splitlines()[-6:]
    ] == [
        "Longest wait 10s",
        "Backfilled jobs 0",
        "Jobs refused: NeverFits 1",
        "Jobs cut to their estimate 1",
        "Jobs with no estimate 1",
        "Unusable records 1",
    ]


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        (swf((0, 1, 1, 1), header=""), "give the machine's size with --cpus"),
        (swf((0, 1, 9, 1)), "no job of the trace ran; the first refusal: spec.resources: 9 CPUs can never fit"),
        ("hello", "standard input:1: an SWF record has 18 fields"),
    ],
)
def test_errors(trace, message):
    result = simulate(trace=trace)
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr


def test_a_missing_file():
    result = CliRunner().invoke(app, ["simulate", "missing.swf"])
    assert (result.exit_code, result.stderr) == (2, "error: missing.swf: No such file or directory\n")


@pytest.mark.parametrize("path", sorted((EXAMPLES / "policies").iterdir()), ids=lambda path: path.name)
def test_the_shipped_policies_run_without_a_warning(path):
    result = simulate("-f", path, "-o", "json")
    assert (result.stderr, json.loads(result.stdout)["jobs"]) == ("", 4)
