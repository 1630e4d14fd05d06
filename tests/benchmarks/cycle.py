"""How the cycle's CPU time grows with the queue and the cluster. Run it as `python -m tests.benchmarks.cycle`.

The cluster is filled by the scheduler itself, and then as many jobs wait as the size says. A user has a few favourite
shapes and walltimes, and a few users submit most of the jobs. In the worst case no two jobs have the same walltime.
"""

import json
import time
from random import Random
from statistics import median

from tests.support.builders import ask, job, node, policy, pool, queue, site, user
from windlass.scheduler.cycle import schedule
from windlass.scheduler.jobs import Running, Waiting
from windlass.scheduler.state import State
from windlass.scheduler.submission import QueueRules

SIZES = {"small": (5_000, 500), "large": (50_000, 5_000)}
JOBS_PER_USER = 100
HOUR = 3600
_REPEATS = 9
_ROUNDS = 7


def _site(node_count):
    def one(number):
        gpus = 4 * (number % 10 == 0)
        return node(f"n{number}", cpus=32, gpus=gpus, memory="128Gi", labels={"kind": "gpu" if gpus else "cpu"})

    return site(
        [one(number) for number in range(node_count)],
        [pool(kind, nodeSelector={"matchLabels": {"kind": kind}}) for kind in ("cpu", "gpu")],
        queue("short", nodePools=["cpu"], priority=60),
        queue("long", nodePools=["cpu"], capacity={"maximum": {"cpus": "90%"}}),
        queue("gpu", nodePools=["gpu"]),
        policy(users={"*": {"limits": {"runningJobs": 1000}}}),
    )


def _habit(rng, who):
    walltime = rng.choice([1, 2, 4, 12, 24, 48]) * HOUR
    shape = rng.choices(
        [
            {"cpus": rng.choice([1, 2, 4, 8])},
            {"nodes": 1, "ppn": rng.choice([8, 16, 32]), "memoryPerCpu": rng.choice(["2Gi", "4Gi"])},
            {"nodes": rng.choice([2, 4, 8, 16]), "ppn": 32},
            {"cpus": rng.choice([48, 100, 256])},
            {"nodes": rng.choice([24, 48]), "ppn": 32},
            {"nodes": rng.choice([1, 2]), "ppn": 8, "gpusPerNode": rng.choice([1, 4])},
        ],
        weights=[50, 25, 10, 4, 1, 10],
    )[0]
    name = "gpu" if "gpusPerNode" in shape else "short" if walltime <= 4 * HOUR else "long"
    return job(by=who, queue=name, walltime=walltime, **shape)


def _apply(state, decisions, now):
    state.note(decisions)
    for start in decisions.starts:
        state.run(Running(start.job, start.demand, start.shares, now, state.end_of(now, start.demand.walltime)))


def _busy_cluster(job_count, node_count, *, distinct):
    rng = Random(1)
    state = State(_site(node_count), 0, overhead=30)
    queue_rules = QueueRules(state.node_sets, state.limits)
    users = [user(f"u{number}", f"g{number % 20}") for number in range(job_count // JOBS_PER_USER)]
    habits = [[_habit(rng, who) for _ in range(5)] for who in users]
    weights = [1 / (rank + 10) for rank in range(len(users))]
    submitted = 0

    def submit(count, now):
        nonlocal submitted
        for own in rng.choices(habits, weights, k=count):
            submission, submitted = rng.choice(own), submitted + 1
            if distinct:
                submission = submission._replace(walltime=submission.walltime + submitted)
            _, accepted = queue_rules.submit(submission.queue, ask(submission), lambda tally: 0)
            state.enqueue(Waiting(now - rng.uniform(0, 60), submitted, str(submitted)), accepted.demand)

    # Filling it over a while spreads the running jobs' ends.
    for now in range(0, 3000, 300):
        submit(node_count // 6, now)
        _apply(state, schedule(state, now), now)
    # The oldest job takes a fifth of the cluster, so that nodes drain for it and backfill has to step round them.
    wide = job(by=users[-1], queue="short", walltime=HOUR, nodes=node_count // 5, ppn=32)
    state.enqueue(Waiting(-HOUR, 0, "wide"), queue_rules.submit(wide.queue, ask(wide), lambda tally: 0)[1].demand)
    submitted += 1
    while missing := job_count - (submitted - len(state.running)):
        submit(missing, 3000)
        _apply(state, schedule(state, 3000), 3000)
    return state, 3000


def _timed(state, now):
    began = time.process_time()
    decisions = schedule(state, now)
    seconds = time.process_time() - began
    _apply(state, decisions, now)
    return seconds


def _figures(state, now, cycles):
    figures = {
        "waitingJobs": sum(len(bucket.jobs) for bucket in state.buckets.values()),
        "nodes": len(state.hosts),
        "runningJobs": len(state.running),
        "buckets": len(state.buckets),
        "busyCpus": round(1 - sum(state.profiles()[1]) / sum(room[0] for room in state.rooms), 3),
    }
    rng = Random(2)

    def after_ending(count):
        for key in rng.sample(sorted(state.running), count):
            state.remove_running(key)
        return _timed(state, now)

    figures["cycleSeconds"] = median(cycles)
    figures["afterOneEndSeconds"] = median(after_ending(1) for _ in range(_REPEATS))
    figures["afterTenthEndSeconds"] = median(after_ending(len(state.running) // 10) for _ in range(3))
    return figures


def measure():
    """For each workload, the figures at both sizes, and how many times longer the large cycle takes."""
    results = {}
    for workload in ("realistic", "distinctWalltimes"):
        clusters = {name: _busy_cluster(*size, distinct=workload != "realistic") for name, size in SIZES.items()}
        # In turns, so that a drift of the machine touches both sizes alike. Of three cycles the median is a warm one.
        rounds = [
            {name: median(_timed(*cluster) for _ in range(3)) for name, cluster in clusters.items()}
            for _ in range(_ROUNDS)
        ]
        sizes = {name: _figures(*cluster, [each[name] for each in rounds]) for name, cluster in clusters.items()}
        results[workload] = sizes | {"growth": median(each["large"] / each["small"] for each in rounds)}
    return results


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
