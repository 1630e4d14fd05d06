"""The flags of qalter, qrun and setspri."""

import pytest

from tests.support.pbs import ORIGIN
from windlass.pbs.altered_fields import FLAGS, read_fields
from windlass.pbs.command import PbsError
from windlass.pbs.options import Option, read_arguments
from windlass.pbs.overrides import parse_hosts, parse_points


def fields(*arguments):
    return read_fields(read_arguments(arguments, FLAGS)[0], ORIGIN.now, pytest.fail)


@pytest.mark.parametrize(
    ("arguments", "fixed"),
    [
        (["-N", "a $(name)", "-A", "grant"], {"displayName": "a $(name)", "account": "grant"}),
        (["-P", "grant"], {"account": "grant"}),
        (["-t", "%5"], {"array": {"maxRunning": 5}}),
        (["-W", "max_run_subjobs=5"], {"array": {"maxRunning": 5}}),
        (["-t", "%0"], {"array": {"maxRunning": None}}),
        (["-l", "qos=", "-a", ""], {"qos": None, "startAfter": None}),
    ],
)
def test_qalter_sets_and_removes_fields(arguments, fixed):
    assert fields(*arguments) == (fixed, {}, None, None)


@pytest.mark.parametrize(
    ("arguments", "waits"),
    [
        (["-W", "depend=afterok:1:2,afterany:3"], [(1, "AfterOk"), (2, "AfterOk"), (3, "AfterAny")]),
        (["-W", "depend=after:1,x=QOS:high"], [(1, "After")]),
        (["-l", "depend=afterok:1"], [(1, "AfterOk")]),
        (["-W", "depend="], []),
    ],
)
def test_qalter_reads_dependencies_as_qsub_does(arguments, waits):
    assert [(wait.job.number, wait.condition) for wait in fields(*arguments).waits] == waits


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-t", "1-5%2"], "for the whole array: write -t %2"),
        (["-t", "%many"], "must be a whole number"),
        (["-t", "1-5"], "say what to change"),
        (["-N", "two\nlines"], "no tab, line break"),
        (["-A", ""], "1 to 236 characters"),
        (["-o", "out"], "fixed at submission"),
        (["-W", "umask=022"], "fixed at submission"),
        (["-W", "depend=afterok:"], "names no job"),
    ],
)
def test_qalter_refuses_by_name(arguments, words):
    with pytest.raises(PbsError, match=words):
        fields(*arguments)


@pytest.mark.parametrize(
    ("text", "has_amounts"),
    [
        ("n1+n2", False),
        ("n1,n2,n1", False),
        ("n1:ppn=4+n2", True),
        ("n1/0-3,5+n2/0", True),
        ("(n1:ncpus=2)+(n2)", True),
    ],
)
def test_qrun_takes_the_names_of_nodes(text, has_amounts, capsys):
    assert parse_hosts(Option("H", text)) == ["n1", "n2"]
    assert ("only the nodes' names count" in capsys.readouterr().err) == has_amounts


@pytest.mark.parametrize("text", ["", "n1+", "n 1", "$NODE"])
def test_qrun_refuses_what_is_no_list_of_nodes(text):
    with pytest.raises(PbsError, match="name the nodes"):
        parse_hosts(Option("H", text))


@pytest.mark.parametrize(
    ("line", "note", "operands"),
    [
        ("-r -5 12", None, ["-5", "12"]),
        ("-r -m -5 100 12", "-5", ["100", "12"]),
        ("-rm -5 -5 12", "-5", ["-5", "12"]),
        ("-r -1.5 12", None, ["-1.5", "12"]),
    ],
)
def test_a_negative_priority_is_no_flag_and_a_note_is_no_priority(line, note, operands):
    options, found = read_arguments(line.split(), "m:r", has_negatives=True)
    assert ({option.flag: option.value for option in options}.get("m"), found) == (note, operands)


def test_setspri_takes_points_or_a_system_priority():
    assert [parse_points(text, is_relative=True) for text in ("-500", "+7", "0")] == [-500, 7, 0]
    assert [parse_points(text, is_relative=False) for text in ("0", "1000")] == [0, 10**12]
    for text, is_relative in (("-1", False), ("1001", False), ("1e3", True), ("9" * 16, True)):
        with pytest.raises(PbsError, match="a priority is"):
            parse_points(text, is_relative=is_relative)
