"""The queue tree in order, and lint's findings, for the commands and the web view."""

from windlass.api.queue import Queue
from windlass.policy.lint import Finding, lint
from windlass.policy.mail import server_fault
from windlass.policy.site import Site


def in_tree_order(site: Site) -> list[Queue]:
    """Each queue is followed by its descendants. One whose ancestry is broken stands at the top level."""
    return sorted(site.queues.values(), key=lambda queue: [q.name for q in reversed(site.lineage(queue.name))])


def runs_on(site: Site, queue: Queue) -> tuple[str, ...]:
    """Its pools. A routing queue has none."""
    return () if queue.spec.route_to else site.pools_of(queue.name)


def findings_of(site: Site, now: float) -> list[Finding]:
    """Some follow from the statuses of the site's objects, so those must be recent."""
    return lint(site, now, no_mail_server=server_fault(site.objects))
