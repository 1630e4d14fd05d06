"""What `explain` and `checkjob` say of volumes, other pods, limits, dependencies and estimates."""

import pytest

from tests.support.pbs import Login, number
from tests.support.waiting import wait_for
from tests.support.windlass import PODS, claim_template, lasts, make_claim, other_pod

ZONE = "topology.kubernetes.io/zone"
CSI = {"driver": "disk.example.org", "volumeHandle": "disk"}
WHOLE = {"nodes": 4, "ppn": 8}


def in_zones(simulated):
    for number_, zone in enumerate("aabb", 1):
        simulated.label_node(f"sim-{number_}", **{ZONE: zone})


def test_a_job_waits_for_its_volumes_zone_and_says_so(simulated):
    in_zones(simulated)
    simulated.apply("Queue", defaults={"template": claim_template("data")})
    simulated.submit("early", env=lasts(), resources={"nodes": 2, "ppn": 8})
    assert (
        'claim "data" in namespace "default" does not exist'
        in simulated.wait("early", "Queued", "VolumeUnavailable")["message"]
    )
    assert "the job will wait" in simulated.warnings("early")[0]
    make_claim(simulated, "data", {ZONE: ["b"]}, nfs={"server": "files", "path": "/"})
    status = simulated.wait("early", "Running")
    assert (status["attempt"], [share["node"] for share in status["placement"]]) == (1, ["sim-3", "sim-4"])

    simulated.submit("next", by=simulated.user("ann"))
    cause = f'volume "data" of claim "data" is only for nodes with {ZONE} In b'
    assert cause in simulated.wait("next", "Queued", "Resources")["message"]
    assert simulated.explain("next")["nodes"]['out of reach of volume "data" of claim "data"'] == ["sim-1", "sim-2"]
    assert cause in simulated.explain("next", kubeconfig=simulated.kubeconfig("ann"))["message"]


def test_an_unbound_claim_takes_its_job_to_a_volume_that_it_can_have(simulated):
    in_zones(simulated)
    simulated.create(
        "StorageClass", "local", provisioner="kubernetes.io/no-provisioner", volumeBindingMode="WaitForFirstConsumer"
    )
    make_claim(
        simulated, "local", {"kubernetes.io/hostname": ["sim-4"]}, storage_class="local", local={"path": "/disk"}
    )
    simulated.submit("local", template=claim_template("local"), env=lasts(0))
    status = simulated.wait("local", "Succeeded")
    assert (status["attempt"], status["placement"][0]["node"]) == (1, "sim-4")


@pytest.mark.slow
def test_a_disk_that_is_in_use_draws_or_holds_back_the_next_job(simulated):
    make_claim(simulated, "disk", {}, csi=CSI)
    make_claim(simulated, "sole", {}, ["ReadWriteOncePod"], csi=CSI | {"volumeHandle": "sole"})
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in ("disk", "sole")]
    simulated.create("Pod", "editor", spec=other_pod("sim-3", cpu="10m") | {"volumes": volumes})
    for name, claim, nodes in (("beside", "disk", 1), ("after", "sole", 1), ("wide", "disk", 2)):
        simulated.submit(name, template=claim_template(claim), env=lasts(0), resources={"nodes": nodes})
    assert simulated.wait("beside", "Succeeded")["placement"][0]["node"] == "sim-3"
    assert "pod editor has it" in simulated.wait("after", "Queued", "VolumeUnavailable")["message"]
    assert "on one node at a time" in simulated.wait("wide", "Queued", "VolumeUnavailable")["message"]
    simulated.admin.delete(f"{PODS}/editor")
    assert simulated.wait("after", "Succeeded")["attempt"] == 1


def test_another_pods_cpu_is_named_to_administrators_and_users(simulated, tmp_path):
    simulated.apply("NodePool", nodeNames=["sim-1", "sim-2", "sim-3"], cpusPerNode=4)
    simulated.create("Pod", "web", spec=other_pod("sim-2", cpu="1500m"))
    wait_for(lambda: simulated.get("NodePool").get("status", {}).get("otherPods"), "the pool to report the pod")
    ann = Login(simulated, "ann", tmp_path)
    job = ann.qsub("-l", "nodes=3:ppn=4")
    ann.wait(job, "Queued", "NodesUnavailable")
    for kubeconfig, whose in ((ann.kubeconfig, ""), (None, " (default/web)")):
        found = simulated.explain(job, kubeconfig=kubeconfig)
        assert found["nodes"]["CPUs taken by other pods"] == ["sim-2"]
        note = f"On sim-2, other pods{whose} ask for 1500m CPU, which leaves 3 of its 4 slots."
        assert found["notes"] == [note]
        printed = simulated.run("checkjob", job, kubeconfig=kubeconfig).stdout
        assert "CPUs taken by other pods (1): sim-2" in printed and note in printed


def test_a_dependency_is_named_by_its_id_and_a_limit_by_its_use(simulated, tmp_path):
    simulated.apply("Queue", limits={"perUser": {"cpus": 4}})
    ann = Login(simulated, "ann", tmp_path)
    first = ann.qsub("-l", "nodes=1:ppn=3", "-v", "SIMULATED_SECONDS=inf")
    ann.wait(first, "Running")
    after, limited = ann.qsub("-W", f"depend=afterok:{first}"), ann.qsub("-l", "nodes=1:ppn=2")
    assert ann.wait(after, "Queued", "Dependency")["message"] == f"waiting for job {number(first)} (AfterOk)"
    ann.wait(limited, "Queued", "Limit")
    use = f"3 of 4 (cpus), by job {number(first)}. This job needs 2."
    assert simulated.explain(limited)["notes"] == [f"In use under that limit: {use}"]
    assert f"at least {use}" in ann.out("windlass", "explain", limited)
    ann.out("qdel", first)
    assert ann.wait(after, "Cancelled")["message"].startswith(f"it depends on job {number(first)} with AfterOk")


@pytest.mark.slow
def test_an_estimate_that_slips_says_what_moved_it(simulated):
    simulated.apply("Queue", "urgent", priority=100_000)
    simulated.submit("long", resources=WHOLE, walltime="1h", env=lasts())
    long = simulated.wait("long", "Running")["id"]
    simulated.submit("next", resources=WHOLE, walltime="1h")
    first = wait_for(lambda: simulated.status("next").get("estimatedStart"), "an estimate")
    assert simulated.explain("next")["notes"] == []

    def note_with(words):
        wait_for(lambda: words in simulated.status("next").get("estimateChange", ""), words)
        return simulated.explain("next")["notes"][-1]

    simulated.change("long", walltime="90m")
    note = note_with(f'job {long} "long" on node sim-1 now ends later')
    assert note.startswith(f"The estimate has moved: it was {first[:16]}"[:-1])
    simulated.submit("urgent", queue="urgent", resources=WHOLE, walltime="1h")
    assert '"urgent" went ahead of it in line' in note_with("went ahead")
