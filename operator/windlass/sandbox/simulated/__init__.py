"""Simulated nodes: Node objects whose pods change status as if they ran. They run nothing and need no root."""

import time
from collections.abc import Mapping

from windlass.api.units import format_time
from windlass.kube.kubeconfig import Json

SIMULATED_LABEL = "windlass.dev/simulated"
# Clients refuse a Node that lacks any of these.
NODE_INFO_FIELDS = (
    "architecture",
    "bootID",
    "containerRuntimeVersion",
    "kernelVersion",
    "kubeProxyVersion",
    "kubeletVersion",
    "machineID",
    "osImage",
    "systemUUID",
)


def node_manifest(
    name: str,
    cpus: int,
    *,
    memory: str | None = None,
    gpus: int = 0,
    pods: int = 110,
    labels: Mapping[str, str] | None = None,
) -> Json:
    """Return a ready, simulated Node, with 4Gi for each CPU by default. Its status counts only when it is created."""
    resources = {"cpu": str(cpus), "memory": memory or f"{4 * cpus}Gi", "pods": str(pods)}
    if gpus:
        resources["nvidia.com/gpu"] = str(gpus)
    now = format_time(time.time())
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "lastTransitionTime": now}
    all_labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", SIMULATED_LABEL: "true"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**all_labels, **(labels or {})}},
        "status": {
            "capacity": resources,
            "allocatable": dict(resources),
            "conditions": [ready],
            "features": {"supplementalGroupsPolicy": True},
            "nodeInfo": dict.fromkeys(NODE_INFO_FIELDS, "simulated") | {"operatingSystem": "linux"},
        },
    }
