"""Finding a job by its name or id."""

import re

from windlass.api.base import Json
from windlass.api.job import Job
from windlass.kube.client import Client
from windlass.kube.errors import ApiError


def choose_job(jobs: list[Job], reference: str, namespace: str) -> Job:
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
    return choose_job([Job.from_stored(body) for body in bodies], reference, namespace)


def job_number(job: Job) -> str:
    """`12`, or `12[3]` for a member of an array."""
    member = job.spec.array_member
    return f"{member.id}[{member.index}]" if member else str(job.status.id or "")
