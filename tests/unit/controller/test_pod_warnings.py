"""Warnings about settings for pods that will not do what they seem to."""

import pytest

from windlass.api.pod_defaults import PodDefaults
from windlass.controller.admission import pod_defaults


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
