"""Keeps the scheduler's state in step with the cache: which jobs wait, which run, and what holds the others back.

It only reads. The operator writes what it finds, and `windlass explain` prints it.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from windlass.api.indices import MOST_MEMBERS
from windlass.api.job import Job
from windlass.api.job_status import ACTIVE, FINISHED
from windlass.api.node import total_load
from windlass.api.terms import JobDefaults
from windlass.api.units import DAY
from windlass.policy import routing
from windlass.policy.bounds import extra_kill_delay
from windlass.policy.credentials import Credentials
from windlass.policy.defaults import defaults_of
from windlass.policy.limits import Tally
from windlass.policy.refusal import Refusal
from windlass.policy.request import make_request
from windlass.scheduler.decisions import Reason, Start
from windlass.scheduler.jobs import Demand, Running, Waiting
from windlass.scheduler.state import State
from windlass.scheduler.submission import Ask, QueueRules
from windlass.state import usable_nodes
from windlass.state.cache import Cache
from windlass.state.timers import Timers
from windlass.state.volumes import Key
from windlass.state.workload import (
    START_ALLOWANCE,
    Entry,
    credentials_of,
    overhead,
    shares_of,
)
from windlass.workloads.job.holds import FOLLOWING, Holds

log = logging.getLogger(__name__)


class Roster:
    """`on_release` is told of each job that stops holding nodes."""

    def __init__(self, cache: Cache, now: float, on_release: Callable[[Running, Job], None] | None = None) -> None:
        self.cache = cache
        self.entries: dict[str, Entry] = {}
        self.members: dict[str, dict[int, Entry]] = {}
        self.dependents: dict[str, set[str]] = {}
        self.timers = Timers()
        self.changed = True  # Whether a cycle may now decide otherwise. Its owner clears it.
        self._on_release = on_release
        self._dirty: dict[str, None] = dict.fromkeys(cache.jobs) | dict.fromkeys(cache.pods_of)
        self._holds = Holds(cache, self.entries, self.timers)
        self._unfinished: Counter[Tally] = Counter()
        self._unrouted: dict[str, Entry] = {}
        self._claimants: dict[Key, set[str]] = {}  # The waiting jobs that need each claim.
        self._room_freed = False
        self._new_state(now)
        finished = [job for job in cache.jobs.values() if job.status.finish_time]
        for job in sorted(finished, key=lambda job: job.status.finish_time or 0):
            self._record_run(job)

    def _record_run(self, job: Job) -> None:
        if job.spec.submitter and job.status.placement and job.status.start_time and job.status.finish_time:
            self.state.record_run(job.spec.submitter.user, job.status.finish_time - job.status.start_time)

    def _new_state(self, now: float) -> None:
        site = self.cache.site()
        self.state = State(site, now, overhead(site))
        self.queue_rules = QueueRules(self.state.node_sets, self.state.limits)
        self.cache.changed_nodes.update(self.cache.pods_on)

    def touch(self, uid: str) -> None:
        self._dirty[uid] = None

    def sync(self, now: float) -> Iterator[str]:
        """Brings the state up to date, and yields the UID of each job that it has looked at."""
        if self.cache.site() is not self.state.site or now > self.state.node_sets.now + DAY:
            old = self.state
            self._new_state(now)
            self.state.carry_over(old)
            self._dirty |= {uid: None for uid, e in self.entries.items() if e.job.status.phase not in FINISHED}
            self.changed = True
        self._dirty |= dict.fromkeys(self.timers.take_due(now))
        self._touch_for_claims_and_bounds()
        changed, self.cache.changed_jobs = self.cache.changed_jobs, {}
        # Every entry is brought up to date first, since judging one job may look at others.
        for uid in {**self._dirty, **changed}:
            self._register(uid, changed.get(uid), now)
        while self._dirty or self._room_freed:
            if not self._dirty:
                self._room_freed = False
                self._dirty = dict.fromkeys(self._unrouted)
            batch, self._dirty = self._dirty, {}
            # Routing goes in order of submission, after the jobs that are already in their queues have been counted.
            for uid in sorted(batch, key=self._judging_order):
                if entry := self.entries.get(uid):
                    try:
                        self._judge(uid, entry, now)
                    except Exception as error:
                        log.exception("cannot judge a job", extra={"job": entry.job.name})
                        self.state.dequeue(uid)
                        entry.obstacle = Reason("InternalError", repr(error)[:500])
                yield uid
        while self.cache.changed_nodes:
            self._count_foreign(self.cache.changed_nodes.pop())

    def _touch_for_claims_and_bounds(self) -> None:
        claims, namespaces = self.cache.volumes.changed, self.cache.namespaces.changed
        while claims:
            self._dirty |= dict.fromkeys(self._claimants.get(claims.pop(), ()))
        for uid, entry in self.entries.items() if namespaces else ():
            if entry.job.metadata.namespace in namespaces and entry.job.status.phase not in FINISHED:
                self.touch(uid)
        namespaces.clear()

    def _judging_order(self, uid: str) -> tuple[bool, bool, float, int]:
        if (entry := self.entries.get(uid)) is None:
            return (False, False, 0, 0)
        metadata, queue = entry.job.metadata, self.state.site.queues.get(entry.route[-1] if entry.route else "")
        settled = queue is not None and not queue.spec.route_to
        number = entry.id or int(metadata.resource_version or 0) + 2**40
        return (bool(entry.job.spec.array_member), not settled, metadata.creation_timestamp or 0, number)

    def _register(self, uid: str, last: Job | None, now: float) -> None:
        self.touch(uid)
        job = self.cache.jobs.get(uid) or last
        if job is None:
            return
        if (entry := self.entries.get(uid)) is None:
            status = job.status
            route = (*status.route, status.queue) if status.queue and not self._has_moved(job) else ()
            entry = self.entries[uid] = Entry(job, now, status.id, route, met=status.dependencies_met)
            if member := job.spec.array_member:
                entry.id = member.id
                self.members.setdefault(member.uid, {})[member.index] = entry
            for target in (job.spec.dependency_uids or {}).values():
                self.dependents.setdefault(target, set()).add(uid)
        elif job is entry.job and not last:
            return
        before, entry.job, entry.deleted = entry.job, job, uid not in self.cache.jobs
        entry.id = job.status.id or entry.id  # An earlier leader's write may arrive after this one has numbered it.
        if job.status.attempt > before.status.attempt and not (entry.start and entry.start.shares == shares_of(job)):
            entry.stray_attempt = job.status.attempt
        if before.metadata.generation != job.metadata.generation:
            entry.start = None  # The decision was about another request.
        if before.spec.queue != job.spec.queue:
            entry.route = ()
        if job.status.dependencies_met != before.status.dependencies_met or entry.deleted:
            self._touch_targets(job)
        if job.spec.array_member:
            self.touch(job.spec.array_member.uid)
        if job.spec.array:
            everyone = job.spec is not before.spec or entry.deleted or job.status.phase in FINISHED
            for own in self.members.get(uid, {}).values():
                if everyone or own.obstacle is FOLLOWING or own.job.status.phase in FINISHED:
                    self.touch(own.job.metadata.uid)
        if before.status.phase != job.status.phase or before.status.array != job.status.array or entry.deleted:
            self._dirty |= dict.fromkeys(self.dependents.get(uid, ()))
            self._touch_targets(job)

    def _has_moved(self, job: Job) -> bool:
        """Whether spec.queue was changed, and no leader has recorded the move."""
        spec, status = job.spec, job.status
        is_settled = status.phase in FINISHED or (status.phase in ACTIVE and not spec.array)
        if is_settled or job.metadata.generation == 1 or not (spec.queue and spec.submitter):
            return False
        try:
            entered = routing.entry_queue(self.state.site, spec.submitter, spec.queue)[0]
        except Refusal:
            return False
        return entered.name != (*status.route, status.queue)[0]

    def _touch_targets(self, job: Job) -> None:
        """A finished job's record is kept until those that depend on it have noted its outcome."""
        self._dirty |= dict.fromkeys((job.spec.dependency_uids or {}).values())

    def _judge(self, uid: str, entry: Entry, now: float) -> None:
        job = entry.job
        self._set_claims(uid, entry, ())
        if entry.deleted and not self.cache.live_pods_of(uid):
            self._forget(uid, entry, now)
            return
        if entry.is_active or entry.deleted or job.status.phase in FINISHED:
            entry.start = None
        self._unrouted.pop(uid, None)
        if job.status.phase in FINISHED:
            self._count(entry, None)
            self._leave(uid, job)
            return
        entry.end = self._holds.end(entry, now)
        if entry.is_active:
            self._hold_nodes(uid, entry, now)
            return
        if entry.start and not entry.end:
            return
        entry.start = None
        self._release(uid, job)
        entry.obstacle = self._accept(uid, entry) if not entry.deleted else FOLLOWING
        entry.obstacle = entry.obstacle or self._narrow(uid, entry, now)
        entry.obstacle = self._holds.wait(entry, now) or entry.obstacle
        demand = entry.accepted and entry.accepted.demand
        if entry.obstacle or entry.end or job.spec.array or not demand:
            self._leave(uid, job)
            return
        waiting, found = self._waiting(entry), self.state.waiting(uid)
        if not (found and found[0].demand == demand and found[1] == waiting):
            self.state.dequeue(uid)
            self.state.enqueue(waiting, demand)
            if job.status.bypassed:
                self.state.bypassed.setdefault(uid, job.status.bypassed)
            self.changed = True

    def _waiting(self, entry: Entry) -> Waiting:
        """An array's members are as old as the array, and go in index order."""
        job, member = entry.job, entry.job.spec.array_member
        array = self.entries.get(member.uid) if member else None
        since = (array.job if array else job).metadata.creation_timestamp or 0
        number = (entry.id or 2**40) * MOST_MEMBERS**2 + (member.index if member else 0)
        return Waiting(since, number, job.metadata.uid)

    def _leave(self, uid: str, job: Job) -> None:
        if self.state.waiting(uid):
            self.state.dequeue(uid)
            self.changed = True
        self._release(uid, job)

    def _release(self, uid: str, job: Job) -> None:
        if running := self.state.running.get(uid):
            self.state.remove_running(uid)
            self.cache.changed_nodes.update(share.node for share in running.shares)
            self.changed = True
            self._record_run(job)
            self.entries[uid].preempted = self.entries[uid].refused = None
            if self._on_release:
                self._on_release(running, job)

    def _forget(self, uid: str, entry: Entry, now: float) -> None:
        for dependent in self.dependents.pop(uid, ()):
            self._holds.check_dependencies(self.entries[dependent], now)
            self.touch(dependent)
        self._count(entry, None)
        self._leave(uid, entry.job)
        del self.entries[uid]
        self._unrouted.pop(uid, None)
        self.timers.drop(uid)
        self.state.bypassed.pop(uid, None)
        for target in (entry.job.spec.dependency_uids or {}).values():
            self.dependents.get(target, set()).discard(uid)
        if (member := entry.job.spec.array_member) and self.members[member.uid].get(member.index) is entry:
            del self.members[member.uid][member.index]
            self.touch(member.uid)
            if not self.members[member.uid]:
                del self.members[member.uid]

    def _count(self, entry: Entry, credentials: Credentials | None) -> None:
        counts = credentials and not entry.job.spec.array_member
        tallies = self.state.limits.terms(credentials).tallies if credentials and counts else ()
        if tallies != entry.counted:
            self._room_freed |= bool(entry.counted and self._unrouted)
            self._unfinished.subtract(entry.counted)
            self._unfinished.update(tallies)
            entry.counted = tallies

    def _accept(self, uid: str, entry: Entry) -> Reason | None:
        """Judges the job by today's policy, and routes it if it can."""
        spec, site = entry.job.spec, self.state.site
        entry.accepted = None
        if uid in self.cache.unreadable_jobs or not spec.submitter:
            return Reason("Unreadable", self.cache.unreadable_jobs.get(uid, "spec.submitter is missing"))
        if spec.array_member and (array := self.entries.get(spec.array_member.uid)):
            entry.route = array.route
        try:
            entry.route = entry.route or (routing.entry_queue(site, spec.submitter, spec.queue)[0].name,)
            bounds = self.cache.namespaces.memory_bounds(entry.job.metadata.namespace)
            entry.accepted = self.queue_rules.resume(entry.route, Ask.of(spec, bounds, entry.job.status.pod_overhead))
            self._count(entry, entry.accepted.credentials)
            if not entry.accepted.demand:
                self._unrouted[uid] = entry
                if spec.array_member:
                    return FOLLOWING
                entry.accepted = self.queue_rules.route(entry.accepted, self._unfinished.__getitem__)
                entry.route = entry.accepted.route
                del self._unrouted[uid]
                self._count(entry, entry.accepted.credentials)
            routing.check_started(site, entry.route[-1])
        except Refusal as refusal:
            if entry.route and not entry.accepted:
                self._count(entry, credentials_of(entry.job)._replace(queue=entry.route[-1]))
            return Reason(refusal.reason, refusal.message)
        return None

    def _narrow(self, uid: str, entry: Entry, now: float) -> Reason | None:
        """Keeps the job to the nodes that it can start on."""
        job, accepted = entry.job, entry.accepted
        if not (accepted and (demand := accepted.demand)):
            return None
        queue, namespace = demand.credentials.queue, job.metadata.namespace or ""
        claims = usable_nodes.claims_of(self.state.site, queue, accepted.defaults, job.spec, namespace)
        if claims and self.cache.sees_volumes:
            self._set_claims(uid, entry, tuple(claims))
            try:
                demand = usable_nodes.near_volumes(demand, claims, self.cache.volumes)
            except Refusal as refusal:
                return Reason(refusal.reason, refusal.message)
        if failures := job.status.failed_starts:
            demand = usable_nodes.away_from_failures(demand, job, self.state, now)
            ends = (failure.time + usable_nodes.KEEP_OFF_SECONDS for failure in failures if failure.lasting)
            self.timers.set(uid, min((end for end in ends if end > now), default=math.inf))
        if demand is not accepted.demand:
            entry.accepted = accepted._replace(demand=demand)
        return None

    def _set_claims(self, uid: str, entry: Entry, claims: tuple[Key, ...]) -> None:
        for claim in entry.claims:
            self._claimants[claim].discard(uid)
            if not self._claimants[claim]:
                del self._claimants[claim]
        for claim in claims:
            self._claimants.setdefault(claim, set()).add(uid)
        entry.claims = claims

    def defaults(self, job: Job) -> JobDefaults:
        """Those of the job's queue, or the policy's if the queue is gone."""
        try:
            return defaults_of(self.state.site, job.status.queue or "")
        except Refusal:
            return self.state.site.policy.defaults

    def _hold_nodes(self, uid: str, entry: Entry, now: float) -> None:
        """A job that has started keeps its nodes and its credentials, whatever has become of the policy."""
        state, spec, status = self.state, entry.job.spec, entry.job.status
        walltime = spec.walltime or status.walltime
        start = status.scheduled_time or now
        slower = extra_kill_delay(state.site.policy.execution, spec.kill_delay)
        end = state.end_of(max(start, (status.start_time or start) - START_ALLOWANCE), walltime and walltime + slower)
        stop = status.stopping
        if stop or entry.end:
            stopped_by = (stop.not_before or stop.time) if stop else now
            end = min(end, stopped_by + state.site.policy.execution.kill_delay + slower + 1)
        shares = shares_of(entry.job)
        before = state.running.get(uid)
        if before and before.shares == shares:
            demand, shares = before.demand, before.shares
            if before.stopping and not stop and (entry.preempted or entry.end):
                return  # Its stop has been decided, and not yet written.
        else:
            self._release(uid, entry.job)
            request = make_request(spec.resources)._replace(exclusive=any(s.held_cpus for s in status.placement))
            groups = spec.submitter.groups if spec.submitter else ()
            demand = Demand(credentials_of(entry.job), groups, request, walltime, len(shares), 0, spec.rerunnable)
            demand = replace(demand, extra_kill_delay=slower)
            self.cache.changed_nodes.update(share.node for share in shares)
        self._count(entry, demand.credentials)
        running = Running(self._waiting(entry), demand, shares, start, end, bool(stop or entry.end))
        if running != before:
            state.run(running)
            self.changed |= before is None or abs(before.end - end) > 1

    def number(self, entry: Entry, job_id: int) -> None:
        """Gives a new job its id, which also orders it among jobs of the same second."""
        entry.id = job_id
        if found := self.state.waiting(entry.job.metadata.uid):
            self.state.dequeue(entry.job.metadata.uid)
            self.state.enqueue(self._waiting(entry), found[0].demand)

    def assume(self, start: Start, now: float) -> Entry:
        """Counts a job as running from the moment of the decision, so that no later cycle gives its nodes away."""
        entry = self.entries[start.job.key]
        entry.start = start
        self.state.run(
            Running(start.job, start.demand, start.shares, now, self.state.end_of(now, start.demand.longest_run))
        )
        return entry

    def _count_foreign(self, node: str) -> None:
        """A job's own pod is foreign too once the job no longer holds the node, as when the node was lost."""

        def is_counted(job: str, attempt: int) -> bool:
            return job in self.state.running and self.entries[job].job.status.attempt <= attempt

        pods = self.cache.pods_on.get(node, {}).values()
        foreign = [p.load for p in pods if not (p.system or (p.owner and is_counted(p.owner.job, p.owner.attempt)))]
        if (position := self.state.node_sets.index.get(node)) is not None:
            before = self.state.rooms[position]
            self.state.set_foreign(node, total_load(foreign))
            self.changed |= self.state.rooms[position] != before
