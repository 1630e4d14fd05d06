"""The measurements that need a control plane."""

import asyncio
import signal
import statistics
import subprocess
import time

from tests.benchmarks.rig import CPUS, NODES, each, rig, until
from tests.benchmarks.systems import JOBS, SYSTEMS, windlass_job
from windlass.sandbox import deploy

_LATENCY_SAMPLES = 15
_WARM_UP = 3
_QUIET_SECONDS = 30


async def _latency(made, submit):
    """The median for one job at a time, each after the last one's Events have been written."""
    samples = []
    for number in range(_WARM_UP + _LATENCY_SAMPLES):
        await asyncio.sleep(0.3)
        samples.append(await made.time_to_bind(1, submit(f"lone-{number}", 1)))
    return statistics.median(samples[_WARM_UP:])


async def throughput(system, jobs, nodes):
    async with rig() as made:
        submit = await SYSTEMS[system](made)
        latency = await _latency(made, submit) if nodes == 1 else None
        writes, cpu = await made.writes(), made.cpu_seconds()
        seconds = await made.time_to_bind(jobs * nodes, each(range(jobs), lambda n: submit(f"job-{n}", nodes)))
        cpu, writes = made.cpu_seconds() - cpu, await made.writes() - writes
        return {
            "podsPerSecond": jobs * nodes / seconds,
            "latency": latency,
            "writesPerJob": writes.total() / jobs,
            "eventsPerJob": writes["events"] / jobs,
            "cpuPerJob": {name: spent / jobs for name, spent in cpu.items()},
            "peakMemory": made.operator_memory("VmHWM") if made.operator else None,
        }


async def backlog(waiting, repeats):
    """A full cluster with a deep queue. Four nodes have CPUs free, which is too few for any waiting job."""
    async with rig() as made:
        submit = await SYSTEMS["dedicated"](made)

        def urgent(name, nodes):
            return made.user.create(JOBS, windlass_job(f"urgent-{name}", nodes, queue="urgent", walltime="10m"))

        async def has_settled():
            names = ("windlass_pending_jobs_to_reconcile", "windlass_pending_events", "windlass_waiting_jobs")
            return [await made.metric(name) for name in names] == [0, 0, expected]

        idle_latency = await _latency(made, submit)
        # Nothing reports these pods as running, and they must not be withdrawn for it.
        patient = {"spec": {"execution": {"startTimeout": "2h"}}}
        await made.admin.patch("/apis/windlass.dev/v1/schedulingpolicies/default", patient)
        filler = windlass_job("filler", 1, resources={"nodes": NODES - 4, "ppn": CPUS})
        await made.time_to_bind(NODES - 4, made.user.create(JOBS, filler))
        expected = 0
        await until(has_settled, 1)

        def queue_one(number):
            shape = {"nodes": 5 + number % 7, "ppn": 1 + number % 4}
            return made.user.create(
                JOBS, windlass_job(f"job-{number}", 1, resources=shape, walltime=f"{1 + number % 5}h")
            )

        memory = made.operator_memory()
        await each(range(waiting), queue_one)
        expected = waiting
        await until(has_settled, 1)
        memory = made.operator_memory() - memory

        writes, cpu = await made.writes(), made.cpu_seconds()
        await asyncio.sleep(_QUIET_SECONDS)
        cpu, writes = made.cpu_seconds() - cpu, await made.writes() - writes
        figures = {
            "idleLatency": idle_latency,
            "urgentLatency": await _latency(made, urgent),
            "quietJobWrites": writes["jobs"] + writes["jobs/status"],
            "quietCpuShare": cpu[deploy.OPERATOR] / _QUIET_SECONDS,
            "bytesPerJob": memory / waiting,
        }
        restarts, listings, as_operator = [], [], await made.as_operator()
        for number in range(repeats):
            made.sandbox.stop(deploy.OPERATOR, signal.SIGKILL)
            # Past the webhook, which is down: the job is there to be started as soon as scheduling resumes.
            probe = windlass_job(
                f"probe-{number}", 1, queue="urgent", walltime="10m", submitter={"user": "ann", "groups": ["science"]}
            )
            await as_operator.create(JOBS, probe)
            restarts.append(await made.time_to_bind(1, asyncio.to_thread(made.sandbox.restart, deploy.OPERATOR)))
            await until(has_settled, 1)
            listings.append(await asyncio.to_thread(_time_kubectl_get, made.sandbox))
        return figures | {"restart": statistics.median(restarts), "kubectlGet": statistics.median(listings)}


def _time_kubectl_get(sandbox):
    argv = [sandbox.bin / "kubectl", "--kubeconfig", sandbox.kubeconfig, "get", "wjob", "-A", "-o", "json"]
    began = time.perf_counter()
    subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began
