"""What becomes of an attempt whose pod does not start, for the words that kubelets and kube-scheduler really use."""

import pytest

from tests.unit.workloads.job.test_lifecycle import (
    NOW,
    PENDING,
    UNBOUND,
    UP,
    attempt,
    exited,
    in_words,
    stopping,
    troubled,
)
from windlass.api import labels
from windlass.policy.pod_size import Overhead
from windlass.state.pods import FailedInit, PodWarning, read_pod
from windlass.workloads.job.pod_events import read_warnings

PULL = 'failed to pull and unpack image "registry.example.org/team/app:503": failed to resolve reference: '


def outcome(*pods, **facts):
    """The phase that follows, whether the attempt counts, and what is noted of the node."""
    step = attempt("Starting", *pods, **facts).next_step()
    if not (stop := step.status and step.status.stopping):
        return "wait"
    node = stop.failed_start and ("keep off" if stop.failed_start.lasting else "try last")
    return ", ".join(filter(None, [f"{stop.phase} {stop.reason}", "counts" * stop.setback, node]))


@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        ("pull QPS exceeded", "wait"),
        (PULL + "dial tcp 192.0.2.1:443: i/o timeout", "wait"),
        (PULL + "net/http: TLS handshake timeout", "wait"),
        (PULL + "unexpected status from HEAD request: 503 Service Unavailable", "wait"),
        (
            PULL + "429 Too Many Requests - Server message: toomanyrequests: You have reached your pull rate limit",
            "wait",
        ),
        (PULL + "read: connection reset by peer", "wait"),
        (PULL + "unexpected EOF", "wait"),
        ("rpc error: code = Canceled desc = context canceled", "wait"),
        (PULL + "connect: connection refused", "Queued ImagePullFailed, counts, try last"),
        (PULL + "lookup registry.example.org: no such host", "Queued ImagePullFailed, counts, try last"),
        ("failed to extract layer: no space left on device", "Queued ImagePullFailed, counts, try last"),
        (PULL + "registry.example.org/team/app:503: not found", "Failed ImagePullFailed"),
        (PULL + "pull access denied, repository does not exist or may require authorization", "Failed ImagePullFailed"),
        (PULL + "no match for platform in manifest: not found", "Failed ImagePullFailed"),
        ('failed to resolve reference "registry.example.org/timeout-study:1": not found', "Failed ImagePullFailed"),
        ('failed to resolve reference "registry.example.org/denied:1": i/o timeout', "wait"),
    ],
)
def test_only_a_lasting_fault_of_a_pull_fails_the_job(cause, expected):
    assert outcome(troubled("ErrImagePull", 60, cause)) == expected


TAKEN = UNBOUND | troubled("Unschedulable", 10, "0/4 nodes are available: 1 Insufficient cpu")
CONFLICT = UNBOUND | troubled("Unschedulable", 20, "1 node(s) didn't match PersistentVolume's node affinity")
MOUNT = PodWarning("FailedMount", "mount failed", 31)
CREATING = {"creating": True}
CASES = {
    "a passing fault uses an attempt at the start timeout": (
        outcome(troubled("ErrImagePull", 299, "pull QPS exceeded"), status={"scheduled_time": NOW - 301}),
        "Queued StartFailed, counts, try last",
    ),
    "an unclear one fails the third attempt": (
        outcome(troubled("ErrImagePull", 20, "connection refused"), status={"setbacks": 2}),
        "Failed ImagePullFailed",
    ),
    "an image that one node lacks may be on another": (
        outcome(troubled("ErrImageNeverPull", 0)),
        "Queued ImagePullFailed, counts, keep off",
    ),
    "a missing Secret is missing everywhere": (
        outcome(troubled("CreateContainerConfigError", 20, 'secret "s" not found')),
        "Failed StartFailed",
    ),
    "a busy runtime is waited for": (
        outcome(troubled("CreateContainerError", 90, "context deadline exceeded")),
        "wait",
    ),
    "a node that was taken may be free again": (outcome(TAKEN), "Queued StartFailed, counts, try last"),
    "but one that a volume cannot reach will not be": (outcome(CONFLICT), "Queued StartFailed, counts, keep off"),
    "later attempts wait for longer": (outcome(CONFLICT, status={"setbacks": 2}), "wait"),
    "a sidecar that nobody planned for is not the node's fault": (
        outcome(TAKEN | {"overhead": (100, 0)}),
        "Queued StartFailed, counts",
    ),
    "one that was planned for is not the cause": (
        outcome(TAKEN | {"overhead": (100, 0)}, planned_overhead=lambda node: Overhead(100)),
        "Queued StartFailed, counts, try last",
    ),
    "a mount that keeps failing": (outcome(CREATING, warnings={"u0": MOUNT}), "Queued StartFailed, counts, keep off"),
    "a mount that failed once": (outcome(CREATING, warnings={"u0": MOUNT._replace(seconds=0)}), "wait"),
    "a mount that failed before its container came up": (outcome(PENDING, warnings={"u0": MOUNT}), "wait"),
    "a disk that another pod got first": (
        outcome(CREATING, warnings={"u0": PodWarning("FailedAttachVolume", "Multi-Attach error for volume", 0)}),
        "Queued StartFailed",
    ),
    "the site's init container": (
        outcome(UP, {"terminal": True, "failed_init": FailedInit("prepare", 1, "")}),
        "Queued StartFailed, counts, keep off",
    ),
    "an image without a shell": (
        outcome(UP, {"terminal": True, "failed_init": FailedInit(labels.SETUP_CONTAINER, 128, "")}),
        "Failed Error",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_the_next_attempt_learns(case):
    found, expected = CASES[case]
    assert found == expected


def test_a_sidecar_that_outlives_the_command_is_stopped():
    lingering = exited(0, terminal=False, has_sidecars=True)
    assert in_words(attempt("Running", lingering)) == "record a stop for Completed"
    assert in_words(attempt("Running", lingering, status=stopping("Succeeded", "Completed"))) == "stop ['p0']"


@pytest.mark.parametrize(("finished", "cut_short"), [("00:00:02", False), ("00:10:01", True)])
def test_a_deadline_or_a_drain_that_only_a_sidecar_lived_to_see_does_not_count(finished, cut_short):
    found = {labels.JOB_UID: "12345678", labels.ATTEMPT: "1", labels.RANK: "0"}
    ended = {"exitCode": 0, "startedAt": "2027-01-01T00:00:00Z", "finishedAt": f"2027-01-01T{finished}Z"}
    drain = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "Drain",
        "lastTransitionTime": "2027-01-01T00:10:00Z",
    }
    body = {
        "metadata": {"uid": "u", "namespace": "ns", "name": "job-12345678-1-0", "labels": found},
        "spec": {"activeDeadlineSeconds": 600, "containers": [{"name": "proxy"}, {"name": "job"}]},
        "status": {
            "phase": "Failed",
            "reason": "DeadlineExceeded",
            "startTime": "2027-01-01T00:00:00Z",
            "conditions": [drain],
            "containerStatuses": [{"name": "job", "state": {"terminated": ended}}],
        },
    }
    pod = read_pod(body, None, NOW)
    assert (pod.timed_out, bool(pod.disrupted)) == (cut_short, cut_short)


def test_repeats_of_a_warning_count_together_though_their_text_differs():
    def event(reason, message, second):
        moment = f"2027-01-01T00:00:{second:02}Z"
        return {
            "involvedObject": {"uid": "u"},
            "reason": reason,
            "message": message,
            "firstTimestamp": moment,
            "lastTimestamp": moment,
        }

    events = [event("FailedCreatePodSandBox", "sandbox 2", 30), event("FailedCreatePodSandBox", "sandbox 1", 5)]
    assert read_warnings([*events, event("Unhealthy", "probe", 40)]) == {
        "u": ("FailedCreatePodSandBox", "sandbox 2", 25)
    }


WAITING, RUNNING = {"waiting": {"reason": "PodInitializing"}}, {"running": {"startedAt": "2027-01-01T00:00:00Z"}}
DONE, BROKEN = {"terminated": {"exitCode": 0}}, {"terminated": {"exitCode": 1}}


def pod_with(**states):
    """From the state of each container. "agent" is a sidecar."""
    found = {labels.JOB_UID: "12345678", labels.ATTEMPT: "1", labels.RANK: "0"}
    inits = [{"name": name} | ({"restartPolicy": "Always"} if name == "agent" else {}) for name in states]
    *before, own = [{"name": name, "state": state} for name, state in states.items()]
    body = {
        "metadata": {"uid": "u", "namespace": "ns", "name": "job-12345678-1-0", "labels": found},
        "spec": {"initContainers": inits[:-1], "containers": inits[-1:]},
        "status": {"initContainerStatuses": before, "containerStatuses": [own]},
    }
    return read_pod(body, None, NOW)


@pytest.mark.parametrize(
    ("states", "is_deleted"),
    [
        ({"job": WAITING}, True),
        ({"toolbox": DONE, "setup": WAITING, "job": WAITING}, True),
        ({"toolbox": DONE, "job": WAITING}, True),
        ({"agent": RUNNING, "job": WAITING}, True),
        ({"toolbox": DONE, "setup": RUNNING, "job": WAITING}, False),
        ({"prepare": BROKEN, "job": WAITING}, False),
        ({"toolbox": DONE, "job": RUNNING}, False),
    ],
)
def test_a_pod_that_may_be_pulling_is_stopped_by_deletion(states, is_deleted):
    assert pod_with(**states).may_be_pulling == is_deleted


KEEP_OFF = "Queued StartFailed, counts, keep off"
PULL_ELSEWHERE = "Queued ImagePullFailed, counts, keep off"


@pytest.mark.parametrize(
    ("container", "reason", "message", "expected"),
    [
        ("agent", "CrashLoopBackOff", "back-off 20s restarting failed container=agent", KEEP_OFF),
        ("agent", "RunContainerError", 'exec: "x": executable file not found in $PATH', KEEP_OFF),
        ("agent", "ErrImagePull", PULL + "not found", PULL_ELSEWHERE),
        ("job", "CreateContainerError", "failed to create containerd container: no space left on device", KEEP_OFF),
        ("job", "RunContainerError", "error running prestart hook: nvml error: driver not loaded", KEEP_OFF),
        ("job", "CreateContainerConfigError", 'failed to prepare subPath for volumeMount "a"', KEEP_OFF),
        ("job", "ErrImagePull", "failed to extract layer: open /var/lib/containerd: permission denied", PULL_ELSEWHERE),
        ("setup", "ErrImagePull", PULL + 'denied: Permission "download" denied on resource', "Failed ImagePullFailed"),
        ("job", "RunContainerError", 'exec: "x": executable file not found in $PATH', "Failed StartFailed"),
        ("job", "CreateContainerError", "failed to generate spec: no command specified", "Failed StartFailed"),
        ("job", "CreateContainerConfigError", "couldn't find key k in Secret lab/s", "Failed StartFailed"),
        ("job", "CreateContainerConfigError", 'configmap "c" not found', "Failed StartFailed"),
    ],
)
def test_only_a_fault_of_the_jobs_own_is_final(container, reason, message, expected):
    states = {container: {"waiting": {"reason": reason, "message": message}}}
    trouble = pod_with(**states if container == "job" else states | {"job": WAITING}).trouble
    assert outcome({"trouble": trouble._replace(since=NOW - 25)}) == expected
