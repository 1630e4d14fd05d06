"""The last cycle's word on each waiting job, and which of those words are worth a write."""

import math
from collections.abc import Iterator
from itertools import islice

from windlass.api.job_status import JobStatus
from windlass.scheduler import reasons
from windlass.scheduler.decisions import Booking, Decisions, Reason
from windlass.scheduler.jobs import NEVER, Demand
from windlass.state.estimates import Estimates
from windlass.state.tracker import Roster
from windlass.state.workload import START_ALLOWANCE, Entry
from windlass.workloads.job import statuses

# Estimates and bypass counts are written for this many jobs at the head of the line, and at most this often.
_HEAD = 100
_FORECAST_PERIOD = 10
# An estimate that has moved earlier by less than this is still true enough: the job starts by then.
_SLACK = 30
_PENDING = Reason("Pending", "jobs ahead of it are being started")


class Verdicts:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._waits: dict[Demand, Reason] = {}
        self._bookings: dict[str, Booking] = {}
        self._estimates = Estimates(roster)

    def update(self, decisions: Decisions, now: float, *, complete: bool) -> Iterator[str]:
        """Yields the jobs whose status may now be out of date. A cycle that was cut short changes no other verdict."""
        buckets, old_waits, old_bookings = self._roster.state.buckets, self._waits, self._bookings
        self._waits = decisions.waits if complete else old_waits | decisions.waits
        if complete:
            self._bookings = dict(islice(decisions.bookings.items(), _HEAD))
            self._estimates.update(self._bookings, now)
            self._waits = {
                found[0].demand: booking.wait
                for uid, booking in islice(decisions.bookings.items(), _HEAD, None)
                if (found := self._roster.state.waiting(uid))
            } | self._waits
        for demand, why in self._waits.items():
            if old_waits.get(demand) != why and demand in buckets:
                yield from (job.key for job in buckets[demand].jobs)
        for uid in self._bookings.keys() | old_bookings.keys():
            new, old = self._bookings.get(uid), old_bookings.get(uid)
            if not (new and old) or new[:2] != old[:2]:
                yield uid
        yield from islice(decisions.bypasses, _HEAD)

    def has_verdict(self, uid: str) -> bool:
        found = self._roster.state.waiting(uid)
        return not found or uid in self._bookings or found[0].demand in self._waits

    def waiting_status(self, entry: Entry, status: JobStatus, now: float) -> tuple[JobStatus, float]:
        """The status to write, and when to look again if some of it has to wait."""
        uid, state = entry.job.metadata.uid, self._roster.state
        found = state.waiting(uid)
        booking = self._bookings.get(uid) if found else None
        why = entry.obstacle or (booking.wait if booking else found and self._waits.get(found[0].demand))
        if why and found:
            why = reasons.with_restrictions(why, found[0].demand)
        if not why:
            # It is about to start, or the cycle has not got to it. Only a reason that has become untrue is replaced.
            is_cycles = status.reason in ("Resources", "Priority", "Limit", "QueueMaximum")
            why = Reason(status.reason, status.message) if is_cycles else _PENDING
        # A booking under a limit holds no nodes, so its time is no promise.
        start = booking.start if booking and booking.shares else None
        estimate = float(math.ceil(start) + START_ALLOWANCE) if start and start < NEVER else None
        if start and estimate is None:
            why = Reason(why.reason, f"{why.message}, but there is no estimate, as a job in its way has no walltime")
        if estimate and status.estimated_start and 0 <= status.estimated_start - estimate < _SLACK:
            estimate = status.estimated_start
        status = statuses.waiting(status, why, now)
        forecast = status.replace(estimated_start=estimate, bypassed=state.bypassed.get(uid, status.bypassed))
        forecast = forecast.replace(estimate_change=self._estimates.changes.get(uid, status.estimate_change))
        if forecast == status:
            return status, math.inf
        if status == entry.job.status and now < entry.forecast_at + _FORECAST_PERIOD:
            return status, entry.forecast_at + _FORECAST_PERIOD
        entry.forecast_at, entry.first_estimate = now, entry.first_estimate or estimate
        return forecast, math.inf
