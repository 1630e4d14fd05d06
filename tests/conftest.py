"""The clusters that tests share. Each starts when it is first asked for, without Windlass, and lasts for the run."""

import os

import pytest

from windlass.sandbox import cluster


@pytest.fixture(scope="session")
def real_sandbox(tmp_path_factory):
    """Four real nodes, node-1 to node-4."""
    if os.geteuid() != 0:
        pytest.skip("real nodes need root")
    yield from _sandbox(tmp_path_factory.mktemp("real"), nodes=4, simulated=0)


@pytest.fixture(scope="session")
def simulated_sandbox(tmp_path_factory):
    """Four simulated nodes of eight CPUs, sim-1 to sim-4."""
    yield from _sandbox(tmp_path_factory.mktemp("simulated"), nodes=0, simulated=4)


def _sandbox(directory, nodes, simulated):
    try:
        yield cluster.up(directory, nodes=nodes, simulated=simulated, cpus=8, progress=print)
    finally:
        cluster.down(directory)
