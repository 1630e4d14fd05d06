"""The four cases that Windlass exists for, on the manifests in examples/cases and with no cluster."""

from pathlib import Path

import pytest

from tests.support.builders import Cluster, accept, job, node, nodes, policy, refusal, site, user
from windlass.cli.files import read_manifests
from windlass.policy.lint import lint
from windlass.policy.routing import check_reachable

CASES = Path(__file__).parents[3] / "examples" / "cases"


def case(number):
    return read_manifests([CASES / f"case{number}.yaml"]).objects


def test_the_only_finding_is_the_queue_that_case_2_closes_on_purpose():
    findings = [finding[:2] for number in (1, 2, 3) for finding in lint(read_site(number), 0)]
    assert findings == [("Queue/tool", "AdmitsNobody")]


def read_site(number):
    return read_manifests([CASES / f"case{number}.yaml"]).site()


HOSTS = "SchedulingPolicy/default spec.submit.hosts admits only *.mydomain.com"


@pytest.mark.parametrize(
    ("groups", "host", "rule"),
    [
        (["group1"], "login.mydomain.com", None),
        (["staff", "group3"], "LOGIN.mydomain.com", None),
        (["group2"], "laptop.elsewhere.org", HOSTS),
        (["group2"], "evilmydomain.com", HOSTS),
        (["group2"], None, f"{HOSTS}, and the credential names no submit host"),
        (["staff"], "login.mydomain.com", "Queue/batch spec.submit admits only groups group1, group2, group3"),
    ],
)
def test_1_groups_submit_from_login_nodes(groups, host, rule):
    answer = refusal(accept, site(case(1)), job(by=user("ann", *groups, host=host)))
    assert (answer and answer.partition("): ")[2]) == rule


def test_2_each_user_reaches_only_their_queues():
    queues = site(case(2))
    reached = {
        name: [queue for queue in queues.queues if not refusal(check_reachable, queues, queue, user(name))]
        for name in ("ann", "bo", "cy")
    }
    assert reached == {"ann": ["default", "extract"], "bo": ["report"], "cy": []}


def borrowing(*changes):
    """Of 20 CPUs, extract is guaranteed 3 and may have 10; default 7 and 15; report 7 and 15."""
    queues = site(case(2), nodes(5, cpus=4))
    for change in changes:
        queues = queues.with_object(change)
    return Cluster(queues).running(**{f"e{n}": job(queue="extract", cpus=5, at=n) for n in (1, 2)})


def test_2_a_queue_borrows_up_to_its_maximum_and_never_past_it():
    cluster = borrowing().submit(more=job(queue="extract", cpus=1))
    assert cluster.cycle(3) == {"more": "QueueMaximum@101"}
    assert cluster.message("more") == "starting it would exceed a limit: Queue/extract spec.capacity.maximum.cpus is 10"


def test_2_borrowed_cpus_are_reclaimed_for_a_queue_under_its_guarantee():
    cluster = borrowing().running(d=job(queue="default", cpus=7, at=3))
    cluster.submit(r=job(queue="report", by="bo", cpus=7, at=4))
    assert cluster.cycle(4) == {"r": "Preempting@20", "e2": "for r"}
    cluster.state.remove_running("e2")
    assert cluster.submit(again=job(queue="extract", cpus=5)).cycle(19) == {
        "r": "n2:3 n3:4",
        "again": "Resources@101",
    }


def test_2_without_reclaim_they_go_back_as_jobs_end():
    cluster = borrowing(policy()).running(d=job(queue="default", cpus=10, at=3))
    cluster.submit(older=job(queue="extract", cpus=5), r=job(queue="report", by="bo", cpus=5, at=50))
    cluster.state.remove_running("e1")
    assert cluster.cycle(60) == {"r": "n1:4 n2:1", "older": "Resources@102"}


def case_3(*changes):
    machines = [node(f"{cpu}{n}", cpus=4, labels={"cpu": cpu}) for cpu in ("xeon", "opteron") for n in range(10)]
    cluster = site(case(3), machines)
    for change in changes:
        cluster = cluster.with_object(change)
    return Cluster(cluster)


def scores(cluster, now):
    state, found = cluster.state, {}
    for bucket in state.buckets.values():
        for waiting in bucket.jobs:
            wait, bypassed = now - waiting.since, state.bypassed.get(waiting.key, 0)
            values = state.standing_values(bucket.demand) | state.formula.service_values(wait, 100, bypassed)
            found[waiting.key] = round(state.formula.breakdown(values).total)
            assert round(state.priority_after(bucket.demand, wait, waiting.key)) == found[waiting.key]
    return found


@pytest.mark.parametrize(("weight", "expected"), [(0, [22138, 22054, 22050]), (1, [32138, 122054, 122050])])
def test_3_the_scores_are_those_of_maui(weight, expected):
    weights = {"queueTime": 50, "bypass": 1000, "cpus": 500, "groupInQueue": weight}
    cluster, ce = case_3(policy(priority={"weights": weights})), user("cy", "ce")
    cluster.running(x=job(queue="xeon", walltime=999), o=job(queue="opteron", walltime=999))
    waits = {"a": ("opteron", 166), "b": ("xeon", 65), "c": ("xeon", 60)}
    cluster.submit(**{key: job(by=ce, queue=q, nodes=10, ppn=4, at=200 - wait) for key, (q, wait) in waits.items()})
    # Two small jobs in each queue overtake them.
    cluster.submit(**{f"{q}{n}": job(queue=q, at=190) for q in ("xeon", "opteron") for n in (1, 2)}).cycle(190)
    assert scores(cluster, 200) == dict(zip("abc", expected, strict=True))


def test_3_a_group_has_its_own_priority_in_each_queue():
    groups = ["rey", "ce", "greene", "nesbitt", "other"]
    table = {}
    for name in ("xeon", "opteron"):
        cluster = case_3().submit(**{group: job(queue=name, by=user("u", group)) for group in groups})
        table[name] = [score - 500 for score in scores(cluster, 0).values()]
    assert table == {"xeon": [100000, 100000, 10000, 1, 1], "opteron": [1, 10000, 1, 20000, 1]}


def test_4_nodes_mean_nodes_and_cpus_mean_cpus():
    jobs = {item.name: job()._replace(resources=item.spec.resources) for item in case(4)}
    assert {name: Cluster(nodes(4, cpus=4)).submit(it=each).cycle()["it"] for name, each in jobs.items()} == {
        "four-nodes": "n1:1 n2:1 n3:1 n4:1",
        "two-by-two": "n1:2 n2:2",
        "five-cpus": "n1:4 n2:1",
        "three-ncpus": "n1:3",
    }


def test_4_under_load_a_nodes_request_waits_for_distinct_nodes_while_cpus_start():
    cluster = Cluster(nodes(4, cpus=4)).running(full=job(ppn=4))
    assert cluster.submit(nodes=job(nodes=4), cpus=job(cpus=4)).cycle() == {"nodes": "Resources@100", "cpus": "n2:4"}
