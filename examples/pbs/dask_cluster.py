"""Sums squares on Dask workers that dask-jobqueue starts with qsub.

Run it from shared storage, with an address of this host that pods can reach: python dask_cluster.py ADDRESS
The jobs need bash, and this Python environment under the same path.
"""

import sys

from dask.distributed import Client
from dask_jobqueue import PBSCluster


def square(number):
    return number * number


if __name__ == "__main__":
    address = sys.argv[1]
    cluster = PBSCluster(
        cores=1,
        memory="1GB",
        walltime="00:10:00",
        log_directory="dask-logs",
        worker_extra_args=["--interface", "eth0"],
        scheduler_options={"host": address, "dashboard": False, "dashboard_address": f"{address}:0"},
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2, timeout=100)
        print(client.submit(sum, client.map(square, range(100))).result())
