"""What `windlass --help` tells a newcomer."""

import pytest
from typer.testing import CliRunner

from windlass import __version__
from windlass.cli.main import make_app


def test_the_list_of_commands_has_whole_sentences():
    listed = " ".join(CliRunner().invoke(make_app(), ["--help"]).stdout.partition("Commands:")[2].split())
    assert "can-i Say whether a user may submit to a queue, and by which rule." in listed
    assert "..." not in listed
    assert "What the Helm chart runs" not in listed


@pytest.mark.parametrize("words", [["version"], ["--version"]])
def test_the_version_is_printed(words):
    assert CliRunner().invoke(make_app(), words).stdout == f"{__version__}\n"


@pytest.mark.parametrize("words", [[], ["logs"], ["sandbox", "up"]])
def test_the_short_flag_gives_the_same_help(words):
    short, long = (CliRunner().invoke(make_app(), [*words, flag]) for flag in ("-h", "--help"))
    assert (short.exit_code, short.stdout) == (0, long.stdout)
