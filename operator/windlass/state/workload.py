"""A stored job, with what is known of it beyond its status."""

from dataclasses import dataclass
from functools import lru_cache

from windlass.api.indices import parse_indices
from windlass.api.job import Job, JobSpec
from windlass.api.job_status import ACTIVE, Stopping
from windlass.policy.credentials import Credentials
from windlass.policy.limits import Tally
from windlass.policy.site import Site
from windlass.scheduler.decisions import Reason, Start
from windlass.scheduler.jobs import NodeShares, Share
from windlass.scheduler.submission import Accepted

# What is allowed, beside the kill delay, for a job's pods to come up. It is added to every walltime.
START_ALLOWANCE = 5
# An array's members follow it in these.
FOLLOWED = ("queue", "resources", "walltime", "priority")

index_set = lru_cache(64)(lambda text: frozenset(parse_indices(text)))


@dataclass(slots=True, eq=False)
class Entry:
    job: Job
    seen_at: float
    id: int | None = None
    route: tuple[str, ...] = ()
    accepted: Accepted | None = None
    obstacle: Reason | None = None  # What keeps a waiting job out of the cycle.
    end: Reason | None = None  # Why it is to be cancelled.
    met: tuple[int, ...] = ()
    start: Start | None = None  # Decided, and not yet in its status.
    claims: tuple[tuple[str, str], ...] = ()  # While it waits: the namespace and name of each claim that it needs.
    counted: tuple[Tally, ...] = ()
    deleted: bool = False
    preempted: str | None = None  # Why, from the decision until the attempt ends.
    refused: Stopping | None = None  # Why this attempt's pods cannot be created.
    own_attempt: int = 0  # The last that this leader began.
    stray_attempt: int = 0  # The last that was stored during this leader's term without its decision.
    first_estimate: float | None = None
    forecast_at: float = 0  # When its estimate or bypass count was last written.

    @property
    def is_active(self) -> bool:
        return self.job.status.phase in ACTIVE and not self.job.spec.array


def overhead(site: Site) -> int:
    """How much longer than its walltime a job may hold its nodes."""
    return site.policy.execution.kill_delay + START_ALLOWANCE


def refer_to(entry: Entry | None, name: str) -> str:
    """Another job, in a message. One whose name was generated, as qsub's are, is known only by its id."""
    member = entry and entry.job.spec.array_member
    if not (entry and entry.id):
        return f'job "{name}"'
    number = f"{entry.id}[{member.index}]" if member else f"{entry.id}[]" if entry.job.spec.array else str(entry.id)
    return f"job {number}" if entry.job.metadata.generate_name or member else f'job {number} "{name}"'


def differs_from_array(member: JobSpec, array: JobSpec) -> bool:
    return any(getattr(member, field) != getattr(array, field) for field in FOLLOWED)


def credentials_of(job: Job) -> Credentials:
    spec, status = job.spec, job.status
    user = spec.submitter.user if spec.submitter else ""
    return Credentials(user, status.queue or "", spec.group or "", spec.account or "", status.qos or "")


def shares_of(job: Job) -> NodeShares:
    return tuple(
        Share(
            s.node,
            s.cpus,
            s.gpus,
            s.memory,
            s.held_cpus or s.cpus,
            s.overhead_cpus,
            s.overhead_memory,
            s.ranks,
            s.threads,
        )
        for s in job.status.placement
    )
