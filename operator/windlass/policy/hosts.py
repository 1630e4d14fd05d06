"""A node as the scheduler sees it: whole slots, GPUs and memory, and the pools that it is in."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from windlass.api.node import Load, Node
from windlass.api.nodepool import DEDICATED_TAINT, NodePool
from windlass.api.units import MIB

DEFAULT_GPU_RESOURCE = "nvidia.com/gpu"
_CONTROL_PLANE_TAINTS = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

# The CPU requests of pods that are not jobs' are rounded up to whole slots, after ignoring this much of a slot, which
# comes out of the jobs' own requests. Otherwise one 10m pod would keep a full-node job off its node for ever.
_ABSORBED_SLOT = 0.25
_LEAST_MEMORY_PER_CPU = 16 * MIB

# An amount of one node, free or taken: CPUs, GPUs, bytes of memory and pods, in this order.
Room = tuple[int, ...]
NO_ROOM: Room = (0, 0, 0, 0)


class Host(NamedTuple):
    node: Node
    name: str
    pools: frozenset[str]
    dedicated_to: frozenset[str]
    properties: frozenset[str]
    tolerated: frozenset[str]
    gpu_resource: str
    room: Room  # With only system pods on it.
    milli_cpus: int
    memory_per_cpu: int
    unavailable: str  # Why it takes no job now, or "".
    pod_pools: tuple[str, ...] = ()  # Those of its pools that have podDefaults, by name.

    @property
    def slots(self) -> int:
        return self.room[0]

    @property
    def has_other_vendors_gpus(self) -> bool:
        """Any unknown resource name counts as NVIDIA's, since sites and GPU-sharing plugins rename that one."""
        return self.gpu_resource.partition("/")[0].endswith(("amd.com", "intel.com", "habana.ai"))

    def room_beside(self, foreign: Load) -> Room:
        """What is left for jobs beside the pods that Windlass does not manage."""
        if self.unavailable:
            return NO_ROOM
        slots_taken = math.ceil(foreign.get("cpu", 0) * self.slots / max(self.milli_cpus, 1) - _ABSORBED_SLOT)
        taken = (slots_taken, foreign.get(self.gpu_resource, 0), foreign.get("memory", 0), foreign.get("pods", 0))
        return tuple(max(0, have - gone) for have, gone in zip(self.room, taken, strict=True))


def memory_share(room: Room) -> int:
    """The memory that a job gets for each CPU if it asks for none."""
    return max(_LEAST_MEMORY_PER_CPU, room[2] // max(room[0], 1) // MIB * MIB)


def make_host(node: Node, pools: Mapping[str, NodePool]) -> Host | None:
    """None for a node that is in no pool, or that belongs to the control plane."""
    own = {name: pool.spec for name, pool in sorted(pools.items()) if pool.spec.selects(node.name, node.labels)}
    dedicated_to = frozenset(name for name, spec in own.items() if spec.dedicated)
    tolerated = {key for spec in own.values() for key in spec.tolerated_taints}
    if dedicated_to:
        tolerated.add(DEDICATED_TAINT)
    taints = [key for key in node.taints if key not in tolerated]
    if not own or _CONTROL_PLANE_TAINTS.intersection(taints):
        return None

    def left(resource: str) -> int:
        return max(0, node.allocatable.get(resource, 0) - node.system.get(resource, 0))

    gpu_resource = next((spec.gpu_resource for spec in own.values() if spec.gpu_resource), DEFAULT_GPU_RESOURCE)
    slots = min((spec.cpus_per_node for spec in own.values() if spec.cpus_per_node), default=node.cores)
    room = (slots, left(gpu_resource), left("memory"), left("pods"))
    if not node.ready:
        unavailable = "not ready"
    elif node.cordoned:
        unavailable = "cordoned"
    else:
        unavailable = f"tainted {taints[0]}" if taints else ""
    return Host(
        node=node,
        name=node.name,
        pools=frozenset(own),
        dedicated_to=dedicated_to,
        properties=frozenset(name for spec in own.values() for name in spec.properties),
        tolerated=frozenset(tolerated),
        gpu_resource=gpu_resource,
        room=room,
        milli_cpus=left("cpu"),
        memory_per_cpu=memory_share(room),
        unavailable=unavailable,
        pod_pools=tuple(name for name, spec in own.items() if spec.pod_defaults),
    )
