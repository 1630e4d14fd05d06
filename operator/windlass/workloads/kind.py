"""What the loop needs from a kind of workload. controller/term.py lists the kinds."""

from collections.abc import Iterator
from typing import Protocol

from windlass.state.forecasts import Forecast
from windlass.state.workload import Assessment, Workload


class Kind(Protocol):
    """The loop calls `observe`. Workers call the rest, one at a time for a workload, and again after an exception."""

    name: str

    @property
    def due_at(self) -> float:
        """When `observe` will have something to report even if no object changes."""

    def observe(self, now: float) -> Iterator[tuple[str, Workload | None]]:
        """By UID, each workload that needs another look: all at the first call. None is one that no longer exists."""

    async def start(self, workload: Workload, assessment: Assessment) -> None:
        """Stores `assessment.start`, unless the workload has changed, and brings up its pods."""

    async def stop(self, workload: Workload, assessment: Assessment) -> None:
        """Takes the next step in ending a running workload that was preempted or cancelled."""

    async def reconcile(self, workload: Workload, assessment: Assessment, forecast: Forecast) -> None:
        """Anything else: says why it waits, follows its pods, and deletes its record in time."""

    async def clean_up(self, uid: str) -> None:
        """Removes what is left of a workload that no longer exists."""
