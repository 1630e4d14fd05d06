"""The objects that some jobs need beside their pods. An ordinary job on one node needs none."""

import secrets

from windlass.api import labels
from windlass.api.base import Json
from windlass.controller.entrypoint import entrypoint, stored_name
from windlass.controller.launch import Launch

_RBAC = "rbac.authorization.k8s.io"


def companions(launch: Launch) -> list[tuple[str, Json]]:
    """Each with the path of its collection. They are made before the pods, and one that exists already will do."""
    rbac = f"/apis/{_RBAC}/v1/namespaces/{launch.namespace}"
    objects = []
    if launch.is_multi_node:
        objects += [(f"/api/v1/namespaces/{launch.namespace}/secrets", _key_and_files(launch))]
    if launch.job.spec.interactive and (submitter := launch.job.spec.submitter):
        objects += [(f"{rbac}/roles", _attach_role(launch)), (f"{rbac}/rolebindings", _grant(launch, submitter.user))]
    return objects


def peer_names(launch: Launch) -> Json:
    """The Service under which the pods of a job of several nodes have their names in DNS."""
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": launch.metadata(launch.stem),
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {labels.JOB_UID: launch.job.metadata.uid},
        },
    }


def _key_and_files(launch: Launch) -> Json:
    """The remote shell's key, and the scripts. The head has every file that another pod has.

    Later attempts use the same Secret, even after an upgrade, so new pods must work with older scripts.
    """
    files = {stored_name(path): text for path, text in entrypoint(launch, 0).files.items()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": launch.metadata(launch.stem),
        "immutable": True,
        "stringData": {"key": secrets.token_hex(32), **files},
    }


def _attach_role(launch: Launch) -> Json:
    head = launch.pod_name(0)
    # A WebSocket attaches with GET, and kubectl's older protocol with POST.
    rule = {"apiGroups": [""], "resources": ["pods/attach"], "resourceNames": [head], "verbs": ["get", "create"]}
    return {"apiVersion": f"{_RBAC}/v1", "kind": "Role", "metadata": launch.metadata(head), "rules": [rule]}


def _grant(launch: Launch, user: str) -> Json:
    head = launch.pod_name(0)
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "RoleBinding",
        "metadata": launch.metadata(head),
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": head},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": user}],
    }
