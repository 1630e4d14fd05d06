"""What a cycle decides. Every decision carries its reason."""

from typing import NamedTuple

from windlass.scheduler.jobs import Demand, NodeShares, Waiting


class Start(NamedTuple):
    job: Waiting
    demand: Demand
    shares: NodeShares
    backfilled: bool


class Reason(NamedTuple):
    """The message holds nothing that changes from cycle to cycle, so that writing it to a status stays rare."""

    reason: str
    message: str


class Booking(NamedTuple):
    """A blocked job's hold on nodes, or on room under a limit, from a time that nothing behind it may delay."""

    wait: Reason
    start: float
    shares: NodeShares


class Preemption(NamedTuple):
    victim: str
    preemptor: str
    message: str


class Decisions(NamedTuple):
    starts: list[Start]
    bookings: dict[str, Booking]
    waits: dict[Demand, Reason]  # For a bucket's jobs that neither start nor have a booking.
    preemptions: list[Preemption]
    claims: set[str]  # For `State.claims` in the next cycle.
    bypasses: dict[str, int]  # To be added to `State.bypassed`.
