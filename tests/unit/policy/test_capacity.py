"""Percentages become amounts: of the parent's figure, or at the top of the queue's nodes."""

from tests.support.builders import node, nodes, pool, queue, site
from windlass.policy.capacity import capacity_of


def test_percentages_pass_down_the_tree():
    tree = site(
        nodes(10, cpus=10, gpus=2),
        queue("top", capacity={"guarantee": {"cpus": "50%"}, "maximum": {"cpus": "80%"}}),
        queue("middle", parent="top"),
        queue(
            "leaf",
            parent="middle",
            capacity={
                "guarantee": {"cpus": "50%", "gpus": "25%"},
                "maximum": {"cpus": "50%", "gpus": 8},
                "perUser": {"cpus": "120%"},
            },
        ),
    )
    assert capacity_of(tree, "top") == ({"cpus": 50}, {"cpus": 80}, {})
    assert capacity_of(tree, "leaf") == ({"cpus": 25, "gpus": 5}, {"cpus": 40, "gpus": 8}, {"cpus": 30})


def test_the_whole_is_the_queues_own_nodes_down_or_not():
    cluster = site(
        [node("n1"), node("n2", ready=False), node("n3")],
        [pool("two", nodeNames=["n1", "n2"]), pool()],
        queue(nodePools=["two"], capacity={"maximum": {"cpus": "50%", "memory": "25%"}}),
    )
    assert capacity_of(cluster, "default").maximum == {"cpus": 8, "memory": 16 * 2**30}
