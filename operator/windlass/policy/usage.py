"""The history of CPU and GPU time, in periods that line up with fair-share windows."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from windlass.api.units import DAY
from windlass.api.usage import UsageEntry, UsageSpec
from windlass.policy.credentials import Credentials


@dataclass
class Period:
    start: float
    end: float
    seconds: dict[Credentials, list[float]] = field(default_factory=dict)  # CPU and GPU seconds.
    changed: bool = False


class Usage:
    def __init__(self, records: Iterable[UsageSpec] = ()) -> None:
        self.periods: list[Period] = []
        self.charged_until = 0.0
        for record in sorted(records, key=lambda record: record.start):
            period = Period(record.start, record.end)
            for e in record.entries:
                period.seconds[Credentials(e.user, e.queue, e.group, e.account, e.qos)] = [e.cpu_seconds, e.gpu_seconds]
            self.periods.append(period)
            self.charged_until = max(self.charged_until, record.charged_until)

    def _period_at(self, moment: float, interval: int) -> Period:
        position = bisect_right(self.periods, moment, key=lambda period: period.start)
        if position and moment < self.periods[position - 1].end:
            return self.periods[position - 1]
        # Periods made under another interval stay as they are, and new ones fit between them.
        starts = [moment // length * length for length in (interval, DAY)]
        ends = [starts[0] + interval, starts[1] + DAY, *(later.start for later in self.periods[position:][:1])]
        period = Period(float(max(starts + [p.end for p in self.periods[:position][-1:]])), float(min(ends)))
        self.periods.insert(position, period)
        return period

    def charge(self, who: Credentials, cpus: int, gpus: int, start: float, end: float, interval: int) -> None:
        while start < end:
            period = self._period_at(start, interval)
            until = min(end, period.end)
            totals = period.seconds.setdefault(who, [0.0, 0.0])
            totals[0] += cpus * (until - start)
            totals[1] += gpus * (until - start)
            period.changed = True
            self.charged_until = max(self.charged_until, until)
            start = until

    def between(self, since: float, until: float = math.inf) -> Iterator[tuple[Credentials, float, float]]:
        """CPU and GPU seconds. A period that lies partly outside counts in proportion."""
        for period in self.periods[bisect_right(self.periods, since, key=lambda period: period.end) :]:
            if period.start >= until:
                return
            end = max(min(period.end, self.charged_until), period.start + 1)
            if (share := (min(end, until) - max(period.start, since)) / (end - period.start)) > 0:
                for who, (cpu_seconds, gpu_seconds) in period.seconds.items():
                    yield who, cpu_seconds * share, gpu_seconds * share

    def record(self, period: Period, checkpoint: float) -> UsageSpec:
        entries = tuple(
            UsageEntry(
                **{k: v for k, v in who._asdict().items() if v}, cpu_seconds=round(cpu, 3), gpu_seconds=round(gpu, 3)
            )
            for who, (cpu, gpu) in sorted(period.seconds.items())
        )
        until = float(min(period.end, checkpoint))
        return UsageSpec(start=period.start, end=period.end, charged_until=until, entries=entries)
