"""The checker can fail: with one safeguard taken out of the operator, it reports the matching invariant."""

import pytest

from tests.support.managed import pod
from tests.support.waiting import wait_for
from tests.support.windlass import PODS, lasts
from windlass.api.usage import UsageRecord


def lose_a_worker(rig):
    rig.apply("SchedulingPolicy", execution={"killDelay": 1})
    rig.submit("gang", resources={"nodes": 2}, rerunnable=False, env=lasts())
    rig.wait("gang", "Running")
    rig.admin.delete(f"{PODS}/{rig.pods('gang')[1]['metadata']['name']}")


def run_a_pack(rig):
    rig.submit("packed", array={"indices": "1-3", "membersPerPod": 3}, env=lasts(0))
    rig.wait("packed", "Succeeded")


def restart_with_a_waiting_job(rig):
    rig.apply("Queue", started=False)
    rig.submit("waiting")
    rig.wait("waiting", "Queued")
    rig.operator.restart()
    rig.apply("Queue", started=True)


def restart_with_a_full_cluster(rig):
    rig.submit("first", resources={"cpus": 32}, env=lasts())
    rig.wait("first", "Running")
    rig.operator.restart()
    rig.submit("second", resources={"cpus": 32})
    wait_for(lambda: (now := rig.status("second")).get("attempt") or now.get("reason") == "Resources", "a verdict")
    rig.change("first", cancel=True)


def run_a_gang(rig):
    rig.submit("gang", resources={"nodes": 2})
    rig.wait("gang", "Succeeded")


def make_a_gated_pod(rig):
    rig.team.create(pod("lone", seconds=1))


def release_a_gated_pod(rig):
    make_a_gated_pod(rig)
    rig.team.in_phase("lone", "Succeeded")


def restart_between_two_jobs(rig):
    rig.submit("first", resources={"ppn": 8}, env=lasts(8))
    rig.wait("first", "Succeeded")
    wait_for(lambda: list(rig.admin.list(UsageRecord.path())), "a checkpoint")
    rig.operator.restart()
    rig.submit("second")
    rig.wait("second", "Succeeded")


CASES = {
    "a new leader overlooks waiting jobs": (restart_with_a_waiting_job, "ends"),
    "a released command counts as never run": (lose_a_worker, "once"),
    "a pack gives back members that it has run": (run_a_pack, "member"),
    "a new leader does not count running jobs": (restart_with_a_full_cluster, "capacity"),
    "a lost pod goes unnoticed": (lose_a_worker, "gang"),
    "a Service is never deleted": (run_a_gang, "orphan"),
    "a gated pod is overlooked": (make_a_gated_pod, "gate"),
    "a pod is released with no node": (release_a_gated_pod, "gate"),
    "a new leader counts ids from one": (restart_between_two_jobs, "id"),
    "a new leader ignores the checkpoint": (restart_between_two_jobs, "usage"),
}
QUICK = ("a new leader does not count running jobs",)


@pytest.mark.parametrize("sabotage", [pytest.param(s, marks=[pytest.mark.quick] * (s in QUICK)) for s in CASES])
def test_the_checker_notices(rig, sabotage):
    scenario, invariant = CASES[sabotage]
    rig.operator.sabotage = sabotage
    rig.operator.restart()
    scenario(rig)
    # Only the cases that can come to rest are given long to do so.
    patience = 60 if invariant in ("id", "usage") else 0 if invariant in ("once", "member", "capacity") else 10
    found = wait_for(lambda: [v for v in rig.violations(patience) if v.invariant == invariant], "a violation")
    print(found[0].detail)


@pytest.mark.parametrize("scenario", dict.fromkeys(scenario for scenario, _ in CASES.values()))
def test_with_every_safeguard_the_same_scenario_passes(rig, scenario):
    scenario(rig)
    rig.verify()
