"""Pools, slots, taints, cordons and other people's pods, on simulated nodes of eight CPUs."""

import json

import pytest

from tests.support.waiting import wait_for
from tests.support.windlass import PODS, lasts, refusal
from windlass.sandbox.cluster import node_manifest


def nodes_of(status):
    return [share["node"] for share in status["placement"]]


@pytest.fixture
def foreign(simulated):
    names = []

    def create(name, node, cpu, owners=()):
        container = {"name": "c", "image": "x", "env": lasts(), "resources": {"requests": {"cpu": cpu}}}
        metadata = {"name": name, "ownerReferences": list(owners)}
        simulated.admin.create(PODS, {"metadata": metadata, "spec": {"nodeName": node, "containers": [container]}})
        names.append(name)
        wait_for(lambda: simulated.admin.get(f"{PODS}/{name}")["status"]["phase"] == "Running", "the foreign pod")

    yield create
    simulated.sandbox.kubectl("delete", "pod", "--ignore-not-found", *names)


def test_taints_cordons_and_foreign_pods_keep_jobs_off(simulated, foreign):
    kubectl = simulated.sandbox.kubectl
    foreign("tenant", "sim-3", "7500m")
    kubectl("cordon", "sim-1")
    kubectl("taint", "node", "sim-2", "repair=yes:NoSchedule")
    try:
        simulated.submit("one")
        assert nodes_of(simulated.wait("one", "Succeeded")) == ["sim-4"]
        simulated.submit("four", resources={"nodes": 4})
        assert simulated.wait("four", "Queued", "NodesUnavailable")["message"].endswith(
            "(cordoned: sim-1; tainted repair: sim-2; used by other pods: sim-3)"
        )
        assert simulated.json("explain", "four")["nodes"] == {
            "cordoned": ["sim-1"],
            "tainted repair": ["sim-2"],
            "CPUs taken by other pods": ["sim-3"],
            "has room for all or part of it": ["sim-4"],
        }
    finally:
        kubectl("uncordon", "sim-1")
        kubectl("taint", "node", "sim-2", "repair-")
    kubectl("delete", "pod", "tenant")
    simulated.wait("four", "Succeeded")


def test_a_full_node_job_runs_beside_system_pods(simulated, foreign):
    node = simulated.admin.get("/api/v1/nodes/sim-1")["metadata"]
    foreign("static", "sim-1", "400m", [{"apiVersion": "v1", "kind": "Node", "name": "sim-1", "uid": node["uid"]}])
    foreign("small", "sim-1", "100m")
    simulated.submit("full", resources={"chunks": [{"host": "sim-1", "ppn": 8}]}, env=lasts())
    simulated.wait("full", "Running")
    resources = simulated.pods("full")[0]["spec"]["containers"][0]["resources"]
    assert (resources["requests"]["cpu"], resources["limits"]["cpu"]) == ("7500m", "8")


def test_properties_gpus_spread_and_exclusive_nodes(simulated):
    simulated.sandbox.kubectl("create", "-f-", input=json.dumps(node_manifest("gpu-1", 8, gpus=2)))
    try:
        simulated.apply("NodePool", "ib", nodeNames=["sim-3", "sim-4"], properties=["ib"], allocation="Spread")
        simulated.apply("Queue", "spread", nodePools=["ib"])
        wait_for(lambda: simulated.get("NodePool").get("status", {}).get("gpus") == 2, "the node to be counted")
        jobs = {
            "gpu": {"resources": {"gpusPerNode": 2}},
            "spread-1": {"queue": "spread"},
            "spread-2": {"queue": "spread"},
            "ib": {"resources": {"properties": ["ib"], "nodes": 2}},
            "alone": {"resources": {"exclusive": True}},
        }
        placed = {}
        for name, spec in jobs.items():
            simulated.submit(name, env=lasts(), **spec)
            placed[name] = nodes_of(simulated.wait(name, "Running"))
        assert placed == {
            "gpu": ["gpu-1"],
            "spread-1": ["sim-3"],
            "spread-2": ["sim-4"],
            "ib": ["sim-3", "sim-4"],
            "alone": ["sim-1"],
        }
        assert simulated.pods("gpu")[0]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "2"
        simulated.submit("beside", resources={"chunks": [{"host": "sim-1"}]})
        simulated.wait("beside", "Queued", "Resources")
        wait_for(lambda: simulated.get("NodePool")["status"].get("usedCpus") == 13, "the pool's use")
    finally:
        simulated.sandbox.kubectl("delete", "wjob", "--all")
        simulated.sandbox.kubectl("delete", "pod", "--field-selector=spec.nodeName=gpu-1")
        simulated.admin.delete("/api/v1/nodes/gpu-1")


def test_a_dedicated_pool_is_tainted_bound_directly_and_closed_to_other_queues(simulated):
    assert "no node for system pods" in refusal(lambda: simulated.apply("NodePool", "all", dedicated=True))
    simulated.apply("NodePool", "own", nodeNames=["sim-4"], dedicated=True)
    simulated.apply("Queue", "own", nodePools=["own"])
    taints = wait_for(lambda: simulated.admin.get("/api/v1/nodes/sim-4")["spec"].get("taints"), "the taint")
    assert [(taint["key"], taint["effect"]) for taint in taints] == [("windlass.dev/dedicated", "NoSchedule")]
    assert "3 suitable nodes" in refusal(lambda: simulated.submit("four", resources={"nodes": 4}))
    simulated.submit("direct", queue="own", env=lasts())
    simulated.wait("direct", "Running")
    (pod,) = simulated.pods("direct")
    assert (pod["spec"]["nodeName"], "affinity" in pod["spec"]) == ("sim-4", False)
