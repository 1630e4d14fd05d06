"""Windlass on a sandbox, driven as its users drive it: through the API server, with real credentials."""

import json
import os
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import wait_for
from windlass.api import API_VERSION, labels
from windlass.api.crds import KINDS
from windlass.api.job import Job
from windlass.api.job_status import FINISHED
from windlass.cluster.client import ApiError, Client
from windlass.sandbox import deploy

PODS = "/api/v1/namespaces/default/pods"


def lasts(seconds="inf", exit_code=0):
    """The env of a job on simulated nodes."""
    return [
        {"name": "SIMULATED_SECONDS", "value": str(seconds)},
        {"name": "SIMULATED_EXIT_CODE", "value": str(exit_code)},
    ]


def manifest(kind, name, **spec):
    if kind == "Job" and "command" not in spec:
        spec.setdefault("script", "true")
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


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
        self.admin = Client.connect(str(sandbox.kubeconfig))

    @classmethod
    def deploy(cls, sandbox, *flags):
        return cls(sandbox, deploy.deploy(sandbox, print, *flags))

    def kubeconfig(self, name, groups=(), host=None):
        return self.sandbox.user_kubeconfig(name, [*groups, *([f"windlass:host:{host}"] if host else [])])

    def user(self, name, groups=(), host=None):
        """A client with a certificate, and with the submitter's role in the namespace `default`."""
        return Client.connect(str(self.kubeconfig(name, groups, host)))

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

    def pods(self, name):
        """The job's pods, by attempt and rank."""
        found = self.admin.list(PODS, labelSelector=f"{labels.JOB_UID}={self.job(name)['metadata']['uid']}")
        return sorted(
            found, key=lambda pod: [int(pod["metadata"]["labels"][key]) for key in (labels.ATTEMPT, labels.RANK)]
        )

    def run(self, program, *args, kubeconfig=None, **options):
        """Runs one of the installed commands."""
        env = os.environ | {"KUBECONFIG": str(kubeconfig or self.sandbox.kubeconfig)} | options.pop("env", {})
        argv = [Path(sys.executable).with_name(program), *args]
        return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120, check=False, **options)

    def json(self, *args, **options):
        done = self.run("windlass", *args, "-o", "json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def logs(self, name, rank=0):
        pod = [pod for pod in self.pods(name) if pod["metadata"]["labels"][labels.RANK] == str(rank)][-1]
        return b"".join(self.admin.stream(f"{PODS}/{pod['metadata']['name']}/log")).decode()

    def metric(self, name, **wanted):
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

    def _reset(self):
        for job in self.admin.list(Job.path()):
            try:
                self.admin.delete(Job.path(job["metadata"]["name"], job["metadata"]["namespace"]))
            except ApiError as error:
                if error.status != 404:
                    raise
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

        def leftovers():
            pods = self.admin.list("/api/v1/pods", labelSelector=labels.JOB_UID)
            taints = [t["key"] for node in self.admin.list("/api/v1/nodes") for t in node["spec"].get("taints", ())]
            return [*(pod["metadata"]["name"] for pod in pods), *self.jobs(), *(t for t in taints if "windlass" in t)]

        wait_for(lambda: not leftovers(), "the test's jobs, pods and taints to go")
