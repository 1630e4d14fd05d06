"""The install, and what its roles let users, viewers and a login host do."""

import json
import re
from urllib.parse import urljoin

import pytest
import yaml

from tests.e2e.helm.common import QUEUES, names, pod
from tests.support import operator_image
from tests.support.release import CHART, NAMESPACE
from tests.support.web import account
from tests.support.windlass import PODS, manifest, refusal
from windlass.api.job import Job
from windlass.kube.client import Client


def in_leader(site, script):
    return site.sandbox.kubectl("exec", "-n", NAMESPACE, site.leader(), "--", "sh", "-c", script).splitlines()


@pytest.mark.timeout(1200)  # It builds the image, on a machine that may be busy.
def test_one_command_installs_it_with_its_queues_pools_and_policy(site, values):
    output = site.helm("install", "--wait", values=values)

    assert "applied Queue/batch" in output
    assert "History is off, because the cluster has no default storage class" in output
    assert names(site, QUEUES) == {"batch", "physics"}  # No open default queue beside the site's own.
    assert site.get("SchedulingPolicy")["spec"] == values["policy"] | {"defaults": {"image": operator_image.IMAGE}}
    replicas = site.replicas()
    assert sorted(pod["spec"]["nodeName"] for pod in replicas.values()) == ["node-1", "node-2"]
    assert {"time", "level", "logger", "message"} <= site.log(site.leader())[0].keys()
    probe = "id -u; touch /tmp/x 2>&1; python -c 'import rattler' 2>&1 | tail -1"
    assert in_leader(site, probe) == [
        "65532",
        "touch: cannot touch '/tmp/x': Read-only file system",
        "ModuleNotFoundError: No module named 'rattler'",
    ]
    probe = 'for m in windlass.sandbox kubernetes requests; do python -c "import $m" 2>&1 | tail -1; done'
    assert in_leader(site, probe) == [
        f"ModuleNotFoundError: No module named '{name}'" for name in ("windlass.sandbox", "kubernetes", "requests")
    ]
    probe = 'python -c \'from windlass.state.devices.cel import Selector; Selector("true"); print("compiled")\''
    assert in_leader(site, probe) == ["compiled"]
    assert in_leader(site, "windlass --help")[0].startswith("Usage: windlass")
    complaint, code = in_leader(site, "windlass sandbox up 2>&1; echo $?")
    assert (complaint.partition(".")[0], code) == ("error: the operator's image does not include the sandbox", "2")
    assert "windlass-configure" not in names(site, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings")


def test_a_user_with_only_the_submitter_role_runs_a_job_on_two_nodes(site):
    site.sandbox.kubectl("create", "rolebinding", "ann", "--clusterrole=windlass-submitter", "--user=ann")
    ann = site.user("ann")

    site.submit("wide", by=ann, resources={"nodes": 2}, script="pbsdsh sh -c 'echo on $WINDLASS_NODE'")

    placement = site.wait("wide", "Succeeded", timeout=120)["placement"]
    log = b"".join(ann.stream(f"{PODS}/{site.pods('wide')[0]['metadata']['name']}/log")).decode()
    assert len(placement) == 2
    assert sorted(log.splitlines()) == sorted(f"on {share['node']}" for share in placement)
    assert "forbidden" in refusal(lambda: ann.create(PODS, pod()))
    assert "forbidden" in refusal(lambda: ann.patch(f"{Job.path('wide', 'default')}/status", {"status": {"id": 9}}))
    assert "forbidden" in refusal(lambda: ann.get(QUEUES))


def test_the_web_view_shows_a_token_its_own_namespace_and_no_other(site):
    site.sandbox.kubectl("create", "namespace", "other")
    site.submit("private", namespace="other", hold=True)
    web = site.web()
    submitter, viewer = (web.as_viewer(account(site, *who)[1]) for who in (["browser"], ["all", "windlass-viewer"]))

    viewer.wait("jobs", "wide", "private")
    page = submitter.wait("jobs", "wide")

    assert "private" not in page.html
    assert submitter.get("jobs/other/private").status in (403, 404)
    assert [each.get("jobs").status for each in (web, web.as_viewer("made-up"))] == [401, 401]
    files = re.findall(r'(?:href|src)="([^"]*/static/[^"]*)"', page.html)
    assert {web.request("GET", urljoin(web.address, file)).status for file in files} == {200}
    # Its account was refused nothing that it asked for.
    assert site.sandbox.kubectl("logs", "-n", NAMESPACE, "deployment/windlass-web").count("\n") == 1
    site.admin.delete(Job.path("private", "other"))


def test_a_login_node_set_up_as_the_manual_says_submits_for_its_users(site):
    manual = (CHART.parents[1] / "docs/credentials.md").read_text()
    rights, entry = (
        next(block for block in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL) if word in block)
        for word in ("impersonate", "as-user-extra")
    )
    site.sandbox.kubectl("apply", "-f-", input=rights)
    path = site.sandbox.user_kubeconfig("login1")
    config = yaml.safe_load(path.read_text())
    user = config["users"][0]["user"]
    user |= {key: value for key, value in yaml.safe_load(entry)["users"][0]["user"].items() if key.startswith("as")}

    def submit():
        path.write_text(json.dumps(config))
        return Client.connect(str(path)).create(Job.path(namespace="default"), manifest("Job", "x"), dryRun="All")

    submitter = submit()["spec"]["submitter"]
    assert (submitter["user"], submitter["host"]) == ("ann", "login1.example.org")
    user["as-user-extra"]["windlass.dev/submit-host"] = ["login2.example.org"]
    assert "cannot impersonate" in refusal(submit)
