"""All that holds nodes now or later: running jobs, the bookings of blocked jobs, and Reservations."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from windlass.client.hidden import hidden_from
from windlass.client.lookup import job_number
from windlass.client.view import View
from windlass.policy import reservations
from windlass.scheduler.cycle import schedule
from windlass.scheduler.jobs import NEVER, NodeShares
from windlass.state.workload import START_ALLOWANCE


class Hold(NamedTuple):
    name: str  # A job's number, or a Reservation's name.
    kind: Literal["Running", "Booked", "Reservation"]
    start: float
    end: float  # Infinity if it has none.
    slots: dict[str, int]  # By node.


def _slots(shares: NodeShares) -> dict[str, int]:
    return {share.node: share.slots for share in shares}


def number_of(view: View, key: str) -> str:
    """An array's member that has yet to be made goes by its array."""
    job = view.jobs[key.partition("+")[0]]
    return job_number(job) + "[]" * bool(job.spec.array)


def _running(view: View) -> Iterator[Hold]:
    for key, job in view.tracker.state.running.items():
        start, walltime = view.jobs[key].status.start_time or job.start, job.demand.walltime
        end = start + walltime if walltime else math.inf
        yield Hold(
            number_of(view, key), "Running", start, min(end, job.end) if job.stopping else end, _slots(job.shares)
        )


def _booked(view: View) -> Iterator[Hold]:
    state, timer = view.tracker.state, view.timer()
    for key, booking in schedule(state, view.now, has_time=timer()).bookings.items():
        if booking.shares and (found := state.waiting(key)):
            start = booking.start + START_ALLOWANCE if booking.start < NEVER else math.inf
            end = start + (found[0].demand.walltime or math.inf)
            yield Hold(number_of(view, key), "Booked", start, end, _slots(booking.shares))


def _reserved(view: View) -> Iterator[Hold]:
    site = view.site
    slots = {host.name: host.slots for host in site.hosts}
    for name, item in site.reservations.items():
        for start, end in reservations.windows(item.spec, view.now)[:1]:
            start = start if start > -math.inf else item.metadata.creation_timestamp or view.now
            yield Hold(name, "Reservation", start, end, {n: slots[n] for n in reservations.nodes_of(site, item.spec)})


def list_holds(view: View) -> list[Hold]:
    """By their start. A Reservation has its current or next window. Bookings follow from all jobs, so they are left
    out for a user who does not see those."""
    holds = [*_running(view), *(() if hidden_from(view) else _booked(view)), *_reserved(view)]
    return sorted(holds, key=lambda hold: (hold.start, len(hold.name), hold.name))
