"""Which quotas bound a job's default memory."""

import pytest

from windlass.api.units import LARGEST_MEMORY
from windlass.state.namespaces import QUOTAS, Namespaces


@pytest.mark.parametrize(
    ("scopes", "most"),
    [
        ({}, 2**31),
        ({"scopes": ["NotBestEffort"]}, 2**31),
        ({"scopeSelector": {"matchExpressions": [{"scopeName": "NotBestEffort", "operator": "Exists"}]}}, 2**31),
        ({"scopes": ["NotBestEffort", "Terminating"]}, LARGEST_MEMORY),
    ],
)
def test_default_memory_fits_the_quotas_that_cover_every_job(scopes, most):
    namespaces, metadata = Namespaces(), {"uid": "1", "name": "team", "namespace": "lab"}
    namespaces.put(QUOTAS, {"metadata": metadata, "spec": {"hard": {"requests.memory": "2Gi"}, **scopes}})
    assert namespaces.memory_bounds("lab").most_in_all == most
