"""The `windlass` command without the sandbox's package and dependencies, as in the operator's image."""

import subprocess
import sys

import pytest

WINDLASS = """import sys
sys.modules.update(dict.fromkeys(["windlass.sandbox", "rattler", "cryptography", "kubernetes", "requests"]))
import windlass.controller.process
from windlass.cli.main import main
main()"""


def windlass(*args):
    return subprocess.run([sys.executable, "-c", WINDLASS, *args], capture_output=True, text=True)


def test_the_help_and_the_operator_need_none_of_them():
    done = windlass("--help")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("args", [[], ["up"]])
def test_the_sandbox_command_says_that_it_is_left_out(args):
    done = windlass("sandbox", *args)
    assert done.returncode == 2
    assert done.stderr.startswith("error: the operator's image does not include the sandbox")
