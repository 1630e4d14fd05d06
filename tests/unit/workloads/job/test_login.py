"""What login.sh makes of the shell that a profile leaves behind."""

import subprocess

import pytest

from windlass.workloads.job import runtime


@pytest.fixture(params=["sh", "bash"])
def after(request, tmp_path):
    """Gives the TMPDIR that the job's program sees, and what is left in the termination log."""

    def run(profile):
        log = tmp_path / "log"
        log.write_text("the login shell ended")
        script = f"{profile}\n{runtime.source('login').replace('/dev/termination-log', str(log))}"
        env = {"PATH": "/usr/bin:/bin", "_w_path_before": "/bin", "_w_dir_before": "/", "_w_tmpdir_before": "/private"}
        env |= {"_w_words": "2", "_w_word0": "printenv", "_w_word1": "TMPDIR"}
        done = subprocess.run([request.param, "-c", script], env=env, capture_output=True, text=True, check=True)
        return done.stdout.strip(), log.read_text()

    return run


def test_a_profile_may_set_noclobber(after):
    assert after("set -o noclobber") == ("/private", "")


@pytest.mark.parametrize(("value", "seen"), [("", "/private"), ("/", "/private"), ("//", "/private"), ("/a/", "/a/")])
def test_a_profile_cannot_point_tmpdir_at_the_root(after, value, seen):
    assert after(f"export TMPDIR=$UNSET{value}")[0] == seen
