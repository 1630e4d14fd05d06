"""podDefaults that have no effect, and nodes on which a job's pod gets more than the site gives it."""

from windlass.api.nodepool import NodePool
from windlass.api.policy import SchedulingPolicy
from windlass.api.queue import Queue
from windlass.api.template import plain_path
from windlass.policy.lint.finding import Finding, Findings
from windlass.policy.refusal import counted, listed
from windlass.policy.site import POLICY, Site


def check(site: Site) -> Findings:
    shared = {plain_path(storage.mount_path) for storage in site.policy.shared_storage}
    holders: list[SchedulingPolicy | NodePool | Queue] = [
        site.policy_object,
        *site.pools.values(),
        *site.queues.values(),
    ]
    for holder in holders:
        mounts = holder.spec.pod_defaults.volume_mounts if holder.spec.pod_defaults else ()
        for path in shared.intersection(plain_path(mount["mountPath"]) for mount in mounts):
            message = (
                f"spec.podDefaults.volumeMounts has {path}, which is left out: {POLICY} spec.sharedStorage is there"
            )
            yield Finding(holder.title, "IgnoredSetting", message)
    if shared and (lax := [host.name for host in site.hosts if not host.node.strict_groups]):
        message = (
            f"on {counted(len(lax), 'node')} ({listed(lax, 3)}) an image's /etc/group can give a job more groups on "
            "spec.sharedStorage: preventing that takes Kubernetes 1.33, with containerd 2.0 or CRI-O 1.31"
        )
        yield Finding(POLICY, "ImageGroups", message)
