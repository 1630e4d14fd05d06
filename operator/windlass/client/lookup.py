"""Finding a job by its name, or by an id such as `12`, `12.server` or `12[3]`."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from windlass.client.job_view import JobView
from windlass.client.jobs import Jobs
from windlass.kube.errors import ApiError, if_allowed

if TYPE_CHECKING:  # qsub and qstat start without pydantic.
    from windlass.api.job import Job

_ID = re.compile(r"([0-9]{1,18})(?:\[([0-9]{0,9})\])?(?:\.[\w.-]*)?(?:@[\w.:-]+)?")
# Beyond this many ids, one listing is quicker than a look-up for each.
_MOST_LOOKUPS = 8


class JobId(NamedTuple):
    number: int
    member: int | None
    text: str

    @classmethod
    def parse(cls, text: str) -> "JobId | None":
        match = _ID.fullmatch(text)
        return cls(int(match[1]), int(match[2]) if match[2] else None, text) if match else None


class JobTree(NamedTuple):
    """Everything with one number: a job, or an array with those of its members that have objects."""

    head: JobView
    stored: list[JobView]

    def pick(self, member: int | None) -> JobView | None:
        return self.head if member is None else next(self.head.members(self.stored, member), None)

    def expanded(self) -> Iterator[JobView]:
        return self.head.members(self.stored) if self.head.is_array else iter([self.head])


def by_number(jobs: list[JobView]) -> dict[int, JobTree]:
    """In ascending order."""
    trees = {job.number: JobTree(job, []) for job in jobs if job.number is not None and job.index is None}
    for job in jobs:
        if job.index is not None and job.number in trees:
            trees[job.number].stored.append(job)
    return dict(sorted(trees.items()))


class Lookup:
    """Finds the jobs that one command names. `references` are all that it will be asked for, if they are known."""

    def __init__(self, jobs: Jobs, references: Iterable[str] = ()) -> None:
        self._jobs = jobs
        self._listed = len({job_id.number for job_id in map(JobId.parse, references) if job_id}) > _MOST_LOOKUPS
        self._known = by_number(jobs.visible()) if self._listed else {}

    def tree(self, number: int) -> JobTree | None:
        if number not in self._known and not self._listed:
            selector = f"status.id={number}"
            cached = if_allowed(lambda: self._jobs.in_namespace(selector, cached=True))
            self._known |= by_number(cached or []) or by_number(self._jobs.visible(selector))
        return self._known.get(number)

    def find(self, reference: str) -> JobView:
        """A job that has an object: by its name in the user's namespace, or else by its id."""
        if re.fullmatch(r"[-a-z0-9.]+", reference) and (named := self._jobs.in_namespace(f"metadata.name={reference}")):
            return named[0]
        job_id = JobId.parse(reference)
        if job_id and (tree := self.tree(job_id.number)) and (job := tree.pick(job_id.member)) and job.stored:
            return job
        raise _not_found(reference, self._jobs.namespace)


def choose_job(jobs: "list[Job]", reference: str, namespace: str) -> "Job":
    """As `Lookup.find`, among jobs that have been read already."""
    named = (job for job in jobs if (job.metadata.namespace, job.name) == (namespace, reference))
    job_id = JobId.parse(reference)
    number = job_id and f"{job_id.number}{'' if job_id.member is None else f'[{job_id.member}]'}"
    if job := next(named, None) or next((job for job in jobs if job_number(job) == number), None):
        return job
    raise _not_found(reference, namespace)


def job_number(job: "Job") -> str:
    """`12`, or `12[3]` for a member of an array."""
    member = job.spec.array_member
    return f"{member.id}[{member.index}]" if member else str(job.status.id or "")


def _not_found(reference: str, namespace: str) -> ApiError:
    return ApiError(404, f'there is no job "{reference}" in namespace "{namespace}", and none with that id')
