"""qdel, qhold, qrls, qalter and qmove: changes to jobs, each a patch of the spec that admission judges."""

from collections.abc import Callable

from windlass.api.indices import format_indices, parse_indices
from windlass.cluster.client import ApiError, Json
from windlass.pbs.alteration import alteration
from windlass.pbs.command import BAD_STATE, UNKNOWN_JOB, USAGE, PbsError, command, report, warn
from windlass.pbs.jobs import Family, Finder, JobId, PbsJob, list_families
from windlass.pbs.options import Option, blaming, latest, read_arguments
from windlass.pbs.resources import Item, read_items
from windlass.pbs.server import Server
from windlass.pbs.values import parse_priority

# The operator writes an array's status often, and each write fails a precondition.
_MOST_CONFLICTS = 50


def _for_each(server: Server, operands: list[str], act: Callable[[Family, JobId], None]) -> int:
    """One failure does not spare the other jobs. The exit code is the last failure's, as in Torque."""
    finder, code = Finder(server, operands), 0
    for operand in operands:
        family = None
        try:
            job_id = JobId.parse(operand)
            family = finder.family(job_id)
            act(family, job_id)
        except PbsError as error:
            code = report(error)
        except ApiError as error:
            # Without a cluster, or without Windlass in it, the other operands would fail alike.
            if error.status == 0 or (error.status == 404 and family is None):
                raise
            gone = PbsError(f"Unknown Job Id {operand}", UNKNOWN_JOB)
            code = report(gone if error.status == 404 else ApiError(error.status, f"{operand}: {error}"))
    return code


def _read(arguments: list[str], known: str) -> tuple[list[Option], list[str]]:
    options, operands = read_arguments(arguments, known)
    if not operands:
        raise PbsError("name at least one job", USAGE)
    return options, operands


def _members(family: Family, job_id: JobId, indices: Option | None) -> list[PbsJob]:
    """The job that an id names, or with -t those members of the array that have not ended, if there are any."""
    if not indices:
        return [family.pick(job_id)]
    with blaming(indices):
        wanted = set(parse_indices(indices.value))
    if members := [job for job in family.expanded() if job.index in wanted]:
        return [job for job in members if not job.finished] or members
    raise PbsError(indices.about(f"{family.head.id} has no such member"), UNKNOWN_JOB)


def _patch(server: Server, job: PbsJob, spec: Json) -> None:
    _check_changeable(job)
    server.client.patch(job.path, {"spec": spec})


def _revise(server: Server, job: PbsJob, make_patch: Callable[[PbsJob], Json]) -> None:
    """For a patch that is worked out from the job, and so must not meet a later version of it."""
    for left in reversed(range(_MOST_CONFLICTS)):
        job = PbsJob(server.client.get(job.path), job.server)
        patch = make_patch(job)
        patch.setdefault("metadata", {})["resourceVersion"] = job.metadata["resourceVersion"]
        try:
            server.client.patch(job.path, patch)
            return
        except ApiError as error:
            if error.status != 409 or not left:
                raise


def _check_changeable(job: PbsJob) -> None:
    if job.finished:
        raise PbsError(f"Request invalid for state of job {job.id}: it has ended", BAD_STATE)
    if not job.stored:
        raise PbsError(
            f"Request invalid for state of job {job.id}: it has not been made yet; change the array", BAD_STATE
        )


@command("""\
usage: qdel [-p] [-t indices] job_id... | all

Cancels jobs, keeping their records and output. -t cancels only those members of an array, and "all" every job of
yours. -p removes the record too.""")
def qdel(arguments: list[str]) -> int:
    options, operands = _read(arguments, "ab:m:pt:W:x")
    given, server = latest(options), Server.connect()
    for flag in sorted(given.keys() & set("bmW")):
        warn(given[flag].about("it is ignored: a job gets TERM, and KILL after the site's execution.killDelay"))
    purge = bool(given.keys() & set("px"))
    if operands in (["all"], ["ALL"]):
        user = server.user()
        heads = (family.head for family in list_families(server).values())
        operands = [job.id for job in heads if job.user == user and (purge or not job.finished)]

    def cancel(family: Family, job_id: JobId) -> None:
        jobs = _members(family, job_id, given.get("t"))
        if purge and jobs == [family.head]:
            server.client.delete(family.head.path)
        elif jobs[0].finished:
            # Torque fails here, but Parsl needs success when a worker has ended just before its qdel.
            warn(f"{jobs[0].id} has already ended")
        elif jobs == [family.head]:
            _patch(server, family.head, {"cancel": True})
        else:
            if purge:
                warn("a member's record is removed only with its array's")
            _cancel_members(server, family.head, {job.index for job in jobs if job.index is not None})

    return _for_each(server, operands, cancel)


def _cancel_members(server: Server, array: PbsJob, indices: set[int]) -> None:
    def add(array: PbsJob) -> Json:
        cancelled = parse_indices(str(array.spec["array"].get("cancel", "")))
        return {"spec": {"array": {"cancel": format_indices(indices.union(cancelled))}}}

    _revise(server, array, add)


def _set_hold(arguments: list[str], hold: bool) -> int:
    options, operands = _read(arguments, "h:t:")
    given, server = latest(options), Server.connect()
    if "h" in given and not _is_hold(given["h"]):
        raise given["h"].refusal("it names no hold: write any of u, o and s")

    def change(family: Family, job_id: JobId) -> None:
        for job in _members(family, job_id, given.get("t")):
            _patch(server, job, {"hold": hold})
            if not hold and job is not family.head and family.head.spec.get("hold"):
                warn(f"{job.id} is still held with its array: release {family.head.id}")
            elif not hold and job.status.get("reason") == "Dependency":
                warn(f"{job.id} still waits for the jobs that it depends on")

    return _for_each(server, operands, change)


def _is_hold(option: Option) -> bool:
    """Windlass has one hold, which stands for all three of Torque's."""
    if option.value != "n" and not (option.value and set(option.value) <= set("uos")):
        raise option.refusal("write n, or any of u, o and s")
    return option.value != "n"


@command("usage: qhold [-h u|o|s] [-t indices] job_id...\n\nKeeps jobs from starting, until qrls.")
def qhold(arguments: list[str]) -> int:
    return _set_hold(arguments, True)


@command("usage: qrls [-h u|o|s] [-t indices] job_id...\n\nReleases jobs from qhold or qsub -h.")
def qrls(arguments: list[str]) -> int:
    return _set_hold(arguments, False)


@command("""\
usage: qalter [-l resource_list] [-n] [-p priority] [-q queue] [-h u|n] [-t indices] job_id...

Changes jobs. The change is checked as a submission is, and only an administrator extends a running job.""")
def qalter(arguments: list[str]) -> int:
    options, operands = _read(arguments, "a:A:c:e:h:j:k:l:L:m:M:nN:o:p:q:r:S:t:u:v:W:")
    given = latest(options)
    for option in options:
        if option.flag in "mM":
            warn(option.about("it is ignored: Windlass sends no mail"))
        elif option.flag not in "hlLnpqt" or (option.flag == "t" and "%" in option.value):
            raise option.refusal("only a job's resources, walltime, priority, queue and hold change: submit it anew")
    if not given.keys() - {"t"}:
        raise PbsError("say what to change", USAGE)
    server, items = Server.connect(), read_items(options)
    if "n" in given:
        items["naccesspolicy"] = Item("naccesspolicy", "singlejob", given["n"])
    fixed: Json = {"priority": parse_priority(given["p"])} if "p" in given else {}
    if "q" in given:
        fixed["queue"] = given["q"].value.partition("@")[0]
    if "h" in given:
        fixed["hold"] = _is_hold(given["h"])

    def alter(family: Family, job_id: JobId) -> None:
        for job in _members(family, job_id, given.get("t")):
            if items.keys() - {"walltime"}:
                _check_changeable(job)
                _revise(server, job, lambda job: alteration(job, items, fixed, server, warn))
            else:
                _patch(server, job, alteration(job, items, fixed, server, warn)["spec"])

    return _for_each(server, operands, alter)


@command("usage: qmove queue job_id...\n\nMoves waiting jobs to another queue.")
def qmove(arguments: list[str]) -> int:
    _, (queue, *operands) = _read(arguments, "")
    if not operands:
        raise PbsError("name a queue and at least one job", USAGE)
    server, spec = Server.connect(), {"queue": queue.partition("@")[0]}
    return _for_each(server, operands, lambda family, job_id: _patch(server, family.pick(job_id), spec))
