"""Durations, sizes and times mean what the user meant, or are refused."""

from random import Random

import pytest

from windlass.api.indices import format_indices, parse_indices
from windlass.api.units import (
    LARGEST_MEMORY,
    LONGEST_DURATION,
    MIB,
    format_duration,
    format_memory,
    parse_duration,
    parse_memory,
    parse_time,
)


@pytest.mark.parametrize("text", [5400, "5400", "90m", "1h30m", "1h 30min", "1.5h", "1:30:00", "00:89:60", "0-1:30:00"])
def test_spellings_of_ninety_minutes(text):
    assert parse_duration(text) == 5400


@pytest.mark.parametrize(
    ("text", "size"),
    [("4Gi", 2**32), ("4GiB", 2**32), ("4gb", 2**32), ("4 GB", 2**32), ("4G", 4 * 10**9), ("1.5Gi", 3 * 2**29)],
)
def test_sizes(text, size):
    assert parse_memory(text) == size


@pytest.mark.parametrize(
    ("parser", "text", "hint"),
    [
        (parse_duration, "10:30", 'ambiguous: write "10h30m" or "10m30s"'),
        (parse_duration, "-5", "is not a duration"),
        (parse_duration, True, "is not a duration"),
        (parse_duration, "100ms", "is not a duration"),
        (parse_duration, "9999w", "longer than 20 years"),
        (parse_memory, "512m", "less than 1Mi: write the unit"),
        (parse_memory, 512, "less than 1Mi: write the unit"),
        (parse_memory, "4 gigs", "is not a quantity"),
        (parse_memory, "9Ei", "more than 1Ei"),
        (parse_time, "2027-01-31T08:00:00", "has no time zone"),
        (parse_time, "31/01/2027", "is not a time"),
        (parse_indices, "5-1", "is empty"),
        (parse_indices, "1-999999", "over the limit of 100,000"),
    ],
)
def test_refusals_name_the_fix(parser, text, hint):
    with pytest.raises(ValueError, match=hint):
        parser(text)


def test_a_time_keeps_its_zone():
    assert parse_time("1970-01-01T02:00:00+01:00") == parse_time("1970-01-01T01:00:00Z") == 3600


def test_indices():
    assert format_indices(parse_indices("9, 1-3,2,20-26:3")) == "1-3,9,20,23,26"


@pytest.mark.parametrize(
    ("parser", "formatter", "least", "most"),
    [(parse_duration, format_duration, 0, LONGEST_DURATION), (parse_memory, format_memory, MIB, LARGEST_MEMORY)],
)
def test_random_text_is_refused_or_survives_a_round_trip(parser, formatter, least, most):
    rng, accepted = Random(1), 0
    pieces = [
        "1",
        "30",
        "007",
        "9" * 14,
        ".",
        ":",
        "-",
        "+",
        " ",
        "e",
        "E9",
        "h",
        "m",
        "s",
        "d",
        "Gi",
        "gb",
        "k",
        "\u0663",
    ]
    for _ in range(5000):
        try:
            value = parser("".join(rng.choices(pieces, k=rng.randint(0, 5))))
        except ValueError:
            continue
        accepted += 1
        assert least <= value <= most and parser(formatter(value)) == value
    assert accepted > 50
