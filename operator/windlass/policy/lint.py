"""Findings about settings that are inert or contradict each other."""

from typing import NamedTuple


class Finding(NamedTuple):
    title: str  # The object to change, as "Queue/xeon".
    code: str
    message: str
