"""What the commands say of a bad kubeconfig, and of a server that is absent or is not Kubernetes."""

import base64
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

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
