"""What the tests of the release share."""

import secrets

from tests.support.windlass import PODS
from windlass.api.nodepool import DEDICATED_TAINT
from windlass.kube.errors import ApiError
from windlass.sandbox.images import BUSYBOX

LEASE_SECONDS = 8
TOLERATES_ALL = [{"operator": "Exists"}]
QUEUES = "/apis/windlass.dev/v1/queues"
LOGIN_NODE = "login.example.org"
# Unix names, with an ending so as not to meet one of this machine's.
UNIX_USER, UNIX_GROUP = (f"{name}{secrets.token_hex(3)}" for name in ("cat", "staff"))


def submit_counted(site, name, then="true", **spec):
    """A job that leaves a line each time it is started."""
    script = f"echo started >> /shared/{name}.starts; {then}"
    site.submit(name, image=BUSYBOX, script=script, **{"walltime": "10m"} | spec)


def until(gate):
    return f"until [ -e /shared/{gate} ]; do sleep 0.3; done"


def assert_each_ran_once(site, jobs):
    statuses = [site.wait(name, "Succeeded", timeout=150) for name in jobs]
    assert [(site.sandbox.shared / f"{name}.starts").read_text() for name in jobs] == ["started\n"] * len(jobs)
    assert {status["attempt"] for status in statuses} == {1}
    ids = [job["status"]["id"] for job in site.jobs().values() if "id" in job.get("status", {})]
    assert len(set(ids)) == len(ids)


def pod(name="plain", **spec):
    containers = [{"name": "main", "image": BUSYBOX, "command": ["true"]}]
    return {"metadata": {"name": name}, "spec": {"restartPolicy": "Never", "containers": containers, **spec}}


def objection(site, path=PODS, **spec):
    """Why such a pod would be refused, or "" if it would not."""
    try:
        site.admin.create(path, pod("probe", **spec), dryRun="All")
    except ApiError as error:
        return error.message
    return ""


def names(site, path):
    return {item["metadata"]["name"] for item in site.admin.list(path)}


def tainted(site):
    nodes = site.admin.list("/api/v1/nodes")
    return [n["metadata"]["name"] for n in nodes if DEDICATED_TAINT in str(n["spec"].get("taints"))]
