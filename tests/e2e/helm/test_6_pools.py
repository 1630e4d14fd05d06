"""Elastic and dedicated pools, with the rights and the admission policy that the chart gives."""

from tests.e2e.helm.common import TOLERATES_ALL, objection, pod, submit_counted, tainted
from tests.support.release import CORE
from tests.support.waiting import wait_for
from tests.support.windlass import PODS, refusal
from windlass.api.elastic import PLACEHOLDER_LABEL
from windlass.api.nodepool import DEDICATED_TAINT, NodePool


def test_it_may_ask_for_nodes_and_its_placeholders_run_on_a_real_kubelet(site):
    site.sandbox.kubectl("label", "node", "node-3", "pool=cloud")
    elastic = {"maxNodes": 2, "node": {"cpus": 2, "memory": "1Gi"}}
    site.apply("NodePool", "cloud", nodeSelector={"matchLabels": {"pool": "cloud"}}, elastic=elastic)
    site.apply("Queue", "cloud", nodePools=["cloud"])
    site.submit("grows", queue="cloud", resources={"nodes": 2, "ppn": 2})

    def placeholders():
        pods = site.admin.list(f"{CORE}/pods", labelSelector=PLACEHOLDER_LABEL)
        return {(pod["spec"].get("nodeName"), pod["status"]["phase"], pod["spec"]["priority"]) for pod in pods}

    site.wait("grows", "Queued", "Provisioning")
    wait_for(lambda: placeholders() == {("node-3", "Running", -5), (None, "Pending", -5)}, "one to keep, one to ask")
    site.sandbox.kubectl("label", "node", "node-2", "pool=cloud")  # As if an autoscaler had added it.
    assert site.wait("grows", "Succeeded", timeout=120)["attempt"] == 1
    assert not placeholders()
    site.admin.delete("/apis/windlass.dev/v1/queues/cloud")
    site.admin.delete(NodePool.path("cloud"))
    site.sandbox.kubectl("label", "node", "node-2", "node-3", "pool-")


def test_dedicated_nodes_take_only_jobs_daemon_sets_and_mirror_pods(site):
    assert objection(site, tolerations=TOLERATES_ALL, nodeName="node-3") == ""
    early = site.admin.create(PODS, pod("early", tolerations=TOLERATES_ALL, schedulerName="none"))
    site.admin.create(PODS, pod("late", schedulerName="none"))

    site.apply("NodePool", "own", nodeNames=["node-3"], dedicated=True)
    site.apply("Queue", "own", nodePools=["own"])

    wait_for(lambda: tainted(site) == ["node-3"], "the taint")
    wait_for(lambda: 'node "node-3" is in a dedicated' in objection(site, nodeName="node-3"), "the policy to act")
    for tolerations in (TOLERATES_ALL, [{"key": DEDICATED_TAINT, "value": "true", "effect": "NoSchedule"}]):
        assert "tolerates the taint" in objection(site, tolerations=tolerations)
    more = {"spec": {"tolerations": [*site.admin.get(f"{PODS}/late")["spec"]["tolerations"], *TOLERATES_ALL]}}
    assert "tolerates the taint" in refusal(lambda: site.admin.patch(f"{PODS}/late", more))
    site.admin.patch(f"{PODS}/{early['metadata']['name']}", {"metadata": {"labels": {"still": "editable"}}})
    assert objection(site, nodeName="node-1", tolerations=[{"operator": "Exists", "effect": "NoExecute"}]) == ""
    assert objection(site, "/api/v1/namespaces/kube-system/pods", tolerations=TOLERATES_ALL) == ""

    mirror = pod("mirror", nodeName="node-3")
    node = {"apiVersion": "v1", "kind": "Node", "name": "node-3", "controller": True}
    node["uid"] = site.admin.get("/api/v1/nodes/node-3")["metadata"]["uid"]
    mirror["metadata"] |= {"annotations": {"kubernetes.io/config.mirror": "x"}, "ownerReferences": [node]}
    site.user("system:node:node-3", ["system:nodes"]).create(PODS, mirror, dryRun="All")
    assert "dedicated" in refusal(lambda: site.admin.create(PODS, mirror, dryRun="All"))

    agents, selector = "/apis/apps/v1/namespaces/default/daemonsets", {"app": "agent"}
    spec = pod(tolerations=TOLERATES_ALL, nodeSelector={"kubernetes.io/hostname": "node-3"}, restartPolicy="Always")
    template = {"metadata": {"labels": selector}, "spec": spec["spec"]}
    site.admin.create(
        agents, {"metadata": {"name": "agent"}, "spec": {"selector": {"matchLabels": selector}, "template": template}}
    )
    submit_counted(site, "owner", queue="own")
    wait_for(lambda: list(site.admin.list(PODS, labelSelector="app=agent")), "the DaemonSet's pod")
    site.admin.delete(f"{agents}/agent")
    assert site.wait("owner", "Succeeded")["placement"][0]["node"] == "node-3"
