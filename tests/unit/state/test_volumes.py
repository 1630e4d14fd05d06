"""On which nodes a claim can be had, whether an fsGroup would change it, and where a job goes after a failure."""

import pytest

from tests.support.builders import Cluster, accept, job, node, nodes, site
from windlass.api.job_status import FailedStart
from windlass.policy.refusal import Refusal
from windlass.scheduler.jobs import Waiting
from windlass.state import usable_nodes
from windlass.state.volumes import CLAIMS, CLASSES, DRIVERS, VOLUMES, Volumes

ZONE, KEY = "topology.kubernetes.io/zone", ("lab", "data")
NODES = [node("a1", labels={ZONE: "a", "size": "1"}), node("b1", labels={ZONE: "b", "size": "9"}), node("nowhere")]
CSI = {"csi": {"driver": "disk"}}


def reach(*terms):
    def expression(key, operator, *values):
        return {"key": key, "operator": operator, "values": list(values)}

    listed = [{"matchExpressions": [expression(*each) for each in term]} for term in terms]
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": listed}}}


def volume(name="pv", labels=None, size="1Gi", **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, **spec}
    return VOLUMES, {"metadata": {"name": name, "labels": labels or {}}, "spec": spec}


def claim(annotations=None, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, **spec}
    return CLAIMS, {"metadata": {"namespace": "lab", "name": "data", "annotations": annotations or {}}, "spec": spec}


def storage_class(provisioner="disk", mode="WaitForFirstConsumer", **fields):
    return CLASSES, {"metadata": {"name": "fast"}, "provisioner": provisioner, "volumeBindingMode": mode, **fields}


def known(*objects):
    volumes = Volumes()
    for number, (plural, body) in enumerate(objects):
        volumes.put(plural, body | {"metadata": body["metadata"] | {"uid": str(number)}})
    return volumes


BOUND, FAST = claim(volumeName="pv"), {"storageClassName": "fast"}
STATIC = storage_class("kubernetes.io/no-provisioner")
IN_A, IN_B = reach([(ZONE, "In", "a")]), reach([(ZONE, "In", "b")])
ONLY_B = {"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]}


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([BOUND, volume()], "a1 b1 nowhere"),
        ([BOUND, volume(**IN_B)], "b1"),
        ([BOUND, volume(**reach([(ZONE, "NotIn", "b")]))], "a1 nowhere"),
        ([BOUND, volume(**reach([(ZONE, "Exists"), ("size", "Gt", "5")], [(ZONE, "DoesNotExist")]))], "b1 nowhere"),
        ([BOUND, volume(labels={"failure-domain.beta.kubernetes.io/zone": "b__c"})], "b1 nowhere"),
        ([claim(**FAST), storage_class()], "a1 b1 nowhere"),
        ([claim(**FAST), storage_class(**ONLY_B)], "b1"),
        ([claim({"volume.kubernetes.io/selected-node": "a1"}, **FAST), storage_class()], "a1"),
        ([claim(**FAST), STATIC, volume(**FAST, **IN_B), volume("small", size="1Mi", **FAST, **IN_A)], "b1"),
        (
            [claim(**FAST), STATIC, volume(**FAST, claimRef={})],
            'StorageClass "fast" has no free volume for claim "data"',
        ),
        ([claim(**FAST), storage_class(mode="Immediate")], 'claim "data" is not bound to a volume yet: see its events'),
        ([BOUND], 'volume "pv" of claim "data" does not exist'),
    ],
)
def test_the_nodes_that_can_have_a_claim(objects, expected):
    try:
        restrictions = list(known(*objects).restrictions(KEY))
        found = " ".join(each.name for each in NODES if all(r.allows(each) for r in restrictions))
    except Refusal as refusal:
        found = refusal.message
    assert found == expected


@pytest.mark.parametrize(
    ("spec", "policy", "keeps"),
    [
        ({"nfs": {}}, None, True),
        ({"local": {}}, None, False),
        (CSI, None, False),
        (CSI | {"accessModes": ["ReadWriteMany"]}, None, True),
        (CSI | {"accessModes": ["ReadWriteMany"]}, "File", False),
        (CSI, "None", True),
    ],
)
def test_which_volumes_an_fs_group_leaves_alone(spec, policy, keeps):
    driver = [(DRIVERS, {"metadata": {"name": "disk"}, "spec": {"fsGroupPolicy": policy}})] if policy else []
    assert known(BOUND, volume(**spec), *driver).keeps_owner(KEY) == keeps


def test_the_late_deletion_of_a_claim_spares_its_successor():
    volumes = known(claim(volumeName="old"), BOUND)
    volumes.remove(CLAIMS, "0")
    assert volumes.claims[KEY].volume == "pv"


@pytest.mark.parametrize(
    ("failures", "busy", "now", "expected"),
    [
        ({"n1": False}, [], 10, "n2:8"),
        ({"n1": False}, ["n2", "n3"], 10, "n1:8"),
        ({"n1": True}, ["n2", "n3"], 10, "Resources@10000"),
        ({"n1": True}, ["n2", "n3"], 3600, "n1:8"),
        ({"n2": True, "n3": True, "n1": True}, [], 10, "n2:8"),
    ],
)
def test_a_node_that_failed_is_tried_last_or_not_while_others_will_do(failures, busy, now, expected):
    cluster = Cluster(site(nodes(3)))
    cluster.running(**{name: job(chunks=[{"host": name, "ppn": 8}], walltime=10_000) for name in busy})
    starts = tuple(FailedStart(node=name, time=0.0, lasting=lasting) for name, lasting in failures.items())
    demand = usable_nodes.away_from_failures(accept(cluster.state.site, job(ppn=8)).demand, starts, cluster.state, now)
    cluster.state.enqueue(Waiting(0, 9, "again"), demand)
    assert cluster.cycle(now) == {"again": expected}
