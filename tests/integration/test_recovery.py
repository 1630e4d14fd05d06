"""Odd objects, lost pods, quotas and outages, on simulated nodes."""

import json

import pytest

from tests.support.waiting import wait_for
from tests.support.windlass import PODS, lasts, manifest, other_pod, refusal
from windlass.api.job import Job
from windlass.api.queue import Queue
from windlass.kube.errors import ApiError, Failure
from windlass.sandbox import deploy


def test_one_odd_stored_object_does_not_stop_the_others(simulated):
    past_the_webhook = simulated.user(deploy.OPERATOR_USER)
    odd = manifest("Job", "odd", walltime="soon", submitter={"user": "ann"})
    past_the_webhook.create(Job.path(namespace="default"), odd)
    body = json.dumps(manifest("Queue", "odd", submit={"hosts": ["not a host"]}))
    simulated.sandbox.kubectl(f"--as={deploy.OPERATOR_USER}", "--as-group=system:masters", "create", "-f-", input=body)
    assert 'spec.walltime: "soon" is not a duration' in simulated.wait("odd", "Queued", "Unreadable")["message"]
    assert "Queue/odd cannot be read" in refusal(lambda: simulated.submit("into-odd", queue="odd"))
    simulated.submit("fine")
    simulated.wait("fine", "Succeeded")
    simulated.change("odd", cancel=True)
    simulated.wait("odd", "Cancelled")
    simulated.admin.delete(Queue.path("odd"))


def test_a_lost_pod_requeues_the_whole_job_unless_it_is_not_rerunnable(simulated):
    simulated.apply("SchedulingPolicy", execution={"maxAttempts": 2, "killDelay": 1})
    for name, rerunnable in (("again", True), ("once", False)):
        simulated.submit(name, resources={"nodes": 2}, rerunnable=rerunnable, env=lasts())
        simulated.wait(name, "Running")
        simulated.admin.delete(f"{PODS}/{simulated.pods(name)[1]['metadata']['name']}")
    once = simulated.wait("once", "Failed", "PodLost")
    assert once["attempt"] == 1 and once["message"].endswith("as spec.rerunnable is false")
    wait_for(lambda: (s := simulated.status("again"))["attempt"] == 2 and s["phase"] == "Running", "the second attempt")
    assert [pod["status"]["phase"] for pod in simulated.pods("again")] == ["Failed", "Running", "Running"]
    simulated.admin.delete(f"{PODS}/{simulated.pods('again')[1]['metadata']['name']}")
    assert simulated.wait("again", "Failed", "PodLost")["message"].endswith("the last of its 2 attempts")


def test_a_quota_withdraws_a_partial_start(simulated):
    kubectl = simulated.sandbox.kubectl
    simulated.apply("SchedulingPolicy", execution={"killDelay": 1})
    simulated.create("Pod", "other", spec=other_pod("sim-4", cpu="10m"))
    kubectl("create", "quota", "three", "--hard=pods=3")
    try:
        simulated.submit("three", resources={"nodes": 3}, rerunnable=False, env=lasts(1))
        assert "exceeded quota: three" in simulated.wait("three", "Queued", "BackOff")["message"]
    finally:
        kubectl("delete", "quota", "three")
    assert simulated.wait("three", "Succeeded")["attempt"] >= 2


def test_jobs_end_and_ids_go_on_across_an_outage(simulated):
    simulated.submit("during", env=lasts(2))
    simulated.submit("deleted", env=lasts())
    last = simulated.wait("deleted", "Running")["id"]
    simulated.sandbox.stop(simulated.operator.process, 9)
    assert "failed calling webhook" in refusal(lambda: simulated.submit("refused"))
    simulated.user(deploy.OPERATOR_USER).delete(Job.path("deleted", "default"))
    wait_for(lambda: simulated.pods("during")[0]["status"]["phase"] == "Succeeded", "the pod to end")
    simulated.restart_operator()
    assert simulated.wait("during", "Succeeded")["attempt"] == 1
    simulated.submit("after", resources={"cpus": 32})
    assert simulated.wait("after", "Succeeded")["id"] > last


@pytest.mark.slow
def test_only_new_jobs_wait_while_the_id_counter_cannot_be_stored(simulated):
    simulated.submit("ends", env=lasts(), walltime=8)
    simulated.submit("cancelled", env=lasts())
    last = simulated.wait("cancelled", "Running")["id"]
    role = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{deploy.NAMESPACE}/roles/{deploy.OPERATOR}"
    rules = simulated.admin.get(role)["rules"]
    simulated.admin.patch(role, {"rules": [rule for rule in rules if "configmaps" not in rule["resources"]]})
    try:
        simulated.restart_operator()  # A new leader has no ids in hand.
        simulated.submit("new")
        assert "id" not in simulated.wait("new", "Queued", "NoJobId")
        simulated.change("cancelled", cancel=True)
        simulated.wait("cancelled", "Cancelled")
        simulated.wait("ends", "Failed", "WalltimeExceeded")
        assert simulated.metric("windlass_jobs_without_id") == 1
    finally:
        simulated.admin.patch(role, {"rules": rules})
    assert simulated.wait("new", "Succeeded")["id"] > last
    assert simulated.metric("windlass_jobs_without_id") == 0


def test_a_refusal_carries_its_reason_as_a_value(simulated):
    with pytest.raises(ApiError) as refused:
        simulated.submit("lost", queue="no-such-queue")
    assert (refused.value.reason, refused.value.refusal) == (Failure.DENIED, "UnknownQueue")
