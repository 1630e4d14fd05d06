"""Each stated limit: what is at it is taken, and what is past it is refused at once, within a cap on memory."""

import resource
import time

import pytest

from tests.chaos.incarnation import MEMORY_CAP
from tests.support.windlass import lasts, refusal
from windlass.api.job import Job

# Generous, for a busy machine. Admission itself must answer within the webhook's ten seconds.
QUICK_SECONDS = 30


def env(count, size=1):
    return [{"name": f"V{number}", "value": "x" * size} for number in range(count)]


# The spec for a size, the limit, and a size far past it.
JOB_LIMITS = {
    "script": (lambda n: {"script": "x" * n}, 128_000, 130_000),
    "array": (lambda n: {"array": {"indices": f"1-{n}"}}, 100_000, 999_999_999),
    "chunks": (lambda n: {"resources": {"chunks": [{}] * n, "placement": "Free"}}, 256, 100_000),
    "dependencies": (lambda n: {"dependsOn": [{"job": "first"}] * n}, 1_000, 40_000),
    "variables": (lambda n: {"env": env(n)}, 2_000, 20_000),
    "arguments": (lambda n: {"args": ["x"] * n}, 4_096, 100_000),
}


@pytest.mark.parametrize("what", JOB_LIMITS)
def test_a_limit_on_a_job(rig, what):
    spec, limit, far_past = JOB_LIMITS[what]
    rig.apply("NodePool", cpusPerNode=64)
    rig.submit("first", hold=True)
    rig.submit("at", hold=True, **spec(limit))
    rig.wait("at", "Held")
    for size in (limit + 1, far_past):
        assert f"over the limit of {limit:,}" in refusal(lambda size=size: rig.submit("past", **spec(size)))
    assert (rig.operator.crashes, sorted(rig.jobs())) == ([], ["at", "first"])


@pytest.mark.quick
def test_the_largest_job_runs_and_can_be_cancelled_and_deleted(rig):
    """An update's review holds the job twice."""
    rig.submit("large", script="x" * 128_000, env=[*env(6, 100_000), *lasts()])
    rig.wait("large", "Running")
    rig.change("large", cancel=True)
    rig.wait("large", "Cancelled")
    grown = {"metadata": {"labels": {f"label-{number}": "x" * 60 for number in range(5_000)}}}
    assert "over the limit of 1,000,000" in refusal(lambda: rig.admin.patch(Job.path("large", "default"), grown))
    for count in (10, 28):
        assert "over the limit of 1,000,000" in refusal(lambda n=count: rig.submit("past", env=env(n, 100_000)))
    rig.verify()


def test_an_absurd_request_is_refused_without_being_laid_out(rig):
    for resources in ({"nodes": 10**9}, {"cpus": 10**9}, {"chunks": [{"nodes": 10**9}] * 256, "placement": "Free"}):
        assert "can never fit" in refusal(lambda r=resources: rig.submit("past", resources=r))
    assert rig.operator.crashes == []


def test_queues_nest_16_deep_and_route_over_10_hops(rig):
    for depth in range(1, 17):
        rig.apply("Queue", f"level{depth}", parent=f"level{depth - 1}" if depth > 1 else None)
    rig.submit("deep", queue="level16")
    rig.wait("deep", "Succeeded")
    rig.apply("Queue", "level17", parent="level16")
    assert "deeper than the limit of 16" in refusal(lambda: rig.submit("past", queue="level17"))

    for hops in range(1, 12):
        rig.apply("Queue", f"hops{hops}", routeTo=[f"hops{hops - 1}" if hops > 1 else "default"])
    rig.submit("far", queue="hops10")
    rig.wait("far", "Succeeded")
    assert "longer than 10 hops" in refusal(lambda: rig.submit("past", queue="hops11"))


def test_host_ranges_are_matched_without_being_expanded(rig):
    widest = "-".join(["[0-999999999]"] * 4)
    rig.apply("Queue", "hosts", submit={"hosts": [f"n{widest}"]})
    rig.submit("in", by=rig.user("ann", host="n1-22-333-999999999"), queue="hosts", hold=True)
    assert "at most 4 of" in refusal(lambda: rig.apply("Queue", "past", submit={"hosts": [f"n{widest}*"]}))
    many = [f"n{number}" for number in range(10_001)]
    assert "at most 10000 items" in refusal(lambda: rig.apply("Queue", "past", submit={"hosts": many}))


def endless(_):
    return "/dev/zero"


def holding(text):
    def write(path):
        path.write_text(text)
        return path

    return write


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
FILE_LIMITS = {
    "manifests": (["windlass", "lint", "-f"], endless, "over the limit of 64 MiB"),
    "aliases in YAML": (["windlass", "lint", "-f"], holding(ALIASES), "too many values"),
    "nesting in YAML": (["windlass", "lint", "-f"], holding("[" * 10**6), "nesting depth"),
    "qmgr": (["windlass", "import", "--qmgr"], endless, "over the limit of 4 MiB"),
    "nodes": (["windlass", "import", "--nodes"], endless, "over the limit of 4 MiB"),
    "maui.cfg": (["windlass", "import", "--maui"], endless, "over the limit of 4 MiB"),
    "capacity-scheduler.xml": (["windlass", "import", "--yarn"], endless, "over the limit of 4 MiB"),
    "trace": (["windlass", "simulate"], endless, "over the limit of 10,000 characters"),
    "script": (["qsub", "--dry-run"], endless, "128,000"),
}


@pytest.mark.parametrize("what", FILE_LIMITS)
def test_a_limit_on_an_input_file(simulated_rig, tmp_path, what):
    command, source, words = FILE_LIMITS[what]
    began = time.monotonic()
    done = simulated_rig.run(
        *command,
        source(tmp_path / "input"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
    )
    assert done.returncode > 0 and words in done.stderr and "Traceback" not in done.stderr, done
    assert time.monotonic() < began + QUICK_SECONDS
