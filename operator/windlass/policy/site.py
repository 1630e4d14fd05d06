"""A site's configuration and nodes at one moment, with the queue tree resolved."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from windlass.api.base import Metadata, Resource
from windlass.api.manifests import suggest
from windlass.api.node import Node
from windlass.api.nodepool import NodePool
from windlass.api.pod_defaults import PodDefaults
from windlass.api.policy import POLICY_NAME, SchedulingPolicy
from windlass.api.queue import DEEPEST_NESTING, Queue
from windlass.api.reservation import Reservation
from windlass.api.resources import DEVICE_CLASS
from windlass.api.terms import JobDefaults
from windlass.policy.catalog import Catalog, Room
from windlass.policy.device_faults import DeviceFaults
from windlass.policy.elastic import absent_nodes
from windlass.policy.hosts import Host, make_host
from windlass.policy.refusal import Refusal, listed

POLICY = f"SchedulingPolicy/{POLICY_NAME}"


def _natural(name: str) -> list[str]:
    """Puts node2 before node10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def top_level(queues: Mapping[str, Queue]) -> list[Queue]:
    """A queue's status includes its descendants, so these count each job once."""
    return [queue for queue in queues.values() if queue.spec.parent not in queues]


class Site:
    """Never changes once made, so whatever is computed from it can be cached.

    `nodes` is None when they are not known, as when manifests are checked without a cluster.
    `unreadable` maps the title of each stored object that fails validation to the reason. A queue that depends on such
    an object refuses jobs, because its ACL or limit is unknown.
    `device_faults` has an entry for each DeviceClass whose devices have been looked for.
    """

    def __init__(
        self,
        objects: Iterable[Resource],
        nodes: Iterable[Node] | None = None,
        unreadable: Mapping[str, str] | None = None,
        device_faults: DeviceFaults | None = None,
    ) -> None:
        self.objects = sorted(objects, key=lambda item: item.name)
        self.nodes = None if nodes is None else sorted(nodes, key=lambda node: _natural(node.name))
        self.unreadable = unreadable or {}
        self.device_faults = device_faults or {}
        self.queues = {item.name: item for item in self.objects if isinstance(item, Queue)}
        self.pools = {item.name: item for item in self.objects if isinstance(item, NodePool)}
        self.elastic = {name: pool.spec.elastic for name, pool in self.pools.items() if pool.spec.elastic}
        self.reservations = {item.name: item for item in self.objects if isinstance(item, Reservation)}
        self.policy_object = next(
            (item for item in self.objects if isinstance(item, SchedulingPolicy) and item.name == POLICY_NAME),
            SchedulingPolicy(metadata=Metadata(name=POLICY_NAME)),
        )
        self.policy = self.policy_object.spec
        self.catalog = Catalog(self.policy.resources, self.pools.values())
        self.children: dict[str, list[str]] = {}
        self.aliases: dict[str, list[str]] = {}
        for queue in self.queues.values():
            if queue.spec.parent:
                self.children.setdefault(queue.spec.parent, []).append(queue.name)
            for alias in set(queue.spec.aliases):
                self.aliases.setdefault(alias, []).append(queue.name)
        self._chains: dict[str, tuple[Queue, ...]] = {}
        self._hosts: dict[tuple[str, ...], list[Host]] = {}
        self._hosts_under: dict[str, list[Host]] = {}
        self.merged_defaults: dict[str, JobDefaults] = {}  # By queue.
        self.merged_pod_defaults: dict[tuple[str, tuple[str, ...]], PodDefaults] = {}  # By queue and pools.
        self._totals: dict[int, Room] = {}

    def with_object(self, changed: Resource) -> "Site":
        others = [item for item in self.objects if item.title != changed.title]
        unreadable = {title: why for title, why in self.unreadable.items() if title != changed.title}
        return Site([*others, changed], self.nodes, unreadable, self.device_faults)

    def is_counted(self, source: str) -> bool:
        """False for a DeviceClass that has a fault or was not looked up, whose nodes may have more than they show."""
        return not source.startswith(DEVICE_CLASS) or not self.device_faults.get(source, True)

    @cached_property
    def hosts(self) -> list[Host]:
        """The nodes in pools, and after them those that elastic pools could add, which count as if they were down."""
        present = self._as_hosts(self.nodes or ())
        pools = [] if self.nodes is None else [self.pools[name] for name in self.elastic]
        return present + self._as_hosts(node for pool in pools for node in absent_nodes(pool, present, self.catalog))

    def _as_hosts(self, nodes: Iterable[Node]) -> list[Host]:
        return [host for node in nodes if (host := make_host(node, self.pools, self.catalog))]

    def fully_grown(self) -> "Site":
        """With every node that its elastic pools could have, up and ready."""
        added = [host.node._replace(ready=True) for host in self.hosts if not host.exists]
        return Site(self.objects, [*(self.nodes or ()), *added], self.unreadable, self.device_faults) if added else self

    def find(self, name: str) -> Queue | None:
        """By name, else by an alias that only one queue has."""
        owners = [name] if name in self.queues else self.aliases.get(name, [])
        return self.queues[owners[0]] if len(owners) == 1 else None

    def queue(self, name: str) -> Queue:
        if queue := self.find(name):
            return queue
        self.require_readable(f"Queue/{name}")
        if owners := self.aliases.get(name):
            raise Refusal("UnknownQueue", f'"{name}" is an alias of more than one queue: {", ".join(owners)}')
        raise Refusal("UnknownQueue", f'there is no queue "{name}"; {suggest(name, self.queues, "queues")}')

    def require_readable(self, title: str) -> None:
        if title in self.unreadable:
            raise Refusal("BrokenPolicy", f"{title} cannot be read: {self.unreadable[title]}")

    def chain(self, name: str) -> tuple[Queue, ...]:
        """The queue and its ancestors, nearest first. Raises a Refusal if a parent is missing or the tree invalid."""
        if name not in self._chains:
            chain = [self.queue(name)]
            while parent := chain[-1].spec.parent:
                self.require_readable(f"Queue/{parent}")
                if parent not in self.queues:
                    fault = f'names "{parent}", which does not exist'
                elif any(parent == queue.name for queue in chain):
                    fault = f"makes a loop: {' > '.join(queue.name for queue in chain)} > {parent}"
                elif len(chain) == DEEPEST_NESTING:
                    fault = f"nests queues deeper than the limit of {DEEPEST_NESTING}"
                else:
                    chain.append(self.queues[parent])
                    continue
                raise Refusal("BrokenPolicy", f'queue "{name}" is closed: {chain[-1].title} spec.parent {fault}')
            self._chains[name] = tuple(chain)
        return self._chains[name]

    def lineage(self, name: str) -> tuple[Queue, ...]:
        """As `chain`, but never raises: running jobs still count when their queue is broken or deleted."""
        try:
            return self.chain(name)
        except Refusal:
            return (self.queues[name],) if name in self.queues else ()

    def inherited(self, name: str, field: str) -> tuple[Queue, Any] | tuple[None, None]:
        """The nearest queue that sets a field, and the value."""
        for queue in self.lineage(name):
            if (value := getattr(queue.spec, field)) is not None:
                return queue, value
        return None, None

    def pools_of(self, name: str) -> tuple[str, ...]:
        _, named = self.inherited(name, "node_pools")
        if named is None:
            return tuple(pool.name for pool in self.pools.values() if not pool.spec.dedicated)
        return tuple(pool for pool in named if pool in self.pools)

    def hosts_of(self, name: str) -> list[Host]:
        """The nodes that a queue's jobs may use: those of its pools that its ancestors' pools hold too."""
        pools = self.pools_of(name)
        outer = [queue.spec.node_pools for queue in self.lineage(name) if queue.spec.node_pools][1:]
        key = (*pools, *(",".join(names) + ";" for names in outer))
        if key not in self._hosts:
            self._hosts[key] = [
                host
                for host in self.hosts
                if not (host.dedicated_to or host.pools).isdisjoint(pools)
                and all(not host.pools.isdisjoint(names) for names in outer)
            ]
        return self._hosts[key]

    def why_no_hosts(self, name: str) -> str:
        pools = self.pools_of(name)
        return f"its pools ({listed(pools)}) hold none that it may use" if pools else "no NodePool is open to it"

    def hosts_under(self, name: str) -> list[Host]:
        """The nodes that a queue and its descendants may use."""
        if name not in self.children:
            return self.hosts_of(name)
        if name not in self._hosts_under:
            leaves = (q.name for q in self.queues.values() if q.name not in self.children and not q.spec.route_to)
            below = [self.hosts_of(leaf) for leaf in leaves if any(q.name == name for q in self.lineage(leaf))]
            distinct = list({id(hosts): hosts for hosts in below}.values())
            self._hosts_under[name] = (
                distinct[0] if len(distinct) == 1 else list({h.name: h for hosts in distinct for h in hosts}.values())
            )
        return self._hosts_under[name]

    def room_under(self, name: str) -> Room:
        """The sum over `hosts_under`."""
        hosts = self.hosts_under(name)
        if id(hosts) not in self._totals:
            self._totals[id(hosts)] = tuple(map(sum, zip(self.catalog.no_room, *(h.room for h in hosts), strict=True)))
        return self._totals[id(hosts)]

    def setting(self, kind: str, name: str, field: str) -> tuple[str, Any]:
        """A user's, group's or account's setting, or that of "*", and where it is set. `kind` is "users" and so on."""
        table = getattr(self.policy, kind)
        for key in (name, "*") if name else ():
            if key in table and (value := getattr(table[key], field)) is not None:
                return f'{POLICY} spec.{kind}["{key}"]', value
        return "", None
