"""A cluster as one command sees it: read once, through the same cache and roster as the operator."""

import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from windlass.api.base import Json
from windlass.api.job import Job
from windlass.api.usage import UsageRecord
from windlass.cluster import namespaces, volumes
from windlass.cluster.cache import CONFIGURATION, JOBS, NODES, PATHS, PODS, Cache
from windlass.cluster.client import ApiError, Client
from windlass.cluster.entry import Entry
from windlass.cluster.roster import Roster
from windlass.policy import fairshare
from windlass.policy.site import Site
from windlass.policy.usage import Usage
from windlass.scheduler.state import State

_FORBIDDEN = 403


class View(NamedTuple):
    """`complete` is false for a user who may list only their own namespace's jobs, and so cannot rerun the cycle."""

    roster: Roster
    now: float
    complete: bool

    @property
    def site(self) -> Site:
        return self.roster.state.site

    def find(self, reference: str, namespace: str) -> Entry:
        """A job by its name in the namespace, or by an id such as `12`, `12.server` or `12[3]`."""
        job = _choose([entry.job for entry in self.roster.entries.values()], reference, namespace)
        return self.roster.entries[job.metadata.uid]


def _choose(jobs: list[Job], reference: str, namespace: str) -> Job:
    named = (job for job in jobs if (job.metadata.namespace, job.name) == (namespace, reference))
    number = reference.partition(".")[0].removesuffix("[]")
    numbered = (job for job in jobs if number and job_number(job) == number)
    if job := next(named, None) or next(numbered, None):
        return job
    raise ApiError(404, f'there is no job "{reference}" in namespace "{namespace}", and none with that id')


def find_job(client: Client, reference: str, namespace: str) -> Job:
    """As `View.find`, without reading every job."""
    bodies: list[Json] = []
    if re.fullmatch(r"[-a-z0-9.]+", reference):
        bodies += client.list(Job.path(namespace=namespace), fieldSelector=f"metadata.name={reference}")
    if not bodies and (number := re.match(r"[0-9]{1,18}", reference)):
        by_id = {"fieldSelector": f"status.id={int(number[0])}", "resourceVersion": 0}
        found = client.list_if_allowed(Job.path(), **by_id)
        bodies += client.list(Job.path(namespace=namespace), **by_id) if found is None else found
    return _choose([Job.from_stored(body) for body in bodies], reference, namespace)


def job_number(job: Job) -> str:
    """`12`, or `12[3]` for a member of an array."""
    member = job.spec.array_member
    return f"{member.id}[{member.index}]" if member else str(job.status.id or "")


def _load(client: Client, cache: Cache, plurals: Iterable[str]) -> None:
    for plural in plurals:
        try:
            for body in client.list(PATHS[plural]):
                cache.put(plural, body)
        except ApiError as error:
            if error.status == 404:
                raise ApiError(404, f"Windlass is not installed at {client.config.server}") from None
            raise


def _try_to_load(client: Client, cache: Cache, plural: str) -> bool:
    try:
        _load(client, cache, [plural])
    except ApiError as error:
        if error.status != _FORBIDDEN:
            raise
        return False
    return True


def read_site(client: Client) -> Site:
    cache = Cache(time.time)
    _load(client, cache, [*CONFIGURATION, NODES])
    return cache.site()


def read_usage(client: Client) -> Usage:
    return Usage(UsageRecord.from_stored(body).spec for body in client.list(UsageRecord.path()))


def _count_other_pods(state: State) -> None:
    """From the pools' statuses, for a user who may not list the pods themselves."""
    reported = {other.node: other for pool in state.site.pools.values() for other in pool.status.other_pods}
    for host in state.site.hosts:
        if other := reported.get(host.name):
            state.set_foreign(host.name, {"cpu": other.cpu, "memory": other.memory, host.gpu_resource: other.gpus})


def read_view(client: Client, namespace: str | None = None) -> View:
    cache = Cache(time.time)
    _load(client, cache, [*CONFIGURATION, NODES])
    if not (all_jobs := _try_to_load(client, cache, JOBS)):
        for body in client.list(Job.path(namespace=namespace or client.namespace)):
            cache.put(JOBS, body)
    complete = all_jobs and _try_to_load(client, cache, PODS)
    cache.sees_volumes = complete and all(_try_to_load(client, cache, plural) for plural in volumes.PATHS)
    for plural in (namespaces.RANGES, namespaces.QUOTAS) if complete else ():
        _try_to_load(client, cache, plural)
    now = time.time()
    roster = Roster(cache, now)
    if any(fairshare.targets(cache.site())):
        roster.state.set_fair_shares(fairshare.shares(cache.site(), read_usage(client), now))
    list(roster.sync(now))
    if not complete:
        _count_other_pods(roster.state)
    roster.state.claims = {uid for uid, job in cache.jobs.items() if job.status.reason == "Preempting"}
    return View(roster, now, complete)
