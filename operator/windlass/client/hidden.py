"""What a user who may list only their own namespace's jobs does not see, as far as the statuses tell."""

from typing import NamedTuple

from windlass.client.view import View
from windlass.policy.refusal import counted
from windlass.policy.site import top_level
from windlass.state.summary import MOST_NODES_LISTED, queue_statuses


class Hidden(NamedTuple):
    running: int = 0
    waiting: int = 0
    other_pods: bool = False  # Whether those are on more nodes than a pool's status lists.

    def __bool__(self) -> bool:
        return any(tuple(self))

    def describe(self) -> str:
        jobs = f"{self.running} running and {counted(self.waiting, 'waiting job')} of other namespaces"
        unseen = jobs if self.running or self.waiting else "all the pods on the nodes"
        return f"you may not list {unseen}, which takes the ClusterRole windlass-viewer"


def hidden_from(view: View) -> Hidden:
    """This is as old as the statuses, which the operator writes every second, or less often on a large site."""
    if view.complete:
        return Hidden()
    site, seen = view.site, queue_statuses(view.tracker.state, view.tracker.census)
    tops = [(queue.status, seen[queue.name]) for queue in top_level(site.queues)]
    return Hidden(
        running=sum(max(0, stored.running - own.running) for stored, own in tops),
        waiting=sum(max(0, stored.queued - own.queued) for stored, own in tops),
        other_pods=any(len(pool.status.other_pods) >= MOST_NODES_LISTED for pool in site.pools.values()),
    )
