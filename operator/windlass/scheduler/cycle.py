"""The scheduling cycle. The operator, the simulator and `explain` all call this one function."""

import math

from windlass.api.policy import BackfillPolicy
from windlass.scheduler import reasons
from windlass.scheduler.decisions import Decisions
from windlass.scheduler.line import Turn
from windlass.scheduler.plan import Plan
from windlass.scheduler.state import State


def schedule(
    snapshot: State, now: float, *, backfill: BackfillPolicy | None = None, most_starts: float = math.inf
) -> Decisions:
    """Decides what starts, what is preempted, and why the rest waits. Equal snapshots give equal decisions.

    The cycle ends early at `most_starts`, and then says nothing of the jobs that it did not reach.
    """
    backfill = backfill or snapshot.site.policy.backfill
    plan = Plan(snapshot, now, backfill)
    starts = plan.decisions.starts

    # 1. Give each job its turn, by guarantee and then by priority.
    behind: list[Turn] = []
    for turn in plan.line:
        if len(starts) >= most_starts:
            break
        if backfill.mode == "None" and plan.is_behind(turn):
            if plan.preempt(turn):
                plan.line.advance(turn)
            else:
                plan.wait(turn, reasons.STRICT_ORDER)
        elif backfill.order == "ShortestFirst" and plan.is_behind(turn):
            behind.append(turn)
        elif _take_turn(plan, turn):
            plan.line.advance(turn)

    # 2. If the policy says so, the jobs behind the bookings are tried shortest first.
    for turn in sorted(behind, key=lambda turn: turn.cohort.run_time):
        for position in range(turn.position, len(turn.cohort.jobs)):
            if len(starts) >= most_starts or not _take_turn(plan, plan.line.turn(turn.cohort, position)):
                break

    # 3. Jobs that were overtaken gain priority for it.
    plan.count_bypasses()
    return plan.decisions


def _take_turn(plan: Plan, turn: Turn) -> bool:
    """Start, else preempt, else book. False if the job just waits: then so do all later jobs of its cohort."""
    outcome = plan.start(turn)
    if outcome is True or plan.preempt(turn):
        return True
    return plan.book(turn) if outcome is False else plan.hold_limit(turn, outcome)
