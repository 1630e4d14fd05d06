"""The requests that list, submit, follow and change jobs. Admission checks each change as it does a submission."""

import time
from collections.abc import Callable, Iterator, Set
from functools import cached_property
from typing import NamedTuple

from windlass.api import API_VERSION, labels, login
from windlass.api.indices import format_indices
from windlass.client.job_view import FINISHED, JobView
from windlass.client.last_seen import LastSeen
from windlass.kube.client import Client, Json
from windlass.kube.errors import ApiError, Failure, if_allowed, tolerating
from windlass.kube.protocol import PAGE

_WATCH_SECONDS = 300
_RETRY_PAUSE = 1
# The operator writes an array's status often, and each of those writes fails a revision that is under way.
_MOST_CONFLICTS = 50
_POD_EXTRA = "authentication.kubernetes.io/pod-name"

# Field selectors. The second matches nothing, and within one namespace reads only one key to find that out.
UNFINISHED = ",".join(f"status.phase!={phase}" for phase in FINISHED)
NO_NAME = "metadata.name=-"


class JobPod(NamedTuple):
    rank: int
    name: str
    node: str | None
    address: str | None


def jobs_path(namespace: str | None = None) -> str:
    return f"/apis/{API_VERSION}/namespaces/{namespace}/jobs" if namespace else f"/apis/{API_VERSION}/jobs"


def of_user(user: str) -> str:
    """A field selector."""
    return "spec.submitter.user=" + user.translate({ord(special): f"\\{special}" for special in "\\,="})


def _path(job: JobView) -> str:
    return f"{jobs_path(job.namespace)}/{job.name}"


class Jobs:
    """`server` is the suffix of ids. `namespace` is the user's own, by default that of the kubeconfig."""

    def __init__(self, client: Client, server: str = "", namespace: str | None = None) -> None:
        self.client, self.server, self.namespace = client, server, namespace or client.namespace
        self.sees_all = True  # Until a list of every namespace has been refused.

    @cached_property
    def _last_seen(self) -> LastSeen:
        return LastSeen(self.client.config.server)

    @cached_property
    def cache_version(self) -> int | None:
        """The version of the API server's cache, unless it may lack a job or a change that the user has been told of.

        A list from etcd decodes every job, whatever its selector. But clients take a job that is not listed for ended.
        """

        def version(at: int | None) -> int:
            page = self.client.page(jobs_path(self.namespace), fieldSelector=NO_NAME, resourceVersion=at)
            return int(page["metadata"]["resourceVersion"])

        seen = self._last_seen.versions()
        # With a recent etcd, the first request brings the cache right up to date. With an older one the cache stays at
        # the last change of a job, and only what earlier commands have seen can show that it is late.
        stored, cached = version(None), version(0)
        if seen is None:
            return cached if cached >= stored else None
        self._last_seen.forget(*(each for each in seen if each > stored))  # The cluster has been rebuilt or restored.
        return cached if cached >= max((each for each in seen if each <= stored), default=0) else None

    def read(self, namespace: str | None, selector: str | None = None, most: int | None = None) -> Json:
        """A list of jobs as the API server sends it. With `most`, it may leave out those beyond that many."""
        path = jobs_path(namespace)
        if version := self.cache_version:
            # Another API server may answer this request. If its cache does not catch up in time, it says so.
            with tolerating(Failure.UNAVAILABLE):
                fresh: Json = {"resourceVersion": version, "resourceVersionMatch": "NotOlderThan"}
                return self.client.page(path, fieldSelector=selector, limit=most, **fresh)
        first = self.client.page(path, fieldSelector=selector, limit=PAGE)
        if token := first["metadata"].pop("continue", None):
            first["items"] += self.client.list(path, fieldSelector=selector, **{"continue": token})
        return first

    def named(self, name: str) -> JobView | None:
        """In the user's namespace."""
        found = self.client.list(jobs_path(self.namespace), fieldSelector=f"metadata.name={name}")
        return next((JobView(body, self.server) for body in found), None)

    def visible(self, *selectors: str | None, most: int | None = None) -> list[JobView]:
        """The jobs that the user may see, the cluster's or else their namespace's, and that meet every selector."""
        selector = ",".join(filter(None, selectors)) or None
        found = if_allowed(lambda: self.read(None, selector, most)) if self.sees_all else None
        self.sees_all = found is not None
        return [JobView(body, self.server) for body in (found or self.read(self.namespace, selector, most))["items"]]

    @cached_property
    def caller(self) -> str:
        return self.person_behind(self.client.user_info())

    def person_behind(self, user: Json) -> str:
        """The user that admission takes a credential for. Inside a job, that is the job's owner."""
        name, extra = user["username"], user.get("extra") or {}
        if name.startswith("system:serviceaccount:") and (pods := extra.get(_POD_EXTRA)):
            name = if_allowed(lambda: self._owner_of_pod(name.split(":")[2], pods[0])) or name
        return login.person(name, extra)

    def _owner_of_pod(self, namespace: str, name: str) -> str | None:
        pod = self.client.get(f"/api/v1/namespaces/{namespace}/pods/{name}")
        for owner in pod["metadata"].get("ownerReferences", ()):
            if (owner["apiVersion"], owner["kind"]) == (API_VERSION, "Job"):
                return str(self.client.get(f"{jobs_path(namespace)}/{owner['name']}")["spec"]["submitter"]["user"])
        return None

    def own(self) -> list[JobView]:
        """The caller's, even if they have no id yet."""
        return self.visible(of_user(self.caller))

    def _noted(self, body: Json) -> JobView:
        """No later command will show an older state than this."""
        self._last_seen.note(int(body["metadata"]["resourceVersion"]))
        return JobView(body, self.server)

    def submit(self, manifest: Json) -> JobView:
        return self._noted(self.client.create(jobs_path(self.namespace), manifest))

    def reread(self, job: JobView) -> JobView:
        return JobView(self.client.get(_path(job)), self.server)

    def watch(self, job: JobView, seconds: int, version: str | None = None) -> Iterator[tuple[JobView, bool]]:
        """Each version of the job, and whether that was its deletion."""
        query = {"fieldSelector": f"metadata.name={job.name}", "resourceVersion": version, "timeoutSeconds": seconds}
        for event in self.client.watch(jobs_path(job.namespace), **query):
            yield JobView(event["object"], self.server), event["type"] == "DELETED"

    def wait(self, job: JobView, done: Callable[[JobView], bool], seconds: float = float("inf")) -> JobView:
        """The job, once `done` holds. This outlasts a restart of the API server, but not the job's deletion."""
        deadline = time.monotonic() + seconds
        version: str | None = job.version
        while not done(job):
            if (left := min(deadline - time.monotonic(), _WATCH_SECONDS)) <= 0:
                raise TimeoutError
            try:
                if version is None:
                    # "0" is the present state. The job's own version may be too old to watch from.
                    job, version = self.reread(job), "0"
                    continue
                for latest, deleted in self.watch(job, int(left) + 1, version):
                    if done(job := latest) or deleted:
                        break
            except ApiError as error:
                if error.reason == Failure.NOT_FOUND or error.is_access_denied:
                    raise
                time.sleep(_RETRY_PAUSE)
            version = None
        return self._noted(job.body)

    def cancel(self, job: JobView) -> None:
        # The uid protects a later job of the same name.
        self._noted(self.client.patch(_path(job), {"metadata": {"uid": job.uid}, "spec": {"cancel": True}}))

    def cancel_members(self, array: JobView, indices: Set[int]) -> None:
        self.revise(
            array, lambda now: {"spec": {"array": {"cancel": format_indices({*indices, *now.indices_to_cancel})}}}
        )

    def delete(self, job: JobView) -> None:
        self.client.delete(_path(job))

    def change(self, job: JobView, spec: Json) -> None:
        self._noted(self.client.patch(_path(job), {"spec": spec}))

    def override(self, job: JobView, request: Json) -> JobView:
        """See `client/overrides.py`."""
        return self._noted(self.client.patch(_path(job), {"metadata": {"uid": job.uid}, "spec": {"override": request}}))

    def revise(self, job: JobView, make_patch: Callable[[JobView], Json]) -> JobView:
        """For a merge patch that is computed from the job. It is computed again if the job has changed meanwhile."""
        for left in reversed(range(_MOST_CONFLICTS)):
            patch = make_patch(job := self.reread(job))
            patch.setdefault("metadata", {})["resourceVersion"] = job.version
            try:
                job = self._noted(self.client.patch(_path(job), patch))
                break
            except ApiError as error:
                if error.reason != Failure.CONFLICT or not left:
                    raise
        return job

    def pods(self, job: JobView, attempt: int, rank: int | None, *, cached: bool = False) -> list[JobPod]:
        """By ascending rank. They are found by label, since their names may differ from one release to the next."""
        wanted = {labels.JOB_UID: job.uid, labels.ATTEMPT: attempt, labels.RANK: rank}
        selector = ",".join(f"{key}={value}" for key, value in wanted.items() if value is not None)
        path, found = f"/api/v1/namespaces/{job.namespace}/pods", {}
        for pod in self.client.list(path, labelSelector=selector, resourceVersion=0 if cached else None):
            rank, name = int(pod["metadata"]["labels"][labels.RANK]), pod["metadata"]["name"]
            found[rank] = JobPod(rank, name, pod["spec"].get("nodeName"), pod.get("status", {}).get("podIP"))
        return sorted(found.values())

    def log(self, job: JobView, pod: JobPod, *, follow: bool, last_lines: int | None = None) -> Iterator[bytes]:
        path = f"/api/v1/namespaces/{job.namespace}/pods/{pod.name}/log"
        container = self.client.get(path.removesuffix("/log"))["spec"]["containers"][0]["name"] if job.adopted else None
        return self.client.stream(path, container=container or labels.CONTAINER, follow=follow, tailLines=last_lines)
