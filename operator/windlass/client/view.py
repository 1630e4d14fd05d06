"""A cluster as one command sees it: read once, through the same cache and tracker as the operator."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from windlass.api import labels
from windlass.api.base import Json
from windlass.api.job import Job
from windlass.api.job_status import ACTIVE, FINISHED
from windlass.api.managed_pods import MANAGED_LABEL
from windlass.client import shortcuts
from windlass.client.job_view import JobView
from windlass.client.jobs import NO_NAME, Jobs
from windlass.client.lookup import choose_job
from windlass.client.shortcuts import Shortcut
from windlass.client.usage import read_balances, read_usage
from windlass.kube.client import Client
from windlass.kube.errors import ApiError, Failure, if_allowed
from windlass.policy import fairshare
from windlass.policy.budgets import calendars_of
from windlass.policy.catalog import added
from windlass.policy.device_faults import MISSING_EXTRA, UNREADABLE
from windlass.policy.site import Site
from windlass.policy.usage import Usage
from windlass.scheduler.state import State
from windlass.scheduler.time_budget import Timer
from windlass.state import namespaces, volumes
from windlass.state.cache import CONFIGURATION, JOBS, NODES, PATHS, PODS, Cache
from windlass.state.devices import objects as dra
from windlass.state.tracker import Tracker
from windlass.terminal import warn
from windlass.workloads.job.observer import Observer
from windlass.workloads.pods.groups import key_of_job, key_of_pod
from windlass.workloads.pods.observer import PodsObserver

Observers = tuple[Observer, PodsObserver]  # One for each kind of workload.


def time_limit(seconds: float) -> Callable[[], bool]:
    """Returns a test of whether any of that time is left."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline


class View(NamedTuple):
    """`complete` is false for a user who may list only their own namespace's jobs, and so cannot rerun the cycle.

    A site's web view knows more than its viewer may. It sets `namespaces`, and then nothing outside those is named.
    """

    tracker: Tracker
    now: float
    complete: bool
    namespaces: Set[str] | None = None

    def shows(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def timer(self, most: float = math.inf) -> Timer:
        """Gives each cycle the time that the operator's has, or it might not book what that one would."""
        return partial(time_limit, min(self.site.policy.backfill.time_budget, most))

    @property
    def site(self) -> Site:
        return self.tracker.state.site

    @property
    def jobs(self) -> Mapping[str, Job]:
        return self.tracker.cache.jobs

    @property
    def uncounted_devices(self) -> list[str]:
        """Why this command cannot count a class's devices. The operator may well be able to."""
        faults = ((source, fault) for source, own in self.site.device_faults.items() for fault in own)
        return [fault.cause(source) for source, fault in faults if fault.code in (UNREADABLE, MISSING_EXTRA)]

    def find(self, reference: str, namespace: str) -> Job:
        """A job by its name in the namespace, by an id such as `12[3]`, or by a pod or owner that it stands for."""
        try:
            return choose_job(list(self.jobs.values()), reference, namespace)
        except ApiError:
            if found := self._standing_for(reference.lower(), namespace):
                # Of an owner's many pods, the question is most likely about the first that waits, else the latest.
                waiting = [job for job in found if job.status.phase not in ACTIVE | FINISHED]
                age = attrgetter("metadata.creation_timestamp", "name")
                return min(waiting, key=age) if waiting else max(found, key=age)
            raise

    def _standing_for(self, reference: str, namespace: str) -> list[Job]:
        """`reference` is a name, or one with its kind as in `pod/x` or `job.batch/x`."""
        kind, _, name = reference.rpartition("/")
        pods = [pod for pod in self.tracker.cache.pods.values() if (pod.namespace, pod.name) == (namespace, name)]
        groups = {key_of_pod(pod) for pod in pods if pod.queued and pod.queued.gate and not pod.owner}

        def titles(job: Job) -> Iterator[str]:
            assert job.spec.pods
            yield from (f"pod/{pod.name}" for share in job.status.placement for pod in share.pods)
            is_waiting = job.status.phase not in ACTIVE | FINISHED and not job.spec.pods.pod
            yield f"pod/{name if is_waiting and key_of_job(job) in groups else job.spec.pods.pod}"
            yield from map(str.lower, (*job.spec.pods.owners, f"group/{job.spec.pods.group}"))

        def matches(title: str) -> bool:
            own_kind, _, own_name = title.partition("/")
            return own_name == name and own_kind.startswith(kind.partition(".")[0].removesuffix("s"))

        stand_ins = (job for job in self.jobs.values() if job.spec.pods and job.metadata.namespace == namespace)
        return [job for job in stand_ins if any(map(matches, titles(job)))]


def _load(client: Client, cache: Cache, plurals: Iterable[str]) -> Cache:
    for plural in plurals:
        try:
            # The configuration is small, and someone who has just changed it wants to see the effect.
            for body in client.list(PATHS[plural], resourceVersion=None if plural in CONFIGURATION else 0):
                cache.put(plural, body)
        except ApiError as error:
            if error.reason == Failure.NOT_FOUND:
                raise ApiError(404, f"Windlass is not installed at {client.config.title}") from None
            raise
    return cache


def _try_to_load(client: Client, cache: Cache, plural: str) -> bool:
    return if_allowed(lambda: _load(client, cache, [plural])) is not None


def _load_devices(client: Client, cache: Cache, plural: str) -> ApiError | None:
    try:
        for body in client.list(dra.PATHS[plural]):
            cache.put(plural, body)
    except ApiError as error:
        if not (error.is_access_denied or error.reason == Failure.NOT_FOUND):
            raise
        return error
    return None


def _load_site(client: Client) -> Cache:
    cache = _load(client, Cache(time.time), [*CONFIGURATION, NODES])
    if cache.devices.sources:
        for plural in (dra.CLASSES, dra.SLICES):
            cache.devices_listed(plural, _load_devices(client, cache, plural))
        cache.devices_listed(dra.CLAIMS)  # What nodes have does not depend on them, and few users may list them.
    return cache


def read_site(client: Client) -> Site:
    return _load_site(client).site()


def count_other_pods(state: State) -> None:
    """From the pools' statuses, for a user who may not list the pods themselves."""
    reported = {other.node: other for pool in state.site.pools.values() for other in pool.status.other_pods}
    for host in state.site.hosts:
        if other := reported.get(host.name):
            held = host.held(other.gpus, added((other.resources or {}).items()))
            state.set_foreign(host.name, {"cpu": other.cpu, "memory": other.memory, **dict(held)})


def _load_adopted(client: Client, cache: Cache, with_pods: Iterable[str], stand_ins: list[Job]) -> None:
    """What stand-ins ask for is in their pods."""
    for name in with_pods:
        for body in if_allowed(partial(_list, client, f"/api/v1/namespaces/{name}/pods")) or ():
            cache.put(PODS, body)
    if not _try_to_load(client, cache, namespaces.NAMESPACES):
        for name in {job.metadata.namespace or "" for job in stand_ins}:
            assume_managed(cache, name)


def assume_managed(cache: Cache, namespace: str) -> None:
    """Few users may list namespaces, but one that has a stand-in is managed."""
    metadata = {"name": namespace, "uid": namespace, "labels": {MANAGED_LABEL: "true"}}
    cache.namespaces.put(namespaces.NAMESPACES, {"metadata": metadata})


def _list(client: Client, path: str, selector: str | None = None) -> list[Json]:
    return list(client.list(path, resourceVersion=0, fieldSelector=selector))


def _put_job(cache: Cache, job: JobView) -> None:
    """Variables take longer to validate than all the rest, and matter only if the operator finds fault with them."""
    if job.phase and job.reason != "Unreadable" and not job.hold:
        job.spec.pop("env", None)
    cache.put(JOBS, job.body)


def _load_jobs(jobs: Jobs, cache: Cache, about: JobView | None) -> tuple[Shortcut, bool]:
    """With all pods, if the user may list those and all jobs. Also returns whether they may."""
    if about and (about.finished or (about.active and not about.is_array)):
        # Its own status says all that there is to say. The lists find nothing, but show what the user may see.
        listed, of_pods = [about, *jobs.visible(NO_NAME)], NO_NAME
    else:
        listed, of_pods = jobs.visible(), None
        if about and all(job.uid != about.uid for job in listed):
            listed.append(about)  # It was found by its name, which reads past the API server's cache.
    shortcut = shortcuts.choose(listed, cache.site(), about)
    for job in shortcut.tracked:
        _put_job(cache, job)
    pods = if_allowed(partial(_list, jobs.client, PATHS[PODS], of_pods)) if jobs.sees_all else None
    for pod in pods or ():
        has_ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
        job_uid = pod["metadata"].get("labels", {}).get(labels.JOB_UID)
        if not (has_ended and job_uid and job_uid not in cache.jobs):
            cache.put(PODS, pod)
    return shortcut, pods is not None


def observers_of(cache: Cache) -> Observers:
    return Observer(cache), PodsObserver(cache)


def assess(tracker: Tracker, observers: Observers, now: float) -> None:
    """Brings the tracker up to date with what the observers have been told."""
    for uid, workload in [report for observer in observers for report in observer.observe(now)]:
        tracker.observe(uid, workload, now)
        if workload:  # The operator may have routed it otherwise than this tracker did when it first saw it.
            known = tracker.assessments[uid]
            if known.route != (route := tracker.routes.recorded_route(workload)):
                tracker.assessments[uid] = known._replace(route=route)
    list(tracker.assess(now))
    tracker.state.claims = {uid for uid, job in tracker.cache.jobs.items() if job.status.reason == "Preempting"}


def track(tracker: Tracker, alike: dict[str, list[JobView]], now: float) -> None:
    """Assesses the cache's jobs, and lines up the others with them."""
    cache, observers = tracker.cache, observers_of(tracker.cache)
    assess(tracker, observers, now)
    with cache.subscribed(*observers):
        for job in shortcuts.line_up(tracker, alike):
            _put_job(cache, job)
    assess(tracker, observers, now)


def read_recent_usage(client: Client, site: Site, now: float) -> Usage | None:
    """As far back as fair share looks. None for a site that has no fair share."""
    windows = site.policy.fair_share
    return read_usage(client, since=now - windows.interval * windows.depth) if any(fairshare.targets(site)) else None


def read_view(client: Client, namespace: str | None = None, *, about: JobView | None = None) -> View:
    """Its `jobs` lack most finished ones. If it is `about` one job, they may lack any that do not bear on that."""
    cache = _load_site(client)
    shortcut, complete = _load_jobs(Jobs(client, namespace=namespace), cache, about)
    if complete and cache.devices.pools_on:
        complete = not _load_devices(client, cache, dra.CLAIMS)
    if stand_ins := [job for job in cache.jobs.values() if job.spec.pods]:
        _load_adopted(client, cache, () if complete else {namespace or client.namespace}, stand_ins)
    cache.sees_volumes = complete and all(_try_to_load(client, cache, plural) for plural in volumes.PATHS)
    for plural in (namespaces.RANGES, namespaces.QUOTAS) if complete else ():
        _try_to_load(client, cache, plural)
    now = time.time()
    tracker = Tracker(cache, now)
    if (usage := read_recent_usage(client, cache.site(), now)) is not None:
        tracker.state.set_fair_shares(fairshare.shares(cache.site(), usage, now))
    track(tracker, shortcut.alike, now)
    if calendars_of(cache.site()):
        tracker.state.balance_of = read_balances(client).of
    if not complete:
        count_other_pods(tracker.state)
    view = View(tracker, now, complete)
    for cause in view.uncounted_devices:
        warn(f"some DRA devices are not shown: {cause}")
    return view
