"""Backfill, preemption and reservations on real nodes of two slots."""

import itertools
import time

import pytest

from tests.support.waiting import wait_for
from tests.support.windlass import refusal
from windlass.api.units import format_time, parse_time


@pytest.mark.slow
def test_a_wide_job_behind_a_stream_of_small_ones_starts_by_its_first_estimate(real):
    real.apply("NodePool", cpusPerNode=1)
    real.apply("SchedulingPolicy", execution={"killDelay": 2})
    real.submit("first", script="sleep 20", walltime=25)
    real.wait("first", "Running")
    real.submit("wide", resources={"nodes": 4}, walltime=60)
    estimate = wait_for(lambda: real.status("wide").get("estimatedStart"), "an estimate")
    real.submit("long", walltime="1h")
    numbers = itertools.count()

    def wide_has_started():
        jobs = real.jobs()
        phases = [job.get("status", {}).get("phase") for name, job in jobs.items() if name.startswith("small")]
        if sum(phase != "Succeeded" for phase in phases) < 5:
            real.submit(f"small-{next(numbers)}", script="sleep 1", walltime=8)
        return jobs["wide"]["status"].get("startTime")

    assert wait_for(wide_has_started, "the wide job to start") <= estimate
    statuses = {name: job.get("status", {}) for name, job in real.jobs().items()}
    ahead = {name for name, s in statuses.items() if s.get("scheduledTime", "9") < statuses["wide"]["scheduledTime"]}
    assert len(ahead - {"first"}) >= 3 and "long" not in ahead


def test_a_preemptor_stops_the_fewest_jobs_and_they_run_again(real):
    real.apply("NodePool", cpusPerNode=2)
    real.apply(
        "SchedulingPolicy",
        qos={"low": {"preemptible": True}, "urgent": {"preemptor": True, "priority": 1000}},
        defaultQos="low",
        users={"ann": {"qos": {"allowed": ["urgent"]}}},
        preemption={"gracePeriod": 10},
    )
    script = "trap 'echo saved; exit 0' TERM; echo attempt $WINDLASS_ATTEMPT; sleep 600 & wait"
    for name, resources in {"big": {"nodes": 3, "ppn": 2}, "small-1": {}, "small-2": {}}.items():
        real.submit(name, resources=resources, script=script)
    for name in ("big", "small-1", "small-2"):
        real.wait(name, "Running")
    wait_for(lambda: real.logs("big"), "the job to print")
    assert 'QoS "urgent" is not allowed' in refusal(lambda: real.submit("urgent", qos="urgent"))
    real.submit("urgent", by=real.user("ann"), qos="urgent", resources={"ppn": 2})
    real.wait("urgent", "Queued", "Preempting")
    assert real.json("explain", "urgent")["reason"] == "Preempting"
    real.wait("urgent", "Succeeded")

    assert "(Preempted): it gives way to job" in real.wait("big", "Running")["lastSetback"]
    assert [real.status(name)["attempt"] for name in ("big", "small-1", "small-2")] == [2, 1, 1]
    assert real.run("windlass", "logs", "big", "--attempt=1").stdout == "attempt 1\nsaved\n"


def test_a_reservation_drains_its_nodes_for_those_it_admits(real):
    start = time.time() + 3600
    real.apply("Reservation", "later", nodePools=["default"], start=format_time(start), duration="1h")
    real.apply("Reservation", "class", nodeNames=real.sandbox.nodes[:3], access={"groups": ["students"]})
    real.submit("too-long", walltime="2h")
    real.submit("outsider", walltime="10m", script="echo $WINDLASS_NODE")
    real.submit("pair", walltime="10m", resources={"nodes": 2})
    real.submit("student", by=real.user("sam", ["students"]), reservation="class", walltime="10m")
    real.wait("outsider", "Succeeded")
    assert real.logs("outsider") == "node-4\n"
    assert real.wait("student", "Succeeded")["placement"][0]["node"] != "node-4"
    waiting = real.wait("too-long", "Queued", "Reservation")
    assert "Reservation/later" in waiting["message"] and parse_time(waiting["estimatedStart"]) >= int(start) + 3600
    real.wait("pair", "Queued", "Reservation")
    wait_for(lambda: real.get("Reservation", "class").get("status", {}).get("phase") == "Active", "the phase")

    real.apply("Reservation", "class", end=format_time(time.time() + 3))
    real.wait("pair", "Succeeded")
