"""Real kubelets under running jobs: nodes are lost, pods are deleted, and what jobs stand on is taken away."""

import json
import signal
from collections import Counter

import pytest

from tests.chaos.rig import PATIENCE
from tests.support.waiting import wait_for
from tests.support.windlass import PODS
from windlass.api.nodepool import NodePool
from windlass.api.queue import Queue
from windlass.kube.errors import ApiError
from windlass.sandbox import deploy

REAL_NODES = 3
# Each run of the command leaves a line on shared storage, and lasts until the test lets it go.
SCRIPT = "echo run >> /shared/{0}.runs; until [ -e /shared/go ]; do sleep 0.5; done"


@pytest.fixture(autouse=True)
def _site(rig):
    for path in rig.sandbox.shared.iterdir():
        path.unlink()
    rig.apply("SchedulingPolicy", execution={"killDelay": 1, "nodeTimeout": 2})


def runs(rig):
    return Counter({path.stem: len(path.read_text().split()) for path in rig.sandbox.shared.glob("*.runs")})


def let_go(rig):
    (rig.sandbox.shared / "go").touch()


def submit(rig, name, nodes=1, **spec):
    spec.setdefault("resources", {"nodes": nodes, "memoryPerNode": "64Mi"})
    return rig.submit(name, script=SCRIPT.format(name), **spec)


def start(rig, name, nodes=1, **spec):
    before = runs(rig)[name]
    submit(rig, name, nodes, **spec)
    rig.wait(name, "Running", timeout=PATIENCE, namespace=spec.get("namespace", "default"))
    wait_for(lambda: runs(rig)[name] > before, "its command to run")


def start_both(rig):
    """Two jobs on every node. Returns the node of the rerunnable one's head, the worst one to lose."""
    start(rig, "again", REAL_NODES)
    start(rig, "once", REAL_NODES, rerunnable=False)
    return rig.status("again")["placement"][0]["node"]


def finish_both(rig):
    wait_for(lambda: runs(rig)["again"] == 2, "the second run", PATIENCE)
    let_go(rig)
    rig.wait("again", "Succeeded", timeout=PATIENCE)
    assert runs(rig) == {"again": 2, "once": 1}
    rig.verify()


@pytest.mark.parametrize("fault", ["stopped", "cut off"])
def test_a_node_is_lost_under_multi_node_jobs(rig, fault):
    node = start_both(rig)
    if fault == "stopped":
        rig.sandbox.stop(node, signal.SIGKILL)
    else:
        rig.sandbox.set_link(node, up=False)
    try:
        rig.wait("once", "Failed", "NodeLost", timeout=PATIENCE)
        assert node in rig.wait("again", "Queued", "PreviousAttempt", timeout=PATIENCE)["message"]
        assert runs(rig) == {"again": 1, "once": 1}
    finally:
        if fault == "stopped":
            rig.sandbox.restart(node)
        else:
            rig.sandbox.set_link(node, up=True)
    finish_both(rig)


def test_a_node_is_drained_under_multi_node_jobs(rig):
    node = start_both(rig)
    try:
        rig.sandbox.kubectl("drain", node, "--force", "--delete-emptydir-data", "--timeout=120s")
        rig.wait("once", "Failed", "PodLost", timeout=PATIENCE)
        rig.wait("again", "Queued")
    finally:
        rig.sandbox.kubectl("uncordon", node)
    finish_both(rig)


def test_one_pod_of_a_multi_node_job_is_deleted(rig):
    start_both(rig)
    rig.admin.delete(f"{PODS}/{rig.pods('again')[1]['metadata']['name']}")
    rig.admin.delete(f"{PODS}/{rig.pods('once')[0]['metadata']['name']}", gracePeriodSeconds=0)
    rig.wait("once", "Failed", "PodLost", timeout=PATIENCE)
    finish_both(rig)


def test_the_namespaces_quota_is_full(rig):
    rig.sandbox.kubectl("create", "quota", "three", "--hard=pods=3")
    try:
        start(rig, "holder")
        submit(rig, "gang", 3, rerunnable=False)
        assert "exceeded quota: three" in rig.wait("gang", "Queued", "BackOff", timeout=PATIENCE)["message"]
        assert runs(rig) == {"holder": 1}
        let_go(rig)
        rig.wait("gang", "Succeeded", timeout=PATIENCE)
    finally:
        rig.sandbox.kubectl("delete", "quota", "three")
    assert runs(rig) == {"holder": 1, "gang": 1}
    rig.verify()


@pytest.mark.parametrize(
    ("dedicated", "nodes", "cause"),
    [(False, 2, "Insufficient cpu"), (True, 1, "OutOfcpu")],
    ids=["kube-scheduler finds no room", "the kubelet rejects a bound pod"],
)
def test_a_foreign_pod_takes_a_chosen_node(rig, dedicated, nodes, cause):
    names = [node["metadata"]["name"] for node in rig.admin.list("/api/v1/nodes")]
    rig.apply("NodePool", "own", nodeNames=names[: nodes + 1], dedicated=dedicated)
    rig.apply("Queue", "own", nodePools=["own"])
    taken = []

    async def get_there_first(call, send):
        if call.status.get("phase") == "Starting" and not taken:
            taken.append(node := call.status["placement"][-1]["node"])
            cpus = rig.admin.get(f"/api/v1/nodes/{node}")["status"]["allocatable"]["cpu"]
            container = {"name": "c", "image": deploy.IMAGE, "command": ["sleep", "600"]}
            spec = {"nodeName": node, "containers": [container | {"resources": {"requests": {"cpu": cpus}}}]}
            rig.admin.create(PODS, {"metadata": {"name": "foreign"}, "spec": spec})
        return await send()

    rig.operator.proxy.fault = get_there_first
    let_go(rig)
    submit(rig, "gang", nodes, queue="own", rerunnable=dedicated)  # A gated pod is never bound directly.
    try:
        status = rig.wait("gang", "Succeeded", timeout=PATIENCE)
    finally:
        rig.admin.delete(f"{PODS}/foreign", gracePeriodSeconds=0)
    assert cause in status["lastSetback"]
    assert taken[0] not in json.dumps(status["placement"])
    assert runs(rig) == {"gang": 1}
    rig.verify()


@pytest.mark.parametrize("kind", [Queue, NodePool])
def test_a_queue_or_pool_that_has_jobs_is_deleted(rig, kind):
    rig.apply("NodePool", "own")
    rig.apply("Queue", "own", nodePools=["own"], limits={"runningJobs": 1})
    start(rig, "running", 2, queue="own")
    submit(rig, "waiting", queue="own")
    rig.wait("waiting", "Queued", "Limit")
    spec = rig.get(kind.__name__, "own")["spec"]
    rig.admin.delete(kind.path("own"))
    wait_for(lambda: rig.status("waiting")["reason"] != "Limit", "the waiting job to say what is missing")
    let_go(rig)
    rig.wait("running", "Succeeded")
    waiting = rig.status("waiting")
    assert waiting["phase"] == "Queued" and "own" in waiting["message"]
    rig.apply(kind.__name__, "own", **spec)
    rig.wait("waiting", "Succeeded", timeout=PATIENCE)
    assert runs(rig) == {"running": 1, "waiting": 1}
    rig.verify()


def test_a_namespace_that_has_jobs_is_deleted(rig):
    rig.apply("Queue", limits={"runningJobs": 1})
    rig.sandbox.kubectl("create", "namespace", "doomed")
    start(rig, "running", 2, namespace="doomed")
    submit(rig, "waiting", namespace="doomed", hold=True)
    submit(rig, "elsewhere")
    rig.withdrawn |= {"running", "waiting"}
    rig.sandbox.kubectl("delete", "namespace", "doomed", f"--timeout={PATIENCE}s")
    let_go(rig)
    rig.wait("elsewhere", "Succeeded", timeout=PATIENCE)
    with pytest.raises(ApiError, match="not found"):
        rig.job("running", "doomed")
    assert runs(rig)["waiting"] == 0
    rig.verify()


def test_a_job_is_deleted_and_made_again_under_its_name(rig):
    start(rig, "twin", 2, rerunnable=False)
    submit(rig, "dependent", dependsOn=[{"job": "twin"}])
    first = rig.status("twin")["id"]
    rig.withdraw("twin")
    start(rig, "twin", 2, rerunnable=False)
    let_go(rig)
    second = rig.wait("twin", "Succeeded")
    assert (second["attempt"], second["id"] > first) == (1, True)
    rig.wait("dependent", "Cancelled", "DependencyNeverMet")
    assert runs(rig) == {"twin": 2}
    rig.verify()
