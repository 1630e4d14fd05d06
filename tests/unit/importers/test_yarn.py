"""capacity-scheduler.xml."""

import pytest

from tests.support import builders
from tests.support.importing import EXAMPLES, Import, queue, xml
from windlass.policy.access import administers
from windlass.policy.capacity import capacity_of
from windlass.policy.routing import entry_queue
from windlass.policy.site import Site

SUBMIT, ADMINISTER = "acl_submit_applications", "acl_administer_queue"
TREE = {"root.queues": "p", "root.p.queues": "leaf"}
PEOPLE = {"ann": (), "bo": (), "cy": ("bo",), "di": ("ops",)}
EVERYONE = " ".join(PEOPLE)

ACLS = {
    "nothing set is open": ({}, EVERYONE),
    "the first space begins the groups": ({f"root.p.leaf.{SUBMIT}": "ann, bo "}, "ann cy"),
    "users": ({f"root.p.leaf.{SUBMIT}": "ann,bo "}, "ann bo"),
    "a leading space is groups only": ({f"root.p.leaf.{SUBMIT}": " ops"}, "di"),
    "a space is nobody": ({f"root.p.leaf.{SUBMIT}": " "}, ""),
    "grants along the path add up": (
        {f"root.{ADMINISTER}": " ops", f"root.p.{SUBMIT}": "bo", f"root.p.leaf.{SUBMIT}": "ann"},
        "ann bo di",
    ),
    "open ancestors do not void a leaf": (
        {f"root.{SUBMIT}": "*", f"root.p.{ADMINISTER}": "*", f"root.p.leaf.{SUBMIT}": "ann"},
        "ann",
    ),
    "a leaf takes its parent's list": ({f"root.p.{SUBMIT}": "bo"}, "bo"),
    "an open leaf under a closed root": ({f"root.{SUBMIT}": " ", f"root.p.leaf.{SUBMIT}": "*"}, EVERYONE),
    "administrators alone close nothing": ({f"root.p.leaf.{ADMINISTER}": "ann"}, EVERYONE),
    "a star among names is a name": ({f"root.p.leaf.{SUBMIT}": "ann,* *,x"}, "ann"),
}


@pytest.mark.parametrize(("properties", "admitted"), ACLS.values(), ids=ACLS)
def test_who_reaches_a_leaf(properties, admitted):
    done = Import(yarn=xml(TREE | properties))
    assert [user for user, groups in PEOPLE.items() if done.admits("leaf", user, *groups)] == admitted.split()


def test_only_explicit_grants_make_administrators():
    site = Import(yarn=xml(TREE | {f"root.p.{ADMINISTER}": " ops", f"root.p.leaf.{SUBMIT}": "ann"})).site
    assert [user for user, groups in PEOPLE.items() if administers(site, "leaf", builders.user(user, *groups))] == [
        "di"
    ]


def test_the_traps_are_diagnosed_only_where_they_are():
    trapped = {"root.queues": "a", "root.a.capacity": 40, f"root.{SUBMIT}": " ", f"root.a.{SUBMIT}": "ann, bo"}
    sound = trapped | {f"root.{ADMINISTER}": " ", f"root.a.{SUBMIT}": "ann,bo", "root.a.maximum-capacity": 50}
    for finding in (
        f"open root voided this ACL and admitted everyone: root.{ADMINISTER} is unset",
        "means user ann and group bo, probably by mistake",
        "could exceed their capacity",
    ):
        assert finding in Import(yarn=xml(trapped)).warnings
        assert finding not in Import(yarn=xml(sound)).warnings


def test_percentages_and_weights_multiply_along_the_path():
    site = Site(Import(yarn=EXAMPLES["yarn"]).reread(), builders.nodes(10, cpus=40))
    cpus = {name: [side.get("cpus") for side in capacity_of(site, name)] for name in site.queues}
    assert cpus == {
        "research": [280, 360, None],
        "genomics": [210, None, 420],
        "climate": [70, None, None],
        "default": [120, 200, None],
    }


@pytest.mark.parametrize(
    ("capacity", "guarantee"),
    [
        ("[memory=10240, vcores=12, yarn.io/gpu=2]", {"cpus": 12, "gpus": 2, "memory": "10Gi"}),
        ("[memory=2Gi,vcores=0]", {"cpus": "0%", "memory": "2Gi"}),
        ("[memory=25%,vcores=1w]", {"cpus": "60%", "memory": "25%"}),
        ("12.5", {"cpus": "12.5%", "memory": "12.5%"}),
    ],
)
def test_forms_of_capacity(capacity, guarantee):
    done = Import(yarn=xml({"root.queues": "a,b", "root.a.capacity": capacity, "root.b.capacity": 40}))
    assert done.spec("Queue/a")["capacity"] == {"guarantee": guarantee}


def test_limits_and_states_are_inherited():
    properties = {
        "maximum-applications": 500,
        "user.ann.lee.max-parallel-apps": 2,
        "root.state": "stopped",
        "root.p.maximum-application-lifetime": 3600,
        "root.p.disable_preemption": "true",
        "root.p.leaf.maximum-applications": 9,
        "root.p.leaf.max-parallel-apps": "",
        "root.p.leaf.default-application-lifetime": -1,
    }
    done = Import(yarn=xml(TREE | properties))
    assert done.spec("Queue/leaf") == {
        "parent": "p",
        "aliases": ["root.p.leaf"],
        "capacity": {"reclaimable": False},
        "perJob": {"max": {"walltime": "1h"}},
        "limits": {"queuedJobs": 9},
    }
    assert done.spec() == {"limits": {"queuedJobs": 500}, "users": {"ann.lee": {"limits": {"runningJobs": 2}}}}
    assert not done.admits("leaf", "ann")


def test_queues_of_one_name_stay_apart():
    properties = {"root.queues": "A,b,default", "root.A.queues": "dev", "root.b.queues": "dev,capacity"}
    done = Import(yarn=xml(properties | {"root.b.capacity.capacity": 7}), qmgr=queue("default"))
    paths = ["root.A.dev", "root.b.dev", "root.default", "default"]
    assert [done.site.queue(path).spec.parent for path in paths[:2]] == ["a", "b"]
    assert len({done.site.queue(path).name for path in paths}) == 4
    assert done.site.find("dev") is None
    assert done.spec("Queue/capacity")["capacity"]["guarantee"]["cpus"] == "7%"


def test_the_first_mapping_that_matches_chooses_the_queue():
    mappings = "u:ann:Etl, g:ops:root.bo,u:%user:%user,u:%user:%primary_group,u:ed:gone"
    done = Import(yarn=xml({"root.queues": "default,Etl,bo", "queue-mappings": mappings}))
    people = [("ann", "ops"), ("di", "ops"), ("bo",), ("cy", "Etl"), ("ed",)]
    chosen = [entry_queue(done.site, builders.user(*who), None)[0].name for who in people]
    assert chosen == ["etl", "bo", "bo", "etl", "default"]
    assert '"gone" is not one leaf queue' in done.report


def test_labelled_nodes_are_open_only_to_queues_that_have_the_label():
    labels = {"root.b.accessible-node-labels": "GPU", "root.c.default-node-label-expression": "GPU"}
    nodes = [builders.node("plain"), builders.node("gpu", labels={"pool.windlass.dev/gpu": "true"})]
    site = Site(Import(yarn=xml({"root.queues": "a,b,c"} | labels)).reread(), nodes)
    assert [[host.name for host in site.hosts_of(name)] for name in "abc"] == [["plain"], ["gpu", "plain"], ["gpu"]]


LABELS, DEFAULT_LABEL = "accessible-node-labels", "default-node-label-expression"
LIFETIME = "maximum-application-lifetime"

# A sentence -> the properties, and the verdict on the last of them.
VERDICTS = {
    "a label that is also the default": (
        {f"root.p.leaf.{DEFAULT_LABEL}": "GPU", f"root.p.leaf.{LABELS}": "GPU"},
        "translated",
    ),
    "a parent's label that is the default": (
        {f"root.p.leaf.{DEFAULT_LABEL}": "GPU", f"root.p.{LABELS}": "GPU"},
        "translated",
    ),
    "every label, of which there is one": (
        {f"root.p.{DEFAULT_LABEL}": "GPU", f"root.p.leaf.{LABELS}": "*"},
        "translated",
    ),
    "every label, and no default": ({f"root.{LABELS}.GPU.capacity": 100, f"root.p.leaf.{LABELS}": "*"}, "unsupported"),
    "every label, where there is none": ({f"root.p.leaf.{LABELS}": "*"}, "not needed"),
    "no label, in place of the parent's": ({f"root.p.{LABELS}": "GPU", f"root.p.leaf.{LABELS}": " "}, "translated"),
    "no default, in place of the parent's": (
        {f"root.p.{DEFAULT_LABEL}": "GPU", f"root.p.leaf.{DEFAULT_LABEL}": ""},
        "translated",
    ),
    "preemption turned on again": (
        {"root.p.disable_preemption": "true", "root.p.leaf.disable_preemption": "false"},
        "translated",
    ),
    "a lifetime of 0 lifts the parent's": ({f"root.p.{LIFETIME}": 60, f"root.p.leaf.{LIFETIME}": 0}, "translated"),
    "a lifetime of -1 takes the parent's": ({f"root.p.leaf.{LIFETIME}": -1, f"root.p.{LIFETIME}": 60}, "translated"),
    "a count of -1 takes the general one": (
        {"root.p.leaf.maximum-applications": -1, "global-queue-max-application": 9},
        "translated",
    ),
    "a general factor lifted": (
        {"root.p.leaf.capacity": 100, "user-limit-factor": 2, "root.p.leaf.user-limit-factor": -1},
        "translated",
    ),
    "a general factor that no leaf takes": (
        {"root.p.leaf.user-limit-factor": -1, "user-limit-factor": 2},
        "not needed",
    ),
    "a general count that no leaf takes": ({"root.p.leaf.max-parallel-apps": 1, "max-parallel-apps": 2}, "not needed"),
    "one user's exemption": ({"user.max-parallel-apps": 2, "user.ann.max-parallel-apps": 2**31 - 1}, "unsupported"),
    "ordering by priority": ({"root.p.leaf.priority": 5, "root.ordering-policy": "priority-utilization"}, "translated"),
    "a leaf's setting on a parent": ({"root.p.minimum-user-limit-percent": 25}, "not needed"),
    "root's priority": ({"root.priority": 0}, "not needed"),
    "a user's weight of 1": ({"root.p.leaf.user-settings.ann.weight": "1.0"}, "not needed"),
}


@pytest.mark.parametrize(("properties", "verdict"), VERDICTS.values(), ids=VERDICTS)
def test_the_report_says_what_became_of_a_setting(properties, verdict):
    done = Import(yarn=xml(TREE | properties))
    assert f": {verdict}: {list(properties)[-1]} = " in done.report
    if verdict == "not needed":
        assert Import(yarn=xml(TREE | dict(list(properties.items())[:-1]))).result.objects == done.result.objects


def test_a_setting_of_the_whole_cluster_is_not_called_inert():
    text = xml(TREE | {"maximum-allocation-vcores": 4}).replace("capacity.maximum", "maximum")
    assert Import(yarn=text).unsupported == ['yarn.scheduler.maximum-allocation-vcores = "4"']


@pytest.mark.parametrize(
    ("properties", "warning"),
    [
        ({"root.p.leaf.priority": 5}, "only under the ordering-policy priority-utilization"),
        ({"queue-mappings": "u:ann:leaf", "mapping-rule-format": "json"}, "used the JSON rules in place of these"),
        ({"root.p.leaf.capacity": 100, f"root.p.{DEFAULT_LABEL}": "GPU"}, "was a share of the unlabelled nodes"),
        ({f"root.p.{DEFAULT_LABEL}": "GPU", f"root.p.{LABELS}": "SSD"}, "YARN refused a default label"),
    ],
)
def test_what_counts_here_but_did_not_in_yarn_is_warned_of(properties, warning):
    assert warning in Import(yarn=xml(TREE | properties)).warnings
