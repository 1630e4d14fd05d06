"""Warnings about settings for pods that will not do what they seem to."""

from types import SimpleNamespace

import pytest

from tests.support.builders import queue, site
from windlass.api.job import Job
from windlass.api.pod_defaults import PodDefaults
from windlass.controller.admission import pod_defaults, pod_warnings

KARPENTER = "karpenter.sh/do-not-disrupt"


@pytest.mark.parametrize(
    ("own", "of_site", "count"), [("false", {}, 1), ("true", {}, 0), ("false", {KARPENTER: "false"}, 0)]
)
def test_a_job_is_told_that_it_cannot_let_an_autoscaler_evict_it(own, of_site, count):
    cluster = SimpleNamespace(queue_rules=SimpleNamespace(site=site(queue(podDefaults={"annotations": of_site}))))
    job = Job.model_validate({"spec": {"script": "true", "template": {"annotations": {KARPENTER: own}}}})
    assert [KARPENTER in warning for warning in pod_warnings._overruled(cluster, job, "default")] == [True] * count


@pytest.mark.parametrize(
    ("resources", "missing"),
    [
        ({}, ["cpu or memory"]),
        ({"requests": {"cpu": "10m"}}, ["memory"]),
        ({"requests": {"cpu": "10m"}, "limits": {"memory": "1Gi"}}, []),
    ],
)
def test_a_sidecar_without_resources_is_warned_of(resources, missing):
    warnings = pod_defaults.warn_of_sidecars(PodDefaults(sidecars=({"name": "agent", "resources": resources},)))
    assert [each.partition(",")[0] for each in warnings] == [
        f'spec.podDefaults.sidecars: "agent" requests no {words}' for words in missing
    ]
