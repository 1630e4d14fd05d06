"""One attempt at a job, with everything that its pods are made from."""

from typing import NamedTuple

from windlass.api import API_VERSION, labels
from windlass.api.base import Json
from windlass.api.job import Job
from windlass.api.policy import PolicySpec
from windlass.api.terms import JobDefaults


class Launch(NamedTuple):
    job: Job  # Its status has the id, queue, attempt, placement and walltimes.
    defaults: JobDefaults  # The queue's, merged with those above it.
    policy: PolicySpec
    toolbox_image: str  # Holds a static busybox at /bin/busybox.
    cluster_domain: str

    @property
    def namespace(self) -> str:
        return self.job.metadata.namespace or "default"

    @property
    def stem(self) -> str:
        return labels.stem(self.job.name, self.job.metadata.uid)

    @property
    def is_multi_node(self) -> bool:
        return len(self.job.status.placement) > 1

    @property
    def working_dir(self) -> str | None:
        return self.job.spec.working_dir or self.defaults.working_dir

    @property
    def number(self) -> int:
        """The job's id, which an array's members share."""
        member = self.job.spec.array_member
        return member.id if member else self.job.status.id or 0

    def pod_name(self, rank: int) -> str:
        """Also the pod's host name, by which its peers reach it."""
        return labels.pod_name(self.job.name, self.job.metadata.uid, self.job.status.attempt, rank)

    def role(self, rank: int) -> str:
        if rank == 0:
            return "head"
        return "peer" if self.job.spec.launch == "All" else "worker"

    def metadata(self, name: str) -> Json:
        """For an object that belongs to the job, and goes when the job does."""
        uid = self.job.metadata.uid
        owner = {"apiVersion": API_VERSION, "kind": "Job", "name": self.job.name, "uid": uid}
        return {
            "name": name,
            "namespace": self.namespace,
            "labels": {labels.JOB_UID: uid, labels.JOB_NAME: self.job.name[:63].rstrip("-.")},
            "ownerReferences": [{**owner, "controller": True, "blockOwnerDeletion": False}],
        }
