"""Windlass on a sandbox, driven as its users drive it: through the API server, with real credentials."""

import json
import os
import secrets
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import wait_for
from windlass.api import API_VERSION, labels
from windlass.api.crds import KINDS
from windlass.api.job import Job
from windlass.api.job_status import FINISHED
from windlass.api.node_notes import TAKEN_OUT
from windlass.kube.client import Client
from windlass.kube.errors import ApiError
from windlass.kube.kubeconfig import Config
from windlass.sandbox import deploy
from windlass.sandbox.simulated import node_manifest

PODS = "/api/v1/namespaces/default/pods"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
# Each with its version, its plural, and whether it is in a namespace.
OTHER_KINDS = {
    "Pod": ("v1", "pods", True),
    "Node": ("v1", "nodes", False),
    "Secret": ("v1", "secrets", True),
    "LimitRange": ("v1", "limitranges", True),
    "ResourceQuota": ("v1", "resourcequotas", True),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims", True),
    "PersistentVolume": ("v1", "persistentvolumes", False),
    "StorageClass": ("storage.k8s.io/v1", "storageclasses", False),
    "PriorityClass": ("scheduling.k8s.io/v1", "priorityclasses", False),
    "RuntimeClass": ("node.k8s.io/v1", "runtimeclasses", False),
    "DeviceClass": ("resource.k8s.io/v1", "deviceclasses", False),
    "ResourceSlice": ("resource.k8s.io/v1", "resourceslices", False),
    "ResourceClaim": ("resource.k8s.io/v1", "resourceclaims", True),
    "MutatingWebhookConfiguration": ("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations", False),
}


def lasts(seconds="inf", exit_code=0):
    """The env of a job on simulated nodes."""
    return [
        {"name": "SIMULATED_SECONDS", "value": str(seconds)},
        {"name": "SIMULATED_EXIT_CODE", "value": str(exit_code)},
    ]


def manifest(kind, name, **spec):
    """A job runs `true` unless it says otherwise. With `script=None` it runs its image's entrypoint."""
    if kind == "Job" and "command" not in spec and spec.setdefault("script", "true") is None:
        del spec["script"]
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def other_pod(node, cpu, pinned=False, **spec):
    """The spec of a pod that is no job's. A pinned one goes through kube-scheduler."""
    container = {"name": "main", "image": deploy.IMAGE, "env": lasts(), "resources": {"requests": {"cpu": cpu}}}
    place = {"nodeSelector": {"kubernetes.io/hostname": node}} if pinned else {"nodeName": node}
    return {"containers": [container], "terminationGracePeriodSeconds": 1, **place, **spec}


def claim_template(*claims):
    """Mounts each claim under its name."""
    return {
        "volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in claims],
    }


def make_claim(windlass, name, reach, modes=("ReadWriteOnce",), storage_class="", namespace="default", **source):
    """A volume for the nodes that have these labels' values, and a claim that is bound to it unless it has a class."""
    common = {"accessModes": list(modes), "storageClassName": storage_class}
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": values} for key, values in reach.items()]}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}} if reach else {}
    windlass.create("PersistentVolume", name, spec={"capacity": {"storage": "1Gi"}, **common, **affinity, **source})
    # A claim that comes before its volume is available waits 15 seconds for the controller's next round.
    volume = f"/api/v1/persistentvolumes/{name}"
    wait_for(lambda: windlass.admin.get(volume)["status"]["phase"] == "Available", "the volume to be available")
    wanted = {"resources": {"requests": {"storage": "1Gi"}}} | ({} if storage_class else {"volumeName": name})
    windlass.create("PersistentVolumeClaim", name, namespace, spec=common | wanted)
    path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"
    wait_for(lambda: storage_class or windlass.admin.get(path)["status"]["phase"] == "Bound", "the claim to be bound")


def refusal(action):
    """The message with which the API server refuses a call."""
    try:
        action()
    except ApiError as error:
        return error.message
    raise AssertionError("it was accepted")


class Windlass:
    def __init__(self, sandbox, operator):
        self.sandbox = sandbox
        self.operator = operator
        self._created, self._labelled = [], []
        self.admin = Client.connect(str(sandbox.kubeconfig))

    @classmethod
    def deploy(cls, sandbox, *flags):
        return cls(sandbox, deploy.deploy(sandbox, print, *flags))

    def kubeconfig(self, name, groups=(), host=None):
        return self.sandbox.user_kubeconfig(name, [*groups, *([f"windlass:host:{host}"] if host else [])])

    def user(self, name, groups=(), host=None):
        """A client with a certificate, and with the submitter's role in the namespace `default`."""
        return Client.connect(str(self.kubeconfig(name, groups, host)))

    def with_token(self, token):
        return Client(Config(self.admin.config.cluster, {"token": token}))

    def apply(self, kind, name="default", **spec):
        """Creates a configuration object, or merges fields into it."""
        try:
            return self.admin.patch(KINDS[kind].path(name), {"spec": spec})
        except ApiError as error:
            if error.status != 404:
                raise
        return self.admin.create(KINDS[kind].path(), manifest(kind, name, **spec))

    def get(self, kind, name="default"):
        return self.admin.get(KINDS[kind].path(name))

    def submit(self, name, by=None, namespace="default", **spec):
        return (by or self.admin).create(Job.path(namespace=namespace), manifest("Job", name, **spec))

    def change(self, name, by=None, **spec):
        return (by or self.admin).patch(Job.path(name, "default"), {"spec": spec})

    def job(self, name, namespace="default"):
        return self.admin.get(Job.path(name, namespace))

    def jobs(self):
        return {job["metadata"]["name"]: job for job in self.admin.list(Job.path())}

    def status(self, name, namespace="default"):
        return self.job(name, namespace).get("status", {})

    def wait(self, name, phase, reason=None, timeout=60, namespace="default"):
        """The job's status once it has that phase. A job that ends otherwise fails the test at once."""
        seen = {}

        def reached():
            seen["status"] = status = self.status(name, namespace)
            matches = status.get("phase") == phase and reason in (None, status.get("reason"))
            assert matches or status.get("phase") not in FINISHED, f"{name} ended as {status}"
            return matches

        try:
            wait_for(reached, f"{name} to be {phase} {reason or ''}", timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}\nstatus: {seen.get('status')}") from None
        return seen["status"]

    def pods(self, name, namespace="default"):
        """The job's pods, by attempt and rank."""
        selector = f"{labels.JOB_UID}={self.job(name, namespace)['metadata']['uid']}"
        found = self.admin.list(f"/api/v1/namespaces/{namespace}/pods", labelSelector=selector)
        return sorted(
            found, key=lambda pod: [int(pod["metadata"]["labels"][key]) for key in (labels.ATTEMPT, labels.RANK)]
        )

    def run(self, program, *args, kubeconfig=None, **options):
        """Runs one of the installed commands."""
        env = os.environ | {"KUBECONFIG": str(kubeconfig or self.sandbox.kubeconfig)} | options.pop("env", {})
        argv = [Path(sys.executable).parent / program, *args]
        return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120, check=False, **options)

    def json(self, *args, **options):
        done = self.run("windlass", *args, "-o", "json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def logs(self, name, rank=0, namespace="default", container=labels.CONTAINER):
        pod = [pod for pod in self.pods(name, namespace) if pod["metadata"]["labels"][labels.RANK] == str(rank)][-1]
        path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}/log"
        return b"".join(self.admin.stream(path, container=container)).decode()

    def create(self, kind, name, namespace=None, labels=None, **fields):
        """Makes one of Kubernetes' own objects, which is deleted after the test."""
        version, plural, is_namespaced = OTHER_KINDS[kind]
        scope = f"/namespaces/{namespace or 'default'}" if is_namespaced else ""
        path = f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{plural}"
        body = {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels or {}}, **fields}
        created = self.admin.create(path, body)
        self._created.append(f"{path}/{name}")
        return created

    def add_node(self, name, cpus=8, taints=(), **options):
        """A simulated one, until the end of the test."""
        body = node_manifest(name, cpus, **options)
        self.create("Node", name, labels=body["metadata"]["labels"], spec={"taints": taints}, status=body["status"])

    def namespace(self, stem, **labels):
        """A new namespace in which anyone may submit. It is left behind, since deleting one takes seconds."""
        name = f"{stem}-{secrets.token_hex(3)}"
        self.admin.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        deploy.apply(self.sandbox, [deploy.binding("windlass-submitter", ("Group", "system:authenticated"), name)])
        wait_for(lambda: list(self.admin.list(f"/api/v1/namespaces/{name}/serviceaccounts")), "its service account")
        return name

    def label_node(self, node, **labels):
        """Until the end of the test."""
        self.admin.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": labels}})
        self._labelled.append((node, dict.fromkeys(labels)))

    def warnings(self, name):
        """Those that admission gave, from the job's record."""
        return json.loads(self.job(name)["metadata"]["annotations"]["windlass.dev/admission"]).get("warnings", [])

    def explain(self, name, **options):
        return self.json("explain", name, **options)

    def metric(self, name, /, **wanted):
        """The sum of the samples that have these labels."""
        with urllib.request.urlopen(self.operator.metrics_url) as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and wanted.items() <= s.labels.items())

    def restart_operator(self):
        self.sandbox.restart(self.operator.process)
        deploy.wait_until_ready(self.sandbox, self.operator)

    @contextmanager
    def fresh(self):
        """Afterwards the site is as the sandbox made it. An error in the operator's log fails the test."""
        log = self.sandbox.log(self.operator.process)
        start = log.stat().st_size
        try:
            yield
        finally:
            self._reset()
        faults = [line for line in log.read_bytes()[start:].decode().splitlines() if "Traceback" in line]
        assert not faults, faults[0]

    def _exists(self, path, action):
        try:
            action(path)
        except ApiError as error:
            if error.status != 404:
                raise
            return False
        return True

    def _reset(self):
        jobs = [Job.path(job["metadata"]["name"], job["metadata"]["namespace"]) for job in self.admin.list(Job.path())]
        created, self._created = self._created, []
        for path in (*jobs, *reversed(created)):
            self._exists(path, self.admin.delete)
        while self._labelled:
            node, removed = self._labelled.pop()
            self.admin.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": removed}})
        standard = {(m["kind"], m["metadata"]["name"]): m for m in deploy.site_manifests(self.sandbox)}
        for kind in ("Reservation", "Queue", "NodePool", "SchedulingPolicy"):
            for item in self.admin.list(KINDS[kind].path()):
                key = (kind, item["metadata"]["name"])
                if key in standard and item["spec"] == standard[key]["spec"]:
                    del standard[key]
                else:
                    self.admin.delete(KINDS[kind].path(key[1]))
        for (kind, _), item in standard.items():
            self.admin.create(KINDS[kind].path(), item)

        for node in self.admin.list("/api/v1/nodes"):
            if TAKEN_OUT in node["metadata"].get("annotations", {}):
                self.admin.patch(f"/api/v1/nodes/{node['metadata']['name']}", {"spec": {"unschedulable": None}})

        def leftovers():
            pods = list(self.admin.list("/api/v1/pods", labelSelector=labels.JOB_UID))
            nodes = {node["metadata"]["name"]: node for node in self.admin.list("/api/v1/nodes")}
            # A pod whose node has gone first has no kubelet to end it, and Kubernetes takes about a minute to see that.
            for pod in (pod["metadata"] for pod in pods if pod["spec"].get("nodeName") not in (None, *nodes)):
                path = f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}"
                self._exists(path, partial(self.admin.delete, gracePeriodSeconds=0))
            taints = [taint["key"] for node in nodes.values() for taint in node["spec"].get("taints", ())]
            return [*(pod["metadata"]["name"] for pod in pods), *self.jobs(), *(t for t in taints if "windlass" in t)]

        wait_for(lambda: not leftovers(), "the test's jobs, pods and taints to go")
        wait_for(lambda: not any(self._exists(path, self.admin.get) for path in created), "its other objects to go")
