"""Jobs that wait in a routing queue during a replay."""

from tests.support.builders import job, queue, site, starts
from windlass.scheduler.submission import QueueRules

FEEDER = site(queue(routeTo=["run"]), queue("run", limits={"queuedJobs": 2, "perUser": {"queuedJobs": 1}}))


def test_the_oldest_job_that_has_room_goes_first():
    jobs = {name: job(by=name[0], at=at, walltime=100) for at, name in enumerate(["a1", "a2", "b1", "c1", "b2", "a3"])}
    assert starts(FEEDER, **jobs) == {"a1": 0, "b1": 2, "a2": 100, "c1": 102, "b2": 200, "a3": 202}


def test_a_backlog_is_not_routed_again_at_every_event(monkeypatch):
    tries, route = [], QueueRules.route
    monkeypatch.setattr(QueueRules, "route", lambda *given, **named: tries.append(1) or route(*given, **named))
    jobs = {f"j{n}": job(walltime=100) for n in range(100)}
    assert list(starts(FEEDER, **jobs).values()) == list(range(0, 10_000, 100))
    assert len(tries) <= 3 * len(jobs)
