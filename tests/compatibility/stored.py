"""Objects as a release left them in a real API server. A release adds a file, and never edits an earlier one."""

import json
from pathlib import Path

from windlass.api.units import parse_time
from windlass.state.cache import Cache
from windlass.state.tracker import Tracker
from windlass.workloads.job.observer import Observer

FILES = sorted(Path(__file__).with_name("stored").glob("*.json"))


def objects(path):
    """By plural."""
    return json.loads(path.read_text())


def tracker_of_stored(path=FILES[0]):
    """What a leader knows that takes over these objects, at the moment when they were copied."""
    stored = objects(path)
    now = max(parse_time(job["metadata"]["creationTimestamp"]) for job in stored["jobs"])
    cache = Cache(lambda: now)
    for plural in stored.keys() - {"usagerecords", "configmaps"}:
        for body in stored[plural]:
            cache.put(plural, body)
    tracker = Tracker(cache, now)
    for uid, workload in Observer(cache).observe(now):
        tracker.observe(uid, workload, now)
    list(tracker.assess(now))
    return tracker
