"""The first page, with the viewer's jobs under the cluster's use, and the same for all jobs."""

from windlass.api.nodepool import NodePool
from windlass.api.queue import Queue
from windlass.policy.site import top_level
from windlass.state.cache import JOBS
from windlass.web.job_list import STATES, Filter
from windlass.web.visit import Page, Visit

PAGE_SIZE = 50
_MOST_POOLS = 3


def _use(visit: Visit) -> dict[str, object]:
    """From the statuses, which count everyone's jobs and name none."""
    if not all(visit.viewer.may_list(kind.plural) for kind in (NodePool, Queue)):
        return {"pools": None}
    pools = sorted(visit.mirror.stored(NodePool).values(), key=lambda pool: -pool.status.cpus)
    tops = [queue.status for queue in top_level(visit.mirror.stored(Queue))]
    return {
        "pools": pools[:_MOST_POOLS],
        "more_pools": len(pools[_MOST_POOLS:]),
        "totals": {name: sum(getattr(status, name) for status in tops) for name in ("running", "queued", "held")},
    }


def _listing(visit: Visit, *, is_own: bool) -> Page:
    viewer, jobs = visit.viewer, visit.mirror.jobs
    if refusal := visit.mirror.refusal(JOBS):
        raise refusal
    namespace, page = visit.text("namespace"), visit.number("page", 1, least=1)
    wanted = Filter(
        viewer.namespaces(namespace, only_own=is_own),
        namespace,
        viewer.name if is_own else visit.text("user"),
        visit.text("queue"),
        visit.choice("state", STATES),
        visit.search,
    )
    found = jobs.find(wanted, (page - 1) * PAGE_SIZE, PAGE_SIZE)
    within = Filter(wanted.namespaces, user=viewer.name if is_own else "")
    groups = list(filter(within.admits, jobs.groups()))
    values = {
        "is_own": is_own,
        "wanted": wanted,
        "is_filtered": wanted != within,
        "found": found,
        "page": page,
        "page_size": PAGE_SIZE,
        "counts": {state: found.counts[state] for state in STATES},
        "queues": sorted({group.queue for group in groups} | {wanted.queue} - {""}),
        "namespaces": sorted({group.namespace for group in groups} | {namespace} - {""}),
        "sees_all": viewer.sees_all_jobs,
        "has_too_many": not is_own and viewer.has_too_many_namespaces,
    }
    return Page("jobs.html", values | _use(visit))


def own(visit: Visit) -> Page:
    return _listing(visit, is_own=True)


def everyones(visit: Visit) -> Page:
    return _listing(visit, is_own=False)
