"""Finding, following and changing jobs through the client that the commands share."""

import pytest

from tests.support.windlass import lasts, manifest
from windlass.client.jobs import Jobs
from windlass.client.lookup import Lookup
from windlass.kube.errors import ApiError, Failure


def test_a_job_is_found_by_its_name_or_its_id_and_cancelled(simulated):
    jobs = Jobs(simulated.user("ann"), "hpc")
    job = jobs.submit(manifest("Job", "pair", command=["true"], resources={"nodes": 2}, env=lasts()))
    job = jobs.wait(job, lambda job: job.phase == "Running", 60)
    assert {Lookup(jobs).find(reference).uid for reference in ("pair", str(job.number), job.id)} == {job.uid}
    assert [own.name for own in jobs.own()] == ["pair"]
    assert [(pod.rank, pod.node) for pod in jobs.pods(job, 1, None)] == [
        (rank, share["node"]) for rank, share in enumerate(job.placement)
    ]
    for reference in ("absent", f"{job.number}[1]", "Not A Name"):
        with pytest.raises(ApiError, match="there is no job"):
            Lookup(jobs).find(reference)
    jobs.cancel(job)
    assert jobs.wait(job, lambda job: job.finished, 60).phase == "Cancelled"


def test_a_member_that_has_not_been_made_is_not_called_unknown(simulated):
    simulated.submit("sweep", array={"indices": "1-9"}, hold=True)
    number = simulated.wait("sweep", "Held")["id"]
    for command in ("logs", "explain", "shell"):
        complaint = simulated.run("windlass", command, f"{number}[7]").stderr
        assert f"member {number}[7] has no Job of its own yet: it waits with its array" in complaint
    assert "there is no job" in simulated.run("windlass", "logs", f"{number}[10]").stderr


def test_a_wait_ends_at_its_time_out_or_with_the_job(simulated):
    jobs = Jobs(simulated.user("ann"))
    job = jobs.submit(manifest("Job", "held", command=["true"], hold=True))
    with pytest.raises(TimeoutError):
        jobs.wait(job, lambda job: job.active, 0.5)
    jobs.delete(job)
    with pytest.raises(ApiError) as error:
        jobs.wait(job, lambda job: job.active, 60)
    assert error.value.reason == Failure.NOT_FOUND
