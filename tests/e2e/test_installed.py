"""The package as users get it, outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.windlass import manifest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="real nodes need root")


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_built_wheel_runs_a_multi_node_job(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", *tmp_path.glob("*.whl"))
    windlass, sandbox = tmp_path / "venv/bin/windlass", tmp_path / "sandbox"
    options = {"cwd": tmp_path, "env": os.environ | {"KUBECONFIG": str(sandbox / "kubeconfig")}}
    job = json.dumps(manifest("Job", "a", resources={"nodes": 2}, script="echo $PBS_NP"))
    run(windlass, "sandbox", "up", "--dir", sandbox, "--nodes", "2", **options)
    try:
        run(sandbox / "bin/kubectl", "apply", "-f-", input=job, **options)
        run(sandbox / "bin/kubectl", "wait", "--for=condition=Succeeded", "wjob/a", "--timeout=90s", **options)
        assert run(windlass, "logs", "a", **options) == "2\n"
    finally:
        run(windlass, "sandbox", "down", "--dir", sandbox, **options)
