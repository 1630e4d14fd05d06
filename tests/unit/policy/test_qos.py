"""Which QoS a job gets. One that is not allowed is refused, and never swapped."""

import pytest

from tests.support.builders import accept, job, policy, queue, refusal, site, user
from windlass.policy.credentials import Credentials, allowed_qos


def with_lists(group, in_queue, **settings):
    return site(queue(qos=in_queue), policy(qos={n: {} for n in "abcd"}, groups={"ce": {"qos": group}}, **settings))


@pytest.mark.parametrize(
    ("group", "in_queue", "allowed", "default"),
    [
        (None, None, "d", "d"),
        ({"default": "a"}, {"default": "b", "allowed": ["c"]}, "abcd", "a"),
        ({"default": "a"}, {"default": "b", "combine": "Intersect"}, "b", "b"),
        ({"allowed": ["a", "b"], "combine": "Intersect"}, {"allowed": ["b", "c"], "combine": "Intersect"}, "b", ""),
        ({"default": "a", "combine": "Override"}, {"default": "b", "combine": "Override"}, "a", "a"),
    ],
)
def test_lists_combine(group, in_queue, allowed, default):
    lists = with_lists(group, in_queue, defaultQos="d")
    names, _ = allowed_qos(lists, Credentials("ann", "default", "ce"))
    assert ("".join(names), accept(lists, job(by=user("ann", "ce"))).credentials.qos) == (allowed, default)


def test_refusals():
    lists = with_lists(None, {"allowed": ["a"]})
    assert [refusal(accept, lists, job(qos=name)) for name in "abz"] == [
        None,
        'QosDenied: QoS "b" is not allowed for user "ann" in queue "default": Queue/default spec.qos allows only a',
        'QosDenied: spec.qos: there is no QoS "z"; known QoS names: a, b, c, d',
    ]
