"""Jobs among the rest of a real cluster: other people's pods, drains, registries, and images made for other uses."""

import socket

import pytest

from tests.support import images
from tests.support.waiting import wait_for
from tests.support.windlass import PODS, other_pod, refusal


def test_a_pod_that_preempts_a_job_is_named_and_a_priority_class_keeps_it_off(real):
    real.apply("NodePool", nodeNames=["node-1"])
    real.create("PriorityClass", "serving", value=100)
    real.create("PriorityClass", "batch", value=1000)
    real.submit("victim", script="sleep 600", resources={"ppn": 2})
    real.wait("victim", "Running")
    urgent = other_pod("node-1", cpu="1", priorityClassName="serving", pinned=True)
    real.create("Pod", "web", spec=urgent)
    status = real.wait("victim", "Queued")
    assert "(Preempted)" in status["lastSetback"] and "pod default/web (priority 100)" in status["lastSetback"]
    assert "setbacks" not in status

    real.apply("Queue", podDefaults={"priorityClassName": "batch"})
    real.admin.delete(f"{PODS}/web")
    attempt = real.wait("victim", "Running")["attempt"]
    real.create("Pod", "web-2", spec=urgent)
    conditions = wait_for(lambda: real.admin.get(f"{PODS}/web-2")["status"].get("conditions"), "a verdict on the pod")
    assert "No preemption victims" in conditions[0]["message"]
    assert (real.status("victim")["phase"], real.status("victim")["attempt"]) == ("Running", attempt)


def test_an_infeasible_resize_takes_no_room(real):
    real.apply("NodePool", nodeNames=["node-1"])
    real.create("Pod", "web", spec=other_pod("node-1", cpu="1"))
    wait_for(lambda: real.admin.get(f"{PODS}/web")["status"]["phase"] == "Running", "the pod to run")
    resize = '{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "64"}}}]}}'
    real.sandbox.kubectl("patch", "pod", "web", "--subresource=resize", "--patch", resize)
    wait_for(lambda: "Infeasible" in str(real.admin.get(f"{PODS}/web")["status"]), "the kubelet to refuse the resize")
    real.submit("beside")
    assert real.wait("beside", "Succeeded", timeout=30)["attempt"] == 1


@pytest.mark.slow
def test_a_drained_job_gets_the_time_that_it_asked_for(real):
    real.apply("SchedulingPolicy", execution={"killDelay": 1, "maxKillDelay": "30s"})
    assert "spec.execution.maxKillDelay is 30s" in refusal(lambda: real.submit("greedy", killDelay=31))
    script = (
        "[ -e checkpoint-$PBS_JOBID ] && exit; trap 'sleep 4; touch checkpoint-$PBS_JOBID' TERM; echo up; sleep 600"
    )
    real.submit("saves", script=script, killDelay="25s")
    node = real.wait("saves", "Running")["placement"][0]["node"]
    wait_for(lambda: real.logs("saves") == "up\n", "its trap to be set")
    annotations = real.pods("saves")[0]["metadata"]["annotations"]
    assert annotations["karpenter.sh/do-not-disrupt"] == "true"
    assert annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    try:
        real.sandbox.kubectl("drain", node, "--delete-emptydir-data", "--timeout=40s")
        assert real.wait("saves", "Succeeded")["attempt"] == 2
    finally:
        real.sandbox.kubectl("uncordon", node)


@pytest.mark.slow
def test_a_registry_that_times_out_is_waited_for(real, tmp_path):
    real.apply("SchedulingPolicy", execution={"imageTimeout": 1})
    # It takes connections and never answers.
    with socket.create_server((real.sandbox.host_address, 0)) as registry:
        image = f"{real.sandbox.host_address}:{registry.getsockname()[1]}/application:1"
        real.submit("slow", image=image)
        real.submit("other", script="sleep 3", hold=True)
        real.wait("slow", "Starting", "ErrImagePull")
        assert "timeout" in real.status("slow")["message"]
        # A job that takes longer than imageTimeout shows that the operator has had its chance to give up.
        real.change("other", hold=False)
        real.wait("other", "Succeeded")
        real.sandbox.import_image(images.application_archive(tmp_path, image))
    assert real.wait("slow", "Succeeded")["attempt"] == 1


def test_a_job_is_cancelled_in_the_middle_of_a_pull(real):
    """With a uid, the pull comes after an init container. The kubelet lets it run until it times out."""
    with socket.create_server((real.sandbox.host_address, 0)) as registry:
        registry.settimeout(60)
        image = f"{real.sandbox.host_address}:{registry.getsockname()[1]}/application:1"
        real.submit("slow", by=real.user("ann", ["windlass:uid:1234"]), image=image, command=["true"])
        with registry.accept()[0]:
            wait_for(lambda: "terminated" in str(real.pods("slow")[0]["status"]), "the init container's end")
            real.change("slow", cancel=True)
            real.wait("slow", "Cancelled")
            wait_for(lambda: not real.pods("slow"), "its pod to go")


def test_an_images_own_entrypoint_runs_and_sees_no_gpu_that_it_was_not_given(real, tmp_path):
    real.sandbox.import_image(images.application_archive(tmp_path))
    ann, greedy = real.user("ann"), [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
    jobs = {
        "plain": {},
        "arguments": {"args": ["$(HOME)", "b"], "env": greedy},
        "all": {"launch": "All", "resources": {"nodes": 2}, "env": greedy},
        "head": {"resources": {"nodes": 2}},
        "lost": {"workingDir": "/shared/no-such-directory"},
        "script": {
            "script": "pbsdsh -s sh -c 'echo $NVIDIA_VISIBLE_DEVICES'",
            "resources": {"nodes": 2},
            "env": greedy,
        },
    }
    for name, spec in jobs.items():
        real.submit(name, by=ann, image=images.APPLICATION, **{"script": None, **spec})
    for name in jobs.keys() - {"lost"}:
        real.wait(name, "Succeeded")
    assert real.logs("plain") == "/application ann void rank 0 of 1: default\n"
    assert real.logs("arguments") == "/application ann void rank 0 of 1: $(HOME) b\n"
    assert [real.logs("all", rank) for rank in (0, 1)] == [
        f"/application ann void rank {n} of 2: default\n" for n in (0, 1)
    ]
    assert real.logs("head") == "/application ann void rank 0 of 2: default\n"
    assert real.logs("script") == "void\nvoid\n"
    assert any("NVIDIA_VISIBLE_DEVICES is left out" in warning for warning in real.warnings("script"))
    assert 'workingDir "/shared/no-such-directory" is missing' in real.wait("lost", "Failed")["message"]
    assert not (real.sandbox.shared / "no-such-directory").exists()


def test_lint_names_the_nodes_on_which_an_image_can_add_groups(real):
    nodes = real.admin.list("/api/v1/nodes")
    lax = [node for node in nodes if not node["status"].get("features", {}).get("supplementalGroupsPolicy")]
    found = real.run("windlass", "lint").stdout
    assert (f"on {len(lax)} nodes" in found and "[ImageGroups]" in found) == bool(lax)
    # Where the runtime lacks it, the kubelet would refuse a pod that asked.
    real.submit("any")
    real.wait("any", "Succeeded")
    assert real.pods("any")[0]["spec"]["securityContext"].get("supplementalGroupsPolicy") == (None if lax else "Strict")
