"""qrun, qrerun and setspri: an administrator's overrides."""

import re

from windlass.client import overrides
from windlass.client.job_view import JobView
from windlass.pbs.batch import Batch, Target, bad_state, changeable, named_jobs, read_operands, singly
from windlass.pbs.command import USAGE, PbsError, command, report, shown, warn
from windlass.pbs.options import Option, latest, read_arguments
from windlass.pbs.server import Server

_START_PATIENCE = 5
# Maui's system priorities go from 1 to 1000, and outrank any that it has worked out.
_MOST_SYSTEM_PRIORITY, _SYSTEM_STEP = 1000, 10**9


def _note(given: dict[str, Option]) -> str | None:
    return given["m"].value if "m" in given else None


def parse_hosts(option: Option) -> list[str]:
    """`n1+n2` or `n1,n2`; also with amounts, as in Torque's `n1:ppn=4` and `n1/0-3,5`, or OpenPBS's `(n1:ncpus=4)`."""
    text = option.value.replace("(", "").replace(")", "")
    plain = re.sub(r"/[0-9]+(?:[-,][0-9]+(?![\w.]))*|:[^+,]*", "", text)
    if plain != text:
        warn(option.about("only the nodes' names count: the job gets what it asked for"))
    names = re.split("[+,]", plain)
    if not all(re.fullmatch(r"[\w.-]{1,253}", name) for name in names):
        raise option.refusal("name the nodes, as in n1 or n1+n2")
    return list(dict.fromkeys(names))


@command("""\
usage: qrun [-a] [-H node[+node]...] [-m note] [-t indices] job_id...
       qrun -c [-m note] [-t indices] job_id...

Starts jobs ahead of the line and of limits, as soon as nodes have room. -H names the only nodes that they may use.
-a does not wait to see whether they start. -c takes it back. For administrators; -m goes into the job's record.""")
def qrun(arguments: list[str]) -> int:
    options, operands = read_operands(arguments, "acH:m:t:")
    given = latest(options)
    if given.keys() >= set("cH"):
        raise PbsError("-c takes no nodes", USAGE)
    # OpenPBS's "-H -" is the nodes that the job has already.
    nodes = parse_hosts(given["H"]) if "H" in given and given["H"].value != "-" else []
    batch, forced = Batch(Server.connect()), list[JobView]()
    jobs = batch.server.jobs

    def act(job: JobView) -> None:
        if "c" in given:
            overrides.withdraw_run(jobs, changeable(job), _note(given))
        else:
            forced.append(overrides.run(jobs, changeable(job), nodes, _note(given)))

    def tell(job: JobView) -> None:
        now = overrides.await_start(jobs, job, _START_PATIENCE)
        if now.attempt == job.attempt and not now.finished:
            warn(f"{job.id} has not started, and stays ahead of the line until qrun -c. {now.reason}: {now.message}")

    batch.run(singly(named_jobs(batch.find(operands, given.get("t")))), act)
    if "a" not in given:
        batch.run([forced], tell)
    return batch.code


def _running(batch: Batch, target: Target) -> list[JobView]:
    """An array stands for those of its members that run."""
    if not (target.jobs and target.jobs[0].is_array):
        return named_jobs([target])
    members = [job for job in target.tree.expanded() if job.active]
    if not members:
        # A packed member's own status may be some seconds behind its pod.
        is_packed = any(child.active for child in target.tree.stored)
        batch.code = report(bad_state(target.jobs[0], "its members share pods" if is_packed else "no member runs"))
    return named_jobs([target._replace(jobs=members)])


@command("""\
usage: qrerun [-f] [-m note] [-t indices] job_id...

Stops running jobs and puts them back in their queue, without using up an attempt. For administrators; -m goes into
the job's record.""")
def qrerun(arguments: list[str]) -> int:
    options, operands = read_operands(arguments, "fm:t:")
    given, batch = latest(options), Batch(Server.connect())
    if "f" in given:
        warn(given["f"].about("it is ignored: a job never starts again while its last attempt may still be running"))
    jobs = [job for target in batch.find(operands, given.get("t")) for job in _running(batch, target)]
    batch.run([jobs], lambda job: overrides.rerun(batch.server.jobs, changeable(job), _note(given)))
    return batch.code


def parse_points(text: str, *, is_relative: bool) -> int:
    if is_relative and re.fullmatch(r"[-+]?[0-9]{1,15}", text):
        return int(text)
    if not is_relative and re.fullmatch(r"\+?[0-9]{1,4}", text) and int(text) <= _MOST_SYSTEM_PRIORITY:
        return int(text) * _SYSTEM_STEP
    rule = "a whole number of at most 15 digits" if is_relative else f"from 0 to {_MOST_SYSTEM_PRIORITY} without -r"
    raise PbsError(f"a priority is {rule}, but is {shown(text)}", USAGE)


@command("""\
usage: setspri [-r] [-m note] priority job_id...

Boosts jobs' priority. With -r, by that many points, which may be negative. Without, by that many billion, from 1 to
1000. 0 takes a boost back. For managers; -m goes into the job's record.""")
def setspri(arguments: list[str]) -> int:
    options, operands = read_arguments(arguments, "m:r", has_negatives=True)
    if len(operands) < 2:
        raise PbsError("give a priority and at least one job", USAGE)
    given, (priority, *operands) = latest(options), operands
    points, batch = parse_points(priority, is_relative="r" in given), Batch(Server.connect())
    jobs = named_jobs(batch.find(operands))
    batch.run(singly(jobs), lambda job: overrides.boost(batch.server.jobs, changeable(job), points, _note(given)))
    return batch.code
