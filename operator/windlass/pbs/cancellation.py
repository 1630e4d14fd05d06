"""qdel's writes: first those that take jobs out of the line, and only then those that free nodes."""

from collections.abc import Iterable

from windlass.api.indices import format_indices, parse_indices
from windlass.kube.client import Json
from windlass.pbs.batch import Batch, Named
from windlass.pbs.command import warn
from windlass.pbs.jobs import PbsJob
from windlass.pbs.waves import is_running, waiting_waves


def cancel(batch: Batch, named: Iterable[Named], *, purge: bool) -> None:
    """With `purge` the records go too."""
    whole: dict[str, PbsJob] = {}  # By path, as are these two.
    arrays: dict[str, PbsJob] = {}
    members: dict[str, list[PbsJob]] = {}
    for family, jobs in named:
        head = family.head
        if jobs[0].finished and not (purge and jobs == [head]):
            # Torque fails here, but Parsl needs success when a worker has ended just before its qdel.
            warn(f"{jobs[0].id} has already ended")
        elif jobs == [head]:
            whole[head.path] = head
        else:
            arrays[head.path] = head
            members.setdefault(head.path, []).extend(jobs)
    arrays = {path: array for path, array in arrays.items() if path not in whole}
    if purge and arrays:
        warn("a member's record is removed only with its array's")

    def end(job: PbsJob) -> None:
        if purge:
            batch.server.client.delete(job.path)
        else:
            batch.patch(job, {"cancel": True})

    def end_members(array: PbsJob, *, running: bool) -> None:
        if indices := {job.index or 0 for job in members[array.path] if is_running(job) == running}:
            batch.revise(array, lambda array: _cancelling(array, indices))

    def take_out_of_line(job: PbsJob) -> None:
        if job.path in arrays:
            end_members(job, running=False)
        elif is_running(job):
            batch.patch(job, {"hold": True})
        else:
            end(job)

    running = [job for job in whole.values() if is_running(job)]
    # An array that runs has waiting members too, which would take the nodes of whatever is cancelled before it.
    held = [job for job in running if job.is_array and len(running) + len(arrays) > 1]
    waiting = [job for job in whole.values() if not (is_running(job) or job.finished)]
    batch.run(waiting_waves([*waiting, *held, *arrays.values()]), take_out_of_line)
    batch.run([running, [job for job in whole.values() if job.finished]], end)
    batch.run([list(arrays.values())], lambda array: end_members(array, running=True))


def _cancelling(array: PbsJob, indices: set[int]) -> Json:
    cancelled = parse_indices(str(array.spec["array"].get("cancel", "")))
    return {"spec": {"array": {"cancel": format_indices(indices.union(cancelled))}}}
