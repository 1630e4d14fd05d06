"""Sums squares on Parsl workers that its TorqueProvider starts with qsub.

Run it from shared storage, with an address of this host that pods can reach: python parsl_provider.py ADDRESS
The jobs need bash, and this Python environment under the same path.
"""

import sys
from pathlib import Path

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SingleNodeLauncher
from parsl.providers import TorqueProvider


@parsl.python_app
def square(number):
    return number * number


if __name__ == "__main__":
    provider = TorqueProvider(
        nodes_per_block=1,
        init_blocks=1,
        max_blocks=1,
        walltime="00:10:00",
        launcher=SingleNodeLauncher(),
        worker_init=f'export PATH="{Path(sys.executable).parent}:$PATH"',
    )
    executor = HighThroughputExecutor(address=sys.argv[1], provider=provider, max_workers_per_node=1)
    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
        futures = [square(number) for number in range(100)]
        print(sum(future.result(timeout=100) for future in futures))
