"""What holds a job back or ends it, whatever the nodes could offer: its spec, its array and its dependencies."""

from collections.abc import Mapping

from windlass.api.job_status import FINISHED
from windlass.api.units import format_time
from windlass.policy.refusal import listed
from windlass.scheduler.decisions import Reason
from windlass.state.cache import Cache
from windlass.state.timers import Timers
from windlass.state.workload import Entry, differs_from_array, index_set, refer_to
from windlass.workloads.job import dependencies

# Events of different objects may be handled out of order, by far less than this.
_EVENT_SKEW = 5

HELD = Reason("Held", "spec.hold is true")
FOLLOWING = Reason("Pending", "its array has changed, and it is about to follow")


class Holds:
    def __init__(self, cache: Cache, entries: Mapping[str, Entry], timers: Timers) -> None:
        self._cache = cache
        self._entries = entries
        self._timers = timers

    def wait(self, entry: Entry, now: float) -> Reason | None:
        """What the job itself is waiting for, whatever the cluster could offer."""
        spec, status, uid = entry.job.spec, entry.job.status, entry.job.metadata.uid
        unmet = self.check_dependencies(entry, now)
        if spec.hold:
            return HELD
        if member := spec.array_member:
            array = self._entries.get(member.uid)
            if array and array.job.spec.hold:
                return Reason("Held", f"spec.hold of its array, {refer_to(array, member.job)}, is true")
            progress = array and array.job.status.array
            # A member that its array has not yet recorded could be made, and so run, a second time after a crash.
            if not (array and progress and member.index in index_set(progress.active_indices)):
                return FOLLOWING
            if differs_from_array(spec, array.job.spec):
                return FOLLOWING
        if unmet:
            return Reason("Dependency", f"waiting for {listed(unmet, 5)}")
        if spec.start_after and spec.start_after > now:
            self._timers.set(uid, spec.start_after)
            return Reason("StartAfter", f"spec.startAfter is {format_time(spec.start_after)}")
        if status.attempt and (left := [p.node for p in self._cache.live_pods_of(uid)]):
            return Reason("PreviousAttempt", f"its last attempt is not known to have stopped on {listed(left, 5)}")
        if status.not_before and status.not_before > now:
            self._timers.set(uid, status.not_before)
            return Reason("BackOff", status.last_setback)
        return None

    def check_dependencies(self, entry: Entry, now: float) -> list[str]:
        """Notes those that are met, ends the job if one never can be, and returns the open ones."""
        spec, unmet = entry.job.spec, []
        for position, dependency in enumerate(spec.depends_on):
            if position in entry.met:
                continue
            target = self._entries.get((spec.dependency_uids or {}).get(dependency.job, ""))
            if target is None and now < entry.seen_at + _EVENT_SKEW:
                self._timers.set(entry.job.metadata.uid, entry.seen_at + _EVENT_SKEW)
                met = None
            else:
                deleted = bool(target and target.deleted and not self._cache.live_pods_of(target.job.metadata.uid))
                met = dependencies.outcome(dependency, target.job if target else None, deleted=deleted)
            if met:
                entry.met = tuple(sorted((*entry.met, position)))
            elif met is None:
                unmet.append(f"{refer_to(target, dependency.job)} ({dependency.condition})")
            elif not entry.end:
                fate = dependencies.describe_fate(target.job if target else None)
                depends = f"it depends on {refer_to(target, dependency.job)} with {dependency.condition}"
                entry.end = Reason("DependencyNeverMet", f"{depends}, and that job {fate}")
        return unmet

    def end(self, entry: Entry, now: float) -> Reason | None:
        """Why the job is to be cancelled, if it is."""
        job = entry.job
        if job.spec.cancel:
            return Reason("Cancelled", "spec.cancel is true")
        if entry.deleted or job.metadata.deletion_timestamp:
            return Reason("Cancelled", "the job is being deleted")
        if member := job.spec.array_member:
            array = self._entries.get(member.uid)
            if array is None and now < entry.seen_at + _EVENT_SKEW:
                self._timers.set(job.metadata.uid, entry.seen_at + _EVENT_SKEW)
            elif array is None or array.deleted or array.job.spec.cancel or array.job.status.phase in FINISHED:
                return Reason("Cancelled", f"its array, {refer_to(array, member.job)}, was cancelled")
            elif array.job.spec.array and member.index in index_set(array.job.spec.array.cancel or ""):
                return Reason("Cancelled", f"spec.array.cancel of its array, {refer_to(array, member.job)}, names it")
        return entry.end
