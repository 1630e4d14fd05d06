"""Prometheus metrics. No label names a job, and one names users only if the administrator opts in."""

from collections import Counter as Tally
from collections.abc import Iterator
from itertools import chain
from typing import get_args

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from windlass import __version__
from windlass.api.job_status import Phase
from windlass.cluster import summary
from windlass.cluster.cache import CONFIGURATION, JOBS
from windlass.cluster.roster import Roster
from windlass.policy import fairshare

disable_created_metrics()  # type: ignore[no-untyped-call]

_JOB_TIMES = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400, 7 * 86400)
_STEP_TIMES = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

Gauge("windlass_build_info", "The running version.", ["version"]).labels(__version__).set(1)
LEADER = Gauge("windlass_leader", "1 on the replica that schedules.")
LEADER_TERMS = Counter("windlass_leader_terms", "Times that this replica became the leader.")
STARTED = Counter("windlass_jobs_started", "Attempts for which nodes were chosen.", ["queue"])
BACKFILLED = Counter("windlass_jobs_backfilled", "Attempts that started ahead of a blocked job.", ["queue"])
PREEMPTED = Counter("windlass_jobs_preempted", "Attempts that were preempted.", ["queue"])
REQUEUED = Counter("windlass_jobs_requeued", "Attempts that ended back in the queue.", ["queue", "reason"])
FINISHED = Counter("windlass_jobs_finished", "Jobs that ended.", ["queue", "phase", "reason"])
CPU_SECONDS = Counter("windlass_charged_cpu_seconds", "CPU time that jobs held.", ["queue"])
WAIT = Histogram("windlass_job_wait_seconds", "From submission to the first attempt.", ["queue"], buckets=_JOB_TIMES)
RUN = Histogram("windlass_job_run_seconds", "From a job's start to its end.", ["queue"], buckets=_JOB_TIMES)
ESTIMATE_ERROR = Histogram(
    "windlass_start_estimate_error_seconds",
    "How much earlier or later than its first estimate a job got its nodes.",
    ["direction"],
    buckets=_JOB_TIMES,
)
REFUSALS = Counter("windlass_admission_refusals", "Requests that admission refused.", ["kind", "reason"])
REVIEW = Histogram("windlass_admission_duration_seconds", "Time for a review.", ["kind"], buckets=_STEP_TIMES)
CYCLE = Histogram("windlass_cycle_duration_seconds", "Time for a scheduling cycle.", buckets=_STEP_TIMES)
API_WRITES = Counter("windlass_api_writes", "Writes to the API server.", ["resource", "verb"])
API_ERRORS = Counter("windlass_api_errors", "Failed requests, by HTTP status; 0 is no answer.", ["code"])
RELISTS = Counter("windlass_lists", "Full lists that filled or repaired the cache.", ["resource"])
PENDING_WRITES = Gauge("windlass_pending_jobs_to_reconcile", "Jobs that wait for a worker to write about them.")
PENDING_EVENTS = Gauge("windlass_pending_events", "Kubernetes Events that wait to be written.")
DROPPED_EVENTS = Counter("windlass_events_dropped", "Kubernetes Events that were given up under load.")


_BY_QUEUE = (STARTED, BACKFILLED, PREEMPTED, CPU_SECONDS, WAIT, RUN)
_queues_with_series: set[str] = set()


def start_series(queues: list[str]) -> None:
    """A rate needs a sample from before the first increment. A deleted queue's series end, so they stay bounded."""
    for queue in _queues_with_series.difference(queues):
        for metric in (*_BY_QUEUE, REQUEUED, FINISHED):
            metric.remove_by_labels({"queue": queue})
    for queue in set(queues) - _queues_with_series:
        for metric in _BY_QUEUE:
            metric.labels(queue)
        REQUEUED.labels(queue, "StartFailed")
        FINISHED.labels(queue, "Succeeded", "Completed")
    _queues_with_series.clear()
    _queues_with_series.update(queues)


for _direction in ("early", "late"):
    ESTIMATE_ERROR.labels(_direction)
for _code in ("0", "429", "500"):
    API_ERRORS.labels(_code)
for _reason in ("AccessDenied", "Invalid", "Unavailable", "InternalError"):
    REFUSALS.labels(JOBS, _reason)


class ClusterGauges(Collector):
    """Registered only while this replica leads, so that a sum over replicas counts everything once."""

    def __init__(self, roster: Roster, *, users: bool) -> None:
        self._roster = roster
        self._users = users

    def describe(self) -> list[GaugeMetricFamily]:
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families: dict[str, GaugeMetricFamily] = {}
        samples = chain(self._jobs(), self._queues(), self._pools(), self._fair_share(), self._ineffective())
        for name, help_text, labels, value in samples:
            if name not in families:
                families[name] = GaugeMetricFamily(f"windlass_{name}", help_text, labels=list(labels))
            families[name].add_metric(list(labels.values()), value)
        yield from families.values()

    def _jobs(self) -> Iterator[tuple[str, str, dict[str, str], float]]:
        queues = self._roster.state.site.queues
        by_phase: Tally[tuple[str, str]] = Tally({(queue, phase): 0 for queue in queues for phase in get_args(Phase)})
        by_reason: Tally[tuple[str, str]] = Tally({(queue, "Resources"): 0 for queue in queues})
        for (queue, phase, reason), count in self._roster.cache.census.items():
            by_phase[queue, phase] += count
            if phase in ("Queued", "Held"):
                by_reason[queue, reason] += count
        for (queue, phase), count in by_phase.items():
            yield "jobs", "Stored jobs.", {"queue": queue, "phase": phase}, count
        for (queue, reason), count in by_reason.items():
            yield "waiting_jobs", "Jobs that are queued or held.", {"queue": queue, "reason": reason}, count

    def _queues(self) -> Iterator[tuple[str, str, dict[str, str], float]]:
        for queue, status in summary.queue_statuses(self._roster.state, self._roster.cache.census).items():
            for field in ("used", "guarantee", "maximum", "borrowed"):
                for resource, amount in getattr(status, field) or ():
                    if amount is not None:
                        unit = "memory_bytes" if resource == "memory" else resource
                        text = f"The queue's status.{field}.{resource}, descendants included."
                        yield f"queue_{field}_{unit}", text, {"queue": queue}, amount

    def _pools(self) -> Iterator[tuple[str, str, dict[str, str], float]]:
        for pool, status in summary.pool_statuses(self._roster.state).items():
            for field in ("nodes", "available_nodes", "cpus", "used_cpus", "gpus", "used_gpus"):
                text = str(type(status).model_fields[field].description)
                yield f"pool_{field}", text, {"pool": pool}, getattr(status, field)

    def _fair_share(self) -> Iterator[tuple[str, str, dict[str, str], float]]:
        """Groups and accounts are named by submitters, so only those with a target of their own get a series."""
        state = self._roster.state
        names = {(kind, name) for kind, name, _ in fairshare.targets(state.site) if name != "*"}
        names |= {("queue", name) for name in state.site.queues} | {k for k in state.fair_shares if k[0] == "user"}
        for kind, name in sorted(key for key in names if self._users or key[0] != "user"):
            standing, labels = (
                fairshare.standing(state.site, state.fair_shares, kind, name),
                {"kind": kind, "name": name},
            )
            yield "fair_share_usage_ratio", "The share of recent CPU time.", labels, standing.usage / 100
            if standing.target:
                yield "fair_share_target_ratio", "The fair-share target.", labels, standing.target.target / 100

    def _ineffective(self) -> Iterator[tuple[str, str, dict[str, str], float]]:
        counts = Tally(dict.fromkeys(CONFIGURATION, 0))
        for item in self._roster.cache.configuration.values():
            conditions = getattr(item, "status").conditions  # noqa: B009
            counts[item.plural] += any(c.type == "Effective" and c.status == "False" for c in conditions)
        for kind, count in counts.items():
            yield "ineffective_objects", "Objects with an inert or contradictory setting.", {"kind": kind}, count
