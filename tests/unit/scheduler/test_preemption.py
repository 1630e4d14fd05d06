"""Running jobs give way only if that lets a waiting one start, as few as will do, and never in a ring."""

import pytest

from tests.support.builders import Cluster, job, node, nodes, policy, pool, queue, site, starts
from tests.support.scenarios import QOS

ANY = {"allowed": list(QOS)}


def by_qos(*parts, backfill=None, **preemption):
    return site(*parts, queue(qos=ANY), policy(qos=QOS, backfill=backfill, preemption=preemption))


def owed(name, **guarantee):
    return queue(name, qos=ANY, capacity={"guarantee": guarantee})


def reclaiming(*parts):
    return site(*parts, policy(qos=QOS, preemption={"reclaim": True}))


def spare(**fields):
    return job(qos="spare", walltime=1000, **fields)


def test_the_fewest_victims():
    cluster = Cluster(by_qos()).running(a=spare(ppn=4), b=spare(ppn=4), c=spare(ppn=5), d=spare(ppn=2), e=spare())
    assert cluster.submit(vip=job(qos="urgent", ppn=8)).cycle() == {
        "vip": "Preempting@16",
        "a": "for vip",
        "b": "for vip",
    }
    assert cluster.decisions.preemptions[0].message == (
        'its QoS "spare" is preemptible and "urgent" is a preemptor in SchedulingPolicy/default spec.qos'
    )
    assert cluster.cycle(5) == {"vip": "Preempting@15"}


def test_the_youngest_rerunnable_job_goes_first():
    cluster = Cluster(by_qos(nodes(3))).running(old=spare(ppn=8), young=spare(ppn=8, at=1))
    cluster.running(rerunnable=False, once=spare(ppn=8, at=2))
    assert cluster.submit(vip=job(qos="urgent")).cycle(3) == {"vip": "Preempting@19", "young": "for vip"}


@pytest.mark.parametrize(
    ("preemption", "running", "qos", "expected"),
    [
        ({}, {"a": spare(ppn=7), "b": job()}, "urgent", "Resources@1000"),
        ({}, {"a": job(qos="middle")}, "middle", "Resources@100"),
        ({}, {"a": spare()}, None, "Resources@1000"),
        ({}, {"a": job(qos="spare", walltime=10)}, "urgent", "Resources@10"),
        ({"minimumRunTime": 60}, {"a": spare()}, "urgent", "Resources@1000"),
    ],
    ids=["it would not be enough", "equals", "not a preemptor", "ending anyway", "too young"],
)
def test_nobody_is_preempted(preemption, running, qos, expected):
    cluster = Cluster(by_qos(nodes(1), **preemption)).running(**running)
    assert cluster.submit(vip=job(qos=qos, ppn=8)).cycle(1) == {"vip": expected}


def test_a_victim_is_exposed_after_its_minimum_run_time_and_runs_again():
    cluster = by_qos(nodes(1), minimumRunTime=60, gracePeriod=10)
    assert starts(cluster, victim=spare(), vip=job(qos="urgent", ppn=8, at=1)) == {"vip": 70, "victim": 170}


def test_a_victim_that_ends_within_its_grace_period_is_not_run_again():
    assert starts(by_qos(nodes(1)), victim=spare(run=9), vip=job(qos="urgent", ppn=8, at=1)) == {"vip": 9, "victim": 0}


@pytest.mark.parametrize("backfill", [{"mode": "None"}, {"order": "ShortestFirst"}, {"mode": "Conservative"}])
def test_several_preemptors_get_their_victims_nodes(backfill):
    vip = job(qos="urgent", ppn=8, at=1, walltime=2000)
    result = starts(by_qos(backfill=backfill), a=spare(ppn=8), b=spare(ppn=8), one=vip, two=vip)
    assert result == {"one": 16, "two": 16, "a": 2016, "b": 2016}


def test_preemption_does_not_take_the_booking_of_a_wide_job():
    cluster = Cluster(by_qos()).running(a=spare(ppn=8), b=job(ppn=4))
    cluster.submit(vip=job(qos="urgent", ppn=8), wide=job(nodes=2, ppn=8), long=job(walltime=500))
    assert cluster.cycle() == {"vip": "Preempting@16", "a": "for vip", "wide": "Resources@116", "long": "Priority"}


def test_preemption_makes_room_under_a_limit_too():
    cluster = Cluster(by_qos().with_object(queue(qos=ANY, limits={"cpus": 8}))).running(a=spare(ppn=8))
    assert cluster.submit(vip=job(qos="urgent")).cycle() == {"vip": "Preempting@16", "a": "for vip"}


def test_a_whole_node_is_cleared_among_many_small_jobs():
    cluster = Cluster(reclaiming(nodes(4, cpus=6), pool(allocation="Spread"), owed("a", cpus=18), owed("b", cpus=6)))
    cluster.submit(**{f"a{n}": job(queue="a") for n in range(24)}).cycle()
    cluster.submit(b=job(queue="b", ppn=6)).cycle()
    victims = [cluster.state.running[preemption.victim] for preemption in cluster.decisions.preemptions]
    assert [victim.shares[0].node for victim in victims] == [cluster.decisions.bookings["b"].shares[0].node] * 6


def test_reclaim_takes_only_what_is_borrowed_for_only_what_is_guaranteed():
    cluster = Cluster(reclaiming(nodes(1), owed("a", cpus=4), owed("b", cpus=4)))
    cluster.running(**{f"a{n}": job(queue="a", cpus=2, at=n) for n in range(4)})
    assert cluster.submit(**{f"b{n}": job(queue="b", cpus=2) for n in range(3)}).cycle(5) == {
        "b0": "Preempting@21",
        "a3": "for b0",
        "b1": "Preempting@21",
        "a2": "for b1",
        "b2": "Resources@100",
    }


def test_a_queue_can_be_exempt_from_reclaim():
    cluster = Cluster(reclaiming(nodes(1), queue(capacity={"reclaimable": False}), owed("b", cpus=8)))
    assert cluster.running(a=job(ppn=8)).submit(b=job(queue="b")).cycle() == {"b": "Resources@100"}


def test_borrowing_gpus_does_not_expose_a_job_that_uses_none():
    cluster = Cluster(reclaiming(node("n1", gpus=2), node("n2"), owed("a", cpus=9, gpus=1), owed("b", cpus=7)))
    cluster.running(gpus=job(queue="a", gpusPerNode=2), plain=job(queue="a", ppn=8))
    assert cluster.submit(b=job(queue="b", chunks=[{"host": "n2"}])).cycle() == {"b": "Resources@100"}


def test_an_exclusive_job_reclaims_only_if_its_whole_node_is_guaranteed():
    cluster = Cluster(reclaiming(nodes(1), owed("a", cpus=4), owed("b", cpus=4))).running(a=job(queue="a", ppn=8))
    assert cluster.submit(b=job(queue="b", exclusive=True)).cycle() == {"b": "Resources@100"}


def test_a_borrowing_preemptor_leaves_a_guaranteed_job_alone():
    cluster = Cluster(reclaiming(nodes(1), owed("a", cpus=4), owed("b", cpus=4))).running(a=spare(queue="a", ppn=4))
    assert cluster.submit(vip=job(queue="b", qos="urgent", ppn=8)).cycle() == {"vip": "Resources@1000"}


def test_three_jobs_do_not_preempt_each_other_in_a_ring():
    """Each can preempt the one before it: middle by QoS, urgent by QoS, and spare by its queue's guarantee."""
    result = starts(
        reclaiming(nodes(1), owed("a", cpus=5), queue("b", qos=ANY)),
        spare=spare(queue="a", ppn=5),
        middle=job(queue="a", qos="middle", ppn=8, walltime=1000, at=1),
        urgent=job(queue="b", qos="urgent", ppn=8, walltime=1000, at=20),
    )
    assert result == {"spare": 51, "middle": 1051, "urgent": 2051}
