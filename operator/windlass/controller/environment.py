"""The variables that a job sees: defaults, then the job's own, then those that describe the run."""

import shlex
from itertools import groupby
from pathlib import PurePosixPath

from windlass.api.base import Json
from windlass.controller import runtime
from windlass.controller.launch import Launch

_TORCH_PORT = "29500"
# The operator should be the one to give up on a late pod, because it can try other nodes.
_BARRIER_SLACK = 30
# A pod has a share of all the cores. Bound, the ranks of every job on a node would crowd onto the first few.
_UNBOUND_RANKS = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}


def literal(text: str) -> str:
    """Keeps the kubelet from expanding $(NAME) in a variable or an argument."""
    return text.replace("$", "$$")


def environment(launch: Launch, rank: int) -> list[Json]:
    def entries(values: dict[str, str]) -> dict[str, Json]:
        return {name: {"name": name, "value": literal(value)} for name, value in values.items()}

    own = {
        variable.name: variable.to_json() | ({"value": literal(variable.value)} if variable.value else {})
        for variable in launch.job.spec.env
    }
    beneath = _submission(launch) | _identity(launch) | _UNBOUND_RANKS
    above = _run(launch, rank) | _mpi(launch) | _torchrun(launch, rank)
    if launch.is_multi_node:
        # The API server tracks each entry as a field of its own, in every pod of a wide job, so they go as one.
        exported = {name: value for name, value in beneath.items() if name not in own} | above
        beneath, above = {}, {runtime.SETUP: _setup(launch, exported)}
    return list((entries(beneath) | own | entries(above)).values())


def _setup(launch: Launch, exported: dict[str, str]) -> str:
    """Commands for run.sh, which also give peers.sh the job's slots: a line for each run of like nodes."""
    runs = groupby((share.cpus, share.gpus) for share in launch.job.status.placement)
    for_peers = {
        "_w_prefix": launch.pod_name(0).removesuffix("0"),
        "_w_launch": launch.job.spec.launch,
        "_w_patience": str(launch.policy.execution.start_timeout + _BARRIER_SLACK),
        "_w_slots": "\n".join(f"{len(list(nodes))} {cpus} {gpus}" for (cpus, gpus), nodes in runs),
    }

    def assignments(values: dict[str, str]) -> str:
        return " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())

    return f"export {assignments(exported)}\n{assignments(for_peers)}"


def _submission(launch: Launch) -> dict[str, str]:
    """qsub knows better, and sends its own."""
    spec = launch.job.spec
    values = {
        "PBS_O_QUEUE": spec.queue or launch.job.status.queue,
        "PBS_O_WORKDIR": launch.working_dir or ".",
        "PBS_O_HOME": _home(launch),
        "PBS_O_LOGNAME": spec.submitter and spec.submitter.user,
        "PBS_O_HOST": spec.submitter and spec.submitter.host,
    }
    return {name: value for name, value in values.items() if value}


def _identity(launch: Launch) -> dict[str, str]:
    """The image has no passwd entry for the submitter's uid, which would leave these unset and HOME at "/"."""
    submitter = launch.job.spec.submitter
    if not submitter or submitter.uid is None:
        return {}
    return {"USER": submitter.user, "LOGNAME": submitter.user, "HOME": _home(launch), "SHELL": "/bin/sh"}


def _home(launch: Launch) -> str:
    at_submission = next((variable.value for variable in launch.job.spec.env if variable.name == "PBS_O_HOME"), None)
    mounts = [storage.mount_path for storage in launch.policy.shared_storage]
    if at_submission and any(map(PurePosixPath(at_submission).is_relative_to, mounts)):
        return at_submission
    return launch.working_dir or "/tmp"


def _run(launch: Launch, rank: int) -> dict[str, str]:
    spec, status, server = launch.job.spec, launch.job.status, launch.policy.server_name
    member = spec.array_member
    values = {
        "PBS_JOBID": f"{launch.number}[{member.index}].{server}" if member else f"{launch.number}.{server}",
        "PBS_JOBNAME": spec.display_name or launch.job.name,
        "PBS_QUEUE": status.queue,
        "PBS_SERVER": server,
        "PBS_ENVIRONMENT": "PBS_INTERACTIVE" if spec.interactive else "PBS_BATCH",
        "PBS_NODEFILE": _slot_list(launch, "nodes"),
        "PBS_GPUFILE": _slot_list(launch, "gpus"),
        "PBS_NP": sum(share.cpus for share in status.placement),
        "PBS_NUM_NODES": len(status.placement),
        "PBS_NUM_PPN": status.placement[0].cpus,
        "PBS_NODENUM": rank,
        "PBS_VNODENUM": sum(share.cpus for share in status.placement[:rank]),
        "PBS_TASKNUM": 1,
        "PBS_WALLTIME": status.walltime,
        "PBS_ARRAYID": member and member.index,
        "PBS_ARRAY_INDEX": member and member.index,
        "PBS_ARRAY_ID": member and f"{launch.number}[].{server}",
        "NCPUS": status.placement[rank].cpus,
        "WINDLASS_NODE": status.placement[rank].node,
        "WINDLASS_RANK": rank,
        "WINDLASS_ATTEMPT": status.attempt,
    }
    return {name: str(value) for name, value in values.items() if value is not None}


def _mpi(launch: Launch) -> dict[str, str]:
    """OMPI_ is for Open MPI 4, PRTE_ for Open MPI 5, and HYDRA_ for MPICH, which finds PBS_NODEFILE by itself."""
    nodes, submitter = _slot_list(launch, "nodes"), launch.job.spec.submitter
    values = {
        "OMPI_MCA_orte_default_hostfile": nodes,
        "PRTE_MCA_prte_default_hostfile": nodes,
        # Open MPI does not start without a remote shell, even on one node, where it never calls it.
        "OMPI_MCA_plm_rsh_agent": runtime.RSH if launch.is_multi_node else "/bin/sh",
        "PRTE_MCA_plm_ssh_agent": runtime.RSH if launch.is_multi_node else "/bin/sh",
    }
    if launch.is_multi_node:
        values |= {"HYDRA_LAUNCHER": "ssh", "HYDRA_LAUNCHER_EXEC": runtime.RSH}
    if not (submitter and submitter.uid):
        values |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return values


def _slot_list(launch: Launch, name: str) -> str:
    return f"{runtime.STATE if launch.is_multi_node else runtime.FILES}/{name}"


def _torchrun(launch: Launch, rank: int) -> dict[str, str]:
    if launch.job.spec.launch != "All":
        return {}
    placement, head = launch.job.status.placement, launch.pod_name(0)
    return {
        "PET_NNODES": str(len(placement)),
        "PET_NODE_RANK": str(rank),
        "PET_NPROC_PER_NODE": str(placement[rank].gpus or placement[rank].cpus),
        "PET_MASTER_ADDR": head,
        "PET_MASTER_PORT": _TORCH_PORT,
        "MASTER_ADDR": head,
        "MASTER_PORT": _TORCH_PORT,
    }
