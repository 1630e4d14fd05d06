"""Who may change or delete a job, and what they may change."""

import json

import pytest

from tests.support.windlass import lasts, manifest, refusal
from windlass.api.job import Job
from windlass.sandbox.cluster import SandboxError


def test_only_the_owner_administrators_and_managers_touch_a_job(simulated):
    simulated.apply("SchedulingPolicy", managers={"users": ["mo"]})
    simulated.apply("Queue", "top", administer={"groups": ["ops"]})
    simulated.apply("Queue", "leaf", parent="top")
    simulated.apply("Queue", "other", administer={"users": ["bob"]})
    ann, bob = simulated.user("ann"), simulated.user("bob")
    for name in "abc":
        simulated.submit(name, by=ann, queue="leaf", hold=True)
        simulated.wait(name, "Held")
    path = Job.path("a", "default")
    for attempt in (
        lambda: simulated.change("a", by=bob, cancel=True),
        lambda: bob.patch(path, {"metadata": {"finalizers": ["example.org/keep"]}}),
        lambda: bob.delete(path),
        lambda: bob.delete(Job.path(namespace="default")),
    ):
        assert 'only its owner "ann"' in refusal(attempt)
    assert "forbidden" in refusal(lambda: ann.patch(f"{path}/status", {"status": {"phase": "Succeeded"}}))

    for name, client in [("a", ann), ("b", simulated.user("olga", ["ops"])), ("c", simulated.user("mo"))]:
        simulated.change(name, by=client, cancel=True)
        simulated.wait(name, "Cancelled")
        client.delete(Job.path(name, "default"))
    assert simulated.jobs() == {}


def test_only_some_fields_change_and_each_change_is_checked(simulated):
    simulated.apply("Queue", perJob={"max": {"walltime": "2h"}})
    simulated.apply("Queue", "closed", submit={"users": ["bob"]})
    simulated.apply("Queue", "open")
    ann = simulated.user("ann")
    simulated.submit("a", by=ann, hold=True, walltime="1h", resources={"nodes": 2})
    simulated.wait("a", "Held")
    for change, expected in [
        ({"script": "id"}, "spec.script cannot change"),
        ({"image": "other"}, "spec.image cannot change"),
        ({"submitter": {"user": "bob"}}, "spec.submitter never changes"),
        ({"submitter": {"groups": ["system:masters"]}}, "spec.submitter never changes"),
        ({"dependencyUids": {"a": "b"}}, "spec.dependencyUids cannot change"),
        ({"walltime": "3h"}, "spec.perJob.max.walltime is 2h"),
        ({"resources": {"nodes": 9}}, "can never fit"),
        ({"queue": "closed"}, "Queue/closed spec.submit admits only users bob"),
    ]:
        assert expected in refusal(lambda change=change: simulated.change("a", by=ann, **change))
    assert simulated.change("a", by=ann, submitter=None)["spec"]["submitter"]["user"] == "ann"
    with pytest.raises(SandboxError, match=r"spec\.submitter never changes"):
        body = json.dumps(manifest("Job", "a", submitter={"user": "bob"}))
        simulated.sandbox.kubectl("apply", "--server-side", "--force-conflicts", "-f-", input=body)

    changed = simulated.change("a", by=ann, queue="open", priority=5, resources={"nodes": None, "cpus": 3}, hold=False)
    assert changed["spec"]["resources"] == {"cpus": 3, "placement": "Free"}
    status = simulated.wait("a", "Succeeded")
    assert (status["queue"], status["size"]) == ("open", "3cpu")
    simulated.change("a", by=ann, cancel=True)
    assert "one-way" in refusal(lambda: simulated.change("a", by=ann, cancel=False))
    assert simulated.status("a")["phase"] == "Succeeded"


def test_only_an_administrator_extends_a_running_job_or_lifts_their_own_hold(simulated):
    ann = simulated.user("ann")
    simulated.submit("a", by=ann, walltime="1h", env=lasts())
    simulated.wait("a", "Running")
    assert "only an administrator may extend" in refusal(lambda: simulated.change("a", by=ann, walltime="90m"))
    assert "only while the job is queued" in refusal(lambda: simulated.change("a", by=ann, resources={"nodes": 2}))
    assert simulated.change("a", walltime="90m")["spec"]["walltime"] == "90m"
    assert "at most 2h" in refusal(lambda: simulated.change("a", walltime="3h"))
    simulated.change("a", by=ann, walltime=1)
    simulated.wait("a", "Failed", "WalltimeExceeded")

    simulated.submit("b", by=ann, startAfter="2099-01-01T00:00:00Z")
    simulated.wait("b", "Queued", "StartAfter")
    simulated.change("b", hold=True)
    assert "only an administrator may release" in refusal(lambda: simulated.change("b", by=ann, hold=False))


def test_access_is_checked_again_before_a_job_starts(simulated):
    simulated.apply("Queue", started=False)
    simulated.submit("a", by=simulated.user("ann"))
    assert simulated.wait("a", "Queued", "QueueStopped")["message"].endswith("Queue/default spec.started is false")
    simulated.apply("Queue", started=True, submit={"deny": {"users": ["ann"]}})
    assert simulated.wait("a", "Queued", "AccessDenied")["message"].endswith('spec.submit.deny lists user "ann"')
    simulated.apply("Queue", submit=None)
    simulated.wait("a", "Succeeded")
