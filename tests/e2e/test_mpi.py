"""Real MPI programs start with a plain `mpirun`, as they did under Torque."""

from pathlib import Path

import pytest
import yaml

from windlass.api import labels

UID = 4321
EXAMPLE = Path(__file__).parents[2] / "examples/mpi.yaml"


@pytest.mark.slow
@pytest.mark.parametrize("mpi", ["openmpi", "openmpi4", "mpich", "mpich5"])
def test_an_allreduce_has_a_rank_on_every_slot(real, hpc_image, mpi):
    ann = real.user("ann", [f"windlass:uid:{UID}"])
    # As after `module load`: the other node finds the program only through the script's PATH.
    script = f"export PATH=/opt/{mpi}/bin:$PATH\nmpirun allreduce\n"
    # Open MPI 4 overflows on a host name with a long number, and by default fills a host that is listed only once.
    shapes = {"run-202612261530": (2, 2), "one": (1, 2), "thin": (2, 1)}
    for name, (nodes, ppn) in shapes.items():
        real.submit(name, by=ann, image=hpc_image, script=script, resources={"nodes": nodes, "ppn": ppn})

    for name, (nodes, ppn) in shapes.items():
        placement, size = real.wait(name, "Succeeded", timeout=120)["placement"], nodes * ppn
        assert len({share["node"] for share in placement}) == nodes
        pods = [labels.pod_name(name, real.job(name)["metadata"]["uid"], 1, node) for node in range(nodes)]
        assert sorted(line for line in real.logs(name).splitlines() if line.startswith("rank")) == [
            f"rank {rank} of {size} sum {sum(range(size + 1))} uid {UID} host {pods[rank // ppn]}"
            for rank in range(size)
        ]


def test_the_example(real):
    real.submit("mpi", **yaml.safe_load(EXAMPLE.read_text())["spec"])
    nodes = [share["node"] for share in real.wait("mpi", "Succeeded")["placement"]]
    assert sorted(real.logs("mpi").splitlines()[-4:]) == [f"slot {n} runs on {nodes[n // 2]}" for n in range(4)]
