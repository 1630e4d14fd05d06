"""The operator's client, against a socket that never answers."""

import asyncio
import socket
import time

import pytest

from windlass.kube.async_client import AsyncClient
from windlass.kube.errors import ApiError
from windlass.kube.kubeconfig import Config


@pytest.mark.parametrize(("is_cancelled", "outcome"), [(False, ApiError), (True, asyncio.CancelledError)])
def test_a_time_out_does_not_hide_a_cancellation(is_cancelled, outcome):
    """A paused leader meets both as it wakes. A worker that took the cancellation for a time-out would never end."""

    async def pause_during_a_request(server):
        api = AsyncClient(Config({"server": f"http://127.0.0.1:{server.getsockname()[1]}"}, {}))
        loop = asyncio.get_running_loop()
        async with api._session:
            request = asyncio.create_task(api.request("GET", "/", seconds=1))
            with (await loop.sock_accept(server))[0] as connection:
                await loop.sock_recv(connection, 1)
                if is_cancelled:
                    loop.call_later(1, request.cancel)
                loop.call_soon(time.sleep, 1.1)
                return (await asyncio.gather(request, return_exceptions=True))[0]

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert type(asyncio.run(pause_during_a_request(server))) is outcome
