"""When each job needs another look, although nothing about it may have changed."""

import heapq
import math
from collections.abc import Iterator


class Timers:
    """A job has one timer: the earliest that was asked for."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, str]] = []
        self._due: dict[str, float] = {}

    @property
    def next(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def set(self, uid: str, moment: float) -> None:
        if moment < self._due.get(uid, math.inf):
            self._due[uid] = moment
            heapq.heappush(self._heap, (moment, uid))

    def drop(self, uid: str) -> None:
        self._due.pop(uid, None)

    def take_due(self, now: float) -> Iterator[str]:
        while self.next <= now:
            moment, uid = heapq.heappop(self._heap)
            if self._due.get(uid) == moment:
                del self._due[uid]
                yield uid
