"""Jobs in PBS's terms: Torque's errors for bad ids, its one-letter states and its exit statuses."""

from collections.abc import Sequence
from functools import cached_property

from windlass.client.job_view import JobView
from windlass.client.jobs import Jobs
from windlass.client.lookup import JobId, JobTree, Lookup
from windlass.kube.errors import ApiError, Failure, if_allowed
from windlass.pbs.command import UNKNOWN_JOB, PbsError, shown, warn
from windlass.pbs.server import Server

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


def parse_id(text: str) -> JobId:
    if job_id := JobId.parse(text):
        return job_id
    raise PbsError(f'illegally formed job identifier {shown(text)}: write it like "12", "12[]" or "12[3]"')


def unknown_job(text: str) -> PbsError:
    return PbsError(f"Unknown Job Id {text}", UNKNOWN_JOB)


class Finder:
    """A Lookup that fails as Torque does."""

    def __init__(self, server: Server, operands: Sequence[str] = ()) -> None:
        self._server, self._operands = server, operands

    @cached_property
    def _lookup(self) -> Lookup:
        """Made late, so that a malformed id is reported without a request."""
        return Lookup(self._server.jobs, self._operands)

    def tree(self, text: str) -> JobTree:
        number = parse_id(text).number
        if tree := self._lookup.tree(number):
            return tree
        raise unknown_job(text)

    def job(self, text: str) -> JobView:
        if job := self.tree(text).pick(parse_id(text).member):
            return job
        raise unknown_job(text)


def job_state(job: JobView) -> str:
    """The spec is read too, so that qstat shows a qhold or a qdel before the operator has acted on it."""
    if job.finished:
        return "C"
    if job.cancel or job.stopping:
        return "E"
    if job.active:
        return "R"
    held_with_array = job.reason == "Held" and job.index is not None
    if job.hold or held_with_array or job.reason == "Dependency":
        return "H"
    return "W" if job.reason == "StartAfter" else "Q"


def exit_status(job: JobView) -> int | None:
    if not job.finished:
        return None
    if job.phase == "Succeeded":
        return 0
    if job.phase == "Cancelled" or job.reason in ("Preempted", "DependencyNeverMet"):
        return _KILLED if job.exit_code == 128 + 9 else _TERMINATED
    return _SYSTEM_STATUS.get(job.reason) or job.exit_code or 1


def is_listed(user: str, users: str) -> bool:
    """Whether `-u ann,bob@login1` names a user. One whose own name is an address is not another's user@host."""
    if "@" in user:
        return not {user, user.partition("@")[0]}.isdisjoint(users.split(","))
    return user in (entry.partition("@")[0] for entry in users.split(","))


def abandon(jobs: Jobs, job: JobView) -> bool:
    """Cancels a job that its submitter has stopped waiting for, or warns that it could not."""
    try:
        jobs.cancel(job)
    except ApiError as error:
        if error.reason != Failure.NOT_FOUND:
            warn(f"the job may still run, so end it with `qdel {job.number}`: {error}")
        return False
    return True


def head_address(jobs: Jobs, job: JobView) -> str | None:
    """The IP address at which a running job's script can be reached, which is its pod's and not its node's."""
    if job.is_array or job_state(job) != "R" or job.phase != "Running":
        return None
    pods = if_allowed(lambda: jobs.pods(job, job.attempt, 0, cached=True))
    return pods[0].address if pods else None
