"""Choosing UsageRecords by their names alone."""

import pytest

from windlass.api.units import parse_time
from windlass.api.usage_names import RecordNames, parse_name, record_name

NIGHT, NOON, NOON_2, LATER = "2027-03-01-000000", "2027-03-01-120000", "2027-03-01-120000-2", "2027-03-05-000000"
NAMES = RecordNames([LATER, NOON_2, "from-torque", NOON, NIGHT])


def at(day_and_hour):
    return parse_time(f"2027-03-{day_and_hour}:00:00Z")


def test_the_first_part_has_the_name_that_a_whole_period_had():
    assert [record_name(at("01T12"), part) for part in (0, 2)] == [NOON, NOON_2]
    assert [parse_name(name) for name in (NOON, NOON_2)] == [(at("01T12"), 0), (at("01T12"), 2)]


@pytest.mark.parametrize("name", ["from-torque", f"{NOON}-copy", f"{NOON}-02", f"{NOON}.2", "2027-02-30-000000"])
def test_other_names_tell_nothing(name):
    assert parse_name(name) is None


@pytest.mark.parametrize(
    ("since", "until", "names"),
    [
        ("01T11", "01T12", [NIGHT]),
        ("01T11", "01T13", [NIGHT, NOON, NOON_2]),
        ("01T12", "09T00", [NOON, NOON_2, LATER]),
        ("08T00", "09T00", [LATER]),
    ],
)
def test_a_span_needs_the_periods_that_may_reach_into_it(since, until, names):
    assert NAMES.covering(at(since), at(until)) == [*names, "from-torque"]


@pytest.mark.parametrize(
    ("moment", "names"), [("01T11", []), ("01T12", [NIGHT]), ("01T23", [NIGHT]), ("02T00", [NIGHT, NOON, NOON_2])]
)
def test_a_period_has_ended_by_the_next_one_or_by_midnight(moment, names):
    assert NAMES.ended_by(at(moment)) == names
