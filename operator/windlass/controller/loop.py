"""One term as the leader: the loop that judges what changed, runs the cycle and hands out the writes."""

import asyncio
import logging
import math
import time
from contextlib import suppress

from prometheus_client import REGISTRY

from windlass import metrics
from windlass.api.job import Job
from windlass.api.job_status import FINISHED
from windlass.controller.gauges import ClusterGauges
from windlass.controller.ids import Ids
from windlass.controller.status import Publisher
from windlass.controller.usage import CHECKPOINT_SECONDS, Meter
from windlass.controller.work_queue import NEW, ROUTINE, URGENT, Work
from windlass.kube.async_client import AsyncClient
from windlass.kube.errors import ApiError
from windlass.kube.events import Events
from windlass.policy import fairshare
from windlass.scheduler.cycle import schedule
from windlass.scheduler.decisions import Decisions
from windlass.scheduler.jobs import Running
from windlass.settings import Settings
from windlass.state.cache import Cache
from windlass.state.forecasts import Verdicts
from windlass.state.tracker import Roster
from windlass.state.workload import Entry
from windlass.workloads.job.announcer import Reporter
from windlass.workloads.job.pod_writer import PodWriter
from windlass.workloads.job.reconciler import Reconciler

log = logging.getLogger(__name__)

# Starts that may be decided ahead of their writes. More would only stand in the way of an urgent job.
_MOST_UNWRITTEN = 256
# A cycle that took longer than this runs in a thread next time, so that admission and the lease do not wait for it.
_INLINE_CYCLE = 0.005
_INLINE_SIZE = 2000
# With no change, priorities still age. The cycle then runs this often, and never takes more than this share of a core.
_AGEING_PERIOD, _AGEING_SHARE = 5, 0.02
# How long a new job may go without a status while the jobs ahead of it are being started.
_VERDICT_PATIENCE = 2
# While jobs wait for their writes, the statuses of queues and pools may get this old.
_PUBLISH_PATIENCE = 5
_YIELD_EVERY = 0.005
_LONG_TURN = 0.25


class Leader:
    def __init__(self, api: AsyncClient, cache: Cache, meter: Meter, settings: Settings) -> None:
        self.turned_at = time.monotonic()
        self._cache = cache
        self._meter = meter
        self._wake = asyncio.Event()
        self._roster = roster = Roster(cache, time.time(), self._settle)
        self._ids = Ids(api, settings.namespace, max((job.status.id or 0 for job in cache.jobs.values()), default=0))
        self._verdicts = Verdicts(roster)
        self._work = Work(lambda uid: self._reconciler.reconcile(uid), settings.workers)
        self._events = Events(api, self._work.idle_for)
        launcher = PodWriter(api, roster, settings)
        self._reconciler: Reconciler = Reconciler(
            api, roster, launcher, self._verdicts, Reporter(self._events), self._wake.set
        )
        self._publisher = Publisher(api, roster, settings.namespace)
        self._gauges = ClusterGauges(roster, users=settings.user_metrics)
        self._unwritten: set[Entry] = set()
        self._cut_short = False
        self._cycle_seconds = 0.0
        self._cycle_due = 0.0
        self._charge_due = 0.0
        self._charged_at = 0.0
        self._charged = asyncio.Event()
        self._judged = asyncio.Event()  # Set once the stored jobs have been counted.

    async def run(self) -> None:
        self._cache.on_change = self._wake.set
        REGISTRY.register(self._gauges)
        try:
            async with asyncio.TaskGroup() as group:
                for task in (self._loop(), self._work.run(), self._events.run(), self._publish(), self._checkpoint()):
                    group.create_task(task)
        finally:
            REGISTRY.unregister(self._gauges)

    async def hand_over(self) -> None:
        """After `run` has been cancelled: stores what only this process knows."""
        with suppress(ApiError):
            await self._meter.checkpoint(self._charge(time.time()))
            await self._ids.give_back()

    async def _loop(self) -> None:
        while True:
            self._wake.clear()
            self.turned_at, now = time.monotonic(), time.time()
            try:
                await self._turn(now)
            except ApiError as error:
                log.warning("the loop will try again: %s", error.message)
                await asyncio.sleep(1)
                continue
            if (spent := time.monotonic() - self.turned_at) > _LONG_TURN:
                # As when nodes change one after another in a large cluster: the rest of the process gets equal time.
                await asyncio.sleep(min(spent, 1))
            due = min(self._roster.timers.next, self._cycle_due, self._charge_due)
            with suppress(TimeoutError):
                async with asyncio.timeout(max(0, due - time.time())):
                    await self._wake.wait()
            await asyncio.sleep(0)

    async def _turn(self, now: float) -> None:
        roster = self._roster
        # 1. Judge the jobs that changed, and number the new ones.
        looked_at, yield_at = [], time.monotonic() + _YIELD_EVERY
        for uid in roster.sync(now):
            looked_at.append(uid)
            if time.monotonic() > yield_at:
                await asyncio.sleep(0)
                yield_at = time.monotonic() + _YIELD_EVERY
        await self._number(looked_at)
        self._judged.set()
        # 2. Charge for what runs.
        if now >= self._charge_due:
            self._charged_at = self._charge(now)
            self._charged.set()
        # 3. Run the cycle, if anything could come of it.
        self._unwritten = {entry for entry in self._unwritten if entry.start}
        room = _MOST_UNWRITTEN - len(self._unwritten)
        if (roster.changed or self._cut_short or now >= self._cycle_due) and room >= (
            _MOST_UNWRITTEN // 4 if self._cut_short else 1
        ):
            await self._cycle(room)
        elif now >= self._cycle_due:
            self._cycle_due = now + _AGEING_PERIOD
        # 4. Hand out the writes.
        for uid in looked_at:
            self._dispatch(uid, now)

    async def _number(self, uids: list[str]) -> None:
        entries = (self._roster.entries.get(uid) for uid in dict.fromkeys(uids))
        if not (new := [entry for entry in entries if entry and entry.id is None]):
            return
        try:
            numbers = await self._ids.take(len(new))
        except ApiError:
            for uid in uids:
                self._roster.touch(uid)
            raise
        for entry, number in zip(new, numbers, strict=True):
            self._roster.number(entry, number)

    def _dispatch(self, uid: str, now: float) -> None:
        entry = self._roster.entries.get(uid)
        if entry is None or entry.start or entry.is_active or (entry.end and entry.job.status.phase not in FINISHED):
            self._work.add(uid, URGENT)
        elif entry.job.spec.array or entry.met != entry.job.status.dependencies_met:
            self._work.add(uid, NEW)
        elif entry.job.status.phase:
            self._work.add(uid, ROUTINE)
        elif (self._verdicts.has_verdict(uid) and not self._cut_short) or now >= entry.seen_at + _VERDICT_PATIENCE:
            self._work.add(uid, ROUTINE if self._cut_short or entry.job.spec.array_member else NEW)
        else:
            self._roster.timers.set(uid, entry.seen_at + _VERDICT_PATIENCE)

    async def _cycle(self, most_starts: int) -> None:
        roster, state = self._roster, self._roster.state
        roster.changed = False
        now, began = time.time(), time.monotonic()
        state.profiles()  # Scrapes read them too, so they are brought up to date here and not in the thread.
        if self._cycle_seconds < _INLINE_CYCLE and len(state.buckets) < _INLINE_SIZE:
            decisions = schedule(state, now, most_starts=most_starts)
        else:
            decisions = await asyncio.to_thread(schedule, state, now, most_starts=most_starts)
        self._cycle_seconds = time.monotonic() - began
        metrics.CYCLE.observe(self._cycle_seconds)
        self._cut_short = len(decisions.starts) >= most_starts
        self._apply(decisions, now)
        ageing = now + max(_AGEING_PERIOD, self._cycle_seconds / _AGEING_SHARE)
        self._cycle_due = min(ageing, state.next_change(now)) if state.buckets else math.inf

    def _apply(self, decisions: Decisions, now: float) -> None:
        roster, state = self._roster, self._roster.state
        state.note(decisions)
        for start in decisions.starts:
            self._unwritten.add(roster.assume(start, now))
            self._work.add(start.job.key, URGENT)
        for victim, preemptor, cause in decisions.preemptions:
            entry, running = roster.entries[victim], state.running[victim]
            entry.preempted = f"it gives way to job {roster.entries[preemptor].id}: {cause}"
            gone = now + state.site.policy.preemption.grace_period + state.overhead + running.demand.extra_kill_delay
            state.run(running._replace(end=min(running.end, gone), stopping=True))
            self._work.add(victim, URGENT)
        for uid in self._verdicts.update(decisions, now, complete=not self._cut_short):
            if uid in roster.entries:
                self._dispatch(uid, now)

    def _settle(self, running: Running, job: Job) -> None:
        self._meter.settle(running, job.status.finish_time or int(time.time()))

    def _charge(self, now: float) -> float:
        state, meter = self._roster.state, self._meter
        meter.policy = state.site.policy.fair_share
        # What a job is charged is known only once its pods have been looked at, which after an outage takes a moment.
        if self._charge_due:
            meter.charge(state.running.values(), now)
        shares = fairshare.shares(state.site, meter.usage, now)
        if shares != state.fair_shares and any(fairshare.targets(state.site)):
            state.set_fair_shares(shares)
            self._roster.changed = True
        state.fair_shares = shares
        self._charge_due = now + CHECKPOINT_SECONDS
        return now

    async def _checkpoint(self) -> None:
        await self._charged.wait()  # The first turn charges nothing, so there is no checkpoint to store.
        while True:
            self._charged.clear()
            await self._charged.wait()
            try:
                await self._meter.checkpoint(self._charged_at)
            except ApiError as error:
                log.warning("cannot store usage: %s", error.message)

    async def _publish(self) -> None:
        while True:
            await self._judged.wait()
            began = time.monotonic()
            metrics.start_series(list(self._roster.state.site.queues))
            statuses = self._publisher.statuses(time.time())
            pause = max(1, (time.monotonic() - began) / _AGEING_SHARE)
            try:
                await self._publisher.publish(statuses, time.time())
            except ApiError as error:
                log.warning("cannot write the status of queues and pools: %s", error.message)
            await asyncio.sleep(pause)
            while not self._work.idle_for() and time.monotonic() < began + _PUBLISH_PATIENCE:  # noqa: ASYNC110
                await asyncio.sleep(0.25)
