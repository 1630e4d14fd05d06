"""The manifest of a job's pod. It is made from the Job and the policy alone, so a restart makes the same one."""

from pathlib import PurePosixPath

from windlass.api import GROUP, labels
from windlass.api.access import Submitter
from windlass.api.base import Json
from windlass.api.job_status import NodeShare
from windlass.api.policy import SharedStorage
from windlass.api.template import Template
from windlass.controller import runtime
from windlass.controller.entrypoint import entrypoint, stored_name
from windlass.controller.environment import environment, literal
from windlass.controller.launch import Launch
from windlass.policy.defaults import merge_templates
from windlass.policy.hosts import Host

# A volume, and where the job's container mounts it.
Mounted = tuple[Json, list[Json]]

_NO_TEMPLATE = Template()


def pod(launch: Launch, rank: int, host: Host, milli_cpus: int) -> Json:
    """The pod for status.placement[rank], which asks `host` for `milli_cpus`."""
    job, execution = launch.job, launch.policy.execution
    template = _template(launch)
    start = entrypoint(launch, rank)
    storage = [*_runtime_volumes(launch, start.files), *_shared_volumes(launch), *_own_volumes(template)]
    storage += _shared_memory(job.status.placement[rank], storage)
    volumes = [volume for volume, _ in storage]
    has_terminal = job.spec.interactive and rank == 0
    container = {
        "name": labels.CONTAINER,
        "image": job.spec.image or launch.defaults.image,
        "imagePullPolicy": template.image_pull_policy,
        "command": [literal(word) for word in start.command],
        "workingDir": launch.working_dir if start.is_bare else None,
        "env": environment(launch, rank),
        "envFrom": [source.to_json() for source in template.env_from],
        "resources": _resources(job.status.placement[rank], host, milli_cpus),
        "volumeMounts": [mount for _, mounts in storage for mount in mounts],
        "securityContext": _container_security(job.spec.submitter),
        "stdin": has_terminal or None,
        "tty": has_terminal or None,
    }
    spec = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": execution.kill_delay,
        "activeDeadlineSeconds": job.status.max_walltime and job.status.max_walltime + execution.start_timeout,
        "enableServiceLinks": False,
        "serviceAccountName": template.service_account_name,
        "automountServiceAccountToken": bool(template.automount_service_account_token),
        "imagePullSecrets": [{"name": name} for name in dict.fromkeys(s.name for s in template.image_pull_secrets)],
        "securityContext": _pod_security(job.spec.submitter),
        # As process 1, a command without a handler would never get its TERM.
        "shareProcessNamespace": start.is_bare or None,
        "containers": [_given(container)],
        "volumes": volumes,
        **_pinning(host, volumes, gated=rank == 0 and not job.spec.rerunnable),
        **(_among_peers(launch, rank, container) if launch.is_multi_node else {}),
    }
    metadata = _metadata(launch, rank, template, {} if launch.is_multi_node else start.files)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _given(spec)}


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, [])}


def _template(launch: Launch) -> Template:
    """The job's over the queue's, without any mount that would hide shared storage or a part of it."""
    if not (merged := merge_templates([launch.defaults.template, launch.job.spec.template])):
        return _NO_TEMPLATE
    shared = [storage.mount_path for storage in launch.policy.shared_storage]
    of_site = launch.defaults.template.volume_mounts if launch.defaults.template else ()

    def hides(path: str, is_of_site: bool) -> bool:
        place = PurePosixPath("/", path.lstrip("/"))
        return any(place == PurePosixPath(root) if is_of_site else place.is_relative_to(root) for root in shared)

    own = launch.job.spec.template.volume_mounts if launch.job.spec.template else ()
    kept = (m for m in merged.volume_mounts if not hides(m.mount_path, m in of_site and m not in own))
    return merged.replace(volume_mounts=tuple(kept))


def _metadata(launch: Launch, rank: int, template: Template, files: dict[str, str]) -> Json:
    metadata = launch.metadata(launch.pod_name(rank))
    place = {
        labels.JOB_ID: str(launch.number),
        labels.ATTEMPT: str(launch.job.status.attempt),
        labels.RANK: str(rank),
        labels.ROLE: launch.role(rank),
    }
    return metadata | {
        "labels": (template.labels or {}) | metadata["labels"] | place,
        "annotations": (template.annotations or {}) | {_annotation(path): text for path, text in files.items()},
    }


def _annotation(path: str) -> str:
    return f"{GROUP}/{stored_name(path)}"


def _resources(share: NodeShare, host: Host, milli_cpus: int) -> Json:
    fixed = {
        name: str(amount) for name, amount in (("memory", share.memory), (host.gpu_resource, share.gpus)) if amount
    }
    return {
        "requests": {"cpu": f"{milli_cpus}m", **fixed},
        "limits": {"cpu": str(share.held_cpus or share.cpus), **fixed},
    }


def _pod_security(submitter: Submitter | None) -> Json:
    context: Json = {"seccompProfile": {"type": "RuntimeDefault"}}
    if submitter and submitter.uid is not None:
        context |= {
            "runAsUser": submitter.uid,
            # Left unset, it would be root's group.
            "runAsGroup": submitter.uid if submitter.gid is None else submitter.gid,
            "supplementalGroups": list(submitter.gids),
            "runAsNonRoot": submitter.uid != 0 or None,
        }
    return _given(context)


def _container_security(submitter: Submitter | None) -> Json:
    # An image's own root may need to install packages. Raw sockets would let it pose as another job's pod.
    dropped = "ALL" if submitter and submitter.uid is not None else "NET_RAW"
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": [dropped]}}


def _pinning(host: Host, volumes: list[Json], gated: bool) -> Json:
    fields: Json = {"tolerations": [{"key": key, "operator": "Exists"} for key in sorted(host.tolerated)]}
    # Only kube-scheduler binds claims and honours gates.
    if host.dedicated_to and not gated and not any("persistentVolumeClaim" in volume for volume in volumes):
        return fields | {"nodeName": host.name}
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [host.name]}]}
    return fields | {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}},
        "schedulingGates": [{"name": labels.RELEASE_GATE}] if gated else None,
    }


def _among_peers(launch: Launch, rank: int, container: Json) -> Json:
    toolbox = {
        "name": "toolbox",
        "image": launch.toolbox_image,
        "command": ["/bin/busybox", "cp", "/bin/busybox", runtime.BUSYBOX],
        "volumeMounts": [{"name": "state", "mountPath": runtime.STATE}],
        # The same as the job's: they add nothing to the pod's, and satisfy any quota or LimitRange that it does.
        "resources": {
            kind: {name: amount for name, amount in amounts.items() if name in ("cpu", "memory")}
            for kind, amounts in container["resources"].items()
        },
        "securityContext": container["securityContext"],
    }
    return {
        "hostname": launch.pod_name(rank),
        "subdomain": launch.stem,
        "dnsConfig": {"searches": [f"{launch.stem}.{launch.namespace}.svc.{launch.cluster_domain}"]},
        "initContainers": [toolbox],
    }


def _mounted(name: str, source: Json, path: str, read_only: bool = False) -> Mounted:
    return {"name": name, **source}, [_given({"name": name, "mountPath": path, "readOnly": read_only or None})]


def _runtime_volumes(launch: Launch, files: dict[str, str]) -> list[Mounted]:
    """A single pod carries its files in annotations, which saves a write. Several share them in the job's Secret."""
    if launch.is_multi_node:
        keys = [{"key": stored_name(path), "path": path} for path in ("key", *files)]
        secret = {"secret": {"secretName": launch.stem, "defaultMode": 0o555, "items": keys}}
        return [_mounted("files", secret, runtime.FILES), _mounted("state", {"emptyDir": {}}, runtime.STATE)]
    items = [
        {"path": path, "fieldRef": {"fieldPath": f"metadata.annotations['{_annotation(path)}']"}} for path in files
    ]
    return [_mounted("files", {"downwardAPI": {"defaultMode": 0o555, "items": items}}, runtime.FILES)]


def _shared_memory(share: NodeShare, others: list[Mounted]) -> list[Mounted]:
    """A container's own /dev/shm holds 64 MB, too little for ranks or data loaders that talk through it."""
    is_taken = any(mount["mountPath"].rstrip("/") == "/dev/shm" for _, mounts in others for mount in mounts)
    if is_taken or (share.cpus == 1 and not share.gpus):
        return []
    return [_mounted("shm", {"emptyDir": {"medium": "Memory"}}, "/dev/shm")]


def _shared_volumes(launch: Launch) -> list[Mounted]:
    return [
        _mounted(f"shared-{number}", _shared_source(storage), storage.mount_path, storage.read_only)
        for number, storage in enumerate(launch.policy.shared_storage)
    ]


def _shared_source(storage: SharedStorage) -> Json:
    if storage.nfs:
        return {"nfs": storage.nfs.to_json()}
    if storage.claim_name:
        return {"persistentVolumeClaim": {"claimName": storage.claim_name}}
    return {"hostPath": {"path": storage.host_path, "type": "Directory"}}


def _own_volumes(template: Template) -> list[Mounted]:
    """Renamed, so that no name of the job's can meet one of ours."""
    storage = []
    for volume in template.volumes:
        name = {"name": f"job-{volume.name}"}
        if mounts := [mount.to_json() | name for mount in template.volume_mounts if mount.name == volume.name]:
            storage.append((volume.to_json() | name, mounts))
    return storage
