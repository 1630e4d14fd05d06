"""Claims on real kubelets: where a job goes for them, who may write to them, and what a failing one does."""

import stat

import pytest

from tests.support.waiting import wait_for
from tests.support.windlass import claim_template, make_claim

ZONE = "topology.kubernetes.io/zone"


@pytest.fixture
def disk(real, request):
    """Makes a local volume that root owns, with a claim on it, and returns its directory."""

    def make(name, modes=("ReadWriteOnce",), zones=("a", "b"), exists=True):
        path = real.sandbox.shared / f"{request.node.name[:40]}-{name}"
        if exists:
            path.mkdir(mode=0o755)
        make_claim(real, name, {ZONE: list(zones)}, modes, local={"path": str(path)})
        return path

    for node, zone in zip(real.sandbox.nodes, "aabb", strict=True):
        real.label_node(node, **{ZONE: zone})
    return make


def test_a_job_runs_at_once_in_its_volumes_zone_and_can_write_to_it(real, disk):
    path = disk("data", zones=["b"])
    real.submit("zonal", script="touch /data/written", template=claim_template("data"))
    status = real.wait("zonal", "Succeeded")
    assert (status["attempt"], status["placement"][0]["node"]) == (1, "node-3")
    assert (path / "written").stat().st_uid == 1000


@pytest.mark.slow
def test_shared_storage_keeps_its_owner(real, disk):
    homes, team, own = disk("homes"), disk("team", ["ReadWriteMany"]), disk("own")
    for path in (homes, team):
        (path / "private").touch(mode=0o600)
    real.submit("team", template=claim_template("team", "own"))
    real.wait("team", "Succeeded")
    real.apply(
        "SchedulingPolicy", podDefaults={"fsGroup": 7000}, sharedStorage=[{"mountPath": "/home", "claimName": "homes"}]
    )
    real.submit("homes", script="id -G", template=claim_template("own"), workingDir="/")
    real.wait("homes", "Succeeded")
    assert real.logs("homes").split() == ["1000", "7000"]
    for name in ("team", "homes"):
        assert f'which would change the group of the files in shared claim "{name}"' in " ".join(real.warnings(name))
    facts = [
        (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) for path in (homes / "private", team / "private", own)
    ]
    assert facts == [(0, 0o600), (0, 0o600), (0, 0o755)]


@pytest.mark.slow
def test_a_mount_that_fails_is_the_reason_and_the_next_attempt_goes_elsewhere(real, disk):
    real.apply("SchedulingPolicy", execution={"imageTimeout": 3})
    path = disk("late", exists=False)
    real.submit("late", template=claim_template("late"))
    (failure,) = wait_for(lambda: real.status("late").get("failedStarts"), "its first start to fail")
    assert (failure["node"], failure["lasting"]) == ("node-1", True)
    assert failure["cause"].startswith("FailedMount: ") and str(path) in failure["cause"]
    assert "FailedMount" in real.run("windlass", "explain", "late").stdout
    path.mkdir()
    assert real.wait("late", "Succeeded")["placement"][0]["node"] != "node-1"
