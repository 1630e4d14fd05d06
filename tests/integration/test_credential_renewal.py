"""A command outlives its credential, as kubectl does."""

import base64
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.logins import Plugin, kubeconfig_with
from tests.support.pbs import Login
from windlass.kube.client import Client
from windlass.kube.errors import ApiError


def who(client):
    return client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})["status"]["userInfo"]["username"]


@pytest.fixture
def token(simulated_sandbox):
    return simulated_sandbox.kubectl("create", "token", "default").strip()


@pytest.mark.parametrize("announces", [True, False])
def test_a_plugin_is_run_once_more_when_its_certificate_has_expired(simulated_sandbox, tmp_path, announces):
    plugin = Plugin(simulated_sandbox, tmp_path, seconds=4, announces=announces)
    client = Client.connect(plugin.kubeconfig)
    assert (who(client), who(client), plugin.runs) == ("ann", "ann", 1)
    plugin.wait_for_expiry()
    with ThreadPoolExecutor(8) as pool:
        assert (set(pool.map(who, [client] * 8)), plugin.runs) == ({"ann"}, 2)


def test_a_plugin_is_run_again_when_its_token_is_rejected(simulated_sandbox, tmp_path, token):
    plugin = Plugin(simulated_sandbox, tmp_path)
    (tmp_path / "token").write_text("revoked")
    client = Client.connect(plugin.kubeconfig)
    with pytest.raises(ApiError, match="does not accept your credentials"):
        who(client)
    assert plugin.runs == 2
    (tmp_path / "token").write_text(token)
    assert (who(client), plugin.runs) == ("system:serviceaccount:default:default", 3)


def test_a_token_file_is_followed_through_its_replacement(simulated_sandbox, tmp_path, token):
    file = tmp_path / "token"
    file.write_text("old")
    client = Client.connect(kubeconfig_with(simulated_sandbox, tmp_path, {"tokenFile": "token"}))
    for step in (lambda: file.write_text(token), lambda: file.write_text(""), file.unlink):
        step()
        assert who(client) == "system:serviceaccount:default:default"


def test_certificate_files_are_read_again_when_the_old_ones_are_rejected(simulated_sandbox, tmp_path):
    def write(certificate, key):
        (tmp_path / "tls.crt").write_bytes(base64.b64decode(certificate))
        (tmp_path / "tls.key").write_bytes(base64.b64decode(key))

    expired = Client.connect(Plugin(simulated_sandbox, tmp_path, seconds=-5).kubeconfig).config.credential().certificate
    write(*[base64.b64encode(expired.encode())] * 2)
    files = {"client-certificate": "tls.crt", "client-key": "tls.key"}
    client = Client.connect(kubeconfig_with(simulated_sandbox, tmp_path, files))
    user = yaml.safe_load(simulated_sandbox.user_kubeconfig("bob").read_text())["users"][0]["user"]
    write(user["client-certificate-data"], user["client-key-data"])
    assert who(client) == "bob"


def test_a_blocking_qsub_cancels_its_job_after_its_certificate_has_expired(simulated, tmp_path):
    plugin = Plugin(simulated.sandbox, tmp_path)
    ann = Login(simulated, "ann", simulated.sandbox.shared, plugin.kubeconfig)
    with ann.start("qsub", "-K", "-h", "--", "true", stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as qsub:
        try:
            job = qsub.stdout.readline().strip()
            assert job.endswith(".windlass")
            plugin.wait_for_expiry()
        finally:
            qsub.terminate()
        assert qsub.stdout.read().endswith(f"qsub: job {job} is being deleted\n")
    ann.wait(job, "Cancelled")
