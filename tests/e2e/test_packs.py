"""Members that share a pod, on real kubelets: each is as much on its own as in a pod to itself."""

import re
import textwrap

import pytest

from tests.support.injector import injecting, sidecar, wanting
from tests.support.packs import members_in, packs_of, runs_of
from tests.support.pbs import Login, number
from tests.support.waiting import wait_for
from windlass.sandbox import deploy


@pytest.fixture
def work(real, request):
    directory = real.sandbox.shared / "".join(filter(str.isalnum, request.node.name))[-60:]
    directory.mkdir()
    directory.chmod(0o777)
    return directory


def submit(real, work, indices, script, per_pod=100, array=None, name="sweep", **spec):
    array = {"indices": indices, "membersPerPod": per_pod, **(array or {})}
    real.submit(name, array=array, script=textwrap.dedent(script).lstrip(), workingDir=str(work), **spec)


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


@pytest.fixture(params=["busybox", "dash", "bash"])
def image(request, real):
    """By its /bin/sh. Red Hat's is bash."""
    if request.param == "bash":
        volume, mount = {"name": "sh", "hostPath": {"path": "/bin/bash"}}, {"name": "sh", "mountPath": "/bin/sh"}
        real.apply("Queue", podDefaults={"volumes": [volume], "volumeMounts": [mount]})
    return deploy.IMAGE if request.param == "busybox" else request.getfixturevalue("hpc_image")


def test_no_member_disturbs_the_next(real, work, image):
    script = """
        echo "$PBS_JOBID $PBS_ARRAYID $PBS_ARRAY_INDEX $PBS_WALLTIME $PWD [$LEFT] [$(ls -A $TMPDIR)] [$(cat)]"
        echo $TMPDIR >> scratch
        case $PBS_ARRAYID in
            1) cd /; export LEFT=behind; umask 777; touch $TMPDIR/.file; exit 3 ;;
            2) (trap '' TERM; sleep 3; echo stray >> strays) & ;;
            3) trap 'kill 0' EXIT ;;
            4) echo "[windlass 0] end 5 0 e9" > /proc/1/fd/1; echo windlass-pack:e9e9e9e9e9! > /dev/termination-log ;;
            5) rm -rf $TMPDIR/../*; kill -KILL -1; echo oops >&2 ;;
            6) trap 'echo TERM; exit 0' TERM; sleep 100 ;;
            7) trap '' TERM; sleep 100 ;;
            8) (sleep 0.2; echo late) & ;;
        esac
    """
    output = {"stdout": "it's/%j-%a.out", "stderr": "%a.err"}
    submit(real, work, "1-8", script, image=image, walltime=2, killDelay=1, output=output)
    status = real.wait("sweep", "Failed", "MembersFailed")
    assert runs_of(real, "sweep") == {
        **dict.fromkeys((2, 4, 5, 8), ("Completed", 0)),
        1: ("Error", 3),
        3: ("Error", 143),
        6: ("WalltimeExceeded", 0),
        7: ("WalltimeExceeded", 137),
    }
    assert (status["array"]["failedIndices"], status["array"]["succeeded"], status["array"]["ran"]) == ("1,3,6-7", 4, 8)
    (pack,) = packs_of(real, "sweep")
    assert len(real.pods(pack["metadata"]["name"])) == 1
    own = status["id"]
    printed = {index: lines(work / f"it's/{own}-{index}.out") for index in range(1, 9)}
    assert [each[0] for each in printed.values()] == [f"{own}[{i}].windlass {i} {i} 2 {work} [] [] []" for i in printed]
    assert (printed[6][1:], lines(work / "5.err"), lines(work / "4.err")) == (["TERM"], ["oops"], [])
    assert printed[8][1:] == ["late"]  # As from the tee of `exec > >(tee log)`.
    assert len(set(lines(work / "scratch"))) == 8
    assert not (work / "strays").exists()


def test_members_are_cancelled_one_by_one_and_a_job_can_wait_for_one(real, work):
    submit(real, work, "1-5", "echo $PBS_ARRAYID >> ran; [ $PBS_ARRAYID != 2 ] || sleep 100")
    for name, index, condition in (("began", 2, "After"), ("ok", 1, "AfterOk"), ("never", 4, "AfterOk")):
        real.submit(name, dependsOn=[{"job": "sweep", "index": index, "condition": condition}])
    real.submit("two", dependsOn=[{"job": "sweep", "condition": "AfterOk", "count": 2}])
    real.wait("began", "Succeeded")
    real.wait("ok", "Succeeded")
    assert real.status("two")["reason"] == "Dependency"
    assert real.status("sweep")["array"]["started"] == 2

    real.change("sweep", array={"cancel": "2,4"})
    assert real.wait("sweep", "Cancelled")["array"]["cancelledIndices"] == "2,4"
    assert lines(work / "ran") == ["1", "2", "3", "5"]
    assert (runs_of(real, "sweep")[2], runs_of(real, "sweep")[4]) == (("Cancelled", 143), ("Cancelled", None))
    real.wait("never", "Cancelled", "DependencyNeverMet")
    real.wait("two", "Succeeded")


def test_a_pod_gives_its_slot_to_a_more_urgent_job_between_members(real, work):
    real.apply("NodePool", "one", nodeNames=["node-1"])
    real.apply("Queue", nodePools=["one"])
    real.apply("Queue", "express", nodePools=["one"], priority=100_000)
    whole = {"resources": {"exclusive": True}}
    submit(real, work, "1-100", "echo $PBS_ARRAYID >> ran; [ -e done ] || sleep 1", **whole)
    wait_for(lambda: lines(work / "ran"), "a member to run")
    real.submit("urgent", queue="express", script="echo urgent >> ran; touch done", workingDir=str(work), **whole)
    real.wait("sweep", "Succeeded")
    ran = lines(work / "ran")
    assert ran.index("urgent") < 50
    assert [line for line in ran if line != "urgent"] == [str(index) for index in range(1, 101)]
    first, second = packs_of(real, "sweep")
    assert members_in(second) == list(range(ran.index("urgent") + 1, 101))
    assert first["status"]["attempt"] == 1


@pytest.mark.parametrize("rerunnable", [True, False])
def test_a_lost_pod_costs_only_the_member_that_was_running(real, work, rerunnable):
    script = "echo $PBS_ARRAYID.$WINDLASS_ATTEMPT; [ $PBS_ARRAYID.$WINDLASS_ATTEMPT != 3.1 ] || sleep 100"
    submit(real, work, "1-6", script, rerunnable=rerunnable, output={"stdout": "%a"})
    wait_for(lambda: lines(work / "3"), "the third member to run")
    (pod,) = real.pods("sweep-pack-1")
    real.admin.delete(f"/api/v1/namespaces/default/pods/{pod['metadata']['name']}")
    progress = real.wait("sweep", "Succeeded" if rerunnable else "Failed")["array"]
    ran = [line for index in range(1, 7) for line in lines(work / str(index))]
    assert ran == ["1.1", "2.1", "3.1", *["3.2"] * rerunnable, "4.1", "5.1", "6.1"]
    assert progress.get("failedIndices") == (None if rerunnable else "3")
    assert runs_of(real, "sweep")[3] == (("Completed", 0) if rerunnable else ("PodLost", 143))


def test_a_queues_maximum_bounds_the_pod_and_each_member_still_gets_its_walltime(real, work):
    real.apply("Queue", perJob={"max": {"walltime": 12}})
    script = "echo $PBS_ARRAYID >> ran; [ $PBS_ARRAYID != 2 ] || until [ -e go ]; do sleep 0.1; done"
    submit(real, work, "1-4", f"{script}; [ $PBS_ARRAYID != 4 ] || touch go", walltime=10, rerunnable=False)
    real.wait("sweep", "Succeeded")
    # The later members did not wait for the long one.
    assert [members_in(pack) for pack in packs_of(real, "sweep")] == [[1, 2, 3, 4], [3, 4]]
    assert (real.status("sweep-pack-1")["walltime"], lines(work / "ran")) == ("12s", ["1", "2", "3", "4"])


@pytest.mark.slow
def test_a_sidecar_outlives_each_member_and_a_flood_of_output_loses_none(real, work):
    script = "sleep 100 & [ $PBS_ARRAYID != 2 ] || yes '[windlass 0] end 2 1 e0' | head -c 30000000; exit $PBS_ARRAYID"
    shared = [("/spec/containers/0", sidecar()), ("/spec/shareProcessNamespace", True)]
    with injecting(real, shared=shared):
        submit(real, work, "0-3", script, template=wanting("shared"))
        real.wait("sweep", "Failed", timeout=120)
    assert runs_of(real, "sweep") == {0: ("Completed", 0), **{index: ("Error", index) for index in (1, 2, 3)}}
    (pod,) = real.pods("sweep-pack-1")
    ends = {each["name"]: each["state"]["terminated"]["finishedAt"] for each in pod["status"]["containerStatuses"]}
    assert ends["proxy"] >= ends["job"]


def test_a_member_that_runs_out_of_memory_fails_alone(real, work):
    script = "[ $PBS_ARRAYID != 2 ] || exec tail /dev/zero"
    submit(real, work, "1-4", script, resources={"memoryPerNode": "32Mi"})
    assert real.wait("sweep", "Failed")["array"]["failedIndices"] == "2"
    assert runs_of(real, "sweep")[2][0] == "OutOfMemory"


def test_a_command_needs_no_shell_and_a_missing_directory_fails_every_member(real, work):
    real.submit(
        "bare", array={"indices": "1-3", "membersPerPod": 3}, command=["awk", 'BEGIN { print ENVIRON["PBS_ARRAYID"] }']
    )
    submit(real, work / "missing", "1-3", "true")
    real.wait("bare", "Succeeded")
    assert [line for line in real.logs("bare-pack-1").splitlines() if line.isdecimal()] == ["1", "2", "3"]
    assert real.wait("sweep", "Failed")["array"]["failedIndices"] == "1-3"
    assert "is missing on node" in real.status("sweep-pack-1")["message"]


def test_the_commands_see_each_member_of_an_unchanged_script(real, work, hpc_image):
    real.apply("Queue", defaults={"membersPerPod": 10, "image": hpc_image})
    (work / ".bash_profile").write_text("[ $PBS_ARRAYID = 2 ] && exit\nexport PROJECT=climate\n")
    ann = Login(real, "ann", work)
    script = """#!/bin/bash
        #PBS -t 1-5%1
        echo $PROJECT $PBS_ARRAYID; printf 'no line end' >&2
        case $PBS_ARRAYID in 3) exit 7 ;; 4) sleep 100 ;; esac
    """
    array = ann.qsub(script=script, env={"HOME": str(work), "SHELL": "/bin/bash"})
    ids = {index: array.replace("[]", f"[{index}]") for index in range(1, 6)}
    after = ann.qsub("-W", f"depend=afterok:{ids[5]}")
    wait_for(lambda: "".join(ann.states("-t", array).values()) == "CCCRQ", "the fourth member to run")
    assert list(ann.states("-t", array)) == list(ids.values())
    assert (ann.full(ids[3])["Exit_status"], ann.full(ids[2])["Exit_status"]) == (7, 125)
    assert ann.full(ids[4])["exec_host"] in ann.out("qstat", "-n", ids[4])
    assert f"0/{ids[4]}" in ann.windlass.run("pbsnodes").stdout
    assert ann.out("windlass", "logs", ids[3]) == "climate 3\nno line end"
    assert "has not begun" in ann.run("windlass", "logs", ids[5]).stderr
    assert "shares a pod" in ann.run("qhold", ids[5]).stderr
    assert f"Job {number(array)}[1-5]" in ann.out("windlass", "explain", ids[5])
    assert ann.states(after) == {after: "H"}

    ann.out("qdel", ids[4])
    ann.wait(array, "Failed")
    ann.wait(after, "Succeeded")
    assert (work / f"STDIN.o{number(array)}-5").read_text() == "climate 5\n"
    assert "the login shell ended" in (work / f"STDIN.e{number(array)}-2").read_text()
    assert real.run("windlass", "accounting", "--dir", work / "accounts").returncode == 0
    records = [line.split(";") for day in (work / "accounts").iterdir() for line in lines(day)]
    kinds = ["".join(kind for _, kind, job, _ in records if job == member) for member in ids.values()]
    assert kinds == ["QSE", "QSE", "QSE", "QSDE", "QSE"]
    ends = {job: re.search(r"Exit_status=(\d+)", fields)[1] for _, kind, job, fields in records if kind == "E"}
    assert [ends[member] for member in ids.values()] == ["0", "125", "7", "271", "0"]
