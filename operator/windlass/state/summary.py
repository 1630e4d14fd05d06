"""The counts and use of queues, pools and reservations: for their status, for metrics and for `windlass queues`."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping

from windlass.api.nodepool import NodePoolStatus, OtherPods
from windlass.api.queue import Amounts, QueueStatus
from windlass.api.reservation import ReservationStatus
from windlass.policy import reservations
from windlass.policy.capacity import RESOURCES
from windlass.policy.limits import FIELDS, JOBS, NO_USE
from windlass.policy.refusal import Refusal
from windlass.scheduler.state import State
from windlass.state.workload import Workload

_MOST_NODES_LISTED = 500

# Workloads by queue, phase and reason.
Census = Counter[tuple[str, str, str]]


def _amounts(values: Mapping[str, float]) -> Amounts | None:
    rounded = {name: int(value) if name == "memory" else round(value, 2) for name, value in values.items()}
    return Amounts.model_validate(rounded) if values else None


def _queue_state(state: State, name: str) -> str:
    try:
        chain = state.site.chain(name)
    except Refusal:
        return "Broken"
    enabled, started = (all(getattr(queue.spec, flag) for queue in chain) for flag in ("enabled", "started"))
    return ("Open" if started else "Stopped") if enabled else ("Disabled" if started else "Closed")


def queue_statuses(state: State, census: Census) -> dict[str, QueueStatus]:
    waiting: Counter[tuple[str, str]] = Counter()
    for (name, phase, _), count in census.items():
        for queue in state.site.lineage(name):
            waiting[queue.name, phase] += count
    statuses = {}
    for name in state.site.queues:
        use, capacity = state.used.get(("queue", name), NO_USE), state.limits.capacity(name)
        used = {resource: use[FIELDS.index(resource)] for resource in RESOURCES}
        statuses[name] = QueueStatus(
            state=_queue_state(state, name),
            queued=waiting[name, "Queued"],
            held=waiting[name, "Held"],
            running=use[JOBS],
            used=_amounts(used),
            guarantee=_amounts(capacity.guarantee),
            maximum=_amounts({resource: math.floor(amount) for resource, amount in capacity.maximum.items()}),
            borrowed=_amounts({r: max(0, used[r] - amount) for r, amount in capacity.guarantee.items()}),
        )
    return statuses


def _other_pods(state: State, nodes: list[int]) -> tuple[OtherPods, ...]:
    amounts = (
        (load.get(state.hosts[node].gpu_resource, 0), load.get("cpu", 0), load.get("memory", 0), state.hosts[node].name)
        for node in nodes
        if (load := state.foreign.get(node))
    )
    largest = heapq.nlargest(_MOST_NODES_LISTED, (each for each in amounts if any(each[:3])))
    return tuple(
        OtherPods.model_construct(node=name, cpu=cpu, memory=memory, gpus=gpus) for gpus, cpu, memory, name in largest
    )


def pool_statuses(state: State) -> dict[str, NodePoolStatus]:
    statuses = {}
    profiles, _ = state.profiles()
    for name in state.site.pools:
        nodes = [node for node, host in enumerate(state.hosts) if name in host.pools]
        statuses[name] = NodePoolStatus(
            nodes=len(nodes),
            available_nodes=sum(not state.hosts[node].unavailable for node in nodes),
            cpus=sum(state.hosts[node].room[0] for node in nodes),
            used_cpus=sum(state.rooms[node][0] - profiles[node].free[0][0] for node in nodes),
            gpus=sum(state.hosts[node].room[1] for node in nodes),
            used_gpus=sum(state.rooms[node][1] - profiles[node].free[0][1] for node in nodes),
            running=len(set().union(*map(state.jobs_on, nodes))),
            other_pods=_other_pods(state, nodes),
        )
    return statuses


def reservation_statuses(state: State, workloads: Mapping[str, Workload], now: float) -> dict[str, ReservationStatus]:
    statuses = {}
    for name, item in state.site.reservations.items():
        nodes = reservations.nodes_of(state.site, item.spec)
        if not (windows := reservations.windows(item.spec, now)):
            statuses[name] = ReservationStatus(phase="Expired", nodes=len(nodes), conflicts=0)
            continue
        start, end = windows[0]
        late = {
            key for n in nodes for key, (until, _) in state.jobs_on(state.node_sets.index[n]).items() if until > start
        }
        owners = [(key, workloads[key].ask.who) for key in late]
        statuses[name] = ReservationStatus(
            phase="Active" if start <= now else "Pending",
            nodes=len(nodes),
            window_start=start if start > -math.inf else None,
            window_end=end if end < math.inf else None,
            conflicts=sum(
                not reservations.admits(state.site, item.spec, who, state.running[key].demand.credentials)
                for key, who in owners
            ),
        )
    return statuses
