"""Writes one job's next step. It reads the roster, and leaves every change of the scheduler's state to the loop."""

import math
import time
from collections.abc import Callable
from functools import partial

from windlass.api.job import Job
from windlass.api.job_status import ACTIVE, FINISHED, JobStatus
from windlass.api.units import DAY
from windlass.kube.async_client import CONFLICT, NOT_FOUND, AsyncClient
from windlass.kube.errors import ApiError
from windlass.scheduler.decisions import Reason
from windlass.state.cache import JOBS
from windlass.state.forecasts import Verdicts
from windlass.state.pods import Pod
from windlass.state.tracker import Roster
from windlass.state.workload import FOLLOWED, Entry, differs_from_array, index_set
from windlass.workloads.job import arrays, pod_events, statuses
from windlass.workloads.job.announcer import Reporter
from windlass.workloads.job.lifecycle import Attempt
from windlass.workloads.job.pod_writer import PodWriter

# A preemptor may be nominated for a node this many seconds before its victim is marked.
_NOMINATION_SKEW = 5


class _Outdated(Exception):
    """The job changed under a write. The change brings it back for another look."""


def _path(job: Job) -> str:
    return Job.path(job.name, job.metadata.namespace)


class Reconciler:
    def __init__(
        self,
        api: AsyncClient,
        roster: Roster,
        launcher: PodWriter,
        verdicts: Verdicts,
        reporter: Reporter,
        wake: Callable[[], None],
    ) -> None:
        self._api = api
        self._roster = roster
        self._cache = roster.cache
        self._launcher = launcher
        self._verdicts = verdicts
        self._reporter = reporter
        self._wake = wake
        self._warnings = pod_events.PodWarnings(api)

    async def reconcile(self, uid: str) -> None:
        entry, job = self._roster.entries.get(uid), self._cache.jobs.get(uid)
        if job is None:
            # The garbage collector would do this too, but later, and not at all for an orphaning delete.
            await self._launcher.stop(
                [p for p in self._cache.pods_of.get(uid, {}).values() if p.gone_at is None], keep_logs=False
            )
            self._cache.forget_pods_of(uid)
            return
        if entry is None or entry.job is not job or entry.id is None:
            return  # The loop has yet to judge this version, and sends the job back when it has.
        try:
            await self._stop_leftovers(entry)
            if entry.start:
                await self._start(entry)
            elif job.status.phase in FINISHED:
                await self._expire(entry)
            elif job.spec.array:
                await self._advance_array(entry)
            elif entry.is_active:
                await self._advance(entry, job)
            else:
                await self._report_wait(entry)
        except _Outdated:
            pass

    def _wake_at(self, job: Job, moment: float) -> None:
        if moment < self._roster.timers.next:
            self._wake()
        self._roster.timers.set(job.metadata.uid, moment)

    async def _write(self, entry: Entry, job: Job, status: JobStatus) -> Job:
        """A write that was stored, but whose answer was lost, shows up as a conflict when it is tried again."""
        if status == job.status:
            return job
        uid = job.metadata.uid
        # Read now: if the watch brings this write before its answer does, the roster drops the decision.
        backfilled = bool(entry.start and entry.start.backfilled)
        try:
            version = await self._api.set_status(job, statuses.to_json(status))
        except ApiError as error:
            if error.status not in (CONFLICT, NOT_FOUND):
                raise
            current = await self._api.get(_path(job))
            if current and current["metadata"]["uid"] == uid:
                self._cache.put(JOBS, current)
            else:
                self._cache.remove(JOBS, uid)
            raise _Outdated from None
        self._cache.put_status(job, status, version)
        self._reporter.transition(entry, job, status, backfilled=backfilled)
        if (written := self._cache.jobs.get(uid)) is None or written.metadata.generation != job.metadata.generation:
            raise _Outdated
        return written

    async def _stop_leftovers(self, entry: Entry) -> None:
        """Pods of an attempt that is over: on a node that was lost, or created by a request that was late."""
        current = entry.job.status.attempt if entry.is_active else None
        pods = self._cache.live_pods_of(entry.job.metadata.uid)
        if left := [pod for pod in pods if pod.owner and pod.owner.attempt != current and pod.needs_stopping]:
            await self._launcher.stop(left, keep_logs=True)

    async def _start(self, entry: Entry) -> None:
        assert entry.start
        status = statuses.known(entry).replace(bypassed=self._roster.state.bypassed.get(entry.start.job.key, 0))
        entry.own_attempt = status.attempt + 1
        await self._advance(
            entry, await self._write(entry, entry.job, statuses.starting(status, entry.start, time.time()))
        )

    def _not_ready_since(self, node: str) -> float | None:
        return self._cache.not_ready_since.get(node) if node in self._cache.nodes else -math.inf

    def _preemptor(self, victim: Pod) -> Pod | None:
        since = (victim.preempted_at or 0) - _NOMINATION_SKEW
        pods = self._cache.pods_on.get(victim.node, {}).values()
        nominated = (pod for pod in pods if pod.priority > victim.priority and (pod.nominated_at or 0) >= since)
        return max(nominated, key=lambda pod: pod.nominated_at or 0, default=None)

    async def _advance(self, entry: Entry, job: Job) -> None:
        while job.status.phase in ACTIVE:
            status, now = job.status, time.time()
            known = self._cache.pods_of.get(job.metadata.uid, {}).values()
            # If a late request has made a lost pod again, the one that was seen first counts.
            pods = {pod.owner.rank: pod for pod in reversed(known) if pod.owner and pod.owner.attempt == status.attempt}
            slow_at = (status.scheduled_time or now) + pod_events.PERIOD
            is_creating = not status.stopping and any(pod.creating for pod in pods.values())
            warnings = await self._warnings.of(job.metadata.namespace or "") if is_creating and now >= slow_at else {}
            step = Attempt(
                job=job,
                pods={rank: pod for rank, pod in pods.items() if rank < len(status.placement)},
                policy=self._roster.state.site.policy,
                now=now,
                not_ready_since=self._not_ready_since,
                cancelled=entry.end,
                preempted=entry.preempted,
                refused=entry.refused,
                inherited=entry.own_attempt != status.attempt,
                stray=entry.stray_attempt == status.attempt,
                warnings=warnings,
                planned_overhead=partial(self._launcher.overhead, job),
                preemptor=self._preemptor,
            ).next_step()
            if is_creating:
                self._wake_at(job, slow_at if now < slow_at else now + pod_events.PERIOD)
            if step.status:
                if step.status.phase not in ACTIVE and len(status.placement) > 1:
                    await self._launcher.delete_service(job)
                job = await self._write(entry, job, step.status)
            elif step.create:
                entry.own_attempt = status.attempt
                entry.refused = await self._launcher.create(job, step.create, now)
                if not entry.refused:
                    return  # Each new pod brings the job back.
            else:
                if step.release:
                    await self._launcher.release(step.release)
                # With launch Head the other pods print nothing, and would only look like failures.
                with_output = [p for p in step.stop if job.spec.launch == "All" or (p.owner and p.owner.rank == 0)]
                if step.stop:
                    await self._launcher.stop(with_output, keep_logs=True)
                    await self._launcher.stop([pod for pod in step.stop if pod not in with_output], keep_logs=False)
                self._wake_at(job, step.wake_at)
                return

    async def _report_wait(self, entry: Entry) -> None:
        job, now = entry.job, time.time()
        status = statuses.known(entry)
        array = self._roster.entries.get(job.spec.array_member.uid) if job.spec.array_member else None
        if entry.end:
            await self._write(entry, job, statuses.finished(status, now, "Cancelled", entry.end))
        elif array and differs_from_array(job.spec, array.job.spec):
            await self._follow(job, array.job)
        else:
            status, again_at = self._verdicts.waiting_status(entry, status, now)
            self._wake_at(job, again_at)
            await self._write(entry, job, status)

    async def _follow(self, member: Job, array: Job) -> None:
        own, theirs = member.spec.to_json(), array.spec.to_json()
        changes = {field: theirs.get(field) for field in FOLLOWED}
        changes["resources"] = dict.fromkeys(own.get("resources", ())) | theirs.get("resources", {})
        patch = {"metadata": {"resourceVersion": member.metadata.resource_version}, "spec": changes}
        self._cache.put(JOBS, await self._api.patch(_path(member), patch))

    async def _advance_array(self, entry: Entry) -> None:
        job, unmakeable = entry.job, dict[int, str]()
        assert entry.id
        # Members were cached before the status that records them, so the roster has an entry for each that exists.
        members = dict(self._roster.members.get(job.metadata.uid, {}))
        step = arrays.next_step(entry, members, time.time(), unmakeable)
        tried, fault = [], None
        try:
            for index in step.make:
                if index not in members and (refusal := await self._make_member(job, entry.id, index)):
                    # A member that cannot be made fails, and the rest go on.
                    unmakeable[index] = refusal
                tried.append(index)
        except ApiError as error:
            # Those made so far are recorded all the same, or a full quota would keep them from ever running.
            fault = error
        if unmakeable or fault:
            step = arrays.next_step(entry, members, time.time(), unmakeable, among=tried)
        status = step.status
        if fault and "exceeded quota" in fault.message:
            status = statuses.progressing(status, time.time(), Reason("QuotaExceeded", fault.message))
        await self._write(entry, job, status)
        for member in step.discard:
            await self._delete(member)
        if fault:
            raise fault

    async def _make_member(self, array: Job, array_id: int, index: int) -> str | None:
        manifest, path = arrays.member_manifest(array, array_id, index), Job.path(namespace=array.metadata.namespace)
        name = manifest["metadata"]["name"]
        try:
            body = await self._api.create(path, manifest) or await self._api.request("GET", f"{path}/{name}")
        except ApiError as error:
            if error.is_transient or error.status in (CONFLICT, NOT_FOUND) or "quota" in error.message:
                raise
            return error.message
        if body["spec"].get("arrayMember", {}).get("uid") == array.metadata.uid:
            self._cache.put(JOBS, body)
            return None
        if body["spec"].get("arrayMember", {}).get("job") == array.name:
            raise ApiError(CONFLICT, f'job "{name}" of an earlier array of this name has yet to be deleted')
        return f'the name "{name}" is taken by another job'

    async def _expire(self, entry: Entry) -> None:
        job, roster = entry.job, self._roster
        choices = (job.spec.ttl_seconds_after_finished, roster.defaults(job).ttl_seconds_after_finished, DAY)
        due = (job.status.finish_time or entry.seen_at) + next(ttl for ttl in choices if ttl is not None)
        if time.time() < due:
            self._wake_at(job, due)
        elif not (self._is_still_needed(job) or job.metadata.deletion_timestamp):
            await self._delete(job)

    def _is_still_needed(self, job: Job) -> bool:
        """Whether its array, or a job that depends on it, has yet to store its outcome."""
        member = job.spec.array_member
        array = self._cache.jobs.get(member.uid) if member else None
        if member and array and array.status.array and member.index in index_set(array.status.array.active_indices):
            return True
        for other in filter(None, map(self._cache.jobs.get, self._roster.dependents.get(job.metadata.uid, ()))):
            positions = {position for position, d in enumerate(other.spec.depends_on) if d.job == job.name}
            if other.status.phase not in FINISHED and not positions <= set(other.status.dependencies_met):
                return True
        return False

    async def _delete(self, job: Job) -> None:
        await self._api.delete(_path(job), job.metadata.uid)
