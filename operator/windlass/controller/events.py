"""Kubernetes Events about jobs. They wait for a lull, since each costs as much as a write that starts a job."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable

from windlass.api import API_VERSION
from windlass.api.base import Json
from windlass.api.job import Job
from windlass.api.units import format_time
from windlass.cluster.client import ApiError
from windlass.controller import metrics
from windlass.controller.api import Api

log = logging.getLogger(__name__)

_MOST_WAITING = 10_000
_LULL = 0.2
# With no lull, an event this old is sent anyway, at a trickle.
_PATIENCE = 20


class Events:
    """`idle_for` gives the seconds for which the operator has had nothing more urgent to write."""

    def __init__(self, api: Api, idle_for: Callable[[], float]) -> None:
        self._api = api
        self._idle_for = idle_for
        self._waiting: deque[tuple[float, str, Json]] = deque(maxlen=_MOST_WAITING)
        self._any = asyncio.Event()

    def emit(self, job: Job, reason: str, message: str, *, warning: bool = False) -> None:
        if len(self._waiting) == _MOST_WAITING:
            metrics.DROPPED_EVENTS.inc()
        meta, now = job.metadata, time.time()
        subject = {
            "apiVersion": API_VERSION,
            "kind": "Job",
            "namespace": meta.namespace,
            "name": meta.name,
            "uid": meta.uid,
        }
        event = {
            "metadata": {"name": f"{meta.name[:200].rstrip('.-')}.{time.time_ns():x}"},
            "involvedObject": subject,
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:1024],
            "source": {"component": "windlass"},
            "firstTimestamp": format_time(now),
            "lastTimestamp": format_time(now),
            "count": 1,
        }
        self._waiting.append((now, f"/api/v1/namespaces/{meta.namespace}/events", event))
        self._any.set()

    async def run(self) -> None:
        metrics.PENDING_EVENTS.set_function(self._waiting.__len__)
        while True:
            await self._any.wait()
            if self._idle_for() < _LULL:
                await asyncio.sleep(_LULL / 4)
                if self._idle_for() < _LULL and time.time() < self._waiting[0][0] + _PATIENCE:
                    continue
            _, path, event = self._waiting.popleft()
            if not self._waiting:
                self._any.clear()
            try:
                await self._api.create(path, event, brief=True)
            except ApiError as error:
                metrics.DROPPED_EVENTS.inc()
                log.debug("cannot post an event: %s", error.message)
