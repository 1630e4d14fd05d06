"""Warnings for limits on running jobs that can leave a cluster idle."""

from windlass.importers.source import Setting
from windlass.policy.refusal import counted


def warn_of_idling(setting: Setting, field: str, most: int) -> None:
    if not most:
        setting.warn("A limit of 0 lets no job through. Remove it if the old scheduler read 0 as no limit.")
    elif field == "nodes":
        setting.warn(
            "A limit on nodes adds up each job's nodes, so a shared node counts once for every job on it. "
            f"This one is reached by {counted(most, 'job')} of one CPU, even on one node, and can leave the rest idle. "
            "To allow a share of the cluster, limit cpus instead."
        )
