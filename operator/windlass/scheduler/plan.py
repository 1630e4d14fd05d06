"""One cycle's working plan: the starts and bookings so far, and the steps that add to them."""

import math
from bisect import bisect_left
from dataclasses import replace

from windlass.api.policy import BackfillPolicy
from windlass.policy.limits import JOBS, Rule, Tally
from windlass.policy.request import Request
from windlass.policy.site import POLICY
from windlass.scheduler import reasons
from windlass.scheduler.availability import Availability
from windlass.scheduler.decisions import Booking, Decisions, Preemption, Start, Wait
from windlass.scheduler.fleet import NodeSet
from windlass.scheduler.headroom import Headroom
from windlass.scheduler.jobs import Shares, use_of
from windlass.scheduler.line import Line, Turn
from windlass.scheduler.preemption import Search, Victim, may_preempt
from windlass.scheduler.state import State

CONSERVATIVE_DEPTH = 1000
# Each search looks at every running job. The jobs at the front of the line get theirs first.
_MOST_FAILED_SEARCHES = 16


class Plan:
    def __init__(self, state: State, now: float, backfill: BackfillPolicy) -> None:
        self._state = state
        self._now = now
        self._backfill = backfill
        self._depth = backfill.depth or (CONSERVATIVE_DEPTH if backfill.mode == "Conservative" else 1)
        self.availability = Availability(state.hosts, state.fleet.index, *state.profiles(), now)
        self._headroom = Headroom(state.used, state.holders, now)
        self.line = Line(state, self._headroom, now)
        self.decisions = Decisions([], {}, {}, [], set(), {})
        self._booked: dict[int, int] = {}  # Bookings in each lane.
        self._held_limits: set[Tally] = set()
        self._backfilled: list[Turn] = []
        self._victims: list[Victim] = []
        self._searches_left = _MOST_FAILED_SEARCHES
        self._hopeless: dict[tuple[NodeSet, Request, float], Wait] = {}

    def is_behind(self, turn: Turn) -> bool:
        """Whether the job's lane has all the bookings that it gets."""
        return self._booked.get(turn.cohort.nodes.lane, 0) >= (1 if self._backfill.mode == "None" else self._depth)

    def wait(self, turn: Turn, why: Wait) -> None:
        self.decisions.waits[turn.cohort.demand] = why

    def start(self, turn: Turn) -> Rule | bool:
        """Starts the job if it can. Otherwise gives the limit that stops it, or False if it lacks nodes."""
        cohort, now = turn.cohort, self._now
        rules, end = cohort.terms.running, now + cohort.duration
        if rules and (rule := self._headroom.exceeded(rules, cohort.use, now, end)):
            return rule
        if not (shares := self.availability.place_now(cohort.nodes, cohort.demand.request, cohort.duration)):
            return False
        use = use_of(shares)
        if rules and (rule := self._headroom.exceeded(rules, use, now, end)):
            return rule  # Nodes, memory and an exclusive job's CPUs are known only now.
        end = self._state.end_of(now, cohort.demand.walltime)
        self.availability.start(shares, end)
        self._headroom.start(cohort.terms, use, end)
        if backfilled := cohort.nodes.lane in self._booked:
            self._backfilled.append(turn)
        self.decisions.starts.append(Start(turn.job, cohort.demand, shares, backfilled))
        return True

    def preempt(self, turn: Turn) -> bool:
        """Books nodes for the job if it may preempt, and if that or the jobs already ending let it start soon."""
        state, cohort = self._state, turn.cohort
        if not (self._searches_left and any(may_preempt(state, self.line, cohort)) and state.is_possible(cohort)):
            return False
        search = Search(state, self.line, self.availability, self._headroom, turn, self._now)
        victims = []
        if not search.fit_without([]) and not (victims := search.victims(self._victims)):
            self._searches_left -= 1
            return False
        shares = search.fit_without(victims)
        assert shares
        search.release(victims, self.availability, self._headroom)
        self._victims += victims
        for victim in victims:
            self.decisions.preemptions.append(Preemption(victim.job.job.key, turn.job.key, self._cause(turn, victim)))
        why = reasons.resources(cohort.demand.request)
        if victims or turn.job.key in state.claims:
            self.decisions.claims.add(turn.job.key)
            why = reasons.preempting(cohort.demand.request)
        self._hold(turn, why, *(self._earliest(turn) or (search.free_at, shares)))
        # The jobs that reclaim in this cycle must fit within the guarantee together.
        self.line.promise(cohort, use_of(shares))
        return True

    @staticmethod
    def _cause(turn: Turn, victim: Victim) -> str:
        if victim.reclaimed:
            queue = turn.cohort.terms.guarantees[0].queue
            return f'its queue borrows capacity that Queue/{queue} spec.capacity.guarantee gives to queue "{queue}"'
        own, theirs = victim.job.demand.credentials.qos, turn.cohort.demand.credentials.qos
        return f'its QoS "{own}" is preemptible and "{theirs}" is a preemptor in {POLICY} spec.qos'

    def hold_limit(self, turn: Turn, rule: Rule) -> bool:
        """The first job that a limit blocks books its room there, or smaller jobs would keep it out for ever."""
        cohort, headroom = turn.cohort, self._headroom
        used, use = headroom.used(rule.tally)[rule.position], cohort.use
        why = reasons.limit(rule, booked=headroom.is_booked(rule.tally) and used + use[rule.position] <= rule.value)
        self.wait(turn, why)
        if rule.tally in self._held_limits or rule.position == JOBS or used >= rule.value:
            return False
        start = headroom.earliest([rule], use, self._now, cohort.duration)
        if not self._now < start < math.inf or not self._state.is_possible(cohort):
            return False
        self._held_limits.add(rule.tally)
        headroom.book([rule], use, start, start + cohort.duration)
        self.decisions.bookings[turn.job.key] = Booking(why, start, ())
        return True

    def book(self, turn: Turn) -> bool:
        """Books nodes for a blocked job at the earliest time, if its lane has a booking left to give."""
        cohort, request = turn.cohort, turn.cohort.demand.request
        possible, reserved_out = self._state.is_possible(cohort), self._is_reserved_out(turn)
        if possible and self.is_behind(turn):
            self.wait(turn, reasons.reservation(cohort) if reserved_out else reasons.priority(request))
            return False
        key = (cohort.nodes, request, cohort.duration if possible else 0)
        if possible and key not in self._hopeless and (found := self._earliest(turn)):
            self._hold(turn, reasons.reservation(cohort) if reserved_out else reasons.resources(request), *found)
            return True
        if key not in self._hopeless:
            if not possible:
                self._hopeless[key] = reasons.unavailable(self._state, cohort)
            else:
                self._hopeless[key] = reasons.reservation(cohort) if cohort.nodes.closed else reasons.priority(request)
        self.wait(turn, self._hopeless[key])
        return False

    def _is_reserved_out(self, turn: Turn) -> bool:
        """Whether only a Reservation keeps the job from starting now."""
        cohort = turn.cohort
        if not cohort.nodes.closed:
            return False
        return bool(
            self.availability.place_now(replace(cohort.nodes, closed={}), cohort.demand.request, cohort.duration)
        )

    def _earliest(self, turn: Turn) -> tuple[float, Shares] | None:
        """The first time that suits both the nodes and the limits."""
        cohort, since = turn.cohort, self._now
        while since < math.inf:
            if not (found := self.availability.earliest(cohort.nodes, cohort.demand.request, since, cohort.duration)):
                return None
            since = self._headroom.earliest(cohort.terms.running, use_of(found[1]), found[0], cohort.duration)
            if since == found[0]:
                return found
        return None

    def _hold(self, turn: Turn, why: Wait, start: float, shares: Shares) -> None:
        cohort = turn.cohort
        self.availability.book(shares, start, start + cohort.duration)
        self._headroom.book(cohort.terms.running, use_of(shares), start, start + cohort.duration)
        self._booked[cohort.nodes.lane] = self._booked.get(cohort.nodes.lane, 0) + 1
        self.decisions.bookings[turn.job.key] = Booking(why, start, shares)

    def count_bypasses(self) -> None:
        """Each backfilled job counts against every job in its lane that was ahead of it and still waits."""
        if not (self._backfilled and self._state.formula.effective_weight("bypass")):
            return
        started = {start.job.key for start in self.decisions.starts}
        for cohort in self._state.cohorts.values():
            overtakers = sorted(turn[:2] for turn in self._backfilled if turn.cohort.nodes.lane == cohort.nodes.lane)
            for position, job in enumerate(cohort.jobs):
                if job.key in started:
                    continue
                if not (count := len(overtakers) - bisect_left(overtakers, self.line.turn(cohort, position)[:2])):
                    break
                self.decisions.bypasses[job.key] = count
