"""The order in which waiting jobs get their turn."""

import heapq
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from windlass.policy.limits import NO_USE, Guarantee, Tally, Use
from windlass.scheduler.headroom import Headroom
from windlass.scheduler.jobs import Waiting
from windlass.scheduler.profile import plus
from windlass.scheduler.state import Cohort, State

# Tiers come before priority: that is how borrowed capacity goes back to a queue under its guarantee.
PREEMPTING, GUARANTEED, UNDER_GUARANTEE, BORROWING = range(4)

Rank = tuple[Any, ...]


class Turn(NamedTuple):
    """Sorts in the order of the line."""

    tier: int
    rank: Rank
    cohort: Cohort
    position: int

    @property
    def job(self) -> Waiting:
        return self.cohort.jobs[self.position]


def _last_to_first(turns: list[Turn]) -> list[Turn]:
    # Numbers sort several times faster than tuples, and leave the second sort little to do.
    turns.sort(key=lambda turn: turn.rank[0], reverse=True)
    turns.sort(reverse=True)
    return turns


class Line:
    """Holds only the first job of each cohort. The next joins when `advance` asks for it."""

    def __init__(self, state: State, headroom: Headroom, now: float) -> None:
        self._state = state
        self._headroom = headroom
        self._now = now
        self._promised: dict[Tally, Use] = {}
        self._yields_to: dict[Cohort, Rank] = {}
        self._shortest_first = False
        self.exhausted: set[Cohort] = set()  # Those whose jobs have all had their turn.
        self._claimants: dict[Cohort, Waiting] = {}  # The youngest in each cohort.
        for cohort, job in filter(None, map(state.waiting, state.claims)):
            self._claimants[cohort] = max(job, self._claimants.get(cohort, job))
        self.ousted = {cohort for cohort, _ in filter(None, map(state.waiting, state.ousted))}
        for cohorts in state.self_ordered():
            by_queue = sorted(cohorts, key=lambda c: (c.demand.credentials.queue, -c.demand.priority))
            for _, in_queue in groupby(by_queue, lambda c: c.demand.credentials.queue):
                self._apply_own_priorities(in_queue)
        self._firsts = _last_to_first([self.turn(cohort, 0) for cohort in state.cohorts.values()])
        self._heap: list[Turn] = []  # Those that join later.

    def _apply_own_priorities(self, cohorts: Iterator[Cohort]) -> None:
        """A job steps back behind its owner's more urgent ones. None steps forward, so other users never lose."""
        last: Rank | None = None
        for _, equals in groupby(cohorts, lambda cohort: cohort.demand.priority):
            level = list(equals)
            if last:
                self._yields_to |= dict.fromkeys(level, last)
            last = max(self.rank(cohort, cohort.jobs[-1]) for cohort in level)

    def priority(self, cohort: Cohort, job: Waiting) -> float:
        wait = self._now - job.since
        bypassed = self._state.bypassed.get(job.key, 0)
        return cohort.base_priority + self._state.formula.service(wait if wait > 0 else 0, cohort.run_time, bypassed)

    def _taken(self, guarantee: Guarantee) -> Use:
        return plus(self._headroom.used(guarantee.tally), self._promised.get(guarantee.tally, NO_USE))

    def within_guarantee(self, cohort: Cohort, use: Use | None = None) -> bool:
        """Whether the cohort's next job fits in its queue's guarantee, beside those that have been promised room."""
        return any(g.covers(self._taken(g), use or cohort.use) for g in cohort.terms.guarantees[:1])

    def promise(self, cohort: Cohort, use: Use) -> None:
        for guarantee in cohort.terms.guarantees:
            self._promised[guarantee.tally] = plus(self._promised.get(guarantee.tally, NO_USE), use)

    def tier(self, cohort: Cohort, *, promised: bool = True) -> int:
        if not (guarantees := cohort.terms.guarantees):
            return BORROWING
        taken = [self._taken(g) if promised else self._headroom.used(g.tally) for g in guarantees]
        if guarantees[0].covers(taken[0], cohort.use):
            return GUARANTEED
        short = any(g.is_short(used, cohort.use) for g, used in zip(guarantees, taken, strict=True))
        return UNDER_GUARANTEE if short else BORROWING

    def rank(self, cohort: Cohort, job: Waiting) -> Rank:
        rank: Rank = (-self.priority(cohort, job), job)
        if self._yields_to and (ahead := self._yields_to.get(cohort)) and ahead > rank:
            return (*ahead[:2], -cohort.demand.priority, *rank)
        return rank

    def turn(self, cohort: Cohort, position: int) -> Turn:
        job = cohort.jobs[position]
        rank = self.rank(cohort, job)
        # A job is reached only through the older ones of its cohort, so these go ahead with it.
        claims = self._claimants and cohort in self._claimants and job <= self._claimants[cohort]
        tier = PREEMPTING if claims else self.tier(cohort) if cohort.terms.guarantees else BORROWING
        return Turn(tier, (cohort.run_time, *rank) if self._shortest_first else rank, cohort, position)

    def __iter__(self) -> Iterator[Turn]:
        firsts, heap = self._firsts, self._heap
        while firsts or heap:
            turn = heapq.heappop(heap) if heap and (not firsts or heap[0] < firsts[-1]) else firsts.pop()
            # Starts earlier in the cycle may have used up the queue's guarantee.
            if PREEMPTING < turn.tier < BORROWING and (tier := self.tier(turn.cohort)) != turn.tier:
                heapq.heappush(heap, turn._replace(tier=tier))
            else:
                yield turn

    def shortest_first(self, turns: list[Turn]) -> Iterator[Turn]:
        """Lines these jobs up again by run time. Guarantees still come first."""
        self._shortest_first = True
        self._firsts = _last_to_first([Turn(t.tier, (t.cohort.run_time, *t.rank), t.cohort, t.position) for t in turns])
        return iter(self)

    def advance(self, turn: Turn) -> None:
        if turn.position + 1 < len(turn.cohort.jobs):
            heapq.heappush(self._heap, self.turn(turn.cohort, turn.position + 1))
        else:
            self.exhausted.add(turn.cohort)
