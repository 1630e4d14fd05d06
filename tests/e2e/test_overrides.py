"""qrerun and a longer walltime on real kubelets."""

import pytest

from tests.support.pbs import Login
from tests.support.waiting import wait_for
from windlass.api.units import parse_time


@pytest.mark.slow
def test_a_job_outlives_twice_its_walltime_and_another_is_run_again(real):
    admin = Login(real, "admin", real.sandbox.shared, real.sandbox.kubeconfig)
    ann, marks = real.user("ann"), real.sandbox.shared / "rerun-marks"
    # Without room for an extension, the kubelet would end the pod 2 x 6 + 10 seconds after it had taken it.
    real.apply("SchedulingPolicy", execution={"startTimeout": 10})
    real.submit("long", by=ann, walltime=6, script="sleep 23; echo finished")
    wait_for(lambda: real.pods("long"), "its pod")
    number = real.change("long", walltime="5m")["status"]["id"]

    script = f"""
        [ -e /shared/{marks.name} ] && {{ echo again >> /shared/{marks.name}; exit 0; }}
        trap 'echo stopped >> /shared/{marks.name}; exit 0' TERM
        echo began > /shared/{marks.name}; sleep 600 & wait
    """
    real.apply("SchedulingPolicy", execution={"startTimeout": None, "maxAttempts": 1})
    real.submit("again", by=ann, script=script, resources={"nodes": 2})
    wait_for(marks.exists, "the script to begin")
    admin.out("qrerun", str(real.wait("again", "Running")["id"]))
    admin.out("qalter", "-l", "walltime=10:00", str(number))
    assert real.wait("again", "Succeeded")["attempt"] == 2
    assert marks.read_text().split() == ["began", "stopped", "again"]

    status = real.wait("long", "Succeeded")
    assert parse_time(status["finishTime"]) - parse_time(status["startTime"]) > 2 * 6
    assert real.logs("long") == "finished\n"
