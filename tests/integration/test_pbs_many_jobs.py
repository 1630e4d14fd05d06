"""Cancelling or holding many jobs starts none of them."""

import pytest

from tests.support.pbs import Login
from tests.support.waiting import wait_for
from tests.support.windlass import lasts

FOR_EVER = ("-v", "SIMULATED_SECONDS=inf")
WHOLE_NODE = {"ppn": 8}


@pytest.fixture
def ann(simulated):
    return Login(simulated, "ann", simulated.sandbox.shared)


def submit(login, prefix, count, **spec):
    client = login.windlass.user("ann")
    for number in range(count):
        login.windlass.submit(f"{prefix}{number}", by=client, env=lasts(), **spec)


def statuses(login):
    return {name: job.get("status", {}) for name, job in login.windlass.jobs().items()}


def started(login):
    return {name for name, status in statuses(login).items() if status.get("attempt")}


def wait_until_all(login, *phases):
    wait_for(lambda: {status.get("phase") for status in statuses(login).values()} <= {*phases}, f"only {phases}")


@pytest.mark.parametrize("how", ["all", "ids", "purge"])
def test_no_waiting_job_starts_while_all_are_cancelled(ann, how):
    submit(ann, "running", 4, resources=WHOLE_NODE)
    wait_until_all(ann, "Running")
    submit(ann, "waiting", 60, resources=WHOLE_NODE)
    wait_until_all(ann, "Running", "Queued")
    since = ann.windlass.admin.get("/api/v1/pods", limit=1)["metadata"]["resourceVersion"]
    ann.out("qdel", *{"all": ["all"], "ids": ann.out("qselect").split(), "purge": ["-p", "all"]}[how])
    wait_until_all(ann, "Cancelled")
    events = ann.windlass.admin.watch("/api/v1/pods", resourceVersion=since, timeoutSeconds=1)
    assert [event["object"]["metadata"]["name"] for event in events if event["type"] == "ADDED"] == []
    assert len(statuses(ann)) == (0 if how == "purge" else 64)


def test_a_job_that_waits_for_the_end_of_a_cancelled_one_does_not_start(ann):
    submit(ann, "link0-", 1, hold=True)
    for link in range(1, 6):
        submit(ann, f"link{link}-", 8, dependsOn=[{"job": f"link{link - 1}-0", "condition": "AfterAny"}])
    wait_until_all(ann, "Held", "Queued")
    ann.out("qdel", "all")
    wait_until_all(ann, "Cancelled")
    assert started(ann) == set()


@pytest.mark.parametrize(("command", "phase"), [("qdel", "Cancelled"), ("qhold", "Held")])
def test_jobs_behind_a_booking_do_not_start_when_it_goes(ann, command, phase):
    submit(ann, "running", 1, walltime="1h")
    wait_until_all(ann, "Running")
    submit(ann, "wide", 1, resources={"nodes": 4, "ppn": 8}, walltime="1h")
    ann.windlass.wait("wide0", "Queued", "Resources")
    submit(ann, "behind", 50, walltime="2h")
    wait_until_all(ann, "Running", "Queued")
    ann.out(command, *ann.out("qselect", "-s", "Q").split())
    wait_until_all(ann, "Running", phase)
    assert started(ann) == {"running0"}


@pytest.mark.parametrize("how", ["all", "members"])
def test_one_arrays_members_do_not_take_the_nodes_of_another(ann, how):
    arrays = [ann.qsub("-t", "1-2", "-l", "nodes=1:ppn=8", *FOR_EVER)]
    wait_for(lambda: len(started(ann)) == 2, "the first array")
    others = [ann.qsub("-h") for _ in range(3)]
    arrays.append(ann.qsub("-t", "1-20", "-l", "nodes=1:ppn=8", *FOR_EVER))
    wait_for(lambda: len(started(ann)) == 4 and len(statuses(ann)) == 27, "the second array")
    ann.wait(arrays[1], "Running")
    before = started(ann)
    members = [job for job in ann.states("-t") if job not in others]
    ann.out("qdel", *(["all"] if how == "all" else [*members[:2], *others, *members[2:]]))
    wait_until_all(ann, "Cancelled")
    assert started(ann) == before


def test_each_failure_among_many_is_reported_and_spares_no_job(ann):
    submit(ann, "own", 40, hold=True)
    ann.windlass.submit("foreign", hold=True)
    wait_until_all(ann, "Held")
    done = ann.run("qdel", "999999", *ann.out("qselect").split())
    unknown, refused = done.stderr.splitlines()
    assert (done.returncode, unknown) == (159, "qdel: Unknown Job Id 999999")
    assert refused.startswith(f"qdel: {statuses(ann)['foreign']['id']}.windlass: ")
    assert [name for name, job in ann.windlass.jobs().items() if not job["spec"].get("cancel")] == ["foreign"]


def test_all_is_the_jobs_of_a_user_whose_name_has_a_selectors_signs(simulated):
    odd = Login(simulated, "cn=ann,ou=lab", simulated.sandbox.shared)
    job = odd.qsub("-h")
    odd.out("qdel", "all")
    assert odd.job(job)["spec"]["cancel"] is True
