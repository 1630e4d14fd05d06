"""Creates, releases and stops a job's pods."""

import asyncio
import re
from collections.abc import Iterable

from windlass.api import labels
from windlass.api.base import Json
from windlass.api.job import Job
from windlass.api.job_status import Stopping
from windlass.cluster.cache import PODS
from windlass.cluster.client import ApiError
from windlass.cluster.pods import Pod
from windlass.cluster.roster import Roster
from windlass.controller.api import CONFLICT, NOT_FOUND, Api, is_transient
from windlass.controller.companions import companions
from windlass.controller.launch import Launch
from windlass.controller.pods import pod as pod_manifest
from windlass.controller.settings import Settings
from windlass.policy.hosts import Host

# Enough to keep the API server busy with one wide job, without crowding out the others.
_PODS_AT_ONCE = 16
# Kubernetes' controllers have yet to set up a new namespace or quota.
_NOT_SET_UP = re.compile(r'serviceaccount "default" not found|status unknown for quota')


def _path(pod: Pod) -> str:
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"


class Launcher:
    def __init__(self, api: Api, roster: Roster, settings: Settings) -> None:
        self._api = api
        self._roster = roster
        self._cache = roster.cache
        self._settings = settings

    async def create(self, job: Job, ranks: Iterable[int], now: float) -> Stopping | None:
        """Why the attempt must be given up, if the pods cannot be made. A fault that may pass is raised."""

        def stop(phase: str, reason: str, message: str, *, setback: bool = True) -> Stopping:
            fields = {"phase": phase, "reason": reason, "message": message, "setback": setback}
            return Stopping.model_validate(fields | {"time": float(int(now))})

        state, settings = self._roster.state, self._settings
        if problem := self._cache.unreadable_jobs.get(job.metadata.uid):
            return stop("Failed", "Unreadable", problem)
        if gone := [share.node for share in job.status.placement if share.node not in state.fleet.index]:
            return stop("Queued", "StartFailed", f"node {gone[0]} has left its pool")
        defaults = self._roster.defaults(job)
        launch = Launch(job, defaults, state.site.policy, settings.toolbox_image, settings.cluster_domain)
        pending = iter(ranks)
        failures: list[ApiError] = []

        async def create_pods() -> None:
            for rank in pending:
                share = job.status.placement[rank]
                host = state.hosts[state.fleet.index[share.node]]
                try:
                    if not failures:
                        await self._create(
                            job, pod_manifest(launch, rank, host, self._request(host, share.held_cpus or share.cpus))
                        )
                except ApiError as error:
                    failures.append(error)

        try:
            for path, body in companions(launch):
                await self._api.create(path, body)
        except ApiError as error:
            failures.append(error)
        # Every request is waited for, so that no pod appears after the attempt has been given up.
        await asyncio.gather(*(create_pods() for _ in range(min(_PODS_AT_ONCE, len(job.status.placement)))))
        for failure in failures:
            if is_transient(failure) or failure.status == CONFLICT or _NOT_SET_UP.search(failure.message):
                # Another webhook that is down answers like this for as long as it is, and the job holds its nodes.
                if now < (job.status.scheduled_time or 0) + state.site.policy.execution.start_timeout:
                    raise failure
                return stop("Queued", "StartFailed", f"its pods could not be created: {failure.message}")
        if not failures:
            return None
        if "exceeded quota" in failures[0].message:
            # While the namespace's other jobs hold the quota, waiting for it is not a failure.
            return stop("Queued", "QuotaExceeded", failures[0].message, setback=not self._has_neighbours(job))
        return stop("Failed", "PodRejected", failures[0].message)

    def _has_neighbours(self, job: Job) -> bool:
        others = (self._roster.entries[uid].job for uid in self._roster.state.running if uid != job.metadata.uid)
        return any(other.metadata.namespace == job.metadata.namespace and other.status.start_time for other in others)

    def _request(self, host: Host, slots: int) -> int:
        """Thousandths of a CPU: the slots' share of what system and foreign pods leave, and never more than is free."""
        state = self._roster.state
        pods = [pod for pod in self._cache.pods_on.get(host.name, {}).values() if not pod.system]
        own = sum(pod.load.get("cpu", 0) for pod in pods if pod.owner and pod.owner.job in state.running)
        free = host.milli_cpus - sum(pod.load.get("cpu", 0) for pod in pods)
        share = (free + own) * slots // max(state.rooms[state.fleet.index[host.name]][0], slots)
        return max(1, min(1000 * slots, share, free if free > 0 else share))

    async def _create(self, job: Job, manifest: Json) -> None:
        path = f"/api/v1/namespaces/{job.metadata.namespace}/pods"
        created = await self._api.create(path, manifest, brief=True)
        body = manifest | created if created else await self._api.get(f"{path}/{manifest['metadata']['name']}")
        if body is None:
            raise ApiError(CONFLICT, f"pod {manifest['metadata']['name']} was deleted as it was being created")
        if body["metadata"].get("labels", {}).get(labels.JOB_UID) != job.metadata.uid:
            raise ApiError(403, f"another pod has the name {manifest['metadata']['name']}")
        self._cache.put(PODS, body)

    async def release(self, pod: Pod) -> None:
        await self._patch(pod, {"schedulingGates": None})

    async def stop(self, pods: Iterable[Pod], *, keep_logs: bool) -> None:
        """A deadline in the past makes the kubelet end a pod, TERM then KILL, and leaves the pod with its log."""
        pending = iter(pods)

        async def stop_pods() -> None:
            for pod in pending:
                if not (keep_logs and pod.bound):
                    await self.delete(pod)
                elif pod.deadline != 1 and not pod.deleting:
                    await self._patch(pod, {"activeDeadlineSeconds": 1})

        for result in await asyncio.gather(*(stop_pods() for _ in range(_PODS_AT_ONCE)), return_exceptions=True):
            if result:
                raise result

    async def delete(self, pod: Pod) -> None:
        body = None if pod.deleting else await self._api.delete(_path(pod), pod.uid)
        # If the garbage collector was quicker, the answer is a pod without a version.
        if body and body["kind"] == "Pod" and "resourceVersion" in body["metadata"]:
            self._cache.put(PODS, body)

    async def delete_service(self, job: Job) -> None:
        """DNS would otherwise carry a name for every finished job. The Secret goes with the job's record."""
        await self._api.delete(
            f"/api/v1/namespaces/{job.metadata.namespace}/services/{labels.stem(job.name, job.metadata.uid)}"
        )

    async def _patch(self, pod: Pod, spec: dict[str, int | None]) -> None:
        try:
            self._cache.put(PODS, await self._api.patch(_path(pod), {"metadata": {"uid": pod.uid}, "spec": spec}))
        except ApiError as error:
            if error.status != NOT_FOUND:
                raise
