"""Finding a job by its name, or by an id such as `12`, `12.server` or `12[3]`."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from windlass.client.job_view import JobView
from windlass.client.jobs import UNFINISHED, Jobs, of_user
from windlass.kube.errors import ApiError

if TYPE_CHECKING:  # qsub and qstat start without pydantic.
    from windlass.api.job import Job

_ID = re.compile(r"([0-9]{1,18})(?:\[([0-9]{0,9})\])?(?:\.[\w.-]*)?(?:@[\w.:-]+)?")
# The API server spends as much on a look-up by id as on sending one in 150 of all its jobs. So a few ids get a look-up
# each, more are worth a list of their owner's jobs unless that is long, and very many are worth a list of all.
_FEW, _MOST_LOOKUPS = 3, 64
_MOST_OWNERS, _READ_FOR_EACH = 3, 10
_LONGEST_INDICES = 30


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


def _selector_for_alike(job: JobView) -> str:
    """A workflow that asks about its unfinished jobs may have thousands of finished ones."""
    return f"{of_user(job.user)},{f'status.phase={job.phase}' if job.finished else UNFINISHED}"


class Lookup:
    """Finds the jobs that one command names. `references` are all that it will be asked for, if they are known.

    A field selector takes one value, so there is no asking for a set of ids. But jobs that are named together nearly
    always have one owner, and so the first that is found leads to the rest.
    """

    def __init__(self, jobs: Jobs, references: Iterable[str] = ()) -> None:
        self._jobs = jobs
        self._known: dict[int, JobTree | None] = {}
        missing = sorted({job_id.number for job_id in map(JobId.parse, references) if job_id})
        if len(missing) > 1 and jobs.cache_version:
            missing = self._find_by_owner(missing)
        if len(missing) > 1 and (len(missing) > _MOST_LOOKUPS or not jobs.cache_version):
            self._known = dict.fromkeys(missing) | by_number(jobs.visible()) | self._known

    def _find_by_owner(self, missing: list[int]) -> list[int]:
        """Returns the numbers that are still to be looked up."""
        tried = set()
        for _ in range(_MOST_OWNERS):
            if len(missing) <= _FEW:
                break
            tree = self.tree(missing[len(missing) // 2])
            if tree and (alike := _selector_for_alike(tree.head)) not in tried:
                tried.add(alike)
                found = by_number(self._jobs.visible(alike, most=len(missing) * _READ_FOR_EACH))
                # Some of an array's members may be outside this list.
                self._known |= {number: tree for number, tree in found.items() if not tree.head.is_array}
            missing = [number for number in missing if number not in self._known]
        return missing

    def tree(self, number: int) -> JobTree | None:
        if number not in self._known:
            self._known[number] = by_number(self._jobs.visible(f"status.id={number}")).get(number)
        return self._known[number]

    def find(self, reference: str) -> JobView:
        """A job that has an object or is in a pack: by its name in the user's namespace, or else by its id."""
        if re.fullmatch(r"[-a-z0-9.]+", reference) and (named := self._jobs.named(reference)):
            return named
        job_id = JobId.parse(reference)
        job = tree.pick(job_id.member) if job_id and (tree := self.tree(job_id.number)) else None
        if job and (job.stored or job.pack):
            return job
        if job and not job.finished:
            waits = f"it waits with its array, so see `windlass explain {job.number}`"
            raise ApiError(409, f"member {job.number}[{job.index}] has no Job of its own yet: {waits}")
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
    """`12`, `12[3]` for a member of an array, or `12[1-50]` for a pack."""
    member = job.spec.array_member
    if member and member.pack:
        indices = member.pack.indices
        return f"{member.id}[{indices if len(indices) <= _LONGEST_INDICES else f'{member.index},...'}]"
    return f"{member.id}[{member.index}]" if member else str(job.status.id or "")


def _not_found(reference: str, namespace: str) -> ApiError:
    return ApiError(404, f'there is no job "{reference}" in namespace "{namespace}", and none with that id')
