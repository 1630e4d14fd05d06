"""Which volume each mount gets when levels of podDefaults use the same name."""

import re

import pytest

from tests.support.builders import policy, pool, queue, site
from windlass.api.pod_defaults import PodDefaults
from windlass.policy.pod_defaults import pod_defaults_of


def level(source, name, path):
    """A path under /sidecar is mounted by a sidecar alone."""
    mounts = {"volumeMounts": [{"name": name, "mountPath": path}]}
    user = {"sidecars": [{"name": source, "image": "i", **mounts}]} if path.startswith("/sidecar") else mounts
    return {"volumes": [{"name": name, "configMap": {"name": source}}], **user}


@pytest.mark.parametrize("name", ["config", "shared", "job", "a" * 54 + "-" + "b" * 8])
@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["/a", "/b", "/c"], {"/a": "policy", "/b": "pool", "/c": "queue"}),
        (["/a", "/a", "/sidecar"], {"/a": "pool", "/sidecar": "queue"}),
        (["/sidecar", "/a", "/a"], {"/sidecar": "policy", "/a": "queue"}),
        (["/a", "/a", "/a"], {"/a": "queue"}),
    ],
)
def test_a_mount_gets_the_volume_of_its_own_level(name, paths, expected):
    makers = zip((policy, pool, queue), paths, strict=True)
    whole = site([make(podDefaults=level(make.__name__, name, path)) for make, path in makers])
    merged = pod_defaults_of(whole, "default", whole.hosts[0].pod_pools)
    sources = {volume["name"]: volume["configMap"]["name"] for volume in merged.volumes}
    mounts = [*merged.volume_mounts, *(mount for each in merged.sidecars for mount in each["volumeMounts"])]
    assert {mount["mountPath"]: sources[mount["name"]] for mount in mounts} == expected
    assert all(re.fullmatch("[a-z]([-a-z0-9]{0,61}[a-z0-9])?", each) for each in sources)
    PodDefaults.model_validate(merged.to_json())
