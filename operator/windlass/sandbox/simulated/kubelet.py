"""The one process that stands in for the kubelet of every simulated node."""

import asyncio
import json
import logging
import math
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import aiohttp

from windlass.sandbox.pki import client_context
from windlass.sandbox.simulated import SIMULATED_LABEL
from windlass.sandbox.simulated.lifecycle import Json, Remove, Report, Wait, next_step

CONCURRENT_WRITES = 32  # Enough to keep the API server busy without crowding out its other clients.
RETRY_SECONDS = 0.5

logger = logging.getLogger("simulated-kubelet")


@dataclass
class Tracked:
    pod: Json
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    gone: bool = False


class Kubelet:
    """Gives each pod a task that takes the next step whenever the pod changes or its time comes."""

    def __init__(self, session: aiohttp.ClientSession, tasks: asyncio.TaskGroup) -> None:
        self._session = session
        self._tasks = tasks
        self._writes = asyncio.Semaphore(CONCURRENT_WRITES)
        self._nodes: set[str] = set()
        self._pods: dict[str, Tracked] = {}

    def start(self) -> None:
        self._tasks.create_task(self._follow("nodes", {"labelSelector": f"{SIMULATED_LABEL}=true"}, self._on_node))
        self._tasks.create_task(self._follow("pods", {"fieldSelector": "spec.nodeName!="}, self._on_pod))

    def _on_node(self, name: str, node: Json | None) -> None:
        if node is None:
            self._nodes.discard(name)
        elif name not in self._nodes:
            self._nodes.add(name)
            for tracked in self._pods.values():  # The two watches race, so its pods may be here already.
                if tracked.pod["spec"]["nodeName"] == name:
                    tracked.changed.set()

    def _on_pod(self, uid: str, pod: Json | None) -> None:
        tracked = self._pods.get(uid)
        if tracked:
            tracked.changed.set()
            if pod:
                tracked.pod = pod
            else:
                self._pods.pop(uid).gone = True
        elif pod:
            self._pods[uid] = Tracked(pod)
            self._tasks.create_task(self._tend(self._pods[uid]))

    async def _tend(self, tracked: Tracked) -> None:
        started: float | None = None  # Kept here, because the API rounds times down to seconds.
        while not tracked.gone:
            tracked.changed.clear()
            wake = math.inf
            if tracked.pod["spec"]["nodeName"] in self._nodes:
                async with self._writes:
                    pod, now = tracked.pod, time.time()
                    if "startTime" not in pod["status"]:
                        started = started if started and now - started < 1 else now
                    elif started is None:
                        started = datetime.fromisoformat(pod["status"]["startTime"]).timestamp()
                    step = next_step(pod, started, now)
                    if isinstance(step, Wait):
                        wake = step.until
                    elif not await self._write(pod, step):
                        wake = time.time() + RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(None if wake == math.inf else wake - time.time()):
                    await tracked.changed.wait()

    async def _write(self, pod: Json, step: Report | Remove) -> bool:
        """Return whether the watch will bring news of the pod: it does unless the write must be tried again."""
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        timeout = aiohttp.ClientTimeout(total=30)
        if isinstance(step, Remove):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            request = self._session.delete(path, json=options, timeout=timeout)
        else:
            # The version keeps a decision about an outdated pod from overwriting anything.
            patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": step.status}
            headers = {"Content-Type": "application/strategic-merge-patch+json"}
            request = self._session.patch(f"{path}/status", data=json.dumps(patch), headers=headers, timeout=timeout)
        try:
            async with request as response:
                body = await response.text()
        except (aiohttp.ClientError, TimeoutError) as error:
            logger.warning("cannot write %s: %r", path, error)
            return False
        if response.ok or response.status in (404, 409):
            return True
        logger.warning("cannot write %s: %s", path, body)
        return False

    async def _follow(self, kind: str, selector: dict[str, str], notify: Callable[[str, Json | None], None]) -> None:
        """List and watch for ever. `notify` gets None for an object that has gone."""
        path = f"/api/v1/{kind}"
        key = "name" if kind == "nodes" else "uid"
        known: set[str] = set()
        while True:
            try:
                async with self._session.get(path, params=selector, raise_for_status=True) as response:
                    listing = await response.json()
                items = {item["metadata"][key]: item for item in listing["items"]}
                for name in known | items.keys():
                    notify(name, items.get(name))
                known = set(items)
                watch = {**selector, "watch": "true", "resourceVersion": listing["metadata"]["resourceVersion"]}
                async with self._session.get(path, params=watch, raise_for_status=True) as response:
                    async for event in _events(response):
                        name = event["object"]["metadata"][key]
                        deleted = event["type"] == "DELETED"
                        (known.discard if deleted else known.add)(name)
                        notify(name, None if deleted else event["object"])
            except (aiohttp.ClientError, TimeoutError) as error:
                logger.warning("lost the watch on %s: %s", kind, error)
            await asyncio.sleep(RETRY_SECONDS)


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[Json]:
    rest = b""
    async for chunk in response.content.iter_any():  # aiohttp's own line reader refuses a large pod.
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            event = json.loads(line)
            if event["type"] == "ERROR":  # The watch fell too far behind.
                return
            yield event


async def main(url: str, credentials: Path) -> None:
    connector = aiohttp.TCPConnector(ssl=client_context(credentials))
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=5)
    headers = {"User-Agent": "simulated-kubelet", "Accept-Encoding": "identity"}
    async with (
        aiohttp.ClientSession(url, connector=connector, timeout=timeout, headers=headers) as session,
        asyncio.TaskGroup() as tasks,
    ):
        Kubelet(session, tasks).start()


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    asyncio.run(main(sys.argv[1], Path(sys.argv[2])))
