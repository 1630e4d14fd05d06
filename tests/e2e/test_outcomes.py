"""How jobs end in real containers, each with its phase, reason and exit code."""

from tests.support.waiting import wait_for
from windlass.api.units import parse_time


def outcome(status):
    return status["phase"], status["reason"], status.get("exitCode")


def test_every_way_to_end(real):
    real.apply("SchedulingPolicy", execution={"killDelay": 2, "imageTimeout": 2})
    jobs = {
        "success": {"script": "echo fine"},
        "failure": {"script": "echo broken; exit 3"},
        "walltime": {"script": "echo began; sleep 600", "walltime": 2},
        "stubborn": {"script": "trap '' TERM; echo began; while :; do sleep 1; done", "walltime": 2},
        "cancel": {"script": "echo began; sleep 600"},
        "image": {"image": "localhost/missing:1"},
        "memory": {"script": "sleep 1; tail /dev/zero", "resources": {"memoryPerNode": "32Mi"}},
        "program": {"command": ["/no/such/program"]},
    }
    for name, spec in jobs.items():
        real.submit(name, **spec)
    real.wait("cancel", "Running")
    wait_for(lambda: real.logs("cancel"), "the job to print")
    real.change("cancel", cancel=True)
    real.sandbox.kubectl("wait", "--for=condition=Finished", "wjob", "--all", "--timeout=120s")

    assert {name: outcome(real.status(name)) for name in jobs} == {
        "success": ("Succeeded", "Completed", 0),
        "failure": ("Failed", "Error", 3),
        "walltime": ("Failed", "WalltimeExceeded", 143),
        "stubborn": ("Failed", "WalltimeExceeded", 137),
        "cancel": ("Cancelled", "Cancelled", 143),
        "image": ("Failed", "ImagePullFailed", None),
        "memory": ("Failed", "OutOfMemory", 137),
        "program": ("Failed", "Error", 128),
    }
    assert "localhost/missing:1" in real.status("image")["message"]
    assert "/no/such/program" in real.status("program")["message"]
    walltime = real.status("walltime")
    assert parse_time(walltime["finishTime"]) - parse_time(walltime["startTime"]) >= 2
    for name in ("walltime", "stubborn", "cancel"):
        assert real.run("windlass", "logs", name).stdout.startswith("began\n")


def test_a_multi_node_job_runs_where_windlass_chose(real):
    real.submit("all", resources={"nodes": 4}, launch="All", script="echo $WINDLASS_NODE", rerunnable=False)
    real.submit("one-fails", resources={"nodes": 2}, launch="All", script="[ $WINDLASS_RANK = 0 ] && sleep 600; exit 7")
    chosen = [share["node"] for share in real.wait("all", "Succeeded")["placement"]]
    assert sorted(chosen) == real.sandbox.nodes
    assert [rank["log"].strip() for rank in real.json("logs", "all")] == chosen
    assert outcome(real.wait("one-fails", "Failed")) == ("Failed", "Error", 7)
    assert not list(real.admin.list("/api/v1/namespaces/default/services", labelSelector="windlass.dev/job-uid"))
