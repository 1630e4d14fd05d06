"""Jobs overtake a blocked one only where they do not delay it."""

import pytest

from tests.support.builders import Cluster, job, node, nodes, policy, pool, queue, site, starts
from windlass.scheduler.jobs import NEVER


def machine(**backfill):
    return site(nodes(1, cpus=10), policy(backfill=backfill))


@pytest.mark.parametrize(
    ("backfill", "expected"),
    [
        ({"mode": "None"}, {"second": 200, "long": 300, "short": 300}),
        ({"mode": "Easy"}, {"second": 500, "long": 0, "short": 0}),
        ({"mode": "Easy", "depth": 2}, {"second": 200, "long": 300, "short": 0}),
        ({"mode": "Conservative"}, {"second": 200, "long": 300, "short": 0}),
    ],
)
def test_modes(backfill, expected):
    jobs = {"running": job(cpus=6), "first": job(cpus=8), "second": job(cpus=10)}
    jobs |= {"long": job(cpus=2, walltime=500), "short": job(cpus=2, walltime=50)}
    assert starts(machine(**backfill), **jobs) == {"running": 0, "first": 100} | expected


@pytest.mark.parametrize(("order", "winner"), [("Priority", "older"), ("ShortestFirst", "shorter")])
def test_order(order, winner):
    cluster = Cluster(machine(order=order)).running(running=job(cpus=6))
    cluster.submit(wide=job(cpus=10), older=job(cpus=4, walltime=90), shorter=job(cpus=4, walltime=10))
    assert cluster.cycle() == {"wide": "Resources@100", "older": "Priority", "shorter": "Priority", winner: "n1:4"}


def test_shortest_first_still_serves_a_guarantee_first():
    owed = queue("owed", capacity={"guarantee": {"cpus": 8}})
    cluster = Cluster(nodes(1, cpus=10), policy(backfill={"order": "ShortestFirst"}), queue(), owed)
    cluster.running(running=job(cpus=8))
    cluster.submit(wide=job(cpus=5, queue="owed"), owed=job(cpus=2, queue="owed"), shorter=job(cpus=2, walltime=10))
    assert cluster.cycle() == {"wide": "Resources@100", "owed": "n1:2", "shorter": "Priority"}


def test_a_booking_is_for_slots_on_certain_nodes():
    cluster = Cluster(nodes(3, cpus=4)).running(a=job(ppn=4), b=job(ppn=2, walltime=500))
    cluster.submit(wide=job(nodes=2, ppn=3), three=job(ppn=3, walltime=500), two=job(ppn=2, walltime=500))
    cluster.submit(one=job(walltime=500), brief=job(ppn=3, walltime=100))
    assert cluster.cycle() == {
        "wide": "Resources@100",
        "three": "Priority",
        "two": "n2:2",
        "one": "n3:1",
        "brief": "n3:3",
    }


def test_a_job_without_walltime_never_ends_and_never_backfills():
    cluster = Cluster(machine()).running(endless=job(cpus=6, walltime=None))
    cluster.submit(wide=job(cpus=10), another=job(walltime=None), year=job(walltime=365 * 86400))
    assert cluster.cycle() == {"wide": f"Resources@{NEVER:g}", "another": "Priority", "year": "n1:1"}


def test_the_time_for_starting_and_stopping_counts():
    cluster = Cluster(machine(), overhead=15).running(running=job(cpus=6))
    cluster.submit(wide=job(cpus=10), over=job(walltime=91), within=job(walltime=90))
    assert cluster.cycle(10) == {"wide": "Resources@115", "over": "Priority", "within": "n1:1"}


def test_a_job_that_overstays_still_holds_its_nodes():
    cluster = Cluster(machine()).running(late=job(cpus=6)).submit(wide=job(cpus=10), small=job(walltime=10))
    assert cluster.cycle(200) == {"wide": "Resources@200.5", "small": "Priority"}


def test_each_set_of_pools_has_its_own_booking():
    pools = [pool(name, nodeNames=[name]) for name in "ab"] + [queue(name, nodePools=[name]) for name in "ab"]
    cluster = Cluster(node("a"), node("b"), pools).running(**{name: job(queue=name) for name in "ab"})
    cluster.submit(a1=job(queue="a", ppn=8), a2=job(queue="a", ppn=8), b1=job(queue="b", ppn=8))
    assert cluster.cycle() == {"a1": "Resources@100", "a2": "Priority", "b1": "Resources@100"}


def test_a_job_whose_nodes_are_down_holds_nobody_up():
    cluster = Cluster(node("n1"), node("n2", ready=False), policy(backfill={"mode": "None"}))
    assert cluster.submit(both=job(nodes=2), one=job()).cycle() == {"both": "NodesUnavailable", "one": "n1:1"}


def test_a_cycle_can_be_cut_short():
    assert Cluster().submit(a=job(), b=job(), c=job()).cycle(most_starts=2) == {"a": "n1:1", "b": "n1:1"}


@pytest.mark.parametrize(
    "parts",
    [[{"host": "n2"}, {"host": "n3"}], [{"properties": ["ib"], "nodes": 2}, {}]],
    ids=["by name", "by property"],
)
def test_a_booking_tells_apart_nodes_that_run_the_same_job(parts):
    cluster = Cluster(nodes(3), pool(), pool("fast", nodeNames=["n2", "n3"], properties=["ib"]))
    cluster.running(everywhere=job(nodes=3, ppn=8)).submit(it=job(chunks=parts))
    assert cluster.cycle() == {"it": "Resources@100"}
    assert [share.node for share in cluster.decisions.bookings["it"].shares][:2] == ["n2", "n3"]
