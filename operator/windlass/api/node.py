"""What the scheduler needs to know of a Kubernetes Node, and of what other people's pods ask of it."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from windlass.api.base import Json
from windlass.api.units import parse_quantity

# Resource name -> amount. CPU is in thousandths.
Load = Mapping[str, int]


class Node(NamedTuple):
    name: str
    cores: int
    allocatable: Load
    labels: Mapping[str, str] = MappingProxyType({})
    taints: tuple[str, ...] = ()  # The keys of those that keep pods off.
    ready: bool = True
    cordoned: bool = False
    system: Load = MappingProxyType({})  # DaemonSets' and static pods' requests.


@lru_cache(maxsize=4096)
def _amount(resource: str, quantity: object) -> int:
    return math.ceil(parse_quantity(quantity) * (1000 if resource == "cpu" else 1))


def read_load(quantities: Json | None) -> Load:
    return {resource: _amount(resource, quantity) for resource, quantity in (quantities or {}).items()}


def total_load(loads: Iterable[Load]) -> Load:
    total: dict[str, int] = {}
    for load in loads:
        for resource, amount in load.items():
            total[resource] = total.get(resource, 0) + amount
    return total


def _larger(one: Load, other: Load) -> Load:
    return {resource: max(one.get(resource, 0), other.get(resource, 0)) for resource in {*one, *other}}


def pod_load(spec: Json) -> Load:
    """A pod's effective request, by the kubelet's rule."""

    def requests(holder: Json) -> Load:
        return read_load(holder.get("resources", {}).get("requests"))

    sidecars: Load = {}
    starting: Load = {}
    for container in spec.get("initContainers", ()):
        with_sidecars = total_load([sidecars, requests(container)])
        starting = _larger(starting, with_sidecars)
        if container.get("restartPolicy") == "Always":
            sidecars = with_sidecars
    running = total_load([sidecars, *map(requests, spec["containers"])])
    return total_load([{**_larger(starting, running), **requests(spec)}, read_load(spec.get("overhead")), {"pods": 1}])


def read_node(body: Json) -> Node:
    spec, status = body.get("spec", {}), body.get("status", {})
    capacity = read_load(status.get("capacity"))
    allocatable = read_load(status.get("allocatable")) or capacity
    return Node(
        name=body["metadata"]["name"],
        cores=(capacity or allocatable).get("cpu", 0) // 1000,
        allocatable=allocatable,
        labels=dict(body["metadata"].get("labels", {})),
        taints=tuple(taint["key"] for taint in spec.get("taints", ()) if taint["effect"] != "PreferNoSchedule"),
        ready=any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions", ())),
        cordoned=bool(spec.get("unschedulable")),
    )
