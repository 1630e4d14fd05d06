"""The history of CPU and GPU time, in periods that line up with fair-share windows."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from windlass.api.units import DAY
from windlass.api.usage import UsageSpec
from windlass.policy.credentials import Credentials

Seconds = dict[Credentials, list[float]]  # CPU and GPU seconds.


def add_seconds(seconds: Seconds, who: Credentials, cpu_seconds: float, gpu_seconds: float) -> None:
    totals = seconds.setdefault(who, [0.0, 0.0])
    totals[0] += cpu_seconds
    totals[1] += gpu_seconds


@dataclass
class Period:
    start: float
    end: float
    seconds: Seconds = field(default_factory=dict)


class Usage:
    def __init__(self, records: Iterable[UsageSpec] = ()) -> None:
        self.periods: list[Period] = []
        self.charged_until = 0.0
        for record in records:
            self.add(record)

    def add(self, record: UsageSpec) -> Seconds:
        """Adds a record to its period, and returns the record's own amounts."""
        position = bisect_right(self.periods, record.start, key=lambda period: period.start)
        if not position or self.periods[position - 1].start != record.start:
            self.periods.insert(position, Period(record.start, record.end))
            position += 1
        own: Seconds = {}
        for e in record.entries:
            who = Credentials(e.user, e.queue, e.group, e.account, e.qos)
            for seconds in (own, self.periods[position - 1].seconds):
                add_seconds(seconds, who, e.cpu_seconds, e.gpu_seconds)
        self.charged_until = max(self.charged_until, record.charged_until)
        return own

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

    def split(self, start: float, end: float, interval: int) -> Iterator[tuple[Period, float, float]]:
        """Cuts a span of time at the periods' boundaries, and makes the periods that are missing."""
        while start < end:
            period = self._period_at(start, interval)
            yield period, start, min(end, period.end)
            start = period.end

    def charge(self, who: Credentials, cpus: int, gpus: int, start: float, end: float, interval: int) -> None:
        for period, since, until in self.split(start, end, interval):
            add_seconds(period.seconds, who, cpus * (until - since), gpus * (until - since))
            self.charged_until = max(self.charged_until, until)

    def between(self, since: float, until: float = math.inf) -> Iterator[tuple[Credentials, float, float]]:
        """CPU and GPU seconds. A period that lies partly outside counts in proportion."""
        for period in self.periods[bisect_right(self.periods, since, key=lambda period: period.end) :]:
            if period.start >= until:
                return
            end = max(min(period.end, self.charged_until), period.start + 1)
            if (share := (min(end, until) - max(period.start, since)) / (end - period.start)) > 0:
                for who, (cpu_seconds, gpu_seconds) in period.seconds.items():
                    yield who, cpu_seconds * share, gpu_seconds * share
