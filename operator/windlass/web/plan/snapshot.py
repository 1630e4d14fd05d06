"""What holds each node from now on, as one run of the cycle has it. It is a copy, which all viewers share."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from windlass.api.policy import BackfillPolicy
from windlass.api.reservation import ReservationSpec
from windlass.client.nodes import taken_by_other_pods
from windlass.client.view import time_limit
from windlass.policy import reservations
from windlass.policy.catalog import Room
from windlass.policy.hosts import Host
from windlass.policy.reservations import Window
from windlass.policy.site import Site
from windlass.scheduler.cycle import schedule
from windlass.scheduler.decisions import Decisions
from windlass.scheduler.jobs import NEVER, Demand, NodeShares
from windlass.scheduler.plan import CONSERVATIVE_DEPTH
from windlass.scheduler.profile import Profile, make_profile, minus
from windlass.scheduler.state import State

CYCLE_SECONDS = 2  # How long a cycle may look for bookings, since nobody else gets a view meanwhile.


class Reach(NamedTuple):
    """How many blocked jobs of each set of pools get a forecast, and how long that may take."""

    depth: int
    seconds: float


NEAR, FAR = Reach(50, 0.5), Reach(CONSERVATIVE_DEPTH, CYCLE_SECONDS)


class JobName(NamedTuple):
    namespace: str
    name: str  # The object's.
    id: str
    title: str
    array: str = ""  # The name of the array that it is a member of.


@dataclass(frozen=True, eq=False, slots=True)
class Hold:
    """A job's time on its nodes, with what is allowed for starting and stopping it. An unknown time is infinity.

    A forecast holds nothing: it is the booking that the job would have if every job ahead of it had one.
    """

    job: JobName
    kind: Literal["running", "starting", "booked", "forecast"]
    start: float
    end: float
    demand: Demand
    shares: NodeShares  # Empty if what is booked is room under a limit.
    reason: str = ""


@dataclass(frozen=True, eq=False, slots=True)
class Reserved:
    name: str
    spec: ReservationSpec
    nodes: list[str]
    windows: list[Window]


@dataclass(eq=False)
class Node:
    host: Host
    taken: Room  # By other people's pods.
    running: list[tuple[Hold, Room]]
    booked: list[tuple[Hold, Room]] = field(default_factory=list)
    reserved: list[Reserved] = field(default_factory=list)

    @cached_property
    def profile(self) -> Profile:
        """What no pod, job or booking holds, whether or not the node takes jobs."""
        profile = make_profile(minus(self.host.room, self.taken), ((hold.end, room) for hold, room in self.running))
        for hold, room in self.booked:
            profile = profile.less(room, hold.start, hold.end)
        return profile


class Snapshot(NamedTuple):
    now: float
    site: Site
    overhead: float  # How much longer than its walltime a job holds its nodes.
    nodes: Mapping[str, Node]  # Pool by pool, and then those that elastic pools could add.
    holds: list[Hold]
    reserved: list[Reserved]
    is_whole: bool  # Whether it has every job. If not, it has no bookings, and what looks free may not be.
    unplanned: int  # Jobs that would have had a booking, if the cycle had had more time.

    @property
    def has_gaps(self) -> bool:
        return self.is_whole and self.site.policy.backfill.mode != "None"


def _known(moment: float) -> float:
    return moment if moment < NEVER else math.inf


def _coming(
    state: State, now: float, decisions: Decisions, name_of: Callable[[str], JobName], reach: Reach
) -> Iterator[Hold]:
    for job, demand, shares, _ in decisions.starts:
        yield Hold(name_of(job.key), "starting", now, _known(state.end_of(now, demand.longest_run)), demand, shares)
    bookings, started = decisions.bookings, {start.job.key for start in decisions.starts}
    backfill = state.site.policy.backfill
    if decisions.waits and (backfill.mode != "Conservative" or (backfill.depth or CONSERVATIVE_DEPTH) < reach.depth):
        deeper = schedule(
            state, now, backfill=BackfillPolicy(depth=reach.depth), has_time=time_limit(reach.seconds)
        ).bookings
        bookings = {key: each for key, each in deeper.items() if each.shares and each.start < NEVER} | bookings
    for key, (why, start, shares) in bookings.items():
        if key in started or not (found := state.waiting(key)) or not (shares or state.is_possible(found[0])):
            continue
        bucket, end = found[0], _known(start + found[0].duration)
        if key in decisions.bookings:
            yield Hold(name_of(key), "booked", _known(start), end, bucket.demand, shares, why.message)
        else:
            reason = decisions.waits.get(bucket.demand)
            yield Hold(name_of(key), "forecast", start, end, bucket.demand, shares, reason.message if reason else "")


def take_snapshot(
    state: State, now: float, name_of: Callable[[str], JobName], reach: Reach = NEAR, *, is_whole: bool = True
) -> Snapshot:
    site, nodes = state.site, list[Node]()
    # A job that should have ended by now is expected to end at once.
    running = {
        key: Hold(name_of(key), "running", job.start, max(_known(job.end), now + 1), job.demand, job.shares)
        for key, job in state.running.items()
    }
    for position, host in enumerate(state.hosts):
        held = [(running[key], room) for key, (_, room) in state.jobs_on(position).items()]
        nodes.append(Node(host, taken_by_other_pods(state, position), held))
    nodes.sort(key=lambda node: (not node.host.exists, sorted(node.host.pools)))
    by_name = {node.host.name: node for node in nodes}

    coming, unplanned = list[Hold](), 0
    if is_whole:
        decisions = schedule(state, now, has_time=time_limit(min(site.policy.backfill.time_budget, CYCLE_SECONDS)))
        coming, unplanned = list(_coming(state, now, decisions, name_of, reach)), decisions.unplanned
    for hold in coming:
        for share in hold.shares if hold.kind != "forecast" and hold.start < math.inf else ():
            node = by_name[share.node]
            node.booked.append((hold, share.room_on(node.host)))

    reserved = [
        Reserved(name, item.spec, reservations.nodes_of(site, item.spec), windows)
        for name, item in site.reservations.items()
        if (windows := reservations.windows(item.spec, now))
    ]
    for each in reserved:
        for name in each.nodes:
            by_name[name].reserved.append(each)
    return Snapshot(now, site, state.overhead, by_name, [*running.values(), *coming], reserved, is_whole, unplanned)
