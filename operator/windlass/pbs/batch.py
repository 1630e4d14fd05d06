"""One command's changes to many jobs: finding the jobs, sending the requests together, and reporting each failure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from windlass.api.indices import parse_indices
from windlass.kube.client import CONNECTIONS, Json
from windlass.kube.errors import ApiError
from windlass.pbs.command import BAD_STATE, UNKNOWN_JOB, PbsError, report
from windlass.pbs.jobs import Family, Finder, JobId, PbsJob
from windlass.pbs.options import Option, blaming
from windlass.pbs.server import Server

# The operator writes an array's status often, and each write fails a precondition.
_MOST_CONFLICTS = 50


class Named(NamedTuple):
    """What one operand stands for."""

    family: Family
    jobs: list[PbsJob]


class Batch:
    """One failure does not spare the other jobs. The exit code is the last failure's, as in Torque."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.code = 0

    def find(self, operands: list[str], indices: Option | None = None) -> list[Named]:
        finder, found = Finder(self.server, operands), []
        for operand in operands:
            try:
                job_id = JobId.parse(operand)
                family = finder.family(job_id)
                found.append(Named(family, _members(family, job_id, indices)))
            except PbsError as error:
                self.code = report(error)
        return found

    def run(self, waves: Iterable[Sequence[PbsJob]], act: Callable[[PbsJob], object]) -> None:
        """Acts on the jobs of each wave at once, and on one wave after another."""
        pool = ThreadPoolExecutor(CONNECTIONS)
        try:
            for wave in waves:
                for job, outcome in [(job, pool.submit(act, job)) for job in wave]:
                    with self._reporting(job):
                        outcome.result()
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def _reporting(self, job: PbsJob) -> Iterator[None]:
        try:
            yield
        except PbsError as error:
            self.code = report(error)
        except ApiError as error:
            # Without a cluster or a credential, the other jobs would fail alike.
            if error.status in (0, 401):
                raise
            gone = PbsError(f"Unknown Job Id {job.id}", UNKNOWN_JOB)
            self.code = report(gone if error.status == 404 else ApiError(error.status, f"{job.id}: {error}"))

    def patch(self, job: PbsJob, spec: Json) -> None:
        _check_changeable(job)
        self.server.client.patch(job.path, {"spec": spec})

    def revise(self, job: PbsJob, make_patch: Callable[[PbsJob], Json]) -> None:
        """For a patch that is worked out from the job, and so must not meet a later version of it."""
        _check_changeable(job)
        for left in reversed(range(_MOST_CONFLICTS)):
            job = PbsJob(self.server.client.get(job.path), job.server)
            patch = make_patch(job)
            patch.setdefault("metadata", {})["resourceVersion"] = job.metadata["resourceVersion"]
            try:
                self.server.client.patch(job.path, patch)
                return
            except ApiError as error:
                if error.status != 409 or not left:
                    raise


def _members(family: Family, job_id: JobId, indices: Option | None) -> list[PbsJob]:
    """The job that an id names, or with -t those members of the array that have not ended, if there are any."""
    if not indices:
        return [family.pick(job_id)]
    with blaming(indices):
        wanted = set(parse_indices(indices.value))
    if members := [job for job in family.expanded() if job.index in wanted]:
        return [job for job in members if not job.finished] or members[:1]
    raise PbsError(indices.about(f"{family.head.id} has no such member"), UNKNOWN_JOB)


def _check_changeable(job: PbsJob) -> None:
    if job.finished:
        raise PbsError(f"Request invalid for state of job {job.id}: it has ended", BAD_STATE)
    if not job.stored:
        raise PbsError(
            f"Request invalid for state of job {job.id}: it has not been made yet; change the array", BAD_STATE
        )
