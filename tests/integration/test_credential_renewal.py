"""A command and the operator outlive their credentials, as kubectl does."""

import asyncio
import base64
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.logins import Plugin, kubeconfig_with
from tests.support.pbs import Login
from tests.support.waiting import wait_for
from windlass.kube import kubeconfig
from windlass.kube.async_client import AsyncClient
from windlass.kube.client import Client
from windlass.kube.errors import ApiError

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def who(client):
    return client.create(REVIEWS, {})["status"]["userInfo"]["username"]


async def async_who(api):
    return (await api.create(REVIEWS, {}))["status"]["userInfo"]["username"]


def as_operator(config, steps):
    async def run():
        async with AsyncClient.connect(config, None) as api:
            return await steps(api)

    return asyncio.run(run())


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


def test_a_token_file_is_followed_through_its_replacement(simulated_sandbox, tmp_path, token, monkeypatch):
    monkeypatch.setattr(kubeconfig, "_TOKEN_FILE_SECONDS", 0)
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


@pytest.mark.parametrize("announces", [True, False])
def test_the_operator_runs_a_plugin_once_more_for_an_expired_certificate(simulated_sandbox, tmp_path, announces):
    plugin = Plugin(simulated_sandbox, tmp_path, seconds=4, announces=announces)

    async def steps(api):
        assert (await async_who(api), plugin.runs) == ("ann", 1)
        await asyncio.to_thread(plugin.wait_for_expiry)
        return set(await asyncio.gather(*(async_who(api) for _ in range(8))))

    assert (as_operator(plugin.kubeconfig, steps), plugin.runs) == ({"ann"}, 2)


def test_the_event_loop_runs_on_while_a_plugin_waits(simulated_sandbox, tmp_path, token):
    script = f"""cd {tmp_path}; token=revoked
    if [ -e first ]; then touch waiting; until [ -e go ]; do sleep 0.05; done; token={token}; fi
    touch first; echo '{{"status": {{"token": "'$token'"}}}}'"""
    plugin = {"command": "timeout", "args": ["20", "sh", "-c", script]}

    async def steps(api):
        request = asyncio.create_task(async_who(api))
        await asyncio.to_thread(wait_for, (tmp_path / "waiting").exists, "the plugin")
        (tmp_path / "go").touch()
        return await request

    config = kubeconfig_with(simulated_sandbox, tmp_path, {"exec": plugin})
    assert as_operator(config, steps) == "system:serviceaccount:default:default"


def test_the_operator_reads_a_token_file_again_after_a_401(simulated_sandbox, tmp_path, token):
    (tmp_path / "token").write_text("revoked")

    async def steps(api):
        (tmp_path / "token").write_text(token)
        return await async_who(api)

    config = kubeconfig_with(simulated_sandbox, tmp_path, {"tokenFile": "token"})
    assert as_operator(config, steps) == "system:serviceaccount:default:default"


def test_both_clients_impersonate(simulated_sandbox, tmp_path):
    admin = yaml.safe_load(simulated_sandbox.kubeconfig.read_text())["users"][0]["user"]
    config = kubeconfig_with(simulated_sandbox, tmp_path, admin | {"as": "zoë", "as-groups": ["a", "b"]})
    expected = {"username": "zoë", "groups": ["a", "b", "system:authenticated"]}
    assert as_operator(config, lambda api: api.create(REVIEWS, {}))["status"]["userInfo"] == expected
    assert Client.connect(config).create(REVIEWS, {})["status"]["userInfo"] == expected


def test_the_operator_checks_the_certificate_against_tls_server_name(simulated_sandbox, tmp_path):
    def named(name):
        config = yaml.safe_load(simulated_sandbox.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["tls-server-name"] = name
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return str(tmp_path / "config")

    assert as_operator(named("kubernetes.default"), async_who) == "admin"
    with pytest.raises(ApiError, match="Hostname mismatch"):
        as_operator(named("other.test"), async_who)
