"""Each node as the scheduler sees it: what it has, who holds how much of it, and which queues may use it."""

from collections.abc import Collection, Iterator
from functools import reduce
from typing import Literal, NamedTuple

from windlass.api.base import Json
from windlass.api.node_notes import NOTE, TAKEN_OUT
from windlass.client.view import View
from windlass.kube.errors import ApiError
from windlass.policy.catalog import CPU, CPUS, MEMORY, Catalog, Room
from windlass.policy.hosts import Host
from windlass.scheduler.profile import minus, plus
from windlass.scheduler.state import State

NODES = "/api/v1/nodes"
NodeState = Literal["Idle", "Running", "Busy", "Draining", "Drained", "Down"]  # As in Maui.


class NodeReport(NamedTuple):
    """Amounts are by name: cpus, memory, and if the node has any, gpus and the named resources."""

    name: str
    state: NodeState
    is_offline: bool
    is_full: bool  # Whether jobs hold every slot.
    unavailable: str  # Why it takes no job, or "".
    has: dict[str, int]
    held: dict[str, int]  # By jobs.
    taken: dict[str, int]  # By other people's pods.
    other_pods: list[str]  # Those of them that the user may see.
    properties: list[str]
    pools: list[str]
    queues: list[str]


def note_of(node: Json) -> str:
    return str(node["metadata"].get("annotations", {}).get(NOTE, ""))


def node_patch(*, offline: bool | None = None, note: str | None = None) -> Json:
    """None leaves a part as it is, and an empty note removes the one that is there."""
    patch: Json = {} if offline is None else {"spec": {"unschedulable": offline or None}}
    # A node that Windlass has taken out becomes the administrator's, and no longer comes back by itself.
    notes: Json = {TAKEN_OUT: None} if offline else {}
    notes |= {} if note is None else {NOTE: note or None}
    return patch | ({"metadata": {"annotations": notes}} if notes else {})


def find_node(view: View, name: str) -> str:
    """As in PBS, a node may be named without its domain."""
    names = [host.name for host in view.site.hosts if host.exists]
    found = [name] if name in names else [each for each in names if each.partition(".")[0] == name]
    if len(found) > 1:
        raise ApiError(400, f'"{name}" may be {found[0]} or {found[1]}: give the whole name')
    if not found:
        raise ApiError(404, f'cannot locate node "{name}": no NodePool has it')
    return found[0]


def _amounts(catalog: Catalog, room: Room) -> dict[str, int]:
    named = {name: room[column] for source, column in catalog.columns.items() if (name := catalog.names.get(source))}
    devices = {name: amount for name, amount in {"gpus": sum(room[catalog.gpu_columns]), **named}.items() if amount}
    return {"cpus": -(-room[CPUS] // CPU), "memory": room[MEMORY], **devices}


def report_nodes(view: View, names: Collection[str] | None = None) -> Iterator[NodeReport]:
    """Of those that are named, or of all that are in a pool."""
    site, state, catalog = view.site, view.tracker.state, view.site.catalog
    leaves = [name for name, queue in site.queues.items() if not (queue.spec.route_to or name in site.children)]
    hosts_of = {name: site.hosts_of(name) for name in leaves}
    distinct = {id(hosts): hosts for hosts in hosts_of.values()}  # Queues with the same pools share one list.
    usable = {key: {host.name for host in hosts} for key, hosts in distinct.items()}
    for position, host in enumerate(state.hosts):  # The site's may be older, in a view that is kept current.
        if not host.exists or (names is not None and host.name not in names):
            continue
        held, taken = _held(state, position), taken_by_other_pods(state, position)
        pods = (pod for pod in view.tracker.cache.pods_on.get(host.name, {}).values() if view.shows(pod.namespace))
        yield NodeReport(
            name=host.name,
            state=node_state(state, position),
            is_offline=_is_offline(host),
            is_full=held[CPUS] >= host.room[CPUS],
            unavailable=host.unavailable,
            has=_amounts(catalog, host.room),
            held=_amounts(catalog, held),
            taken=_amounts(catalog, taken),
            other_pods=sorted(f"{pod.namespace}/{pod.name}" for pod in pods if not (pod.system or pod.owner)),
            properties=sorted(host.properties),
            pools=sorted(host.pools),
            queues=[name for name, hosts in hosts_of.items() if host.name in usable[id(hosts)]],
        )


def _held(state: State, position: int) -> Room:
    return reduce(plus, (room for _, room in state.jobs_on(position).values()), state.catalog.no_room)


def taken_by_other_pods(state: State, position: int) -> Room:
    host, foreign = state.hosts[position], state.foreign.get(position)
    return minus(host.room, host._replace(unavailable="").room_beside(foreign)) if foreign else state.catalog.no_room


def _is_offline(host: Host) -> bool:
    return host.node.cordoned or (host.node.ready and bool(host.unavailable))


def node_state(state: State, position: int) -> NodeState:
    """Cheap enough to ask of every node, which a whole report is not."""
    host, has_jobs = state.hosts[position], bool(state.jobs_on(position))
    if not host.node.ready:
        return "Down"
    if _is_offline(host):
        return "Draining" if has_jobs else "Drained"
    if _held(state, position)[CPUS] + taken_by_other_pods(state, position)[CPUS] >= host.room[CPUS]:
        return "Busy"
    return "Running" if has_jobs else "Idle"
