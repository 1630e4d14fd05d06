"""Choosing running jobs to stop so that a waiting one can start: whole jobs, and as few as will do."""

from collections.abc import Sequence
from itertools import combinations, islice
from typing import NamedTuple

from windlass.policy.limits import CPUS, NO_USE, Use
from windlass.scheduler.availability import Availability
from windlass.scheduler.headroom import Headroom
from windlass.scheduler.jobs import Running, Shares, use_of
from windlass.scheduler.line import BORROWING, Line, Turn
from windlass.scheduler.profile import minus, plus
from windlass.scheduler.state import Cohort, State

# Finding the fewest victims is NP-hard. Smaller sets are tried until this many nodes have been looked at.
_SEARCH_BUDGET = 20_000


class Victim(NamedTuple):
    job: Running
    use: Use
    reclaimed: bool  # For a guarantee, and not for a QoS.


def may_preempt(state: State, line: Line, cohort: Cohort) -> tuple[bool, bool]:
    """Whether the cohort's next job may preempt by its QoS, and whether to reclaim its queue's guarantee."""
    policy = state.site.policy
    qos = policy.qos.get(cohort.demand.credentials.qos)
    return bool(qos and qos.preemptor), policy.preemption.reclaim and line.within_guarantee(cohort)


class Search:
    """One waiting job's search for victims, all of which would be gone by `free_at`."""

    def __init__(
        self, state: State, line: Line, availability: Availability, headroom: Headroom, turn: Turn, now: float
    ) -> None:
        self._state = state
        self._line = line
        self._availability = availability
        self._headroom = headroom
        self._turn = turn
        self._now = now
        self.free_at = now + state.site.policy.preemption.grace_period + max(state.overhead, 1)

    def fit_without(self, victims: Sequence[Victim]) -> Shares | None:
        cohort = self._turn.cohort
        availability, headroom = self._availability.fork(), self._headroom.fork()
        self.release(victims, availability, headroom)
        shares = availability.place_at(cohort.nodes, cohort.demand.request, self.free_at, cohort.duration)
        end = self.free_at + cohort.duration
        return (
            None if not shares or headroom.exceeded(cohort.terms.running, use_of(shares), self.free_at, end) else shares
        )

    def release(self, victims: Sequence[Victim], availability: Availability, headroom: Headroom) -> None:
        for job, use, _ in victims:
            availability.release_early(job.shares, self.free_at, job.end)
            rules = self._state.limits.terms(job.demand.credentials).running
            headroom.release_early(rules, use, self.free_at, job.end)

    def victims(self, doomed: Sequence[Victim]) -> list[Victim]:
        """Empty if no allowed set of victims lets the job start. `doomed` were chosen earlier in this cycle."""
        candidates = self._candidates({victim.job.job.key for victim in doomed})
        if not candidates:
            return []
        best = self._needed(self._allowed(candidates, doomed))
        trials = _SEARCH_BUDGET // (10 + sum(len(domain.nodes) for domain in self._turn.cohort.nodes.domains))
        sizes = range(1, len(best) if best else min(len(candidates), 4) + 1)
        for victims in islice((list(c) for size in sizes for c in combinations(candidates, size)), trials):
            if len(self._allowed(victims[::-1], doomed)) == len(victims) and self.fit_without(victims):
                return victims
        return best

    def _needed(self, victims: list[Victim]) -> list[Victim]:
        """A set from which no victim can be spared. Halving spares the least willing first, in few trials."""
        if not victims or not self.fit_without(victims):
            return []

        def narrow(kept: list[Victim], doubtful: list[Victim]) -> list[Victim]:
            if kept and self.fit_without(kept):
                return []
            if len(doubtful) == 1:
                return doubtful
            first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
            from_second = narrow(kept + first, second)
            return narrow(kept + from_second, first) + from_second

        return narrow([], victims)

    def _candidates(self, doomed: set[str]) -> list[Victim]:
        """The most willing first: rerunnable, large (so that few are needed), and with little work to lose."""
        by_qos, by_guarantee = may_preempt(self._state, self._line, self._turn.cohort)
        youngest = self._now - self._state.site.policy.preemption.minimum_run_time
        found = []
        for key, job in self._state.running.items():
            if job.stopping or key in doomed or job.start > youngest or job.end <= self.free_at:
                continue
            if by_qos and self._yields_to_qos(job):
                found.append(Victim(job, use_of(job.shares), reclaimed=False))
            elif by_guarantee and self._may_be_reclaimed(job):
                found.append(Victim(job, use_of(job.shares), reclaimed=True))
        return sorted(found, key=lambda v: (not v.job.demand.rerunnable, -v.use[CPUS], -v.job.start, -v.job.job.number))

    def _yields_to_qos(self, job: Running) -> bool:
        table = self._state.site.policy.qos
        own, theirs = table[self._turn.cohort.demand.credentials.qos], table.get(job.demand.credentials.qos)
        if not (theirs and theirs.preemptible):
            return False
        if theirs.preemptor and (theirs.priority or 0) >= (own.priority or 0):
            return False  # Two such jobs could take turns at preempting each other.
        cohort = self._state.make_cohort(job.demand)
        if self._line.tier(self._turn.cohort) == BORROWING and self._state.site.policy.preemption.reclaim:
            # A job within its guarantee would reclaim its nodes at once.
            guarantees = [g for g in cohort.terms.guarantees[:1] if g not in self._turn.cohort.terms.guarantees]
            if any(not g.is_exceeded(self._headroom.used(g.tally)) for g in guarantees):
                return False
        # Queue time stops counting when a job starts, as otherwise a long run would make it safe.
        waited = job.job._replace(since=self._now - (job.start - job.job.since))
        return self._line.priority(cohort, waited) < self._line.priority(self._turn.cohort, self._turn.job)

    def _may_be_reclaimed(self, job: Running) -> bool:
        lineage = self._state.site.lineage(job.demand.credentials.queue)
        claimant = self._turn.cohort.terms.guarantees[0].queue
        return all(queue.spec.capacity.reclaimable and queue.name != claimant for queue in lineage)

    def _allowed(self, victims: Sequence[Victim], doomed: Sequence[Victim]) -> list[Victim]:
        """Leaves out each victim whose queue no longer borrows once those before it are gone."""
        shared = self._turn.cohort.terms.guarantees
        stopping = [Victim(job, use_of(job.shares), False) for job in self._state.running.values() if job.stopping]
        gone: dict[str, Use] = {}
        allowed = []
        for position, victim in enumerate([*stopping, *doomed, *victims]):
            is_new = position >= len(stopping) + len(doomed)
            own = [g for g in self._state.limits.terms(victim.job.demand.credentials).guarantees if g not in shared]
            borrows = all(g.is_exceeded(minus(self._headroom.used(g.tally), gone.get(g.queue, NO_USE))) for g in own)
            if is_new and victim.reclaimed and not borrows:
                continue
            gone |= {g.queue: plus(gone.get(g.queue, NO_USE), victim.use) for g in own}
            if is_new:
                allowed.append(victim)
        return allowed
