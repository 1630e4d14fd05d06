"""Real MPI programs start with a plain `mpirun`, as they did under Torque."""

from pathlib import Path

import pytest
import yaml

from tests.support import images
from windlass.api import labels

UID = 4321
EXAMPLE = Path(__file__).parents[2] / "examples/mpi.yaml"


@pytest.fixture(scope="module")
def image(real_sandbox):
    real_sandbox.import_image(images.mpi_archive())
    return images.MPI


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_an_allreduce_has_a_rank_on_every_slot(real, image, mpi):
    ann = real.user("ann", [f"windlass:uid:{UID}"])
    # As after `module load`: the other node finds the program only through the script's PATH.
    script = f"export PATH=/opt/{mpi}/bin:$PATH\nmpirun allreduce\n"
    for name, nodes in (("two", 2), ("one", 1)):
        real.submit(name, by=ann, image=image, script=script, resources={"nodes": nodes, "ppn": 2})

    for name, size, total in (("two", 4, 10), ("one", 2, 3)):
        placement = real.wait(name, "Succeeded", timeout=120)["placement"]
        assert len({share["node"] for share in placement}) == size // 2
        pods = [labels.pod_name(name, real.job(name)["metadata"]["uid"], 1, node) for node in range(size // 2)]
        assert sorted(line for line in real.logs(name).splitlines() if line.startswith("rank")) == [
            f"rank {rank} of {size} sum {total} uid {UID} host {pods[rank // 2]}" for rank in range(size)
        ]


def test_the_example(real):
    real.submit("mpi", **yaml.safe_load(EXAMPLE.read_text())["spec"])
    nodes = [share["node"] for share in real.wait("mpi", "Succeeded")["placement"]]
    assert sorted(real.logs("mpi").splitlines()[-4:]) == [f"slot {n} runs on {nodes[n // 2]}" for n in range(4)]
