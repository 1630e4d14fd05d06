"""The PBS commands against a real API server and operator, with simulated nodes."""

import base64
import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.pbs import Login, number
from tests.support.waiting import wait_for
from windlass.kube.client import Client
from windlass.kube.errors import ApiError
from windlass.sandbox.cluster import node_manifest

FOR_EVER = ("-v", "SIMULATED_SECONDS=inf")
AT_ONCE = ("-v", "SIMULATED_SECONDS=0")


@pytest.fixture
def ann(simulated):
    return Login(simulated, "ann", simulated.sandbox.shared)


@pytest.fixture
def admin(simulated):
    return Login(simulated, "admin", simulated.sandbox.shared, simulated.sandbox.kubeconfig)


def test_a_job_is_held_altered_moved_released_and_deleted(ann):
    ann.windlass.apply("Queue", "gpu", aliases=["GPUq"], perJob={"max": {"walltime": "2h"}})
    job = ann.qsub("-h", "-l", "nodes=2:ppn=2,walltime=10:00", *FOR_EVER)
    assert ann.states() == {job: "H"}

    ann.out("qalter", "-l", "procs=3,pmem=100mb,walltime=20:00", "-p", "7", job)
    ann.out("qmove", "GPUq", job)
    spec = ann.job(job)["spec"]
    assert (spec["resources"], spec["priority"]) == ({"cpus": 3, "memoryPerCpu": "100Mi", "placement": "Free"}, 7)
    too_long = ann.run("qalter", "-l", "walltime=3:00:00", job)
    assert too_long.returncode != 0
    assert "Queue/gpu" in too_long.stderr

    ann.out("qrls", job)
    ann.wait(job, "Running")
    assert ann.out("qselect", "-s", "R", "-q", "GPUq", "-u", "ann", "-l", "walltime.ge.20:00") == f"{job}\n"
    assert ann.out("qselect", "-l", "ncpus.gt.3") == ""
    full = ann.out("qstat", "-f", "-1", "gpu").splitlines()
    assert {f"Job Id: {job}", "    job_state = R", "    Resource_List.walltime = 00:20:00"} <= set(full)
    assert ann.out("qstat", "-n", "-1", "-u", "ann").split()[-1].endswith("/0-2")

    assert ann.run("qhold", job).stderr.count("warning") == 1

    stranger = Login(ann.windlass, "bob", ann.directory)
    assert stranger.run("qdel", job).returncode == 159
    assert stranger.out("qdel", "all") == ""
    assert ann.states(job) == {job: "R"}
    ann.out("qdel", "all")
    ann.wait(job, "Cancelled")
    assert (ann.full(job)["job_state"], ann.full(job)["Exit_status"]) == ("F", 265)
    assert (ann.run("qdel", job).returncode, ann.run("qhold", job).returncode) == (0, 170)


def test_a_short_name_that_fits_two_nodes_takes_neither_offline(admin):
    names, client = ["n1.east", "n1.west"], admin.windlass.admin
    try:
        for name in names:
            client.create("/api/v1/nodes", node_manifest(name, 8))
        assert "may be n1.east or n1.west" in admin.run("pbsnodes", "-o", "n1").stderr
        assert admin.out("pbsnodes", "-l") == ""
    finally:
        for name in names:
            client.delete(f"/api/v1/nodes/{name}")


def test_errors_have_torques_exit_codes_and_hide_no_job(ann, tmp_path):
    assert ann.out("qstat", "-f", "-1") == ""
    job = ann.qsub("-h")
    for unknown in (["999999"], [str(999_000 + n) for n in range(10)]):
        listed = ann.run("qstat", *unknown, job)
        assert (listed.returncode, listed.stdout.splitlines()[2].split()[0]) == (153, job)
    assert ann.run("qsub", "-q", "none", input="true").returncode == ann.run("qstat", "none").returncode == 172
    assert ann.run("qsub", "-W", "depend=afterok:999999", input="true").returncode == 153
    assert ann.run("qstat", "-Z").returncode == ann.run("pbsnodes", "-o", "-c", "sim-1").returncode == 2
    assert 'there is no job ""' in ann.run("windlass", "explain", "").stderr
    assert "name a queue" in ann.run("qselect", "-q", "").stderr
    assert "it names no hold" in ann.run("qhold", "-h", "n", job).stderr
    assert ann.states() == {job: "H"}
    assert ann.run("qstat", "-Q", "-u", "ann").stderr == "qstat: warning: -u is ignored with -Q\n"
    assert "a namespace's name" in ann.run("windlass", "logs", job, "-n", "a/b").stderr

    ann.directory = tmp_path
    outside = ann.run("qsub", "-h", input="true")
    assert (outside.returncode, len(outside.stdout.splitlines())) == (0, 1)
    assert "is not on shared storage" in outside.stderr
    assert "jobs cannot write to" in ann.run("qsub", "-o", "log", input="true").stderr


def test_a_parent_queue_stands_for_its_descendants(ann):
    for name, parent in (("physics", None), ("theory", "physics"), ("lattice", "theory")):
        ann.windlass.apply("Queue", name, **({"parent": parent} if parent else {}))
    inside, _ = ann.qsub("-h", "-q", "lattice"), ann.qsub("-h")
    assert ann.states("physics") == ann.states("lattice") == {inside: "H"}
    assert ann.out("qselect", "-q", "physics") == f"{inside}\n"


def test_a_job_whose_id_cannot_be_printed_is_cancelled(ann):
    argv, env = [Path(sys.executable).with_name("qsub"), "-h", "--", "true"], {"KUBECONFIG": ann.kubeconfig}
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(argv, env=os.environ | env, cwd=ann.directory, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, b"qsub: No space left on device")
    assert [job["spec"].get("cancel") for job in ann.windlass.jobs().values()] == [True]


def test_members_of_a_huge_array_are_deleted_one_by_one(ann):
    array = ann.qsub("-t", "1-100000%2", *FOR_EVER)
    first, last = (array.replace("[]", f"[{index}]") for index in (1, 100_000))
    ann.wait(array, "Running")
    ann.out("qdel", first, last)
    ann.out("qdel", "-t", "50000-50001", array)
    assert ann.job(array)["spec"]["array"]["cancel"] == "1,50000-50001,100000"
    assert len(ann.windlass.jobs()) < 200
    wait_for(lambda: ann.job(array)["status"]["array"].get("cancelled"), "the member to end")

    states = ann.states("-t", array)
    assert len(states) == 100_000
    assert [states[first], states[last], states[array.replace("[]", "[99999]")]] == ["C", "C", "Q"]
    assert ann.states() == {array: "R"}
    assert "has not been made yet" in ann.run("qhold", array.replace("[]", "[99999]")).stderr
    assert ann.run("qhold", "-t", "1", array).returncode == 170
    ann.out("qhold", array)
    assert "still held with its array" in ann.run("qrls", "-t", "1,2", array).stderr


def test_dependencies_and_a_blocking_submission(ann):
    failing = ann.qsub("-h", "-v", "SIMULATED_SECONDS=0,SIMULATED_EXIT_CODE=3")
    never = ann.qsub("-W", f"depend=afterok:{failing}", *AT_ONCE)
    rescue = ann.qsub("-W", f"depend=afternotok:{number(failing)},afterany:{never}", *AT_ONCE)
    ann.wait(rescue, "Queued", "Dependency")
    assert ann.states(rescue) == {rescue: "H"}
    ann.out("qrls", failing)
    ann.wait(rescue, "Succeeded")
    assert ann.job(never)["status"]["reason"] == "DependencyNeverMet"

    blocked = ann.run("qsub", "-W", "block=true", "-v", "SIMULATED_SECONDS=0,SIMULATED_EXIT_CODE=4", input="true")
    assert blocked.returncode == 4


def test_giving_up_on_an_interactive_job_cancels_it(ann):
    terminal, child = pty.openpty()
    argv, env = [Path(sys.executable).with_name("qsub"), "-I", "-h"], os.environ | {"KUBECONFIG": ann.kubeconfig}
    with subprocess.Popen(argv, env=env, cwd=ann.directory, stdin=child, stderr=subprocess.PIPE, text=True) as qsub:
        job = qsub.stderr.readline().removeprefix("qsub: waiting for job ").split()[0]
        qsub.terminate()
        assert qsub.stderr.read() == f"qsub: job {job} is being deleted\n"
    os.close(terminal)
    os.close(child)
    ann.wait(job, "Cancelled")


def test_queues_nodes_and_mauis_views(ann, admin):
    ann.windlass.apply("NodePool", properties=["xeon"])
    ann.windlass.apply("Queue", perJob={"max": {"walltime": "48h"}})
    running = ann.qsub("-l", "nodes=xeon:ppn=8,walltime=1:00:00", *FOR_EVER)
    (share,) = ann.wait(running, "Running")["placement"]
    waiting = ann.qsub("-l", "nodes=4:ppn=8,walltime=10:00")
    ann.wait(waiting, "Queued", "Resources")
    wait_for(lambda: ann.windlass.get("Queue").get("status", {}).get("queued"), "the queue's counts")

    assert " ".join(ann.out("qstat", "-q").splitlines()[5].split()) == "default -- -- 48:00:00 -- 1 1 -- E R"
    assert " ".join(ann.out("qstat", "-Q").splitlines()[2].split()) == "default 0 2 yes yes 1 1 0 0 0 0 E 0"
    assert json.loads(ann.out("qstat", "-Qf", "-F", "json"))["Queue"]["default"]["total_jobs"] == 2
    assert "Total Jobs: 2   Active Jobs: 1   Idle Jobs: 1   Blocked Jobs: 0" in ann.out("showq")
    assert "Earliest start in" in admin.out("showstart", waiting)
    assert f"CPUs in use by jobs (1): {share['node']}" in admin.out("checkjob", waiting)

    nodes = {node.findtext("name"): node for node in ElementTree.fromstring(ann.out("pbsnodes", "-x"))}
    busy = nodes.pop(share["node"])
    assert [busy.findtext(field) for field in ("state", "np", "properties")] == ["job-exclusive", "8", "xeon"]
    assert busy.findtext("jobs").split(",") == [f"{slot}/{running}" for slot in range(8)]
    idle = min(nodes)
    assert ann.run("pbsnodes", "-o", idle).returncode == 159
    try:
        admin.out("pbsnodes", "-o", "-N", "bad fan", idle)
        assert ann.out("pbsnodes", "-l", "-n").split() == [idle, "offline", "bad", "fan"]
        assert list(json.loads(ann.out("pbsnodes", "-l", "-F", "json"))["nodes"]) == [idle]
    finally:
        admin.out("pbsnodes", "-c", "-N", "n", idle)
    assert "     state = free" in ann.out("pbsnodes", idle).splitlines()


def test_accounting_follows_jobs_and_repeats_nothing(ann, admin, tmp_path):
    def logged(job):
        lines = [line.split(";") for file in sorted(tmp_path.iterdir()) for line in file.read_text().splitlines()]
        return "".join(kind for _, kind, job_id, _ in lines if job_id == job)

    earlier = ann.qsub(*FOR_EVER)
    ann.wait(earlier, "Running")
    argv = [Path(sys.executable).with_name("windlass"), "accounting", "--dir", tmp_path, "--follow"]
    with subprocess.Popen(argv, env=os.environ | {"KUBECONFIG": admin.kubeconfig}, stdout=subprocess.PIPE) as follower:
        try:
            assert follower.stdout.readline().startswith(b"2 new records")
            later = ann.qsub()
            ann.out("qdel", "-p", earlier)
            wait_for(lambda: (logged(earlier), logged(later)) == ("QSDE", "QSE"), "both jobs' records")
        finally:
            follower.kill()
    assert admin.out("windlass", "accounting", "--dir", tmp_path).startswith("0 new records")


def write_kubeconfig(path, **content):
    path.write_text(yaml.safe_dump(content))
    return str(path)


def test_a_login_node_impersonates_its_users(simulated, tmp_path):
    config = yaml.safe_load(simulated.sandbox.kubeconfig.read_text())
    extra = {"windlass.dev/submit-host": ["login2"]}
    config["users"][0]["user"] |= {"as": "zoë", "as-groups": ["chem", "ops"], "as-user-extra": extra}
    zoe = Login(simulated, "zoë", simulated.sandbox.shared, write_kubeconfig(tmp_path / "config", **config))
    submitter = zoe.job(zoe.qsub("-h"))["spec"]["submitter"]
    assert (submitter["user"], submitter["host"]) == ("zoë", "login2")
    assert {"chem", "ops"} <= set(submitter["groups"])


def test_the_client_merges_files_and_logs_in_by_token_file_or_plugin(simulated, tmp_path):
    cluster = yaml.safe_load(simulated.sandbox.kubeconfig.read_text())["clusters"][0]["cluster"]
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    token = simulated.sandbox.kubectl("create", "token", "default").strip()
    (tmp_path / "token").write_text(token)
    answer = [{"name": "ANSWER", "value": json.dumps({"status": {"token": token}})}]
    users = {
        "file": {"tokenFile": "token"},
        "plugin": {"exec": {"command": "printenv", "args": ["ANSWER"], "env": answer}},
        "broken": {"exec": {"command": "false"}},
        "expired": {"token": "stale"},
    }
    first = write_kubeconfig(
        tmp_path / "first",
        contexts=[{"name": name, "context": {"cluster": "c", "user": name, "namespace": "lab"}} for name in users],
    )
    second = write_kubeconfig(
        tmp_path / "second",
        clusters=[{"name": "c", "cluster": {"server": cluster["server"], "certificate-authority": "ca.crt"}}],
        users=[{"name": name, "user": user} for name, user in users.items()],
    )

    def who(context):
        client = Client.connect(f"{first}:{tmp_path / 'absent'}:{second}", context)
        review = client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        return client.namespace, review["status"]["userInfo"]["username"]

    assert who("file") == who("plugin") == ("lab", "system:serviceaccount:default:default")
    for context, status, cause in [
        ("broken", 0, "gave no credential"),
        ("expired", 401, "expired"),
        ("x", 0, "no context"),
    ]:
        with pytest.raises(ApiError, match=cause) as error:
            who(context)
        assert error.value.status == status
