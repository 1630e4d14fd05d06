"""A queue's guarantee and maximum, turned from percentages into amounts."""

import math
from typing import NamedTuple

from windlass.api.queue import Shares
from windlass.api.units import Percent
from windlass.policy.site import Site

RESOURCES = ("cpus", "gpus", "memory")
Amounts = dict[str, float]


class QueueCapacity(NamedTuple):
    """Each holds only the resources that the queue states."""

    guarantee: Amounts
    maximum: Amounts
    per_user: Amounts


def _resolve(shares: Shares, whole: Amounts) -> Amounts:
    return {
        resource: round(share.value * whole[resource] / 100, 6) if isinstance(share, Percent) else share
        for resource, share in shares
        if share is not None
    }


def total_of(site: Site, queue: str) -> Amounts:
    """Everything on the nodes that a queue can use, those that are down included."""
    return dict(zip(RESOURCES, site.room_under(queue), strict=False))


def capacity_of(site: Site, queue: str) -> QueueCapacity:
    guaranteed = most = dict.fromkeys(RESOURCES, math.inf)
    capacity = QueueCapacity({}, {}, {})
    stated: set[str] = set()
    for holder in reversed(site.lineage(queue)):
        # A percentage is of the nearest ancestor's amount. If no ancestor states one, it is of the queue's nodes.
        total = total_of(site, holder.name)
        spec = holder.spec.capacity
        whole = {r: most[r] if most[r] < math.inf else total[r] for r in RESOURCES}
        guarantee = _resolve(spec.guarantee, {r: guaranteed[r] if r in stated else whole[r] for r in RESOURCES})
        maximum = _resolve(spec.maximum, whole)
        per_user = _resolve(spec.per_user, whole | maximum | guarantee)
        capacity = QueueCapacity(guarantee, maximum, per_user)
        guaranteed, most = guaranteed | guarantee, most | maximum
        stated |= guarantee.keys()
    return capacity
