"""Charges jobs for the CPUs and GPUs that they hold, and keeps the history in UsageRecords.

A record holds its amounts together with the checkpoint that they reach. So after a crash, what came later is worked
out again from the stored jobs, and nothing is charged twice.
"""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime

from pydantic import ValidationError

from windlass import metrics
from windlass.api.base import Metadata
from windlass.api.policy import FairSharePolicy
from windlass.api.usage import UsageRecord, UsageSpec
from windlass.kube.async_client import AsyncClient
from windlass.policy.credentials import Credentials
from windlass.policy.limits import CPUS, GPUS
from windlass.policy.usage import Period, Usage
from windlass.scheduler.jobs import NodeShares, Running, use_of

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 15

# Who held which nodes, from when until when.
EndedRun = tuple[Credentials, NodeShares, float, float]


def _name(period: Period) -> str:
    return datetime.fromtimestamp(period.start, UTC).strftime("%Y-%m-%d-%H%M%S")


class Meter:
    def __init__(self, api: AsyncClient, records: Iterable[UsageSpec], policy: FairSharePolicy) -> None:
        self.usage = Usage(records)
        self.policy = policy
        self._api = api
        self._inherited_until = self.usage.charged_until
        self._charged_until: dict[str, float] = {}

    @classmethod
    async def load(cls, api: AsyncClient, policy: FairSharePolicy, ended: Iterable[EndedRun]) -> "Meter":
        records = []
        async for page in api.pages(UsageRecord.path()):
            for body in page["items"]:
                try:
                    records.append(UsageRecord.from_stored(body).spec)
                except ValidationError:
                    log.exception("cannot read a usage record", extra={"object": body["metadata"]["name"]})
        meter = cls(api, records, policy)
        for who, shares, start, end in ended:
            meter._charge(who, shares, max(start, meter._inherited_until), end)
        return meter

    def _charge(self, who: Credentials, shares: NodeShares, start: float, end: float) -> None:
        if end > start and shares:
            use = use_of(shares)
            self.usage.charge(who, use[CPUS], use[GPUS], start, end, self.policy.interval)
            metrics.CPU_SECONDS.labels(who.queue).inc(use[CPUS] * (end - start))

    def _charge_running(self, job: Running, until: float) -> None:
        since = max(int(job.start), self._inherited_until, self._charged_until.get(job.job.key, 0))
        self._charge(job.demand.credentials, job.shares, since, until)
        self._charged_until[job.job.key] = max(since, until)

    def settle(self, running: Running, end: float) -> None:
        self._charge_running(running, end)
        del self._charged_until[running.job.key]

    def charge(self, running: Iterable[Running], now: float) -> None:
        for job in running:
            self._charge_running(job, int(now))

    async def checkpoint(self, now: float) -> None:
        """Stores what `charge` reached at `now`. Older periods go first, so the last checkpoint is always complete."""
        changed = [
            (period, self.usage.record(period, float(int(now)))) for period in self.usage.periods if period.changed
        ]
        for period, _ in changed:
            period.changed = False
        try:
            while changed:
                await self._store(*changed[0])
                del changed[0]
        finally:
            for period, _ in changed:
                period.changed = True
        while self.usage.periods and (oldest := self.usage.periods[0]).end < now - self.policy.retention:
            await self._api.delete(UsageRecord.path(_name(oldest)))
            self.usage.periods.remove(oldest)

    async def _store(self, period: Period, spec: UsageSpec) -> None:
        manifest = UsageRecord(metadata=Metadata(name=_name(period)), spec=spec).to_manifest()
        await self._api.apply(UsageRecord.path(_name(period)), manifest)
