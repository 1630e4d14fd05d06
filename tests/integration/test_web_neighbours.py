"""The web view on a cluster with more than Windlass's own plain jobs: DRA devices, others' pods, an autoscaler."""

import pytest

from tests.support import web
from tests.support.devices import of_driver, slice_spec
from tests.support.elastic import autoscaled
from tests.support.kubernetes import needs_kubernetes
from tests.support.managed import batch_job
from tests.support.windlass import lasts

pytestmark = pytest.mark.slow

GPU = "gpu.example.org"


@needs_kubernetes("1.34", "DRA")
def test_gpus_that_come_through_dra_after_it_has_started(simulated, site_web):
    _, token = web.account(simulated, "needs-gpus")
    viewer = site_web.as_viewer(token)
    viewer.wait("", "You have no jobs")
    simulated.create("DeviceClass", GPU, spec=of_driver(GPU))
    simulated.create("ResourceSlice", "sim-2-gpus", spec=slice_spec("sim-2", driver=GPU))
    simulated.apply("NodePool", gpuDeviceClass=GPU)
    for name in ("first", "second"):
        simulated.submit(name, simulated.with_token(token), resources={"gpusPerNode": 2}, walltime="1h", env=lasts())
    viewer.wait("", "GPUs 2 of 2")
    viewer.wait("jobs/default/second", "It is booked", "GPUs in use by jobs sim-2")
    viewer.wait("plan", "sim-2", "second", without=["sim-1"], resource="gpus")
    viewer.wait("when", "It would start in", gpus=1, walltime="1h")


def test_a_queued_batch_job_is_explained_to_a_member_of_its_namespace(simulated, team):
    simulated.submit("wide", resources={"nodes": 4, "ppn": 8}, walltime="1h", env=lasts())
    simulated.wait("wide", "Running")
    team.create(batch_job("train"), by=team.user("ann"))
    team.wait("train", "Queued")
    [stand_in] = team.stand_ins("train")
    page = f"jobs/{team.name}/{stand_in['metadata']['name']}"
    with web.serving(team.kubeconfig("ann"), f"--namespace={team.name}") as server:
        server.wait("", "train", "Queued", without=["wide"])
        server.wait(page, "Resources", "of Job/train", "Priority", "leaves out what other people's jobs hold")
        simulated.change("wide", cancel=True)
        server.wait(page, "Running", "Nodes 1 node")
        server.wait("plan", "train")


def test_a_pool_whose_nodes_do_not_come_says_when_it_asks_again(simulated, site_web):
    viewer = site_web.as_viewer(web.account(simulated, "waits-for-nodes")[1])
    with autoscaled(simulated) as cloud:
        cloud.set(capacity_cloud=0)
        cloud.add_pool(elastic={"bootTimeout": "5s"})
        simulated.submit("gang", queue="cloud", resources={"nodes": 3, "ppn": 8}, walltime="10m")
        viewer.wait("nodes", "Its new nodes did not come, so it asks again in", "within 5s", pool="cloud")
        viewer.wait("jobs/default/gang", "NoCapacity")
