"""Jobs that someone connects to, on real nodes: JupyterHub's servers and qsub -I."""

import asyncio
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
import urllib3

from tests.support.logins import Plugin
from tests.support.pbs import Login
from tests.support.waiting import wait_for

EXAMPLES = Path(__file__).parents[2] / "examples" / "pbs"
PORT = 8888


def answer(address):
    try:
        return urllib3.request("GET", f"http://{address}:{PORT}/", retries=False, timeout=2).data.decode()
    except urllib3.exceptions.HTTPError:
        return None


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["TorqueSpawner", "PBSSpawner"])
def test_batchspawner_reaches_its_server_and_stops_it(real, monkeypatch, kind):
    import batchspawner
    from jupyterhub import orm
    from jupyterhub.objects import Hub
    from jupyterhub.user import User
    from traitlets.config import PyFileConfigLoader

    home = real.sandbox.shared / kind
    home.mkdir()
    home.chmod(0o777)
    (home / "index.html").write_text(kind)
    ann = Login(real, "ann", home)
    monkeypatch.chdir(home)
    monkeypatch.setenv("KUBECONFIG", str(ann.kubeconfig))
    config = PyFileConfigLoader(str(EXAMPLES / "jupyterhub_config.py")).load_config()
    # The test has no Unix account to change to, and its image has a web server but no Jupyter.
    prefix = f"PATH={Path(sys.executable).parent} KUBECONFIG={ann.kubeconfig}"
    config.BatchSpawnerBase.update(exec_prefix=prefix, batchspawner_singleuser_cmd="exec")
    config.Spawner.update(cmd=["httpd", "-f", "-p", str(PORT), "-h", str(home)], env_keep=[])

    async def session():
        db = orm.new_session_factory()()
        db.add(record := orm.User(name="ann"))
        db.commit()
        settings = {"db": db, "hub": Hub(), "config": config, "spawner_class": getattr(batchspawner, kind)}
        spawner = User(record, settings).spawner
        spawner.req_homedir, spawner.mock_port = str(home), PORT
        address, _ = await asyncio.wait_for(spawner.start(), 60)
        job = spawner.job_id
        assert wait_for(lambda: answer(address), "the job's server", 20) == kind
        assert await spawner.poll() is None
        await spawner.stop()
        assert await spawner.poll() == 1
        return job

    ann.wait(asyncio.run(session()), "Cancelled")


def test_a_terminal_is_attached_after_the_certificate_has_expired(real, tmp_path):
    plugin = Plugin(real.sandbox, tmp_path, announces=False)
    ann = Login(real, "ann", real.sandbox.shared, plugin.kubeconfig)
    terminal, child = pty.openpty()
    with ann.start("qsub", "-I", "-h", "-x", "exit 7", stdin=child, stdout=child, stderr=subprocess.PIPE) as qsub:
        try:
            job = next(line for line in qsub.stderr if "waiting for job" in line).split()[4]
            plugin.wait_for_expiry()
            real.change(ann.job(job)["metadata"]["name"], hold=False)
            assert qsub.wait(60) == 7, qsub.stderr.read()
        finally:
            qsub.kill()
    os.close(terminal)
    os.close(child)
