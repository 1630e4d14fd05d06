"""The cluster, and the values that the chart is installed with."""

import os

import pytest

from tests.e2e.helm.common import LEASE_SECONDS, LOGIN_NODE, UNIX_GROUP
from tests.support.prometheus import program
from tests.support.release import cluster_for_release


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("real nodes need root")
    program("prometheus")
    with cluster_for_release(tmp_path_factory) as release:
        release.sandbox.kubectl("label", "nodes", "node-1", "node-2", "system=true")
        yield release


@pytest.fixture(scope="package")
def values(site):
    shares = {"cpus": "50%", "memory": "1Gi", "gpus": 0, "resources": {"matlab": 1}}
    return {
        "leaseSeconds": LEASE_SECONDS,
        "drainSeconds": 2,
        "nodeSelector": {"system": "true"},
        "nodePools": {"all": {"cpusPerNode": 2}},
        "queues": {
            # A child that sorts before its parent, as a user's may.
            "batch": {
                "parent": "physics",
                "capacity": {"guarantee": shares, "maximum": shares | {"cpus": "100%", "memory": "64Gi"}},
                "fairShare": {"target": 50},
            },
            "physics": {"submit": {"deny": {"users": ["bob"]}}},
        },
        "policy": {
            "defaultQueue": "batch",
            "accounts": {"grant": {"budget": {"cpuHours": 500}}},  # So that the metrics of its alert exist.
            "resources": {"matlab": {"total": 2}, "scratch": {"kubernetes": "ephemeral-storage"}},
            "sharedStorage": [{"mountPath": "/shared", "hostPath": str(site.sandbox.shared)}],
            "fallbackIdentity": {"uid": 1000, "gid": 1000},
            "allowNodeSubmit": True,
        },
        "access": {
            "submitters": {"default": {"groups": ["physics", UNIX_GROUP], "serviceAccounts": ["browser"]}},
            "fromJobs": True,
        },
        "loginNodes": {LOGIN_NODE: {}},
        "web": {"enabled": True},
    }
