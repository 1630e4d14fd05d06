"""What qsub and qalter ask for is what the job gets, and what qstat shows."""

import pytest

from tests.support.pbs import Login
from tests.support.waiting import wait_for
from windlass.api.job import Job

FOR_EVER = ("-v", "SIMULATED_SECONDS=inf")


@pytest.fixture
def ann(simulated):
    return Login(simulated, "ann", simulated.sandbox.shared)


def listed(login, job):
    return login.full(job)["Resource_List"]


@pytest.mark.parametrize(("shape", "gibibytes"), [("procs=7", 24), ("nodes=3", 10), ("nodes=1:ppn=2+1", 1)])
def test_a_jobs_memory_meets_a_bound_of_the_same_size(ann, shape, gibibytes):
    bound, request = {"memory": f"{gibibytes}Gi"}, f"{shape},mem={gibibytes}gb"
    ann.windlass.apply("Queue", "exact", perJob={"min": bound, "max": bound})
    ann.windlass.apply("Queue", "route", routeTo=["exact", "default"])
    jobs = [ann.qsub("-q", queue, "-l", request, *FOR_EVER) for queue in ("exact", "route")]
    assert [ann.wait(job, "Running")["queue"] for job in jobs] == ["exact", "exact"]
    assert listed(ann, jobs[0])["mem"] == f"{gibibytes}gb"
    assert ann.out("qstat", "-a", jobs[0]).splitlines()[-1].split()[7] == f"{gibibytes}gb"
    assert ann.out("qselect", "-l", f"mem.eq.{gibibytes}gb").split() == jobs
    over = ann.run("qsub", "-q", "exact", "-l", f"{shape},mem={gibibytes * 2**20 + 1}kb", input="true")
    assert "spec.perJob.max.memory" in over.stderr


def test_the_whole_jobs_memory_is_not_multiplied_by_the_default_nodes(ann):
    ann.windlass.apply("Queue", defaults={"nodes": 3}, perJob={"max": {"memory": "10Gi"}})
    assert listed(ann, ann.qsub("-h", "-l", "mem=10gb")).items() >= {"mem": "10gb", "nodect": 3}.items()


def test_ranks_threads_umask_and_kill_delay_are_shown(ann):
    job = ann.qsub("-h", "-l", "select=2:ncpus=4:mem=1gb", "-W", "umask=027,kill_delay=25")
    shown = ann.full(job)
    assert (shown["umask"], shown["kill_delay"]) == ("027", 25)
    assert shown["Resource_List"]["select"] == "2:ncpus=4:mpiprocs=1:ompthreads=4:mem=1gb"
    ann.out("qalter", "-l", "select=1:ncpus=8:mpiprocs=4:ompthreads=2", job)
    assert listed(ann, job)["select"] == "1:ncpus=8:mpiprocs=4:ompthreads=2"
    ann.windlass.apply("SchedulingPolicy", placement={"selectRanks": "PerCpu"})
    ann.out("qalter", "-l", "select=2:ncpus=4", job)
    assert ann.job(job)["spec"]["resources"]["chunks"] == [{"nodes": 2, "ppn": 4}]


def test_a_job_that_runs_its_images_entrypoint_is_shown(ann):
    body = {"metadata": {"name": "entry"}, "spec": {"image": "example.org/solver", "hold": True}}
    ann.windlass.admin.create(Job.path(namespace="default"), {"apiVersion": "windlass.dev/v1", "kind": "Job", **body})
    job = f"{ann.windlass.wait('entry', 'Held')['id']}.windlass"
    for command in ("qstat", "qstat -a", "qstat -f", "qstat -x", "qstat -f -F json", "qselect"):
        assert job in ann.out(*command.split()), command
    assert "State: Hold" in ann.out("checkjob", job)


@pytest.mark.parametrize("array", [(), ("-t", "1-2")])
def test_what_qalter_stated_survives_a_move(ann, array):
    ann.windlass.apply("Queue", "wide", defaults={"nodes": 3})
    job = ann.qsub("-h", *array, *FOR_EVER)
    ann.out("qalter", "-l", "nodes=1:ppn=4", job)
    ann.out("qmove", "wide", job)
    ann.out("qrls", job)
    ann.wait(job, "Running")
    placed = wait_for(
        lambda: [nodes for job in ann.windlass.jobs().values() if (nodes := job.get("status", {}).get("placement"))],
        "a placement",
    )
    assert [share["cpus"] for share in placed[0]] == [4]
    assert listed(ann, job)["nodes"] == "1:ppn=4"


def test_values_that_equal_the_defaults_survive_a_move_and_a_later_change(ann):
    defaults = {"ppn": 2, "memoryPerCpu": "1Gi", "gpusPerNode": 0, "exclusive": False, "walltime": "1h"}
    ann.windlass.apply("Queue", defaults=defaults)
    ann.windlass.apply("Queue", "big", defaults={"ppn": 4, "memoryPerCpu": "2Gi", "exclusive": True, "walltime": "2h"})
    job = ann.qsub("-h")
    ann.out("qalter", "-l", "pmem=1gb,gpus=0,naccesspolicy=shared,place=scatter,walltime=1:00:00", job)
    ann.out("qmove", "big", job)
    ann.windlass.apply("SchedulingPolicy", placement={"nodes": "Free"})
    ann.out("qalter", "-l", "nodes=2:ppn=2", job)
    spec = ann.job(job)["spec"]
    assert spec["resources"] | {"walltime": spec["walltime"]} == defaults | {
        "nodes": 2,
        "placement": "Scatter",
        "walltime": "01:00:00",
    }


def test_select_is_free_even_if_the_earlier_request_was_by_default(ann):
    job = ann.qsub("-h", "-l", "procs=2")
    ann.out("qalter", "-l", "select=6", job)
    assert ann.job(job)["spec"]["resources"]["placement"] == "Free"


def test_the_whole_jobs_memory_survives_a_new_shape(ann):
    job = ann.qsub("-h", "-l", "nodes=2,mem=8gb")
    for shape in ("nodes=4", "procs=7", "procs=2", "select=2:ncpus=2"):
        ann.out("qalter", "-l", shape, job)
        assert listed(ann, job)["mem"] == "8gb", shape
    ann.windlass.change(ann.job(job)["metadata"]["name"], resources={"memoryPerNode": "1Gi"})
    ann.out("qalter", "-l", "nodes=3", job)
    assert listed(ann, job)["mem"] == "3gb"
