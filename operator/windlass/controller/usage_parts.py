"""Spreads a period's usage over parts, each small enough to be one UsageRecord. The parts add up to the period."""

import json
from dataclasses import dataclass, field

from windlass.api.usage import UsageEntry
from windlass.policy.credentials import Credentials
from windlass.policy.usage import Seconds, add_seconds

# etcd takes 1.5 MiB. That leaves room for names in which the API server escapes every character as six.
PART_BYTES = 128 * 1024
_ENTRY_BYTES = 110  # An entry's keys and amounts.


def _size(who: Credentials) -> int:
    return _ENTRY_BYTES + len(json.dumps(who))


@dataclass
class Part:
    seconds: Seconds = field(default_factory=dict)
    charged_until: float = 0.0
    unstored: bool = False
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = sum(map(_size, self.seconds))

    def entries(self) -> tuple[UsageEntry, ...]:
        return tuple(
            UsageEntry(
                **{k: v for k, v in who._asdict().items() if v}, cpu_seconds=round(cpu, 3), gpu_seconds=round(gpu, 3)
            )
            for who, (cpu, gpu) in sorted(self.seconds.items())
        )


def spread(parts: dict[int, Part], charges: Seconds, distinct: int) -> None:
    """Adds each charge to the last part that has its credentials, or else to a new entry at the end.

    A part that would be rewritten for a few of its entries is left alone, and those get new entries too. So jobs that
    run on gather in the last parts. That stops when the period has two entries for each of its `distinct` credentials.
    """
    last = max(parts, default=0)
    may_repeat = len(charges) + sum(len(part.seconds) for part in parts.values()) <= 2 * distinct
    unplaced = set(charges)
    new: list[Credentials] = []
    for number, part in sorted(parts.items(), reverse=True):
        found = unplaced & part.seconds.keys()
        unplaced -= found
        few = may_repeat and number != last and not part.unstored and len(found) <= len(part.seconds) // 4
        if few or part.size > PART_BYTES:  # Release 0.1.0 stored a period whole, perhaps with no room to grow.
            new += found
        elif found:
            part.unstored = True
            for who in found:
                add_seconds(part.seconds, who, *charges[who])
    for who in sorted([*new, *unplaced]):
        size = _size(who)
        if last in parts and parts[last].size + size > PART_BYTES:
            last += 1
        part = parts.setdefault(last, Part())
        part.seconds[who], part.size, part.unstored = charges[who], part.size + size, True
