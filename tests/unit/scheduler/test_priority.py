"""The order in which waiting jobs get their turn."""

import pytest

from tests.support.builders import Cluster, job, nodes, policy, queue, site, starts, user

ANN, BO = user("ann", "a"), user("bo", "b")


def order(*parts, **jobs):
    """On one CPU, which is busy while they arrive a second apart."""
    arrivals = {name: each._replace(time=at) for at, (name, each) in enumerate(jobs.items(), 1)}
    result = starts(site(nodes(1, cpus=1), *parts), blocker=job(by="cy"), **arrivals)
    return " ".join(sorted(jobs, key=result.get))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "ann bo"),
        ({"users": {"bo": {"priority": 1}}}, "bo ann"),
        ({"groups": {"*": {"priority": 5}, "a": {"priority": 1}}}, "bo ann"),
        ({"users": {"bo": {"priority": 1}}, "priority": {"weights": {"credentials": 0}}}, "ann bo"),
        ({"users": {"bo": {"priority": 9}, "ann": {"priority": 5}}, "priority": {"caps": {"user": 5}}}, "ann bo"),
        ({"priority": {"weights": {"walltime": -1}}}, "bo ann"),
        ({"priority": {"weights": {"expansionFactor": 1}, "minimumRunTime": 10}}, "bo ann"),
    ],
)
def test_factors(settings, expected):
    assert order(policy(**settings), ann=job(by=ANN), bo=job(by=BO, walltime=10)) == expected


def test_a_queues_priority_is_inherited():
    queues = [queue(), queue("top", priority=1), queue("fast", parent="top")]
    assert order(queues, slow=job(), fast=job(queue="fast")) == "fast slow"


def test_a_users_own_priority_never_overtakes_another_user():
    assert order(plain=job(), bo=job(by=BO), urgent=job(priority=1000)) == "bo urgent plain"


@pytest.mark.parametrize(("run_time", "expected"), [("Walltime", 50), ("Predicted", 15)])
def test_run_time_is_predicted_from_the_users_last_two_jobs(run_time, expected):
    cluster = Cluster(policy(priority={"runTime": run_time})).submit(it=job(walltime=50), brief=job(walltime=5))
    for seconds in (1000, 10, 20):
        cluster.state.record_run("ann", seconds)
    assert [bucket.run_time for bucket in cluster.state.buckets.values()] == [expected, 5]


def test_backfill_counts_against_the_jobs_that_it_overtakes():
    cluster = Cluster(policy(priority={"weights": {"bypass": 1}})).running(running=job())
    cluster.submit(wide=job(cpus=16), a=job(), middle=job(cpus=16), b=job(), last=job(cpus=16)).cycle()
    assert cluster.state.bypassed == {"wide": 2, "middle": 1}
