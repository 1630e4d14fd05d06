"""The PBS commands as a user runs them, and qsub's reading of a script with no cluster."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from tests.support.waiting import wait_for
from windlass.api.job import Job
from windlass.api.manifests import parse
from windlass.pbs.dependencies import by_number
from windlass.pbs.environment import Origin
from windlass.pbs.options import read_arguments
from windlass.pbs.script import decode_script, read_directives
from windlass.pbs.server import Offline
from windlass.pbs.submission import FLAGS, make_submission

ORIGIN = Origin(
    "/home/ann/work",
    {"HOME": "/home/ann", "USER": "ann", "SHELL": "/bin/bash", "COLOUR": "red"},
    "login1",
    datetime(2027, 3, 10, 12, 0, tzinfo=UTC),
)


def translate(script="true\n", *arguments, origin=ORIGIN):
    """The spec that qsub would send, which the Job model has accepted, and qsub's warnings."""
    warnings = []
    script = decode_script(script if isinstance(script, bytes) else script.encode(), "job.pbs")
    options = [*read_directives(script, "#PBS", FLAGS, warnings.append), *read_arguments(arguments, FLAGS)[0]]
    submission = make_submission(options, script, origin, Offline(), warnings.append)
    if submission.waits:
        submission.manifest["spec"]["dependsOn"] = by_number(submission.waits)
    parse(Job, submission.manifest)
    return submission.manifest["spec"], warnings


class Login:
    """A user's shell on a login node."""

    def __init__(self, windlass, user, directory, kubeconfig=None):
        self.windlass = windlass
        self.directory = directory
        self.kubeconfig = kubeconfig or windlass.kubeconfig(user, ["physics"], "login1")

    def run(self, *argv, **options):
        env = {"HOME": os.devnull, **options.pop("env", {})}
        return self.windlass.run(*argv, kubeconfig=self.kubeconfig, cwd=self.directory, env=env, **options)

    def out(self, *argv, **options):
        done = self.run(*argv, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, program, *args, **options):
        """A command that goes on beside the test, or whose streams the test chooses."""
        env = os.environ | {"HOME": os.devnull, "KUBECONFIG": str(self.kubeconfig)}
        argv = [Path(sys.executable).with_name(program), *args]
        return subprocess.Popen(argv, env=env, cwd=self.directory, text=True, **options)

    def merged(self, *argv):
        """The exit code and the lines of both streams, read as one as Nextflow does."""
        with self.start(*argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            lines = process.communicate(timeout=120)[0].splitlines()
        return process.returncode, lines

    def qsub(self, *flags, script="true\n", **options):
        (job_id,) = self.out("qsub", *flags, input=script, **options).splitlines()
        return job_id

    def states(self, *arguments):
        """Each listed job's state, read from qstat's columns as Parsl reads them."""
        rows = [line.split() for line in self.out("qstat", *arguments).splitlines()[2:]]
        assert all(len(row) == 6 for row in rows), rows
        return {row[0]: row[4] for row in rows}

    def full(self, job_id):
        return json.loads(self.out("qstat", "-f", "-F", "json", "-x", job_id))["Jobs"][job_id]

    def job(self, job_id):
        """The object behind an id, read directly, since polling with qstat takes CPU from the cluster."""
        found = self.windlass.admin.list(Job.path(), fieldSelector=f"status.id={number(job_id)}")
        return next(job for job in found if "arrayMember" not in job["spec"])

    def wait(self, job_id, phase, reason=None, timeout=60):
        return self.windlass.wait(self.job(job_id)["metadata"]["name"], phase, reason, timeout)

    def wait_for_text(self, name, text):
        path = self.directory / name
        wait_for(lambda: path.exists() and text in path.read_text(), f"{text!r} in {name}")


def number(job_id):
    return int(job_id.partition(".")[0].partition("[")[0])
