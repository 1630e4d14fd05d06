"""PBS scripts and workflow tools on real nodes."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.pbs import Login, number
from tests.support.waiting import wait_for
from windlass.api.job import Job
from windlass.api.job_status import ACTIVE, FINISHED
from windlass.sandbox import deploy

EXAMPLES = Path(__file__).parents[2] / "examples" / "pbs"
AWKWARD = """a b 'c' "d" $(touch /shared/ran) $(HOME) `id` <&>;% é数"""


@pytest.fixture
def ann(real, request):
    directory = real.sandbox.shared / request.node.name.replace("[", "-").rstrip("]")
    directory.mkdir()
    directory.chmod(0o777)
    return Login(real, "ann", directory)


def test_a_script_leaves_output_files_that_its_user_owns_even_when_killed(ann):
    plain = ann.qsub(script="hostname\n")
    killed = ann.qsub("-N", "killed", "-j", "oe", script="echo before >&2; sleep 600\n")
    windows = "\ufeff#!/bin/sh\r\n#PBS\t-o logs/ -e errors.txt # both\r\necho out; echo err >&2\r\nexit 3\r\n"
    failed = ann.qsub(script=windows)
    spread = ann.qsub(EXAMPLES / "hello.pbs")

    ann.wait(plain, "Succeeded")
    output = ann.directory / f"STDIN.o{number(plain)}"
    assert plain == f"{number(plain)}.windlass"
    assert output.read_text().startswith("stdin-")
    assert output.stat().st_uid == (ann.directory / f"STDIN.e{number(plain)}").stat().st_uid == deploy.FALLBACK_ID

    ann.wait_for_text(f"killed.o{number(killed)}", "before")
    ann.out("qdel", str(number(killed)))
    ann.wait(killed, "Cancelled")
    assert (ann.directory / f"killed.o{number(killed)}").read_text().startswith("before\n")

    ann.wait(failed, "Failed")
    assert (ann.directory / f"logs/STDIN.o{number(failed)}").read_text() == "out\n"
    assert (ann.directory / "errors.txt").read_text() == "err\n"

    ann.wait(spread, "Succeeded")
    heading, *hosts = (ann.directory / f"hello.o{number(spread)}").read_text().splitlines()
    assert (heading, len(set(hosts))) == (f"job {spread} has 2 CPUs:", 2)

    report = ElementTree.fromstring(ann.out("qstat", "-f", "-x", plain, killed, failed))
    assert [job.findtext("exit_status") for job in report] == ["0", "271", "3"]


def test_awkward_text_stays_text(ann):
    script = 'printf "%s\\n" "$PBS_JOBNAME" "$1" "$WORD" "$PBS_O_WORKDIR" "$PWD"\n'
    ann.directory = ann.directory / AWKWARD.replace("/", "")
    ann.directory.mkdir()
    ann.directory.chmod(0o777)
    argument = "'" + AWKWARD.replace("'", "'\\''") + "'"
    job = ann.qsub("-N", AWKWARD, "-F", argument, "-v", "WORD", "-d", ".", script=script, env={"WORD": AWKWARD})
    ann.wait(job, "Succeeded")

    output = ann.directory / f"{AWKWARD.replace('/', '_')}.o{number(job)}"
    assert output.read_text().splitlines() == [AWKWARD] * 3 + [str(ann.directory)] * 2
    assert not (ann.windlass.sandbox.shared / "ran").exists()
    assert ann.full(job)["Job_Name"] == AWKWARD
    assert ElementTree.fromstring(ann.out("qstat", "-x", job)).findtext("Job/Job_Name") == AWKWARD
    assert ann.states(job) == {job: "C"}


@pytest.mark.slow
def test_an_array_keeps_its_throttle_and_comes_before_the_job_that_depends_on_it(ann):
    admin, path = ann.windlass.admin, Job.path(namespace="default")
    version = admin.get(path, limit=1)["metadata"]["resourceVersion"]
    sweep = ann.qsub(EXAMPLES / "sweep.pbs")
    collect = ann.qsub("-W", f"depend=afterokarray:{sweep}", EXAMPLES / "collect.pbs")
    assert sweep == f"{number(sweep)}[].windlass"

    phases, most = {}, 0
    for event in admin.watch(path, resourceVersion=version, timeoutSeconds=120):
        job = event["object"]
        phase = job.get("status", {}).get("phase")
        if member := job["spec"].get("arrayMember"):
            phases[member["index"]] = phase
            most = max(most, sum(phase in ACTIVE for phase in phases.values()))
        elif job["spec"]["displayName"] == "collect" and phase in ACTIVE | FINISHED:
            break
    assert phases == dict.fromkeys(range(1, 41), "Succeeded")
    assert most == 4
    ann.wait(collect, "Succeeded")
    assert (ann.directory / f"collect.o{number(collect)}").read_text() == "40 squares add up to 22140\n"


def test_an_interactive_job_gives_a_shell_and_its_exit_code(ann):
    terminal, child = pty.openpty()
    env = os.environ | {"KUBECONFIG": str(ann.kubeconfig)}
    argv = [Path(sys.executable).with_name("qsub"), "-I", "-l", "nodes=1:ppn=2"]
    qsub = subprocess.Popen(argv, env=env, cwd=ann.directory, stdin=child, stdout=child, stderr=child)
    screen = bytearray()

    def shows(text):
        while select.select([terminal], [], [], 0)[0]:
            screen.extend(os.read(terminal, 4096))
        return text in screen

    try:
        wait_for(lambda: shows(b"$ "), "a prompt")
        os.write(terminal, b"echo $PBS_ENVIRONMENT $PBS_NP; exit 7\n")
        wait_for(lambda: shows(b"completed"), "the job's end")
        assert b"PBS_INTERACTIVE 2" in screen
        assert qsub.wait(30) == 7
    finally:
        qsub.kill()
        os.close(terminal)
        os.close(child)


@pytest.fixture
def python_in_jobs(real):
    """Lays this machine's programs, and the Python that runs the tests, over the busybox image."""
    system = {path: os.path.realpath(path) for path in ("/usr", "/bin", "/lib", "/lib64") if Path(path).exists()}
    python = {path: path for path in (sys.base_prefix, sys.prefix) if not Path(path).is_relative_to("/usr")}
    mounts = [{"mountPath": path, "hostPath": source, "readOnly": True} for path, source in (system | python).items()]
    real.apply("SchedulingPolicy", sharedStorage=[*real.get("SchedulingPolicy")["spec"]["sharedStorage"], *mounts])


def test_a_script_without_a_shebang_runs_in_the_login_shell(ann, python_in_jobs):
    job = ann.qsub("-F", "here", script='[[ -n $BASH_VERSION ]] && echo "bash $1"\n', env={"SHELL": "/bin/bash"})
    ann.wait(job, "Succeeded")
    assert (ann.directory / f"STDIN.o{number(job)}").read_text() == "bash here\n"


@pytest.mark.slow
@pytest.mark.parametrize(("example", "jobs"), [("dask_cluster.py", 2), ("parsl_provider.py", 1)])
def test_a_workflow_tool_computes_and_leaves_no_job_behind(ann, python_in_jobs, example, jobs):
    # Parsl keeps its keys in a directory that only its own user may read.
    ann.windlass.apply("SchedulingPolicy", users={"ann": {"uid": os.getuid()}})
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(ann.directory)}
    done = ann.run("python", EXAMPLES / example, ann.windlass.sandbox.host_address, env=env)
    assert (done.returncode, done.stdout) == (0, "328350\n"), done.stderr

    def phases():
        return [job["status"]["phase"] for job in ann.windlass.jobs().values()]

    wait_for(lambda: set(phases()) <= FINISHED, "the workers' jobs to end")
    assert list(ann.states().values()) == ["C"] * jobs
