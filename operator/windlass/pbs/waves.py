"""The order in which to cancel or hold many jobs, so that none of them starts because another has made way.

Each job takes a write of its own, and the operator acts on every write as it comes. The writes of one wave may be
sent at once, and a wave begins when the one before it has been stored.
"""

from collections.abc import Iterable

from windlass.pbs.jobs import PbsJob

# So many of the jobs that are next to start go one at a time, since each may be all that keeps the others waiting.
_FRONT_OF_LINE = 32
_BOOKED = ("Resources", "Preempting")


def is_running(job: PbsJob) -> bool:
    return job.status.get("phase") in ("Starting", "Running")


def waiting_waves(jobs: Iterable[PbsJob]) -> list[list[PbsJob]]:
    """Dependents before what they depend on, then jobs in routing queues, and then the line from its end."""
    dependents, unrouted, line = list[PbsJob](), list[PbsJob](), list[PbsJob]()
    for job in jobs:
        if len(job.status.get("dependenciesMet", ())) < len(job.spec.get("dependsOn", ())):
            dependents.append(job)
        else:
            (unrouted if job.status.get("reason") == "AwaitingRoute" else line).append(job)
    line.sort(key=_place_in_line, reverse=True)
    rest, front = line[:-_FRONT_OF_LINE], line[-_FRONT_OF_LINE:]
    return [wave for wave in (*_by_depth(dependents), unrouted, rest, *([job] for job in front)) if wave]


def _age(job: PbsJob) -> tuple[float, int]:
    return job.number or float("inf"), job.index or 0


def _place_in_line(job: PbsJob) -> tuple[bool, float, int, tuple[float, int]]:
    """As far as the job itself tells. One that has nodes booked keeps later jobs off them."""
    estimate = job.time("estimatedStart")
    is_booked = estimate is not None or job.status.get("reason") in _BOOKED
    return not is_booked, estimate or float("inf"), -job.spec.get("priority", 0), _age(job)


def _by_depth(dependents: list[PbsJob]) -> list[list[PbsJob]]:
    """The ends of the chains first. A job depends only on older ones."""
    depths: dict[str, int] = {}
    waves: dict[int, list[PbsJob]] = {}
    for job in sorted(dependents, key=_age):
        depth = 1 + max((depths.get(uid, 0) for uid in job.spec.get("dependencyUids", {}).values()), default=0)
        depths[job.metadata["uid"]] = depth
        waves.setdefault(depth, []).append(job)
    return [waves[depth] for depth in sorted(waves, reverse=True)]
