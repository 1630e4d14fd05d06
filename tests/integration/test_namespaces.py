"""What a namespace would never admit is refused at submission, and what it would is left to wait."""

import json

import pytest

from tests.support.waiting import wait_for
from tests.support.windlass import RESTRICTED, lasts, manifest, refusal
from windlass.api.job import Job
from windlass.sandbox.deploy import OPERATOR_USER
from windlass.sandbox.errors import SandboxError


def with_quota(simulated, hard, **spec):
    namespace = simulated.namespace("quota")
    simulated.create("ResourceQuota", "team", namespace, spec={"hard": hard, **spec})
    path = f"/api/v1/namespaces/{namespace}/resourcequotas/team"
    wait_for(lambda: simulated.admin.get(path)["status"].get("used"), "the quota to be counted")
    return namespace


def with_range(simulated, **limit):
    namespace = simulated.namespace("range")
    simulated.create("LimitRange", "team", namespace, spec={"limits": [{"type": "Container", **limit}]})
    return namespace


def memory_of(simulated, name, namespace, **spec):
    simulated.submit(name, namespace=namespace, env=lasts(0), **spec)
    status = simulated.wait(name, "Succeeded", namespace=namespace)
    assert status["attempt"] == 1
    return [share["memory"] for share in status["placement"]]


def test_default_memory_fits_the_namespace(simulated):
    simulated.apply("Queue", "generous", defaults={"memoryPerCpu": "3Gi"})
    simulated.apply("Queue", "limited", limits={"memory": "100Gi"})
    small, large = with_range(simulated, max={"memory": "2Gi"}), with_range(simulated, min={"memory": "6Gi"})
    assert memory_of(simulated, "share", small) == ["2Gi"]
    assert memory_of(simulated, "spread", small, resources={"cpus": 12}) == ["2Gi", "2Gi"]
    assert memory_of(simulated, "whole", small, resources={"exclusive": True}) == ["2Gi"]
    assert memory_of(simulated, "queues", small, queue="generous", resources={"ppn": 4}) == ["2Gi"]
    assert memory_of(simulated, "limited", small, queue="limited", resources={"nodes": 2, "ppn": 2}) == ["2Gi", "2Gi"]
    assert memory_of(simulated, "raised", large) == ["6Gi"]
    assert (
        memory_of(simulated, "quota", with_quota(simulated, {"limits.memory": "3Gi"}), resources={"nodes": 2})
        == ["1536Mi"] * 2
    )


@pytest.mark.parametrize(
    ("hard", "resources", "words"),
    [
        ({"cpu": "4"}, {"ppn": 6}, "exceeded quota: team, requested: cpu=6, limited: cpu=4"),
        ({"limits.cpu": "4"}, {"nodes": 3, "ppn": 2}, "requested: limits.cpu=6, limited: limits.cpu=4"),
        ({"requests.memory": "4Gi"}, {"nodes": 2, "memoryPerNode": "3Gi"}, "requested: requests.memory=6Gi"),
        ({"pods": "2"}, {"nodes": 3}, "requested: pods=3, limited: pods=2"),
        ({"services": "0"}, {"nodes": 2}, "requested: services=1, limited: services=0"),
    ],
)
def test_a_job_larger_than_its_quota_is_refused(simulated, hard, resources, words):
    namespace = with_quota(simulated, hard)
    assert words in refusal(lambda: simulated.submit("large", namespace=namespace, resources=resources))
    simulated.submit("small", namespace=namespace, hold=True)
    assert words in refusal(
        lambda: simulated.admin.patch(Job.path("small", namespace), {"spec": {"resources": resources}})
    )


def test_a_quota_that_is_only_full_or_for_other_pods_refuses_nothing(simulated):
    full = with_quota(simulated, {"cpu": "4"})
    simulated.submit("first", namespace=full, resources={"ppn": 4}, env=lasts())
    simulated.wait("first", "Running", namespace=full)
    simulated.submit("second", namespace=full, resources={"ppn": 3})
    assert "QuotaExceeded" in simulated.wait("second", "Queued", "BackOff", namespace=full)["message"]

    scoped = with_quota(simulated, {"cpu": "1"}, scopes=["NotTerminating"])
    assert memory_of(simulated, "timed", scoped, walltime="1h", resources={"ppn": 2}) == ["8Gi"]
    assert "exceeded quota" in refusal(lambda: simulated.submit("endless", namespace=scoped, resources={"ppn": 2}))


def test_a_job_that_a_later_quota_rules_out_fails_at_its_first_attempt(simulated):
    namespace = with_quota(simulated, {"cpu": "8"})
    simulated.submit("held", namespace=namespace, resources={"ppn": 6}, hold=True)
    path = f"/api/v1/namespaces/{namespace}/resourcequotas/team"
    simulated.admin.patch(path, {"spec": {"hard": {"cpu": "4"}}})
    wait_for(lambda: simulated.admin.get(path)["status"]["hard"] == {"cpu": "4"}, "the new quota")
    simulated.admin.patch(Job.path("held", namespace), {"spec": {"hold": False}})
    assert simulated.wait("held", "Failed", "QuotaExceeded", namespace=namespace)["attempt"] == 1


def test_a_limit_range_and_pod_security_refuse_in_their_own_words(simulated):
    namespace = with_range(simulated, max={"memory": "2Gi", "cpu": "4"})
    for resources, words in (
        ({"memoryPerNode": "3Gi"}, "maximum memory usage per Container is 2Gi"),
        ({"ppn": 6}, "maximum cpu usage"),
    ):
        assert words in refusal(lambda: simulated.submit("large", namespace=namespace, resources=resources))  # noqa: B023

    simulated.apply("SchedulingPolicy", sharedStorage=None, fallbackIdentity=None)
    later = simulated.namespace("later")
    simulated.submit("before", namespace=later, hold=True)
    simulated.admin.patch(f"/api/v1/namespaces/{later}", {"metadata": {"labels": RESTRICTED}})
    message = refusal(lambda: simulated.submit("after", namespace=later, hold=True))
    assert 'violates PodSecurity "restricted:latest"' in message and "runAsNonRoot" in message
    simulated.submit("with-uid", by=simulated.user("ann", ["windlass:uid:2001"]), namespace=later)


def test_a_pool_whose_pods_the_namespace_refuses_is_left_for_another(simulated):
    simulated.apply("SchedulingPolicy", sharedStorage=None)
    simulated.apply("NodePool", "fabric", nodeNames=["sim-1", "sim-2", "sim-3"], podDefaults={"hostNetwork": True})
    namespace = simulated.namespace("restricted", **RESTRICTED)
    assert "host namespaces" in refusal(lambda: simulated.submit("wide", namespace=namespace, resources={"nodes": 2}))
    simulated.submit("narrow", namespace=namespace, env=lasts(0))
    status = simulated.wait("narrow", "Succeeded", namespace=namespace)
    assert (status["attempt"], status["placement"][0]["node"]) == (2, "sim-4")


def test_jobs_may_stand_in_a_list_and_still_have_their_true_submitter(simulated):
    ann = simulated.kubeconfig("ann")
    items = [manifest("Job", "plain", hold=True), manifest("Job", "forged", hold=True, submitter={"user": "bob"})]
    for listed in (items[:1], items):
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": listed})
        simulated.sandbox.kubectl("--kubeconfig", ann, "apply", "-f-", input=text)
    simulated.change("plain", by=simulated.user("ann"), submitter=None)
    assert [job["spec"]["submitter"]["user"] for job in simulated.jobs().values()] == ["ann", "ann"]

    # The webhook lets the operator's own requests through, which leaves only the CRD's rules.
    operator = f"--as={OPERATOR_USER}"
    with pytest.raises(SandboxError, match="is invalid"):
        simulated.sandbox.kubectl(operator, "create", "-f-", input=json.dumps(manifest("Job", "nobodys")))
    for change in ({"submitter": None}, {"submitter": {"user": "bob"}}, {"command": ["true"]}):
        with pytest.raises(SandboxError, match="is invalid"):
            simulated.sandbox.kubectl(
                operator, "patch", "wjob", "plain", "--type=merge", "-p", json.dumps({"spec": change})
            )
