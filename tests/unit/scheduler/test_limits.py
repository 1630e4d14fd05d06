"""Limits hold at every moment, and a job that one blocks is not kept out for ever by smaller ones."""

import pytest

from tests.support.builders import Cluster, accept, job, node, nodes, policy, queue, refusal, site, starts, user
from windlass.policy.credentials import Credentials
from windlass.policy.limits import LimitBook

ANN, AL, BO = user("ann", "ce"), user("al", "ce"), user("bo", "rey")


@pytest.mark.parametrize(
    ("part", "waiting", "source"),
    [
        (queue(limits={"runningJobs": 2}), "al bo", "Queue/default spec.limits.runningJobs is 2"),
        (queue(limits={"perUser": {"cpus": 2}}), "ann2", 'Queue/default spec.limits.perUser.cpus is 2 for user "ann"'),
        (queue(limits={"perGroup": {"gpus": 2}}), "al", 'spec.limits.perGroup.gpus is 2 for group "ce"'),
        (queue(capacity={"perUser": {"cpus": "12.5%"}}), "ann2", 'spec.capacity.perUser.cpus is 2 for user "ann"'),
        (policy(limits={"nodes": 3}), "bo", "SchedulingPolicy/default spec.limits.nodes is 3"),
        (policy(users={"*": {"limits": {"memory": "1Gi"}}}), "ann2", '["*"].limits.memory is 1Gi for user "ann"'),
        (
            policy(groups={"*": {"limits": {"runningJobs": 0}}, "ce": {"limits": {"runningJobs": 3}}}),
            "bo",
            'spec.groups["*"].limits.runningJobs is 0 for group "rey"',
        ),
        (policy(qos={"q": {"limits": {"cpus": 6}}}, defaultQos="q"), "bo", 'spec.qos["q"].limits.cpus is 6'),
    ],
)
def test_each_scope(part, waiting, source):
    owners = {"ann1": ANN, "ann2": ANN, "al": AL, "bo": BO}
    cluster = Cluster(nodes(1, cpus=16, gpus=8), part)
    cluster.submit(**{name: job(by=who, ppn=2, gpusPerNode=1, memoryPerNode="1Gi") for name, who in owners.items()})
    assert cluster.cycle() == dict.fromkeys(owners, "n1:2") | dict.fromkeys(waiting.split(), "Limit")
    assert cluster.message(waiting.split()[0]).endswith(source)


def test_a_parents_limit_covers_its_children_together():
    cluster = Cluster(queue("top", limits={"cpus": 8}), [queue(name, parent="top") for name in "ab"])
    assert cluster.submit(a=job(queue="a", cpus=8), b=job(queue="b")).cycle() == {"a": "n1:8", "b": "Limit"}


def test_a_job_books_room_under_a_limit():
    cluster = Cluster(queue(limits={"cpus": 8})).running(running=job(cpus=4))
    cluster.submit(wide=job(cpus=8), long=job(walltime=200), short=job(walltime=50))
    assert cluster.cycle() == {"wide": "Limit@100", "long": "Limit", "short": "n1:1"}
    assert cluster.message("long").endswith("is 8, and what is left is booked for a job of higher priority")


def test_backfill_does_not_use_up_the_limit_that_a_booked_job_will_need():
    cluster = site(nodes(3), queue(limits={"perUser": {"runningJobs": 1}}))
    result = starts(cluster, bo=job(by=BO, nodes=2, ppn=8), wide=job(nodes=2, ppn=8), long=job(walltime=500))
    assert result == {"bo": 0, "wide": 100, "long": 200}


def test_an_exclusive_job_counts_with_its_whole_node():
    cluster = Cluster(queue(limits={"cpus": 10})).running(running=job(cpus=4))
    assert cluster.submit(it=job(exclusive=True), long=job(cpus=3, walltime=200)).cycle() == {
        "it": "Limit@100",
        "long": "Limit",
    }


def test_a_memory_guarantee_counts_for_jobs_that_state_no_memory():
    cluster = Cluster(nodes(1), queue(), queue("owed", capacity={"guarantee": {"memory": "100%"}}))
    assert cluster.submit(older=job(ppn=8), owed=job(ppn=8, queue="owed")).cycle() == {
        "owed": "n1:8",
        "older": "Resources@100",
    }


@pytest.mark.parametrize(("ceiling", "each"), [("4Gi", 2**29), ("1Ti", 896 * 2**20)])
def test_default_memory_fits_under_a_ceiling_and_on_every_node(ceiling, each):
    cluster = site(node("n1"), node("n2", memory="8Gi"), queue(perJob={"max": {"memory": ceiling}}))
    assert accept(cluster, job(ppn=8)).ask.resources.memory_per_cpu == each


def test_a_job_that_a_limit_would_never_let_run_is_refused():
    assert refusal(accept, site(queue(limits={"cpus": 4})), job(cpus=5)) == (
        "NeverFits: the job can never run: it needs 5, and Queue/default spec.limits.cpus is 4"
    )


def test_queued_jobs_counts_running_ones_and_frees_as_they_end():
    cluster = site(queue(limits={"queuedJobs": 1}))
    assert starts(cluster, a=job(), b=job(at=50), c=job(at=101)) == {"a": 0, "b": "QueueFull", "c": 101}


def after_submitting(count, *parts, by=ANN):
    """The answer to one more job, with ann's jobs counted as admission counts them."""
    cluster = site(*parts)
    tallies = LimitBook(cluster).terms(Credentials("ann", "default", "ce")).tallies
    return refusal(accept, cluster, job(by=by), lambda tally: count * (tally in tallies))


def test_by_default_a_user_has_at_most_100_000_unfinished_jobs():
    assert after_submitting(99_999) is None
    assert after_submitting(100_000, by=AL) is None
    assert after_submitting(100_000) == (
        "QueueFull: too many unfinished jobs: the default for SchedulingPolicy/default spec.limits.perUser.queuedJobs "
        'is 100000 for user "ann"; wait for some to end, submit like jobs as one array, or have an administrator set '
        "that field higher"
    )


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({"limits": {"perUser": {"queuedJobs": 200_000}}}, 200_000),
        ({"users": {"ann": {"limits": {"queuedJobs": 200_000}}}}, 200_000),
        ({"users": {"*": {"limits": {"queuedJobs": 200_000}}}}, 200_000),
        ({"users": {"bo": {"limits": {"queuedJobs": 200_000}}}}, 100_000),
        ({"limits": {"queuedJobs": 200_000, "perUser": {"runningJobs": 5}}}, 100_000),
    ],
)
def test_only_the_policys_limit_for_that_user_replaces_the_default(settings, most):
    assert after_submitting(most - 1, policy(**settings)) is None
    assert f'queuedJobs is {most} for user "ann"' in after_submitting(most, policy(**settings))


def test_a_replay_is_not_bound_by_the_default(monkeypatch):
    monkeypatch.setattr("windlass.policy.limits.DEFAULT_QUEUED_JOBS", 1)
    assert after_submitting(1).startswith("QueueFull")
    assert starts(site(), a=job(), b=job(at=1)) == {"a": 0, "b": 1}


def test_a_full_node_job_under_a_memory_limit_leaves_room_for_other_pods():
    cluster = Cluster(nodes(1), queue(limits={"memory": "1Ti"}))
    cluster.state.set_foreign("n1", {"memory": 2**28, "pods": 1})
    assert cluster.submit(full=job(ppn=8)).cycle() == {"full": "n1:8"}


def test_a_job_that_the_queues_maximum_blocks_is_safe_from_other_queues():
    cluster = Cluster(nodes(2), queue(capacity={"maximum": {"cpus": "100%"}}), queue("other"))
    cluster.running(first=job(ppn=8)).submit(wide=job(nodes=2, ppn=8), long=job(queue="other", walltime=500))
    assert cluster.cycle() == {"wide": "QueueMaximum@100", "long": "Resources@200"}
