"""The ends of logs, from real kubelets."""

import pytest

from tests.support.managed import managed_namespace, pod
from tests.support.waiting import wait_for

SMALL = {"resources": {"memoryPerNode": "64Mi"}, "ttlSecondsAfterFinished": 0}


def test_the_end_of_every_kind_of_log_is_stored_before_its_pod_goes(real, real_history):
    real.submit("binary", script=r"printf 'a\000b\377\n'; printf 'x\000y' > /dev/termination-log; exit 1", **SMALL)
    # Without the pause, Debian 12's containerd often drops the end of a flood: see docs/sandbox.md.
    real.submit("long", script="seq 30000 | sed 's/.*/line number & of many/'; sleep 3", **SMALL)
    real.submit("one-line", script="head -c 3000000 /dev/zero | tr '\\0' x; echo end; sleep 3", **SMALL)
    real.submit("all", script="echo on $WINDLASS_NODE", launch="All", ttlSecondsAfterFinished=0, resources={"nodes": 2})
    real.submit("packed", script="echo member $PBS_ARRAYID", array={"indices": "1-3", "membersPerPod": 3}, **SMALL)

    wait_for(lambda: not real.jobs(), "the jobs to end, to be stored and to go", 120)

    def logs(name):
        return [(log.tail, log.is_cut, log.problem) for log in real_history.logs(name)]

    assert logs("binary") == [(b"a\0b\xff\n", False, "")]
    ((long, is_cut, _),) = logs("long")
    assert is_cut and long.startswith(b"line number ") and long.endswith(b"line number 30000 of many\n")
    assert 16_300 < len(long) <= 16_384
    assert logs("one-line") == [(b"x" * 16_380 + b"end\n", True, "")]
    assert logs("all") == [
        (f"on {share.node}\n".encode(), False, "") for share in real_history.rows("all")[0].placement
    ]
    assert [logs(f"packed-{index}") for index in (1, 2, 3)] == [[(b"member %d\n" % i, False, "")] for i in (1, 2, 3)]

    def printed(*arguments):
        done = real.run("windlass", "logs", *arguments, kubeconfig=real.kubeconfig("ann"), errors="surrogateescape")
        return done.stdout.encode(errors="surrogateescape"), done.stderr

    assert printed("binary") == (b"a\0b\xff\n", "")
    assert printed("long") == (long, "warning: history has only the end of the log of rank 0\n")
    assert printed(f"{real_history.rows('packed')[0].id}[2]") == (b"member 2\n", "")
    assert [entry["rank"] for entry in real.json("logs", "all")] == [0, 1]


@pytest.mark.slow
def test_an_adopted_pods_log_is_that_of_its_first_container(real, real_history):
    body = pod("theirs", cpu="100m")
    main = body["spec"]["containers"][0] | {"command": ["echo", "from main"]}
    body["spec"]["containers"] = [main, main | {"name": "other", "command": ["echo", "from the other"]}]
    with managed_namespace(real) as team:
        team.create(body)
        (row,) = wait_for(lambda: [row for row in real_history.rows() if row.is_last], "its end")
        assert [log.tail for log in wait_for(lambda: real_history.logs(row.object_name), "its log")] == [b"from main\n"]


@pytest.mark.slow
def test_a_node_that_does_not_answer_holds_up_no_row_and_is_given_up(real, real_history):
    real_history.kill()
    real.submit("cut-off", script="echo lost", ttlSecondsAfterFinished=0, resources={"chunks": [{"host": "node-4"}]})
    real.wait("cut-off", "Succeeded")
    real.sandbox.set_link("node-4", False)
    try:
        real_history.restart()
        real.submit("other", script="echo kept", resources={"chunks": [{"host": "node-1"}]})
        assert [log.tail for log in wait_for(lambda: real_history.logs("other"), "the other log")] == [b"kept\n"]
        assert real_history.rows("cut-off")[0].phase == "Succeeded"
        wait_for(lambda: "cut-off" not in real.jobs(), "the job to go without its log", 180)
        assert real_history.logs("cut-off")[0].problem
    finally:
        real.sandbox.set_link("node-4", True)
        real.sandbox.kubectl("wait", "--for=condition=Ready", "node/node-4", "--timeout=120s")
