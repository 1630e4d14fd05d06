"""Jobs as PBS sees them: under ids like `12[3].server`, with one-letter states and Torque's exit statuses.

They stay plain JSON here, since a listing would spend most of its time on validating them.
"""

import re
import time
from collections.abc import Iterable, Iterator, Set
from datetime import datetime
from typing import NamedTuple

from windlass.api import labels
from windlass.api.indices import parse_indices
from windlass.kube.client import Client, Json
from windlass.kube.errors import ApiError
from windlass.pbs.command import UNKNOWN_JOB, PbsError, shown, warn
from windlass.pbs.server import API, Server

FINISHED = ("Succeeded", "Failed", "Cancelled")
_ID = re.compile(r"([0-9]{1,18})(?:(\[)([0-9]{0,9})\])?(?:\.[\w.-]*)?(?:@[\w.:-]+)?")
# Beyond this many ids, one listing is quicker than a look-up for each.
_MOST_LOOKUPS = 8
_TERMINATED, _KILLED = 256 + 15, 256 + 9
_SYSTEM_STATUS = {
    "ImagePullFailed": -1,
    "StartFailed": -1,
    "PodRejected": -1,
    "PodLost": -4,
    "NodeLost": -4,
    "OutOfMemory": -10,
    "WalltimeExceeded": -11,
}


class JobId(NamedTuple):
    number: int
    member: int | None
    text: str

    @classmethod
    def parse(cls, text: str) -> "JobId":
        if not (match := _ID.fullmatch(text)):
            raise PbsError(f'illegally formed job identifier {shown(text)}: write it like "12", "12[]" or "12[3]"')
        return cls(int(match[1]), int(match[3]) if match[3] else None, text)

    @staticmethod
    def is_valid(text: str) -> bool:
        return bool(_ID.fullmatch(text))

    def unknown(self) -> PbsError:
        return PbsError(f"Unknown Job Id {self.text}", UNKNOWN_JOB)


class PbsJob:
    """`stored` is false for an array's member that has no object, because it is not made yet or no longer kept."""

    def __init__(self, body: Json, server: str, *, stored: bool = True) -> None:
        self.body = body
        self.server = server
        self.stored = stored
        self.metadata: Json = body["metadata"]
        self.spec: Json = body["spec"]
        self.status: Json = body.get("status") or {}
        member = self.spec.get("arrayMember", {})
        self.index: int | None = member.get("index")
        self.number: int | None = self.status.get("id", member.get("id"))
        self.is_array = "array" in self.spec and not member

    @property
    def path(self) -> str:
        return f"{jobs_path(self.metadata['namespace'])}/{self.metadata['name']}"

    @property
    def short_id(self) -> str:
        return f"{self.number}{'[]' if self.is_array else '' if self.index is None else f'[{self.index}]'}"

    @property
    def id(self) -> str:
        return f"{self.short_id}.{self.server}"

    @property
    def name(self) -> str:
        member = self.spec.get("arrayMember", {})
        name = self.spec.get("displayName") or member.get("job") or self.metadata["name"]
        return f"{name}-{self.index}" if member else str(name)

    @property
    def user(self) -> str:
        return str(self.spec.get("submitter", {}).get("user", ""))

    @property
    def owner(self) -> str:
        return f"{self.user}@{self.spec.get('submitter', {}).get('host') or self.server}"

    @property
    def queue(self) -> str:
        return str(self.status.get("queue") or self.spec.get("queue") or "")

    def came_through(self, queues: Set[str]) -> bool:
        """Whether it is in one of these, or was sent to one and then routed or mapped elsewhere."""
        return not queues.isdisjoint([self.queue, self.spec.get("queue"), *self.status.get("route", ())])

    @property
    def finished(self) -> bool:
        return self.status.get("phase") in FINISHED

    @property
    def state(self) -> str:
        """The spec is read too, so that qstat shows a qhold or a qdel before the operator has answered it."""
        if self.finished:
            return "C"
        if self.spec.get("cancel") or self.status.get("stopping"):
            return "E"
        if self.status.get("phase") in ("Starting", "Running"):
            return "R"
        reason = self.status.get("reason")
        held_with_array = reason == "Held" and self.index is not None
        if self.spec.get("hold") or held_with_array or reason == "Dependency":
            return "H"
        return "W" if reason == "StartAfter" else "Q"

    @property
    def exit_status(self) -> int | None:
        if not self.finished:
            return None
        reason, code = self.status.get("reason", ""), self.status.get("exitCode")
        if self.status["phase"] == "Succeeded":
            return 0
        if self.status["phase"] == "Cancelled" or reason in ("Preempted", "DependencyNeverMet"):
            return _KILLED if code == 128 + 9 else _TERMINATED
        return _SYSTEM_STATUS.get(reason) or code or 1

    def time(self, field: str) -> int | None:
        """A time from the status, the spec or the metadata, in seconds since the epoch."""
        text = self.status.get(field) or self.spec.get(field) or self.metadata.get(field)
        return epoch(text) if text else None

    @property
    def elapsed(self) -> int | None:
        start = self.time("startTime")
        return None if start is None else max(0, (self.time("finishTime") or int(time.time())) - start)

    def members(self, stored: Iterable["PbsJob"], only: int | None = None) -> Iterator["PbsJob"]:
        """An array's members in order. Those without an object are told from the array's own record."""
        by_index = {member.index: member for member in stored}
        progress = self.status.get("array", {})
        active, failed, cancelled = (
            set(parse_indices(progress.get(f"{kind}Indices", ""))) for kind in ("active", "failed", "cancelled")
        )
        doomed = set(parse_indices(str(self.spec["array"].get("cancel", ""))))
        spec = {key: value for key, value in self.spec.items() if key != "array"}
        for position, index in enumerate(parse_indices(str(self.spec["array"]["indices"]))):
            if only is not None and index != only:
                continue
            if index in by_index:
                yield by_index[index]
                continue
            status = {"id": self.number, "queue": self.queue, "phase": "Queued"}
            if index in failed:
                status["phase"] = "Failed"
            elif position < progress.get("made", 0) and index not in active and index not in cancelled:
                status["phase"] = "Succeeded"
            elif index in cancelled or index in doomed or self.finished:
                status["phase"] = "Cancelled"
            elif self.status.get("reason") in ("Dependency", "StartAfter"):
                status["reason"] = self.status["reason"]
            member = {"job": self.metadata["name"], "id": self.number, "index": index}
            metadata = {**self.metadata, "name": f"{self.metadata['name']}-{index}"}
            body = {"metadata": metadata, "spec": {**spec, "arrayMember": member}, "status": status}
            yield PbsJob(body, self.server, stored=False)


class Family(NamedTuple):
    """All that has one number: a job, or an array with those of its members that have objects."""

    head: PbsJob
    stored: list[PbsJob]

    def pick(self, job_id: JobId) -> PbsJob:
        if job_id.member is None:
            return self.head
        if self.head.is_array and (member := next(self.head.members(self.stored, job_id.member), None)):
            return member
        raise job_id.unknown()

    def expanded(self) -> Iterator[PbsJob]:
        return self.head.members(self.stored) if self.head.is_array else iter([self.head])


def epoch(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())


def is_listed(user: str, users: str) -> bool:
    """Whether `-u ann,bob@login1` names a user. One whose own name is an address is not another's user@host."""
    if "@" in user:
        return not {user, user.partition("@")[0]}.isdisjoint(users.split(","))
    return user in (entry.partition("@")[0] for entry in users.split(","))


def jobs_path(namespace: str | None = None) -> str:
    return f"{API}/namespaces/{namespace}/jobs" if namespace else f"{API}/jobs"


def abandon(client: Client, path: str, uid: str, number: int | None) -> bool:
    """Cancels a job that its submitter has stopped waiting for, or warns that it could not."""
    try:
        # The uid keeps this from a later job of the same name.
        client.patch(path, {"metadata": {"uid": uid}, "spec": {"cancel": True}})
    except ApiError as error:
        if error.status != 404:
            warn(f"the job may still run, so end it with `qdel {number}`: {error}")
        return False
    return True


def head_address(server: Server, job: PbsJob) -> str | None:
    """The IP address at which a running job's script can be reached, which is its pod's and not its node's."""
    if job.is_array or job.state != "R" or job.status["phase"] != "Running":
        return None
    # By label, since the names of pods may differ from one release to the next.
    selector = f"{labels.JOB_UID}={job.metadata['uid']},{labels.ATTEMPT}={job.status.get('attempt')},{labels.RANK}=0"
    path = f"/api/v1/namespaces/{job.metadata['namespace']}/pods"
    pods = server.client.list_if_allowed(path, labelSelector=selector, resourceVersion=0) or ()
    return next((pod.get("status", {}).get("podIP") for pod in pods), None)


def list_jobs(server: Server, selector: str | None = None) -> list[PbsJob]:
    """The jobs that the user may see: the cluster's, or else those of their namespace."""
    client = server.client
    if (bodies := client.list_if_allowed(jobs_path(), fieldSelector=selector)) is None:
        bodies = list(client.list(jobs_path(client.namespace), fieldSelector=selector))
    return [PbsJob(body, server.name) for body in bodies]


def list_families(server: Server, selector: str | None = None) -> dict[int, Family]:
    """By ascending number."""
    return _families(list_jobs(server, selector))


def _families(jobs: list[PbsJob]) -> dict[int, Family]:
    heads = {job.number: Family(job, []) for job in jobs if job.number is not None and job.index is None}
    for job in jobs:
        if job.index is not None and job.number in heads:
            heads[job.number].stored.append(job)
    return dict(sorted(heads.items()))


class Finder:
    """Finds the jobs that one command names."""

    def __init__(self, server: Server, operands: Iterable[str] = ()) -> None:
        self._server = server
        self._listed = len({match[1] for text in operands if (match := _ID.fullmatch(text))}) > _MOST_LOOKUPS
        self._known = list_families(server) if self._listed else {}

    def family(self, job_id: JobId) -> Family:
        number, server = job_id.number, self._server
        if number not in self._known and not self._listed:
            self._known |= self._cached(number) or list_families(server, f"status.id={number}")
        if number not in self._known:
            raise job_id.unknown()
        return self._known[number]

    def job(self, text: str) -> PbsJob:
        job_id = JobId.parse(text)
        return self.family(job_id).pick(job_id)

    def _cached(self, number: int) -> dict[int, Family]:
        """The API server's cache is far quicker on a large cluster, but may lack a new job: only a hit counts."""
        client = self._server.client
        path, selector = jobs_path(client.namespace), f"status.id={number}"
        found = client.list_if_allowed(path, fieldSelector=selector, resourceVersion=0)
        return _families([PbsJob(body, self._server.name) for body in found or ()])
