"""The next step of an array: which members are made, and how their outcomes are folded into its status."""

import pytest

from windlass.api.indices import format_indices
from windlass.api.job import Job
from windlass.api.job_status import ArrayStatus, JobStatus
from windlass.scheduler.decisions import Reason
from windlass.state.workload import Assessment
from windlass.workloads.job.arrays import MOST_KEPT, MOST_WAITING, member_manifest, next_step
from windlass.workloads.job.holds import HELD
from windlass.workloads.job.record import Record

NOW = 1000.0
CANCEL = Reason("Cancelled", "spec.cancel is true")


def array(indices, *, made=0, active="", stored_id=7, spec=None, progress=None, obstacle=None, end=None):
    body = {"metadata": {"name": "a", "uid": "u"}, "spec": {"script": "true", "array": {"indices": indices}}}
    body["spec"]["array"] |= spec or {}
    total = int(indices.rpartition("-")[2])
    stored = ArrayStatus(total=total, made=made, active_indices=active, **progress or {})
    return Record(
        Job.model_validate(body).replace(status=JobStatus(id=stored_id, array=stored)), NOW, cancelled=end
    ), Assessment(NOW, 7, obstacle=obstacle)


def members(*phases):
    """From index 1 on. None is one that does not exist."""

    def member(index, phase):
        status = JobStatus(phase=phase, start_time=None if phase == "Queued" else 900.0, finish_time=float(index))
        return Record(Job.model_validate({"spec": {"script": "true"}}).replace(status=status), NOW)

    return {index: member(index, phase) for index, phase in enumerate(phases, 1) if phase}


# The array and its members; then what is made, the phase, and the members that are active, failed and cancelled.
CASES = {
    "a small array is made whole": (array("1-3"), {}, ("1-3", "Queued", "1-3", "", "")),
    "a large one a part at a time": (
        array("1-100000"),
        {},
        (f"1-{MOST_WAITING}", "Queued", f"1-{MOST_WAITING}", "", ""),
    ),
    "no member is made before the id is stored": (array("1-3", stored_id=None), {}, ("", "Queued", "", "", "")),
    "nor while the array is held": (array("1-3", obstacle=HELD), {}, ("", "Held", "", "", "")),
    "maxRunning bounds the members that exist": (
        array("1-9", made=2, active="1-2", spec={"maxRunning": 2}),
        members("Succeeded", "Running"),
        ("3", "Running", "2-3", "", ""),
    ),
    "a member that a crash left unrecorded is recorded": (
        array("1-2"),
        members("Queued"),
        ("1-2", "Queued", "1-2", "", ""),
    ),
    "a deleted member is cancelled, and not made again": (
        array("1-2", made=2, active="1-2"),
        members(None, "Running"),
        ("", "Running", "2", "", "1"),
    ),
    "a cancelled index is passed over": (array("1-3", spec={"cancel": "2"}), {}, ("1,3", "Queued", "1,3", "", "2")),
    "a cancelled array waits for what runs": (
        array("1-5", made=1, active="1", end=CANCEL),
        members("Running"),
        ("", "Running", "1", "", "2-5"),
    ),
    "and then ends": (
        array("1-5", made=1, active="1", end=CANCEL),
        members("Cancelled"),
        ("", "Cancelled", "", "", "1-5"),
    ),
    "it succeeds if all do": (
        array("1-2", made=2, active="1-2"),
        members("Succeeded", "Succeeded"),
        ("", "Succeeded", "", "", ""),
    ),
    "it fails if one does": (
        array("1-3", made=3, active="1-3"),
        members("Succeeded", "Failed", "Cancelled"),
        ("", "Failed", "", "2", "3"),
    ),
    "an outcome is folded in only once": (
        array("1-2", made=2, active="2", progress={"succeeded": 1}),
        members("Succeeded", "Succeeded"),
        ("", "Succeeded", "", "", ""),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_next_step(case):
    entry, found, expected = CASES[case]
    step = next_step(*entry, found, NOW, {})
    now = step.status.array
    outcome = (format_indices(step.make), step.status.phase, now.active_indices)
    assert (*outcome, now.failed_indices, now.cancelled_indices) == expected


def test_a_member_that_cannot_be_made_fails_and_the_rest_go_on():
    step = next_step(*array("1-3"), {}, NOW, {2: "its name is taken"}, among=[1, 2, 3])
    assert (step.make, step.status.array.failed_indices, step.status.array.made) == ([1, 3], "2", 3)


def test_only_the_oldest_members_whose_outcome_is_stored_are_discarded():
    count = MOST_KEPT + 3
    found = members(*["Succeeded"] * count)
    step = next_step(*array(f"1-{count}", made=count, active="1"), found, NOW, {})
    assert step.discard == [found[2].job, found[3].job]


def test_a_member_is_its_array_without_what_the_array_waits_for():
    spec = {"script": "true", "submitter": {"user": "ann"}, "rerunnable": False}
    own = {"array": {"indices": "1-3"}, "hold": True, "dependsOn": [{"job": "b"}]}
    job = Job.model_validate({"metadata": {"name": "a", "uid": "u"}, "spec": spec | own})
    member = {"displayName": "a", "arrayMember": {"job": "a", "uid": "u", "id": 7, "index": 2}}
    assert member_manifest(job, 7, 2)["spec"] == spec | member
