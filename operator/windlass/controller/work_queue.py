"""The jobs that need attention, served by a fixed number of workers. A job is with at most one of them."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from windlass import metrics
from windlass.kube.errors import ApiError
from windlass.kube.lease import LeaseLost

log = logging.getLogger(__name__)

# Starts and stops; then a new job's id, which qsub waits for; then changes of reason and clean-up.
URGENT, NEW, ROUTINE = range(3)
# Every so many turns the later lanes go first, so that a stream of starts does not silence them.
_FAIR_TURN = 16
_FIRST_RETRY, _LONGEST_RETRY = 0.1, 15


class Work:
    def __init__(self, reconcile: Callable[[str], Awaitable[None]], workers: int) -> None:
        self._reconcile = reconcile
        self._workers = workers
        self._lanes: list[OrderedDict[str, None]] = [OrderedDict() for _ in (URGENT, NEW, ROUTINE)]
        self._lane_of: dict[str, int] = {}
        self._busy: dict[str, int | None] = {}  # With the lane to go back into, if it was added meanwhile.
        self._failures: dict[str, int] = {}
        self._ready = asyncio.Semaphore(0)
        self._turns = 0
        self._idle_since = time.monotonic()

    def add(self, uid: str, lane: int) -> None:
        if uid in self._busy:
            again = self._busy[uid]
            self._busy[uid] = lane if again is None else min(lane, again)
        elif (current := self._lane_of.get(uid)) is None or lane < current:
            if current is None:
                self._ready.release()
            else:
                del self._lanes[current][uid]
            self._lanes[lane][uid] = None
            self._lane_of[uid] = lane

    def idle_for(self) -> float:
        busy = self._lane_of or len(self._busy) > len(self._failures)
        return 0 if busy else time.monotonic() - self._idle_since

    async def run(self) -> None:
        metrics.PENDING_WRITES.set_function(lambda: len(self._lane_of))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._workers):
                    group.create_task(self._work())
        finally:
            metrics.PENDING_WRITES.set_function(lambda: 0)

    async def _work(self) -> None:
        while True:
            await self._ready.acquire()
            self._turns += 1
            order = (URGENT, NEW, ROUTINE) if self._turns % _FAIR_TURN else (NEW, ROUTINE, URGENT)
            lane = next(lane for lane in order if self._lanes[lane])
            uid, _ = self._lanes[lane].popitem(last=False)
            del self._lane_of[uid]
            self._busy[uid] = None
            if await self._attempt(uid, lane) and (again := self._busy.pop(uid)) is not None:
                self.add(uid, again)
            self._idle_since = time.monotonic()
            if self._turns % self._workers == 0:
                await asyncio.sleep(0)  # Most turns write nothing, and so would never let the event loop run.

    async def _attempt(self, uid: str, lane: int) -> bool:
        try:
            await self._reconcile(uid)
        except LeaseLost:
            raise
        except Exception as error:
            failures = self._failures[uid] = self._failures.get(uid, 0) + 1
            log.warning("will try a job again: %s", error, extra={"uid": uid}, exc_info=not isinstance(error, ApiError))
            delay = min(_FIRST_RETRY * 2 ** min(failures, 10), _LONGEST_RETRY)
            asyncio.get_running_loop().call_later(delay, self._retry, uid, lane)
            return False
        self._failures.pop(uid, None)
        return True

    def _retry(self, uid: str, lane: int) -> None:
        again = self._busy.pop(uid)
        self.add(uid, lane if again is None else min(lane, again))
