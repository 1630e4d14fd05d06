"""Jobs whose pods have more containers than their own: from a real injecting webhook, and from podDefaults."""

import pytest

from tests.support.injector import injecting, sidecar, wanting
from tests.support.waiting import wait_for
from tests.support.windlass import RESTRICTED
from windlass.sandbox import deploy

LAST, FIRST = "/spec/containers/-", "/spec/containers/0"
FULL_NODE = {"nodes": 1, "ppn": 8}


def has_ended(real, name):
    return all(pod["status"]["phase"] in ("Succeeded", "Failed") for pod in real.pods(name))


def test_a_job_ends_with_its_command_wherever_a_sidecar_was_injected(real):
    # Eight of these pods can meet on one node. Without room for their sidecars, the last would need a second attempt.
    real.apply("NodePool", cpusPerNode=8, podDefaults={"injected": {"cpu": "10m", "memory": "16Mi"}})
    shared = [(FIRST, sidecar()), ("/spec/shareProcessNamespace", True)]
    native = [("/spec/initContainers/0", sidecar() | {"restartPolicy": "Always"})]
    saves = "trap 'echo saved; exit 9' TERM; echo up; sleep 600"
    jobs = {
        "last": ("last", {"script": "echo done", "walltime": "20s"}, ("Succeeded", "Completed", 0)),
        "first": ("first", {"command": ["echo", "done"]}, ("Succeeded", "Completed", 0)),
        "native": ("native", {"script": "echo done"}, ("Succeeded", "Completed", 0)),
        "wide": ("first", {"script": "echo done", "resources": {"nodes": 2}}, ("Succeeded", "Completed", 0)),
        "fails": ("last", {"script": "echo done; exit 3"}, ("Failed", "Error", 3)),
        "shared": ("shared", {"script": "echo done", "output": {"stdout": "/tmp/log"}}, ("Succeeded", "Completed", 0)),
        "cancelled": ("first", {"script": saves}, ("Cancelled", "Cancelled", 9)),
        "cancelled-shared": ("shared", {"script": saves}, ("Cancelled", "Cancelled", 9)),
    }
    with injecting(real, last=[(LAST, sidecar())], first=[(FIRST, sidecar())], native=native, shared=shared):
        for name, (patch, spec, _) in jobs.items():
            real.submit(name, template=wanting(patch), **spec)
        for name in ("cancelled", "cancelled-shared"):
            real.wait(name, "Running")
            wait_for(lambda: real.logs(name) == "up\n", "its trap to be set")  # noqa: B023
            real.change(name, cancel=True)
        for name, (_, _, (phase, reason, code)) in jobs.items():
            status = real.wait(name, phase, reason)
            assert (status["exitCode"], status["attempt"], has_ended(real, name)) == (code, 1, True), name
            assert ("saved" if code == 9 else "done") in real.run("windlass", "logs", name).stdout.splitlines()
    assert real.sandbox.kubectl("logs", real.pods("first")[0]["metadata"]["name"]) == "done\n"


@pytest.mark.slow
def test_room_for_an_injected_sidecar_can_be_set_aside_and_a_failed_start_says_so(real):
    real.apply("NodePool", cpusPerNode=8)
    real.apply("Queue", "meshed", podDefaults={"injected": {"cpu": "100m", "memory": "128Mi"}})
    with injecting(real, mesh=[(LAST, sidecar("100m", "128Mi"))]):
        for queue in ("meshed", "default"):
            real.submit(queue, queue=queue, template=wanting("mesh"), resources=FULL_NODE)
        planned, surprised = real.wait("meshed", "Succeeded"), real.wait("default", "Succeeded")
    assert (planned["attempt"], planned["placement"][0]["overheadMemory"]) == (1, "128Mi")
    assert (surprised["attempt"], surprised["podOverhead"]) == (2, {"cpu": "100m", "memory": "128Mi"})
    for words in ("Insufficient", "100m CPU and 128Mi", "(proxy)", "podDefaults.injected"):
        assert words in surprised["lastSetback"]


def test_a_sites_containers_volumes_and_classes_reach_the_pod(real):
    real.create("PriorityClass", "batch", value=1000)
    real.create("RuntimeClass", "plain", handler="runc")
    real.create("Secret", "token", stringData={"token": "secret-of-the-site"})
    at_work = [{"name": "work", "mountPath": "/work"}]
    agent = sidecar("100m", "64Mi") | {
        "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "token"}}}]
    }
    prepare = {
        "name": "prepare",
        "image": deploy.IMAGE,
        "command": ["touch", "/work/prepared"],
        "volumeMounts": at_work,
    }
    real.apply(
        "SchedulingPolicy",
        podDefaults={
            "priorityClassName": "batch",
            "annotations": {"k8s.v1.cni.cncf.io/networks": "fabric"},
            "env": [{"name": "LEVEL", "value": "policy"}, {"name": "SCRATCH", "value": "/work"}],
            "initContainers": [prepare],
            "sidecars": [agent],
            "volumes": [{"name": "work", "emptyDir": {}}, {"name": "fast", "emptyDir": {"medium": "Memory"}}],
            "volumeMounts": [*at_work, {"name": "fast", "mountPath": "/.windlass/tmp"}],
        },
    )
    for_pool = {"runtimeClassName": "plain", "seccompProfile": {"type": "Unconfined"}}
    real.apply("NodePool", cpusPerNode=8, podDefaults=for_pool | {"env": [{"name": "LEVEL", "value": "pool"}]})
    real.apply(
        "Queue", podDefaults={"capabilities": {"add": ["IPC_LOCK"]}, "env": [{"name": "LEVEL", "value": "queue"}]}
    )
    look = """
        echo $LEVEL; ls $SCRATCH; stat -f -c %T $TMPDIR; grep -E '^(CapBnd|Seccomp):' /proc/self/status
        unshare --user --map-root-user --mount id -u
        cat /proc/[0-9]*/environ | grep -c secret-of-the-"site"; true
    """
    real.submit("full", command=["sh", "-c", look], resources=FULL_NODE)
    assert real.wait("full", "Succeeded")["attempt"] == 1
    lock = f"{1 << 14:016x}"
    assert real.logs("full").splitlines() == ["queue", "prepared", "tmpfs", f"CapBnd:\t{lock}", "Seccomp:\t0", "0", "0"]
    (pod,) = real.pods("full")
    assert (pod["spec"]["priority"], pod["spec"]["runtimeClassName"]) == (1000, "plain")
    assert pod["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"] == "fabric"


def test_a_plain_sidecar_meets_the_restricted_level_and_a_failing_init_container_is_named(real):
    real.apply("SchedulingPolicy", sharedStorage=None, defaults={"workingDir": None}, execution={"maxAttempts": 2})
    real.apply("Queue", podDefaults={"sidecars": [sidecar()]})
    real.apply("Queue", "broken", podDefaults={"initContainers": [sidecar() | {"command": ["false"]}]})
    namespace = real.namespace("restricted", **RESTRICTED)
    real.submit("confined", namespace=namespace)
    real.submit("broken", queue="broken")
    real.wait("confined", "Succeeded", namespace=namespace)
    status = real.wait("broken", "Failed", "StartFailed")
    assert 'init container "proxy" exited with 1' in status["message"]
    assert len({failure["node"] for failure in status["failedStarts"]}) == 2


def test_jobs_on_the_nodes_own_network_do_not_take_each_others_port(real):
    real.apply("NodePool", nodeNames=["node-1", "node-2"], podDefaults={"hostNetwork": True})
    meet = "touch here-$PBS_JOBNAME; until [ -e here-one ] && [ -e here-two ]; do sleep 0.2; done; pbsdsh -s hostname"
    for name in ("one", "two"):
        real.submit(name, script=meet, resources={"nodes": 2})
    for name in ("one", "two"):
        real.wait(name, "Succeeded")
        assert sorted(real.logs(name).split()) == ["node-1", "node-2"]
