"""Every limit and guarantee that applies to a job, each with the set of jobs (a tally) that it counts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from windlass.api.terms import DEFAULT_QUEUED_JOBS, Limit, Limits
from windlass.api.units import format_memory
from windlass.policy.capacity import QueueCapacity, capacity_of
from windlass.policy.credentials import Credentials
from windlass.policy.site import POLICY, Site

# What running jobs use: one amount for each of FIELDS, in that order.
Use = tuple[int, ...]
FIELDS = ("running_jobs", "cpus", "gpus", "nodes", "memory")
JOBS, CPUS, GPUS, NODES, MEMORY = range(5)
NO_USE: Use = (0, 0, 0, 0, 0)
_QUEUED = -1
DEFAULT_QUEUED_SOURCE = f"the default for {POLICY} spec.limits.perUser.queuedJobs"

# A set of jobs that is counted together: ("queue", "xeon"), or ("queue", "xeon", "user", "ann").
Tally = tuple[str, ...]


class Rule(NamedTuple):
    tally: Tally
    position: int  # Of the limited amount in a Use, or _QUEUED for a limit on unfinished jobs.
    value: int
    source: str
    reason: str = "Limit"

    def describe(self) -> str:
        whose = f' for {self.tally[2]} "{self.tally[3]}"' if len(self.tally) > 2 else ""
        return f"{self.source} is {format_memory(self.value) if self.position == MEMORY else self.value}{whose}"


class Guarantee(NamedTuple):
    queue: str
    tally: Tally
    amounts: tuple[tuple[int, float], ...]  # Position in a Use, and amount.

    def covers(self, used: Use, more: Use) -> bool:
        wanted = [(position, amount) for position, amount in self.amounts if more[position]]
        return bool(wanted) and all(used[position] + more[position] <= amount for position, amount in wanted)

    def is_short(self, used: Use, more: Use) -> bool:
        wanted = [(position, amount) for position, amount in self.amounts if more[position]]
        return bool(wanted) and all(used[position] < amount for position, amount in wanted)


class Terms(NamedTuple):
    tallies: tuple[Tally, ...]  # Every tally that the job counts in.
    running: tuple[Rule, ...]  # Checked when it starts.
    queued: tuple[Rule, ...]  # Checked when it enters a queue.
    guarantees: tuple[Guarantee, ...]  # Nearest queue first.
    # The default limit on a user's jobs. It only protects etcd, so it is not in `queued` and the simulator skips it.
    backstop: Rule | None


def _rules(limit: Limit | None, tally: Tally, source: str) -> Iterator[Rule]:
    for position, field in enumerate(("queued_jobs", *FIELDS), _QUEUED) if limit else ():
        if (value := getattr(limit, field)) is not None:
            yield Rule(tally, position, value, f"{source}.{Limit.model_fields[field].alias}")


def _nested_rules(limits: Limits | None, scope: Tally, source: str, who: Credentials) -> Iterator[Rule]:
    if limits is None:
        return
    yield from _rules(limits, scope, source)
    for kind in ("user", "group", "account"):
        if name := getattr(who, kind):
            yield from _rules(getattr(limits, f"per_{kind}"), (*scope, kind, name), f"{source}.per{kind.title()}")


class LimitBook:
    """Finds and caches the Terms (tallies, limits and guarantees) for each combination of credentials at a site."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._terms: dict[Credentials, Terms] = {}
        self._capacities: dict[str, QueueCapacity] = {}

    def capacity(self, queue: str) -> QueueCapacity:
        if queue not in self._capacities:
            self._capacities[queue] = capacity_of(self._site, queue)
        return self._capacities[queue]

    def terms(self, who: Credentials) -> Terms:
        if who not in self._terms:
            rules = [*self._queue_rules(who), *self._policy_rules(who)]
            lineage = [queue.name for queue in self._site.lineage(who.queue)]
            queued = tuple(rule for rule in rules if rule.position == _QUEUED)
            own = ("site", "", "user", who.user)
            backstop = Rule(own, _QUEUED, DEFAULT_QUEUED_JOBS, DEFAULT_QUEUED_SOURCE)
            self._terms[who] = Terms(
                tallies=tuple(dict.fromkeys([*(("queue", name) for name in lineage), *(r.tally for r in rules), own])),
                running=tuple(rule for rule in rules if rule.position != _QUEUED),
                queued=queued,
                guarantees=tuple(
                    Guarantee(name, ("queue", name), tuple((FIELDS.index(r), n) for r, n in guarantee.items()))
                    for name in lineage
                    if (guarantee := self.capacity(name).guarantee)
                ),
                backstop=None if any(rule.tally == own for rule in queued) else backstop,
            )
        return self._terms[who]

    def _queue_rules(self, who: Credentials) -> Iterator[Rule]:
        for queue in self._site.lineage(who.queue):
            scope, capacity = ("queue", queue.name), self.capacity(queue.name)
            for field, tally, amounts, reason in (
                ("maximum", scope, capacity.maximum, "QueueMaximum"),
                ("perUser", (*scope, "user", who.user), capacity.per_user, "Limit"),
            ):
                for resource, amount in amounts.items():
                    source = f"{queue.title} spec.capacity.{field}.{resource}"
                    yield Rule(tally, FIELDS.index(resource), math.floor(amount), source, reason)
            yield from _nested_rules(queue.spec.limits, scope, f"{queue.title} spec.limits", who)

    def _policy_rules(self, who: Credentials) -> Iterator[Rule]:
        policy = self._site.policy
        yield from _nested_rules(policy.limits, ("site", ""), f"{POLICY} spec.limits", who)
        if qos := policy.qos.get(who.qos):
            yield from _nested_rules(qos.limits, ("qos", who.qos), f'{POLICY} spec.qos["{who.qos}"].limits', who)
        for kind in ("user", "group", "account"):
            name, table = getattr(who, kind), getattr(policy, f"{kind}s")
            by_field: dict[int, Rule] = {}
            for key in ("*", name) if name else ():
                if key in table:
                    source = f'{POLICY} spec.{kind}s["{key}"].limits'
                    by_field |= {r.position: r for r in _rules(table[key].limits, ("site", "", kind, name), source)}
            yield from by_field.values()
