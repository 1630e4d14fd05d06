"""Upgrades that change the values."""

import json
import re
import socket
from urllib.parse import urlsplit

import pytest

from tests.e2e.helm.common import QUEUES, assert_each_ran_once, names, submit_counted, until
from tests.support import operator_image
from tests.support.release import CORE, render
from tests.support.web import account
from tests.support.windlass import manifest
from windlass.sandbox.images import BUSYBOX

# It only passes connections on, as a proxy does once it has added a token.
RELAY = {
    "name": "proxy",
    "image": operator_image.IMAGE,
    "command": ["busybox", "nc", "-ll", "-p", "4180", "-e", "busybox", "nc", "127.0.0.1", "8080"],
}


def test_an_upgrade_leaves_jobs_the_certificate_and_an_imported_policy_alone(site, values):
    imported = {"groups": {"ce": {"priority": 5}}, "defaults": {"image": BUSYBOX}}
    declared = site.get("SchedulingPolicy")["spec"]
    site.sandbox.kubectl("apply", "-f-", input=json.dumps(manifest("SchedulingPolicy", "default", **imported)))
    assert site.get("SchedulingPolicy")["spec"] == declared | imported
    submit_counted(site, "through", until("upgraded"), resources={"nodes": 2})
    submit_counted(site, "after", resources={"cpus": 6})
    site.wait("through", "Running")
    old_pods, certificate = site.replicas().keys(), site.admin.get(f"{CORE}/secrets/windlass-tls")["data"]
    # As if an earlier release had had other names.
    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/queues.windlass.dev"
    earlier = render()["CustomResourceDefinition/queues.windlass.dev"]
    earlier["spec"]["names"]["shortNames"] = ["old"]
    earlier["metadata"]["annotations"] = site.admin.get(crd)["metadata"]["annotations"]
    # Helm 3 does not apply on the server, so its fields have another manager under the same name.
    as_helm = ("--server-side", "--field-manager=helm", "--force-conflicts")
    site.sandbox.kubectl("apply", *as_helm, "-f-", input=json.dumps(earlier))

    queues = values["queues"] | {"late": {"nodePools": ["missing"]}}
    ingress = {"enabled": True, "host": "hpc.example.org", "tlsSecret": "hpc"}
    web = {"enabled": True, "basePath": "/windlass", "proxy": {"containers": [RELAY]}, "ingress": ingress}
    output = site.helm("upgrade", "--wait", values=values | {"workers": 16, "queues": queues, "web": web})

    site.wait_for_replicas(2)
    assert old_pods.isdisjoint(site.replicas())
    assert site.admin.get(f"{CORE}/secrets/windlass-tls")["data"] == certificate
    assert site.admin.get(crd)["spec"]["names"]["shortNames"] == ["wq"]
    assert site.get("SchedulingPolicy")["spec"] == values["policy"] | imported
    assert re.search(r"warning: Queue/late: .*missing", output)
    assert "The web view is at https://hpc.example.org/windlass/" in output
    assert site.status("through")["phase"] == "Running"
    (site.sandbox.shared / "upgraded").touch()
    assert_each_ran_once(site, ["through", "after"])


def test_with_a_proxy_in_its_pod_the_web_view_is_reached_only_through_that(site):
    web = site.web("/windlass")

    page = web.as_viewer(account(site, "browser")[1]).wait("jobs", "through")

    assert 'href="/windlass/static/' in page.html
    assert (urlsplit(web.address).port, web.get("jobs").status) == (4180, 401)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((urlsplit(web.address).hostname, 8080), timeout=10)


def test_values_that_admission_refuses_fail_the_upgrade_and_change_nothing(site, values):
    bad = {"workers": 16, "nodePools": {"all": {"dedicated": True}}, "queues": {"fine": {}}}

    output = site.helm("upgrade", values=values | bad, succeeds=False)

    assert "NodePool/all: spec.dedicated would leave no node for system pods" in output
    assert "fine" not in names(site, QUEUES)
