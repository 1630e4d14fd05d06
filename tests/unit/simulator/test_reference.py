"""The simulator against a plain replay of FCFS and EASY, which shares no code with the scheduler."""

import random
from typing import NamedTuple

import pytest

from tests.support.builders import policy
from windlass.simulator.report import make_site, simulate
from windlass.simulator.swf import read_trace

CPUS = 16


class Job(NamedTuple):
    submitted: int
    run_time: int
    cpus: int
    estimate: int


def reference_starts(jobs, backfill):
    """Second by second. Jobs start in order; with `backfill`, so does any that cannot delay the first that waits."""
    starts, now = {}, 0

    def running():
        return [n for n, start in starts.items() if now < start + min(jobs[n].run_time, jobs[n].estimate)]

    def promised_free(moment):
        return CPUS - sum(jobs[n].cpus for n in running() if starts[n] + jobs[n].estimate > moment)

    while len(starts) < len(jobs):
        waiting = [n for n, job in enumerate(jobs) if job.submitted <= now and n not in starts]
        while waiting and jobs[waiting[0]].cpus <= promised_free(now):
            starts[waiting.pop(0)] = now
        if waiting and backfill:
            needed = jobs[waiting[0]].cpus
            ends = [starts[n] + jobs[n].estimate for n in running()]
            booked = min(end for end in ends if promised_free(end) >= needed)
            for n in waiting[1:]:
                harmless = now + jobs[n].estimate <= booked or promised_free(booked) - jobs[n].cpus >= needed
                if harmless and jobs[n].cpus <= promised_free(now):
                    starts[n] = now
        now += 1
    return [starts[n] for n in range(len(jobs))]


def simulated_starts(jobs, mode):
    records = (
        f"{n:4} {job.submitted} -1 {job.run_time} {job.cpus} -1 -1 -1 {job.estimate} -1 1 {n % 5} 1 -1 1 -1 -1 -1"
        for n, job in enumerate(jobs, 1)
    )
    trace = read_trace([f"; MaxProcs: {CPUS}", *records], "trace")
    outcomes = simulate(trace, make_site([policy(backfill={"mode": mode})], [], trace.cpus)).outcomes
    return [outcome.start for outcome in outcomes]


def random_jobs(seed):
    """Some arrive together, most end before their estimate, and a few are stopped at it."""
    chance, jobs, now = random.Random(seed), [], 0
    for _ in range(50):
        now += chance.choice([0, 0, 1, 5, 20])
        run_time = chance.randint(2, 40)
        estimate = chance.choice([run_time, run_time + 5, run_time * 3, 60, run_time // 2])
        jobs.append(Job(now, run_time, chance.choice([1, 1, 2, 3, 4, 8, 11, CPUS]), estimate))
    return jobs


def test_the_reference_on_a_trace_worked_out_by_hand():
    # The second job is booked for second 10 and leaves 2 CPUs. The third takes them, and the last is gone in time.
    jobs = [Job(0, 10, 10, 10), Job(0, 10, 14, 10), Job(1, 50, 2, 50), Job(1, 5, 2, 50), Job(2, 8, 4, 8)]
    assert reference_starts(jobs, backfill=False) == [0, 10, 10, 20, 20]
    assert reference_starts(jobs, backfill=True) == [0, 10, 1, 20, 2]


@pytest.mark.parametrize("seed", range(25))
def test_every_job_starts_when_the_reference_starts_it(seed):
    jobs = random_jobs(seed)
    in_order, easy = reference_starts(jobs, backfill=False), reference_starts(jobs, backfill=True)
    assert in_order != easy
    assert simulated_starts(jobs, "None") == in_order
    assert simulated_starts(jobs, "Easy") == easy
