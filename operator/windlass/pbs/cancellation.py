"""qdel's writes. Waiting jobs are cancelled before running ones, or they would start on the freed nodes."""

from collections.abc import Iterable

from windlass.client.job_view import JobView
from windlass.pbs.batch import Batch, Target, changeable
from windlass.pbs.command import warn
from windlass.pbs.waves import waiting_waves


def cancel(batch: Batch, targets: Iterable[Target], *, purge: bool) -> None:
    """With `purge` the records go too."""
    whole: dict[str, JobView] = {}  # By uid, as are the next two.
    arrays: dict[str, JobView] = {}
    members: dict[str, list[JobView]] = {}
    for tree, jobs in targets:
        head = tree.head
        if jobs[0].finished and not (purge and jobs == [head]):
            # Torque fails here, but Parsl needs success when a worker has ended just before its qdel.
            warn(f"{jobs[0].id} has already ended")
        elif jobs == [head]:
            whole[head.uid] = head
        else:
            arrays[head.uid] = head
            members.setdefault(head.uid, []).extend(jobs)
    arrays = {uid: array for uid, array in arrays.items() if uid not in whole}
    if purge and arrays:
        warn("a member's record is removed only with its array's")

    def end(job: JobView) -> None:
        if purge:
            batch.server.jobs.delete(job)
        else:
            batch.server.jobs.cancel(changeable(job))

    def end_members(array: JobView, *, running: bool) -> None:
        if indices := {job.index or 0 for job in members[array.uid] if job.active == running}:
            batch.server.jobs.cancel_members(changeable(array), indices)

    def keep_from_starting(job: JobView) -> None:
        if job.uid in arrays:
            end_members(job, running=False)
        elif job.active:
            batch.server.jobs.change(changeable(job), {"hold": True})
        else:
            end(job)

    running = [job for job in whole.values() if job.active]
    # An array that runs has waiting members too, which would take the nodes of whatever is cancelled before it.
    held = [job for job in running if job.is_array and len(running) + len(arrays) > 1]
    waiting = [job for job in whole.values() if not (job.active or job.finished)]
    batch.run(waiting_waves([*waiting, *held, *arrays.values()]), keep_from_starting)
    batch.run([running, [job for job in whole.values() if job.finished]], end)
    batch.run([list(arrays.values())], lambda array: end_members(array, running=True))
