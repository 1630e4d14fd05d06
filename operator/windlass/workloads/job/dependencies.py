"""Whether a job's dependency is met, can never be met, or is still open."""

from windlass.api.job import Dependency, Job
from windlass.api.job_status import FINISHED


def _array_outcome(dependency: Dependency, target: Job, *, over: bool) -> bool | None:
    progress = target.status.array
    if progress is None:
        return dependency.condition in ("AfterAny", "AfterNotOk") if over else None
    open_members = progress.total - progress.succeeded - progress.failed - progress.cancelled
    # Members that had not ended when the array was deleted count as cancelled.
    not_ok = progress.failed + progress.cancelled + open_members * over
    have, possible = {
        "After": (progress.started, progress.ran + open_members),
        "AfterOk": (progress.succeeded, progress.succeeded + open_members),
        "AfterNotOk": (not_ok, not_ok + open_members),
        "AfterAny": (progress.succeeded + not_ok, progress.total),
    }[dependency.condition]
    if dependency.condition == "AfterNotOk" and not dependency.count:
        return not_ok > 0 if over else None
    needed = dependency.count or progress.total
    return True if have >= needed else False if over or possible < needed else None


def outcome(dependency: Dependency, target: Job | None, *, deleted: bool = False) -> bool | None:
    """`target` is None for a job that was deleted unseen, of which nothing is known but that it is over."""
    if target is None:
        return dependency.condition == "AfterAny"
    status = target.status
    over = deleted or status.phase in FINISHED
    if target.spec.array:
        return _array_outcome(dependency, target, over=over)
    if dependency.condition == "After":
        return True if status.start_time is not None else False if over else None
    if not over:
        return None
    return dependency.condition == "AfterAny" or (status.phase == "Succeeded") == (dependency.condition == "AfterOk")


def describe_fate(target: Job | None) -> str:
    """Of a job that can no longer meet a dependency."""
    if target is None:
        return "was deleted before its outcome was seen"
    if target.status.phase in FINISHED:
        return f"ended as {target.status.phase} ({target.status.reason})"
    return "can no longer meet it" if target.spec.array else "was deleted"
