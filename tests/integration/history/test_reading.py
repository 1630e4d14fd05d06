"""What the commands show of jobs whose records have gone."""

import csv
import io
import json

import pytest

from tests.support.pbs import Login, number
from tests.support.waiting import wait_for
from tests.support.windlass import lasts
from windlass.api import GROUP, labels
from windlass.api.job import Job
from windlass.client.history import History
from windlass.client.lookup import JobId

USED = "SIMULATED_SECONDS=1,SIMULATED_EXIT_CODE=3,SIMULATED_BUSY_CPUS=0.5,SIMULATED_PEAK_MEMORY=60Mi"


@pytest.fixture
def ann(simulated, shared_history):
    return Login(simulated, "ann", simulated.sandbox.shared)


def forget(windlass, *ids):
    """Deletes every Job, once history has the ends of these."""
    wanted = list(map(JobId.parse, ids))
    wait_for(lambda: len(History(windlass.admin).ends(wanted)) == len(ids), "history to have their ends")
    windlass.admin.delete(Job.path(namespace="default"))
    wait_for(lambda: not windlass.jobs(), "the jobs to go")


def lasting(attributes):
    """History keeps no variables, which may be secrets."""
    return {key: value for key, value in attributes.items() if key != "Variable_List" and "windlass_" not in key}


def test_a_forgotten_job_reads_as_it_did(ann):
    job = ann.qsub("-N", "=1+1", "-A", "grant-7", "-l", "nodes=2:ppn=2,walltime=10:00", "-v", USED)
    ann.wait(job, "Failed")
    name, full, used = ann.job(job)["metadata"]["name"], ann.full(job), ann.job(job)["status"]["used"]
    explained = ann.windlass.explain(job)
    forget(ann.windlass, job)

    assert lasting(ann.full(job)) == lasting(full)
    plain, mixed = ann.run("qstat", job), ann.run("qstat", "-f", job, "999999")
    assert (plain.returncode, plain.stdout, plain.stderr) == (153, "", f"qstat: Unknown Job Id {job}\n")
    assert (mixed.returncode, mixed.stderr) == (153, "qstat: Unknown Job Id 999999\n")
    assert "    job_state = C\n" in mixed.stdout
    assert explained["efficiency"] and ann.windlass.explain(name) == explained

    (row,) = json.loads(ann.out("windlass", "history", job, "-o", "json"))
    facts = [row[key] for key in ("id", "name", "user", "queue", "phase", "exitCode", "used")]
    assert facts == [number(job), "=1+1", "ann", "default", "Failed", 3, used]
    filters = ("--user", "ann", "--queue", "default", "--account", "grant-7", "--since", "7d")
    (cells,) = csv.DictReader(io.StringIO(ann.out("windlass", "history", *filters, "-o", "csv")))
    assert (cells["id"], cells["name"], cells["cpus"]) == (str(number(job)), "'=1+1", "4")
    assert ann.out("windlass", "history", name).splitlines()[1].split()[:3] == [str(number(job)), "=1+1", "ann"]
    trace = ann.out("tracejob", str(number(job)))
    assert trace.startswith(f"\nJob: {job}\n\n") and "  S    Exit_status=3 " in trace

    assert not ann.job(ann.qsub("-h", "-W", f"depend=afternotok:{job},after:{job}"))["spec"].get("dependsOn")
    refused = ann.run("qsub", "-W", f"depend=afterok:{job}", input="true\n")
    assert refused.returncode == 1 and f"it can never be met: {job} ended as Failed" in refused.stderr


def test_a_name_means_the_latest_job_that_had_it(simulated, shared_history):
    for code in (1, 2):
        simulated.submit("nightly", env=lasts(0, code))
        forget(simulated, str(simulated.wait("nightly", "Failed")["id"]))
    assert [each.exit_code for each in History(simulated.admin).attempts_of("nightly", "default")] == [2]
    assert [row["exitCode"] for row in simulated.json("history", "nightly")] == [1, 2]
    assert [row["exitCode"] for row in simulated.json("history", "nightly", "--limit", "1")] == [2]


def test_a_member_that_its_array_no_longer_keeps_has_its_own_exit_status(ann):
    ann.windlass.submit("sweep", array={"indices": "1-2"}, env=lasts(0, 7))
    member = f"{ann.windlass.wait('sweep', 'Failed')['id']}[1].windlass"
    wait_for(lambda: History(ann.windlass.admin).ends([JobId.parse(member)]), "history to have it")
    ann.windlass.admin.delete(Job.path("sweep-1", "default"))
    assert ann.full(member)["Exit_status"] == 7


def test_a_forgotten_array_and_its_members(ann):
    array = ann.qsub("-h", "-t", "1-4", "-W", "members_per_pod=2")
    member = array.replace("[]", "[{}]").format
    ann.out("qdel", member(4))
    ann.out("qrls", array)
    wait_for(lambda: ann.job(array)["status"].get("finishTime"), "the array to end")
    forget(ann.windlass, array, *map(member, (1, 2, 3)))

    listed = json.loads(ann.out("qstat", "-f", "-t", "-F", "json", array))["Jobs"]
    assert {key: job["Exit_status"] for key, job in listed.items()} == {member(n): 265 * (n == 4) for n in (1, 2, 3, 4)}
    assert "exec_host" in listed[member(2)]
    assert sorted(row["index"] for row in ann.windlass.json("history", array) if row["attempt"]) == [1, 2, 3]
    ann.qsub("-h", "-W", f"depend=afterokarray:{number(array)}[][3],afterok:{member(2)},afternotok:{member(4)}")
    assert "can never be met" in ann.run("qsub", "-W", f"depend=afterokarray:{array}", input="true\n").stderr
    assert ann.out("windlass", "explain", member(2)).startswith(f"Job {number(array)}[2] (default/")
    assert "is an array: name a member" in ann.run("windlass", "logs", array).stderr


def test_an_array_that_is_deleted_before_any_member_has_ended_is_listed_only_through_them(ann):
    array = ann.qsub("-t", "1-2", "-v", "SIMULATED_SECONDS=3600")
    wait_for(lambda: ann.job(array)["status"].get("array", {}).get("started") == 2, "both members to run")
    ann.windlass.admin.delete(Job.path(namespace="default"))
    wanted = [JobId.parse(array.replace("[]", f"[{index}]")) for index in ("", 1, 2)]
    wait_for(lambda: len(History(ann.windlass.admin).ends(wanted)) == 3, "history to have their ends")
    assert sorted((row["kind"], row["index"]) for row in ann.windlass.json("history", array)) == [
        ("Member", 1),
        ("Member", 2),
    ]


@pytest.mark.slow
def test_the_past_gives_the_accounting_log_that_was_followed_and_a_trace_to_replay(ann, tmp_path):
    windlass = ann.windlass
    admin = Login(windlass, "admin", tmp_path, windlass.sandbox.kubeconfig)
    windlass.apply("Queue", "replayed")
    windlass.submit("again", queue="replayed", resources={"nodes": 2, "ppn": 3}, env=lasts())
    job = f"{windlass.wait('again', 'Running')['id']}.windlass"

    def logged(folder):
        files = sorted((tmp_path / folder).glob("*"))
        return [line for file in files for line in file.read_text().splitlines() if line.split(";")[2] == job]

    with admin.start("windlass", "accounting", "--dir", "live", "--follow") as follower:
        try:
            wait_for(lambda: logged("live"), "the first records")
            windlass.admin.delete("/api/v1/namespaces/default/pods", labelSelector=f"{labels.RANK}=1")
            wait_for(lambda: len(logged("live")) == 4, "the second attempt")
            windlass.change("again", cancel=True)
            wait_for(lambda: len(logged("live")) == 6, "its end")
        finally:
            follower.kill()
    forget(windlass, job)
    for folder in ("live", "past"):
        admin.out("windlass", "accounting", "--dir", folder, "--since", "yesterday")
    assert [line.split(";")[1] for line in logged("past")] == list("QSRSDE")
    assert [line for line in logged("past") if ";R;" not in line] == [
        line for line in logged("live") if ";R;" not in line
    ]
    assert len(logged("live")) == 6
    assert admin.out("windlass", "accounting", "--dir", "none", "--until", "2020-01-01").startswith("0 new records")

    trace = ann.out("windlass", "history", "--queue", "replayed", "-o", "swf")
    assert "; MaxProcs: 32\n" in trace and "; Queue: 1 replayed\n" in trace
    kinds = ",".join(["nodes", *(f"{kind}.{GROUP}" for kind in ("nodepools", "queues", "schedulingpolicies"))])
    (tmp_path / "site.yaml").write_text(windlass.sandbox.kubectl("get", kinds, "-o", "yaml"))
    for flags in ([], ["-f", tmp_path / "site.yaml"]):
        assert windlass.json("simulate", "-", *flags, input=trace)["jobs"] == 1
