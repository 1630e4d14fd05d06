"""What the commands say of a bad kubeconfig, and of a server that is absent or is not Kubernetes."""

import asyncio
import base64
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from windlass.kube import kubeconfig
from windlass.kube.async_client import AsyncClient
from windlass.kube.client import Client
from windlass.kube.errors import ApiError


@pytest.fixture
def connect(tmp_path):
    def connect(server, user=None, **cluster):
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server, **cluster}}],
            "users": [{"name": "u", "user": user or {}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        return Client.connect(str(tmp_path / "config"))

    return connect


@pytest.fixture
def absent():
    """An address that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


class WebServer(BaseHTTPRequestHandler):
    """It answers GET with HTML or empty JSON, hangs up on POST, and refuses to be a proxy."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Warning", '299 - "a\x1b[2J"')
        self.end_headers()
        self.wfile.write(b"{}" if self.path.startswith("/json") else b"<html>\n")

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))

    def do_CONNECT(self):
        self.server.login = self.headers["Proxy-Authorization"]
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with HTTPServer(("127.0.0.1", 0), WebServer) as server:
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_server_without_a_scheme_is_reached_over_tls(connect, absent):
    with pytest.raises(ApiError, match=f"cannot reach https://{absent}: .*Connection refused"):
        connect(absent, {"token": "ends with a line break\n"}).create("/", {})


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ({"token": "top\nsecret"}, "line break in what is sent as Authorization$"),
        ({"as": "ann", "as-groups": "chem"}, '"as-groups" in the kubeconfig must be a list'),
        ({"as": "ann", "as-user-extra": {"host": "login1"}}, '"host" in the kubeconfig must be a list'),
        ({"as": "ann", "as-user-extra": ["login1"]}, "not laid out"),
        ({"exec": {"command": "true", "env": [{"name": "A"}]}}, "not laid out"),
        ({"client-certificate-data": 5}, "not laid out"),
        ({"tokenFile": "missing"}, "cannot use the kubeconfig: .*missing"),
    ],
)
def test_a_bad_user_entry_is_named(connect, absent, user, cause):
    with pytest.raises(ApiError, match=cause):
        connect(absent, user).get("/")


@pytest.mark.parametrize(("method", "path"), [("list", "/json"), ("list", "/html"), ("watch", "/html")])
def test_another_kind_of_server_is_named(connect, web, capsys, method, path):
    with pytest.raises(ApiError, match="does not answer as a Kubernetes API server"):
        list(getattr(connect(f"http://{web.address}"), method)(path))
    assert capsys.readouterr().err == "warning: a\\x1b[2J\n"


def test_a_write_without_an_answer_may_have_happened(connect, web):
    with pytest.raises(ApiError, match="may have been carried out"):
        connect(f"http://{web.address}").create("/", {})


def test_a_proxy_gets_its_login(connect, web, absent):
    with pytest.raises(ApiError, match="403") as error:
        connect(absent, **{"proxy-url": f"ann:p%40ss@{web.address}"}).get("/")
    assert web.login == f"Basic {base64.b64encode(b'ann:p@ss').decode()}"
    assert "p%40ss" not in str(error.value)


def test_a_proxy_gets_the_operators_login(connect, web, absent, tmp_path):
    async def run(path):
        async with AsyncClient.connect(path, None) as api:
            await api.get("/")

    connect(absent, **{"proxy-url": f"ann:p%40ss@{web.address}"})
    with pytest.raises(ApiError, match="403") as error:
        asyncio.run(run(str(tmp_path / "config")))
    assert web.login == f"Basic {base64.b64encode(b'ann:p@ss').decode()}"
    assert "p%40ss" not in str(error.value)


@pytest.mark.parametrize(
    ("server", "no_proxy", "is_proxied"),
    [
        ("api.example.org:6443", "", True),
        ("api.example.org:6443", "other.org, .example.org", False),
        ("api.example.org:6443", "api.example.org:6443", False),
        ("api.example.org", "10.0.0.0/8", True),
        ("10.1.2.3:6443", "example.org, 10.0.0.0/8", False),
        ("10.1.2.3:6443", "10.2.0.0/16", True),
        ("[fd00::1]:6443", "10.0.0.0/8,fd00::/8", False),
        ("10.1.2.3", "*", False),
        ("127.0.0.1:6443", "", False),
    ],
)
def test_no_proxy_exempts_a_server_by_name_or_network(monkeypatch, server, no_proxy, is_proxied):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    proxy = kubeconfig.Config({"server": server}, {}).proxy()
    assert proxy == (("http://proxy.test:3128", None) if is_proxied else None)


def test_a_token_file_is_read_once_a_minute(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("first")
    config = kubeconfig.Config({"server": "api.test"}, {"tokenFile": str(tmp_path / "token")})
    assert config.credential().token == "first"
    (tmp_path / "token").write_text("second")
    assert config.credential().token == "first"
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert (config.unexpired_credential(), config.credential().token) == (None, "second")


def test_in_a_pod_the_operator_prefers_its_service_account(connect, tmp_path, monkeypatch):
    connect("home.test")
    (tmp_path / ".kube").symlink_to(tmp_path)
    (tmp_path / "namespace").write_text("system")
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "pod.test")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    assert kubeconfig.load().server == "https://home.test"
    assert kubeconfig.load(prefer_pod=True).server == "https://pod.test:443"
