"""A UsageRecord's name tells when its period starts, so records can be chosen without being loaded."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime

from windlass.api.units import DAY

_FORMAT = "%Y-%m-%d-%H%M%S"


def record_name(start: float, part: int) -> str:
    return datetime.fromtimestamp(start, UTC).strftime(_FORMAT) + (f"-{part}" if part else "")


def parse_name(name: str) -> tuple[float, int] | None:
    """The period's start and the part's number. None for a name that Windlass does not give."""
    try:
        found = datetime.strptime(name[:17], _FORMAT).replace(tzinfo=UTC).timestamp(), int(name[18:] or 0)
    except ValueError:
        return None
    return found if record_name(*found) == name else None


class RecordNames:
    def __init__(self, names: Iterable[str]) -> None:
        self.starts = {name: found[0] if (found := parse_name(name)) else None for name in names}

    def last_start(self, moment: float = math.inf) -> float:
        """Of the last period that starts by `moment`. Periods do not overlap, so all earlier ones have ended."""
        return max((start for start in self.starts.values() if start is not None and start <= moment), default=0)

    def covering(self, since: float, until: float = math.inf) -> list[str]:
        """The records that may hold usage between these times, in order. One with another name always may."""
        first = self.last_start(since)
        return sorted(name for name, start in self.starts.items() if start is None or first <= start < until)

    def ended_by(self, moment: float) -> list[str]:
        """The records whose period has surely ended. None lasts past midnight UTC."""
        first = max(self.last_start(moment), moment // DAY * DAY)
        return sorted(name for name, start in self.starts.items() if start is not None and start < first)
