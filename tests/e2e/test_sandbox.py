"""The sandbox is a working cluster, keeps to itself, and leaves the machine as it found it."""

import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.waiting import wait_for
from windlass.sandbox import cluster

WINDLASS_SANDBOX = [sys.executable, "-c", "from windlass.cli.sandbox import app; app()"]


def pod(name, node, script="", env=None, **spec):
    container = {
        "name": "main",
        "image": "localhost/busybox:1",
        "command": ["sh", "-c", script],
        "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
        "volumeMounts": [{"name": volume["name"], "mountPath": "/shared"} for volume in spec.get("volumes", [])],
    }
    defaults = {"nodeName": node, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {**defaults, "containers": [container], **spec},
    }


def create(sandbox, namespace, *items):
    sandbox.kubectl(
        "create", "-n", namespace, "-f-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    )


def status_in(phase, sandbox, namespace, name):
    def reached():
        status = json.loads(sandbox.kubectl("get", "pod", name, "-n", namespace, "-ojson"))["status"]
        return status if status["phase"] == phase else None

    return wait_for(reached, f"pod {name} to be {phase}")


def new_namespace(sandbox, name):
    sandbox.kubectl("create", "namespace", name)
    sandbox.kubectl("wait", "--for=create", "serviceaccount/default", "-n", name)
    return name


@pytest.fixture
def real_namespace(real_sandbox):
    yield new_namespace(real_sandbox, "sandbox-test")
    real_sandbox.kubectl("delete", "namespace", "sandbox-test", "--wait=false")


@pytest.fixture
def simulated_namespace(simulated_sandbox):
    yield new_namespace(simulated_sandbox, "sandbox-test")
    simulated_sandbox.kubectl("delete", "nodes", "--selector=test=sandbox")
    simulated_sandbox.kubectl("delete", "namespace", "sandbox-test", "--wait=false")


def process_facts(read):
    """Return `read(/proc/PID)` for every process that is still there when its turn comes."""
    facts = {}
    for path in Path("/proc").glob("[0-9]*"):
        try:
            facts[int(path.name)] = read(path)
        except OSError:
            continue
    return facts


def namespace_of(kind, pid):
    return Path(f"/proc/{pid}/ns/{kind}").readlink()


def listeners(pid):
    """Return the addresses and ports on which a process listens, in whichever network namespace it is."""
    enter = ["nsenter", f"--net=/proc/{pid}/ns/net"] if os.geteuid() == 0 else []
    lines = subprocess.check_output([*enter, "ss", "-Hlntup"], text=True).splitlines()
    return [tuple(line.split()[4].rsplit(":", 1)) for line in lines if f"pid={pid}," in line]


def test_pods_reach_each_other_by_name_and_the_host_and_the_shared_folder(real_sandbox, real_namespace):
    sandbox, port = real_sandbox, real_sandbox.free_port()
    (sandbox.shared / "greeting").write_text("from the host\n")
    serve = [sys.executable, "-m", "http.server", "--bind", sandbox.host_address, "-d", sandbox.shared, str(port)]
    sandbox.start("host-server", serve)
    unprivileged = {
        "volumes": [{"name": "shared", "hostPath": {"path": str(sandbox.shared), "type": "Directory"}}],
        "securityContext": {"runAsUser": 1234, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    fetch = f"""
        until wget -qO /tmp/peer http://server:8080/written 2>/dev/null; do sleep 0.2; done
        cat /tmp/peer
        wget -qO- http://{sandbox.host_address}:{port}/greeting
    """
    service = {"clusterIP": "None", "selector": {"app": "server"}}
    create(
        sandbox,
        real_namespace,
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "server"}, "spec": service},
        pod("server", "node-1", "echo from a pod > /shared/written; httpd -f -p 8080 -h /shared", **unprivileged),
        pod("client", "node-4", fetch, **unprivileged),
    )

    status_in("Succeeded", sandbox, real_namespace, "client")
    sandbox.stop("host-server")

    assert sandbox.kubectl("logs", "client", "-n", real_namespace) == "from a pod\nfrom the host\n"
    assert (sandbox.shared / "written").stat().st_uid == 1234
    server = HTTPConnection(status_in("Running", sandbox, real_namespace, "server")["podIP"], 8080, timeout=10)
    server.request("GET", "/written")
    assert server.getresponse().read() == b"from a pod\n"

    token = sandbox.kubectl(
        "exec", "server", "-n", real_namespace, "--", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token"
    )
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    user = json.loads(sandbox.kubectl("create", "-f-", "-ojson", input=json.dumps(review)))["status"]["user"]
    assert user["extra"]["authentication.kubernetes.io/node-name"] == ["node-1"]


def test_a_real_sandbox_listens_only_on_its_own_addresses(real_sandbox):
    components = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "coredns")
    addresses = {address for name in components for address, _ in listeners(real_sandbox.pid(name))}

    assert addresses == {"127.0.0.1", urlsplit(real_sandbox.api_url).hostname}
    for name in (*components, *real_sandbox.nodes):
        assert namespace_of("net", real_sandbox.pid(name)) != namespace_of("net", os.getpid())


def test_a_simulated_sandbox_listens_only_on_loopback(simulated_sandbox):
    components = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "simulated-kubelet")

    assert {address for name in components for address, _ in listeners(simulated_sandbox.pid(name))} == {"127.0.0.1"}


def test_etcd_refuses_a_client_without_its_own_certificate(simulated_sandbox):
    anonymous, member = ssl._create_unverified_context(), ssl._create_unverified_context()
    issued = simulated_sandbox.serving_certificate("member", ["127.0.0.1"])
    member.load_cert_chain(issued / "tls.crt", issued / "tls.key")
    ports = listeners(simulated_sandbox.pid("etcd"))

    assert len(ports) == 2
    for address, port in ports:
        for context in (anonymous, member):
            connection = HTTPSConnection(address, int(port), context=context, timeout=10)
            with pytest.raises((ssl.SSLError, ConnectionResetError, BrokenPipeError)):
                connection.request("GET", "/version")
                connection.getresponse()


def test_a_user_has_their_name_and_groups_and_no_rights(simulated_sandbox):
    as_ann = f"--kubeconfig={simulated_sandbox.user_kubeconfig('ann', ['ce', 'windlass:host:login1'])}"

    user = json.loads(simulated_sandbox.kubectl(as_ann, "auth", "whoami", "-ojson"))["status"]["userInfo"]

    assert (user["username"], user["groups"]) == ("ann", ["ce", "windlass:host:login1", "system:authenticated"])
    with pytest.raises(cluster.SandboxError, match='User "ann" cannot list resource "secrets"'):
        simulated_sandbox.kubectl(as_ann, "get", "secrets")


def test_simulated_pods_end_as_they_are_told(simulated_sandbox, simulated_namespace):
    sandbox, namespace = simulated_sandbox, simulated_namespace
    forever = {"SIMULATED_SECONDS": "inf"}
    create(
        sandbox,
        namespace,
        cluster.node_manifest("added-later", 1, labels={"test": "sandbox"}),
        pod("fails", "added-later", env={"SIMULATED_SECONDS": "0", "SIMULATED_EXIT_CODE": "3"}),
        pod("overruns", "sim-2", env=forever),
        pod("deleted", "sim-3", env=forever),
    )
    status_in("Running", sandbox, namespace, "overruns")
    status_in("Running", sandbox, namespace, "deleted")

    sandbox.kubectl("patch", "pod", "overruns", "-n", namespace, "-p", '{"spec": {"activeDeadlineSeconds": 1}}')
    sandbox.kubectl("delete", "pod", "deleted", "-n", namespace, "--timeout=30s")

    failed = status_in("Failed", sandbox, namespace, "fails")
    assert failed["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 3
    assert status_in("Failed", sandbox, namespace, "overruns")["reason"] == "DeadlineExceeded"
    assert sandbox.kubectl("get", "pods", "-n", namespace, "-oname").split() == ["pod/fails", "pod/overruns"]


@pytest.mark.slow
def test_a_second_sandbox_runs_beside_the_first_and_down_leaves_nothing(real_sandbox, tmp_path):
    directory = tmp_path / ("a long name, with spaces " * 5).strip()
    directory.mkdir()
    (directory / "notes.txt").write_text("mine")
    up = [*WINDLASS_SANDBOX, "up", "--dir", directory, "--nodes", "1", "--no-operator"]
    down = [*WINDLASS_SANDBOX, "down", "--dir", directory]
    try:
        # Returns only if no process of the sandbox holds the command's output open.
        started = subprocess.run(up, capture_output=True, text=True, timeout=300)
        assert started.returncode == 0, started.stderr
        sandbox = cluster.Sandbox.load(directory)
        volumes = [{"name": "shared", "hostPath": {"path": str(sandbox.shared)}}]
        create(
            sandbox, "default", pod("busy", "node-1", "cat /proc/self/cgroup > /shared/out; sleep 600", volumes=volumes)
        )
        status_in("Running", sandbox, "default", "busy")
        out = sandbox.shared / "out"
        cgroup = wait_for(lambda: out.exists() and out.read_text(), "the pod's output").split("/")[1]
        networks = {namespace_of("net", sandbox.pid(name)) for name in ("etcd", "node-1")}
        inside = process_facts(
            lambda path: (path / "ns/net").readlink() in networks or cgroup in (path / "cgroup").read_text()
        )
        interface = json.loads(subprocess.check_output(["ip", "-j", "route", "get", sandbox.host_address[:-1] + "2"]))
        again = subprocess.run(up, capture_output=True, text=True)
        assert again.returncode == 2 and "already running" in again.stderr
        assert sandbox.host_address != real_sandbox.host_address
        os.kill(sandbox.pid("kube-apiserver"), signal.SIGKILL)  # `down` must not depend on a healthy cluster.
    finally:
        subprocess.run(down, check=True)

    commands = process_facts(lambda path: (path / "cmdline").read_bytes())  # Empty for a zombie.
    assert sum(inside.values()) > 10
    assert [commands[pid] for pid, ours in inside.items() if ours and commands.get(pid)] == []
    assert interface[0]["dev"] not in [name for _, name in socket.if_nameindex()]
    assert [*Path("/sys/fs/cgroup").glob(cgroup), *Path("/sys/fs/cgroup").glob(f"*/{cgroup}")] == []
    assert tmp_path.name not in Path("/proc/self/mountinfo").read_text()
    assert sorted(str(path.relative_to(directory)) for path in directory.rglob("*")) == [
        "notes.txt",
        "shared",
        "shared/out",
    ]
    assert subprocess.run(down).returncode == 0
    assert real_sandbox.kubectl("get", "--raw=/api/v1/nodes/node-1/proxy/healthz") == "ok"


def test_a_failed_start_shows_the_log_and_cleans_up(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr("windlass.sandbox.network.free_port", lambda address: taken.getsockname()[1])
        with pytest.raises(cluster.SandboxError, match=r"(?s)The log of .* ends:.*address already in use"):
            cluster.up(tmp_path, nodes=0, simulated=1, cpus=1, progress=print)

    assert [path.name for path in tmp_path.iterdir()] == ["shared"]
    assert not any(process_facts(lambda path: bytes(tmp_path) in (path / "cmdline").read_bytes()).values())
