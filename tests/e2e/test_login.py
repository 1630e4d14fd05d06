"""What a script from qsub finds when it starts: TMPDIR, names, a profile, a umask and OpenPBS's chunks."""

import stat
import textwrap

import pytest

from tests.support import images
from tests.support.pbs import Login, number
from tests.support.waiting import wait_for
from tests.support.windlass import RESTRICTED

UID, GID = 4321, 5000
MODULE = 'module() { export PATH="/opt/$2/bin:$PATH"; }\n'


class Home(Login):
    """A user with a uid, whose home directory is on shared storage."""

    def __init__(self, real, directory):
        groups = ["physics", f"windlass:uid:{UID}", "windlass:gid:44", "windlass:gid:6000"]
        super().__init__(real, "ann", directory, real.kubeconfig("ann", groups, "login1"))

    def write(self, name, text):
        (self.directory / name).write_text(textwrap.dedent(text))

    def start(self, script, *flags, shell="/bin/bash", **env):
        env = {"HOME": str(self.directory), "SHELL": shell, **env}
        return self.qsub(*flags, script=textwrap.dedent(script).lstrip(), env=env)

    def file(self, job, stream="o"):
        return self.directory / f"STDIN.{stream}{number(job)}"

    def lines(self, job, phase="Succeeded"):
        try:
            self.wait(job, phase, timeout=120)
        finally:
            print(self.file(job, "e").read_text() if self.file(job, "e").exists() else "no error file")
        return self.file(job).read_text().splitlines()


@pytest.fixture
def ann(real, hpc_image, request):
    real.apply("SchedulingPolicy", defaults={"image": hpc_image}, groups={"physics": {"gid": GID}})
    directory = real.sandbox.shared / request.node.name[:60]
    directory.mkdir()
    directory.chmod(0o777)
    return Home(real, directory)


def test_an_old_script_runs_unchanged(ann):
    ann.write(".bash_profile", f"export PROJECT=climate\n{MODULE}export -f module\n")
    job = ann.start("""
        #!/bin/bash
        #PBS -l nodes=2:ppn=2,walltime=00:10:00
        set -e
        module load mpich5
        cd $TMPDIR
        echo "$PROJECT $(whoami)" > input
        ssh -V 2>&1 | cut -c 1-7
        for node in $(sort -u $PBS_NODEFILE); do ssh $node 'whoami; touch $TMPDIR/mine; ls $TMPDIR'; done
        mpirun allreduce | cut -d ' ' -f 1-8 | sort > result
        cat input result
        cd
        rm -rf $TMPDIR/*
        rm -rf $TMPDIR
    """)
    ranks = [f"rank {rank} of 4 sum 10 uid {UID}" for rank in range(4)]
    assert ann.lines(job) == ["OpenSSH", "ann", "input", "mine", "ann", "mine", "climate ann", *ranks]


def test_tmpdir_is_private_on_every_node_and_goes_with_the_job(real, ann):
    ann.write("precious", "data")
    # The clean-up runs only if it is safe, so that a fault here fails the test and not the machine.
    look = 'stat -c "%a %u" "$TMPDIR" && ls -A "$TMPDIR" && touch "$TMPDIR/left-$WINDLASS_RANK"'
    wide = ann.start(f"pbsdsh -s sh -c '{look}'", "-l", "nodes=2")
    emptied = ann.start(look, "-v", "TMPDIR=")
    own = ann.start('echo "$TMPDIR"', "-v", "TMPDIR=/tmp")
    member = ann.start('[ -n "$TMPDIR" ] && touch $TMPDIR/file && rm -rf $TMPDIR/* && ls -A $TMPDIR', "-t", "3")
    real.submit("bare", command=["sh", "-c", 'touch "${TMPDIR:?}/file"; ls "$TMPDIR"'])

    assert ann.lines(wide) == [f"700 {UID}"] * 2
    assert ann.lines(emptied) == [f"700 {UID}"]
    assert ann.lines(own) == ["/tmp"]
    ann.wait(member, "Succeeded")
    assert (ann.directory / f"STDIN.o{number(member)}-3").read_text() == ""
    real.wait("bare", "Succeeded")
    assert real.logs("bare") == "file\n"
    ann.write(".bash_profile", "export TMPDIR=$NO_SUCH_SCRATCH\n")
    assert ann.lines(ann.start(look)) == [f"700 {UID}"]
    kubelets = real.sandbox.directory / "cluster/nodes"
    assert len(list(kubelets.glob("*/kubelet/pods"))) == 4
    wait_for(lambda: not list(kubelets.glob("*/kubelet/pods/*/volumes/*/tmpdir")), "every TMPDIR to be removed")


def test_the_user_and_groups_have_names_beside_the_images_own(real, ann):
    script = "whoami; id -Gn | tr ' ' '\\n' | sort; id -u database; id -u image-user; echo ~ann"
    one, wide = ann.start(script), ann.start("pbsdsh -n 1 id -un", "-l", "nodes=2")
    odd = real.user("oidc:bo b", ["windlass:uid:77"])
    real.submit("odd", by=odd, command=["sh", "-c", "id -un; id -gn"])
    assert ann.lines(one) == ["ann", "group6000", "physics", "video", "70", str(UID), str(ann.directory)]
    assert ann.lines(wide) == ["ann"]
    real.wait("odd", "Succeeded")
    assert real.logs("odd") == "oidc_bo_b\n" * 2

    real.apply("SchedulingPolicy", execution={"userNames": False})
    assert ann.lines(ann.start("whoami")) == ["image-user"]


def test_names_tmpdir_and_umask_need_nothing_of_the_image_or_the_namespace(real, tmp_path):
    real.sandbox.import_image(images.shell_less_archive(tmp_path))
    real.apply("SchedulingPolicy", sharedStorage=None, defaults={"image": images.SHELL_LESS, "workingDir": None})
    namespace, ann = real.namespace("restricted", **RESTRICTED), real.user("ann", [f"windlass:uid:{UID}"])
    jobs = {
        "name": ({"command": ["whoami"]}, "ann\n"),
        "scratch": ({"command": ["touch", "/.windlass/tmp/file"]}, ""),
        "umask": ({"command": ["cat", "/proc/self/status"], "umask": "027"}, "Umask:\t0027\n"),
        "login": ({"command": ["cat", "/proc/self/status"], "login": True}, "Umask:\t0077\n"),
    }
    for name, (spec, _) in jobs.items():
        real.submit(name, by=ann, namespace=namespace, **spec)
    for name, (_, expected) in jobs.items():
        real.wait(name, "Succeeded", namespace=namespace)
        assert expected in real.logs(name, namespace=namespace)


def test_a_login_shell_reads_the_profile_and_keeps_the_images_path(real, ann):
    (ann.directory / "bin").mkdir()
    ann.write(".bash_profile", 'export FROM_USER="bash$#"; PATH=$HOME/bin:$PATH; cd /; set -u\n')
    ann.write(".zprofile", "export FROM_USER=zsh\n")
    ann.write(".login", "setenv FROM_USER tcsh\n")
    script = '#!/bin/bash\necho "$FROM_USER $SHELL $(from-image) $PWD $1"; ssh $(cat $PBS_NODEFILE) echo $PATH\n'
    shells = ("/bin/bash", "/bin/zsh", "/bin/tcsh", "/bin/sh", "/bin/no-such-shell")
    jobs = {shell: ann.start(script, "-F", "'a b'", shell=shell) for shell in shells}
    for shell, job in jobs.items():
        name = {"/bin/zsh": "zsh", "/bin/tcsh": "tcsh"}.get(shell)
        expected = f"{name or 'bash0'} /bin/{name or 'bash'} image {ann.directory} a b"
        assert ann.lines(job)[0] == expected
    ahead = f"/.windlass/files/bin:{ann.directory}/bin:/.windlass/files/bin:/image/bin:/bin"
    assert ann.lines(jobs["/bin/bash"])[1] == f"{ahead}:/usr/local/bin:/usr/bin:/bin"

    real.submit("manifest", script='#!/bin/bash\necho "[$FROM_SITE]"')
    real.wait("manifest", "Succeeded")
    real.apply("SchedulingPolicy", execution={"loginShell": False})
    assert ann.lines(ann.start('#!/bin/bash\necho "[$FROM_SITE$FROM_USER]"')) == real.logs("manifest").split() == ["[]"]


def test_a_profile_that_leaves_its_shell_does_not_pass_for_a_job_that_ran(ann):
    ann.write(".bash_profile", '[ "$PBS_JOBNAME" = STDIN ] && [ "$WAY" = exit ] && exit 0\nexec /bin/zsh\n')
    exits, replaced = ann.start("echo ran", "-v", "WAY=exit"), ann.start("echo ran")
    assert ann.lines(replaced) == ["ran"]
    assert ann.lines(exits, "Failed") == []
    assert "the login shell ended before the job began" in ann.file(exits, "e").read_text()
    assert "profile of /bin/bash" in ann.job(exits)["status"]["message"]


def test_output_is_private_unless_the_job_or_the_site_says_otherwise(real, ann):
    def modes(job):
        return ann.lines(job), [oct(stat.S_IMODE(ann.file(job, stream).stat().st_mode)) for stream in "oe"]

    plain, asked = ann.start("umask; pbsdsh -n 1 sh -c umask", "-l", "nodes=2"), ann.start("umask", "-W", "umask=027")
    assert modes(plain) == (["0077", "0077"], ["0o600"] * 2)
    assert modes(asked) == (["0027"], ["0o640"] * 2)
    real.apply("SchedulingPolicy", execution={"umask": "022"})
    assert modes(ann.start("umask")) == (["0022"], ["0o644"] * 2)


def test_exported_functions_arrive(real, ann):
    functions = {
        "BASH_FUNC_module%%": '() {  echo "module $1 \'$(echo "$2")\'"\n}',
        "BASH_FUNC_old-style()": "() { echo old\n}",
    }
    script = "module load 'a b'; old-style; env | grep -c ^WINDLASS_FUNCTION; true"
    jobs = [ann.start(f"{line}\n{script}", "-V", **functions, PATH="/bin") for line in ("#!/bin/bash", "")]
    assert [ann.lines(job) for job in jobs] == [["module load 'a b'", "old", "0"]] * 2
    real.apply("SchedulingPolicy", execution={"loginShell": False})
    assert ann.lines(ann.start(f"#!/bin/bash\n{script}", "-V", **functions, PATH="/bin"))[1] == "old"


def test_a_chunk_has_the_ranks_and_threads_that_openpbs_gives_it(real, ann):
    real.apply("NodePool", cpusPerNode=8)
    script = 'uniq -c "$PBS_NODEFILE" | awk "{ print \\$1 }"; echo "$OMP_NUM_THREADS $NCPUS $PBS_NP"'
    jobs = {
        "select=2:ncpus=4": ["2", "4 4 2"],
        "select=2:ncpus=4,place=scatter": ["1", "1", "4 4 2"],
        "select=1:ncpus=4:mpiprocs=2:ompthreads=2+1:ncpus=6:mpiprocs=3": ["2", "3", "2 2 5"],
        "select=1:ncpus=1:mpiprocs=0+1:ncpus=8:mpiprocs=2": ["2", "1 1 2"],
        "nodes=1:ppn=3": ["3", " 3 3"],
    }
    started = {request: ann.start(script, "-l", request) for request in jobs}
    assert {request: ann.lines(job) for request, job in started.items()} == jobs
    real.apply("SchedulingPolicy", placement={"selectRanks": "PerCpu"})
    assert ann.lines(ann.start(script, "-l", "select=2:ncpus=4")) == ["8", " 8 8"]


def test_a_step_that_is_killed_for_memory_is_reported_though_the_script_goes_on(ann):
    here = ann.start("tail /dev/zero; echo went on", "-l", "mem=100mb")
    there = ann.start("pbsdsh -n 1 tail /dev/zero; echo went on", "-l", "nodes=2,mem=100mb")
    for job, rank in ((here, 0), (there, 1)):
        assert ann.lines(job) == ["went on"]
        status = ann.job(job)["status"]
        node = status["placement"][rank]["node"]
        assert (status["reason"], status["exitCode"]) == ("Completed", 0)
        assert "memory ran out" in status["message"]
        assert node in status["message"]
        assert f"memory ran out on {node}" in ann.file(job, "e").read_text()


def test_the_rest_of_what_pbs_sets(ann):
    names = "ENVIRONMENT PBS_JOBDIR PBS_ACCOUNT PBS_O_SERVER PBS_O_SYSTEM PBS_ENVIRONMENT".split()  # noqa: SIM905
    show = f"echo {' '.join(f'${name}' for name in names)} ${{#PBS_JOBCOOKIE}}"
    job = ann.start(f"{show}; pbsdsh -n 1 sh -c '{show}'", "-A", "grant", "-l", "nodes=2")
    assert ann.lines(job) == [f"BATCH {ann.directory} grant windlass Linux PBS_BATCH 32"] * 2
