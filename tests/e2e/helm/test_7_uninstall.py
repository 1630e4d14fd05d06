"""An outage, an uninstall and a second install."""

import os
import re
import subprocess

from tests.e2e.helm.common import (
    QUEUES,
    TOLERATES_ALL,
    assert_each_ran_once,
    names,
    objection,
    pod,
    submit_counted,
    tainted,
    until,
)
from tests.support.managed import Managed, batch_job, keys
from tests.support.release import NAMESPACE
from tests.support.waiting import wait_for
from tests.support.windlass import PODS, refusal
from windlass.api.job import Job

ADMISSION = "/apis/admissionregistration.k8s.io/v1"


def test_with_both_replicas_down_only_windlass_is_affected(site):
    site.sandbox.kubectl("create", "namespace", "doomed")
    site.submit("kept", namespace="doomed", hold=True)
    site.wait("kept", "Held", namespace="doomed")
    submit_counted(site, "survivor", until("reinstalled"))
    site.wait("survivor", "Running")

    site.sandbox.kubectl("scale", "-n", NAMESPACE, "deployment/windlass", "--replicas=0")
    site.wait_for_replicas(0)

    assert 'failed calling webhook "jobs.windlass.dev"' in refusal(lambda: site.submit("refused"))
    site.admin.delete("/api/v1/namespaces/doomed")
    site.admin.create(PODS, pod())
    wait_for(lambda: site.admin.get(f"{PODS}/plain")["status"]["phase"] == "Succeeded", "an ordinary pod to run")
    wait_for(lambda: "doomed" not in names(site, "/api/v1/namespaces"), "the namespace to go")

    site.sandbox.kubectl("scale", "-n", NAMESPACE, "deployment/windlass", "--replicas=1")
    site.wait_for_replicas(1)


def test_queues_and_jobs_outlive_an_uninstall_and_webhooks_and_taints_do_not(site):
    def stored():
        paths = (QUEUES, "/apis/windlass.dev/v1/nodepools", "/apis/windlass.dev/v1/schedulingpolicies", Job.path())
        return {item["metadata"]["uid"]: item["spec"] for path in paths for item in site.admin.list(path)}

    team = Managed(site)
    site.apply("Queue", "stopped", started=False)
    team.create(batch_job("waits", keys(queue="stopped"), cpu="100m", seconds=0), team.user("ann"))
    assert team.wait("waits", "Queued", "QueueStopped")["spec"]["submitter"]["user"] == "ann"
    before = stored()
    assert tainted(site) == ["node-3"]

    site.helm("uninstall", "--wait")

    team.in_phase("waits", "Succeeded")
    assert tainted(site) == []
    for kind in ("mutating", "validating"):
        assert names(site, f"{ADMISSION}/{kind}webhookconfigurations") == set()
    assert [name for name in names(site, "/apis/rbac.authorization.k8s.io/v1/clusterroles") if "windlass" in name] == []
    wait_for(lambda: objection(site, nodeName="node-3", tolerations=TOLERATES_ALL) == "", "node-3 to take any pod")
    assert stored() == before

    # Without --wait, the hook itself has to wait for the webhook.
    output = site.helm("install")

    assert "warning: Queue/batch is no longer in the values" in output
    assert stored() == before
    (site.sandbox.shared / "reinstalled").touch()
    assert_each_ran_once(site, ["survivor"])
    site.sandbox.kubectl("rollout", "status", "-n", NAMESPACE, "deployment/windlass-history", "--timeout=120s")
    wait_for(lambda: {"wide", "survivor"} <= dict(site.stored_logs()).keys(), "history to go on from where it was")
    team.wait("waits", "Cancelled")
    wait_for(lambda: tainted(site) == ["node-3"], "the taint to come back")
    wait_for(lambda: "dedicated" in objection(site, nodeName="node-3"), "the policy to act again", 20)


def test_the_default_values_and_the_notes_lead_to_a_first_job(site):
    site.sandbox.kubectl("delete", "queues.windlass.dev,nodepools.windlass.dev,schedulingpolicies", "--all")
    wait_for(lambda: objection(site, nodeName="node-3") == "", "node-3 to take any pod", 20)

    notes = site.helm("upgrade", "--wait").partition("NOTES:")[2]

    commands = "\n".join(line for line in notes.splitlines() if line.startswith("  ") or line == "EOF")
    env = os.environ | {"KUBECONFIG": str(site.sandbox.kubeconfig), "PATH": f"{site.sandbox.bin}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", commands], env=env, capture_output=True, text=True, timeout=90, check=False)
    assert re.search(r"hello from job \d+\.windlass\n$", done.stdout), done
    assert site.status("hello")["queue"] == "default"
    for name, replica in site.replicas().items():
        assert replica["status"]["containerStatuses"][0]["restartCount"] == 0
        assert [line for line in site.log(name) if line["level"] == "ERROR"] == []
