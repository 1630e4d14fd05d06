"""Safeguards to take out of an operator process, in order to show that the checker notices."""

from collections import defaultdict
from unittest.mock import patch

from windlass.api.job_status import JobHistory
from windlass.controller.ids import Ids
from windlass.controller.usage_ledger import Ledger
from windlass.history import rows
from windlass.policy.spending import Recount
from windlass.state.other_pods import OtherPods
from windlass.state.tracker import Tracker
from windlass.workloads.job import arrays, history
from windlass.workloads.job.handover import Handover
from windlass.workloads.job.lifecycle import Attempt
from windlass.workloads.job.packs.folding import fold
from windlass.workloads.job.pod_writer import PodWriter
from windlass.workloads.pods.pod_writer import AdoptedPodWriter
from windlass.workloads.pods.stand_ins import StandIns


async def _nothing(*_):
    pass


def _replace(owner, name, stand_in):
    return lambda: patch.object(owner, name, stand_in).start()


def _after_init(owner, change):
    original = owner.__init__

    def init(self, *args):
        original(self, *args)
        change(self)

    return _replace(owner, "__init__", init)


def _overlook_waiting_jobs(tracker):
    for uid, job in list(tracker.cache.jobs.items()):
        if job.status.phase == "Queued":
            del tracker.cache.jobs[uid]


def _forget_running_jobs():
    """Their pods too, which would otherwise keep the nodes as other people's do."""
    patch.object(Tracker, "_hold_nodes", lambda *_: None).start()
    patch.object(OtherPods, "update", lambda *_: False).start()


def _charge_from_the_start(ledger, ended):
    for run in ended:
        ledger._charge(*run)


def _give_all_back(recorded, children):
    folded = fold(recorded, children)
    if "1" in recorded:
        folded.returned.extend(folded.ended["Succeeded"])
        folded.ended["Succeeded"].clear()
    return folded


def _count_from_one(ids):
    ids._next, ids._limit = 1, 10**6


def _know_no_row(connection, _):
    connection.exec_driver_sql("DROP INDEX IF EXISTS attempts_once")
    return defaultdict(dict)


SABOTAGE = {
    "a new leader overlooks waiting jobs": _after_init(Tracker, _overlook_waiting_jobs),
    "a released command counts as never run": _replace(Attempt, "_may_have_run", lambda _: False),
    "a pack gives back members that it has run": _replace(arrays, "fold", _give_all_back),
    "a new leader does not count running jobs": _forget_running_jobs,
    "a lost pod goes unnoticed": lambda: [
        patch.object(Attempt, name, lambda _: None).start() for name in ("_lost", "_failed")
    ],
    "a Service is never deleted": lambda: [
        patch.object(PodWriter, name, _nothing).start() for name in ("delete_service", "delete_stray_services")
    ],
    "a gated pod is overlooked": _replace(StandIns, "adopt", _nothing),
    "a pod is released with no node": _replace(AdoptedPodWriter, "release", lambda self, _, pods: self.let_go(pods)),
    "a new leader counts ids from one": _after_init(Ids, _count_from_one),
    "a new leader forgets what was spent": _replace(Recount, "finish", lambda self, _: self.carried),
    "a new leader ignores the checkpoint": _replace(Ledger, "take_over", _charge_from_the_start),
    "a record expires before it is stored": _replace(Handover, "awaits", lambda *_: False),
    "a status keeps no earlier attempt": _replace(history, "with_attempt", lambda *_: JobHistory()),
    "history does not know what it has stored": _replace(rows, "_known", _know_no_row),
}
