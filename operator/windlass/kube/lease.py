"""Leader election on a Lease. Only this process's monotonic clock is trusted, never another host's."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from windlass.api.base import Json
from windlass.kube.async_client import AsyncClient
from windlass.kube.errors import ApiError

log = logging.getLogger(__name__)

NAME = "windlass"
# The leader stops writing this far into its lease. The rest is for writes on their way, and for clock rates.
_ACTING_SHARE = 2 / 3


class LeaseLost(Exception):
    """This replica may no longer write."""


class Lease:
    def __init__(self, api: AsyncClient, namespace: str, identity: str, seconds: int) -> None:
        self._api = api
        self._path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._identity = identity
        self._seconds = seconds
        self._period = seconds / 8
        self._held: Json = {}
        self._act_until = 0.0
        self._seen: tuple[str, float] = ("", 0.0)  # Another holder's last version, and when it first appeared.

    def check(self) -> None:
        """Called before each write. A process that was paused finds out here, before it does any harm."""
        if time.monotonic() >= self._act_until:
            raise LeaseLost

    async def acquire(self) -> None:
        while not await self.try_acquire():  # noqa: ASYNC110
            await asyncio.sleep(min(self._period, 1))

    async def try_acquire(self) -> bool:
        try:
            lease = await self._api.get(f"{self._path}/{NAME}")
            if lease and lease["spec"].get("holderIdentity") not in (None, "", self._identity):
                if (version := lease["metadata"]["resourceVersion"]) != self._seen[0]:
                    self._seen = (version, time.monotonic())
                if time.monotonic() < self._seen[1] + lease["spec"].get("leaseDurationSeconds", self._seconds):
                    return False
            transitions = lease["spec"].get("leaseTransitions", 0) + 1 if lease else 0
            await self._write(lease, {"acquireTime": _now(), "leaseTransitions": transitions})
        except ApiError as error:
            log.warning("cannot acquire the lease: %s", error.message)
            return False
        return True

    async def keep(self) -> None:
        """Renews until that fails for too long, or another replica has taken over."""
        while True:
            await asyncio.sleep(self._period)
            self.check()
            try:
                await self._write(self._held, {})
            except ApiError as error:
                log.warning("cannot renew the lease: %s", error.message)
                with suppress(ApiError):
                    # The last renewal may have been stored although its answer was lost.
                    lease = await self._api.request("GET", f"{self._path}/{NAME}", seconds=self._period)
                    if lease["spec"].get("holderIdentity") != self._identity:
                        self._act_until = 0
                        raise LeaseLost from None
                    self._held = lease

    async def release(self) -> None:
        """Lets the standby take over at once."""
        self._act_until = 0
        for _ in range(2):
            with suppress(ApiError):
                lease = await self._api.request("GET", f"{self._path}/{NAME}", seconds=self._period)
                if lease["spec"].get("holderIdentity") == self._identity:
                    lease["spec"]["holderIdentity"] = None
                    await self._api.request("PUT", f"{self._path}/{NAME}", lease, seconds=self._period)
                return

    async def _write(self, lease: Json | None, fields: Json) -> None:
        began = time.monotonic()
        body: Json = lease or {"metadata": {"name": NAME}, "spec": {}}
        own = {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": _now()}
        method, path = ("PUT", f"{self._path}/{NAME}") if lease else ("POST", self._path)
        body = body | {"spec": body["spec"] | own | fields}
        self._held = await self._api.request(method, path, body, seconds=self._seconds / 3)
        self._act_until = began + self._seconds * _ACTING_SHARE


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
