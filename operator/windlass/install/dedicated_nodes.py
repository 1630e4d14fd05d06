"""The taint on dedicated nodes, which the operator keeps up and an uninstall removes."""

import logging

from windlass.api.base import Json
from windlass.api.nodepool import DEDICATED_TAINT
from windlass.kube.async_client import AsyncClient
from windlass.state.cache import NODES, PATHS

log = logging.getLogger(__name__)

# The admission policy that keeps other pods off dedicated nodes reads their names from here.
DEDICATED_NODES = "windlass-dedicated-nodes"


async def set_taint(api: AsyncClient, name: str, *, dedicated: bool) -> Json | None:
    if not (node := await api.get(f"{PATHS[NODES]}/{name}")):
        return None
    taints = [taint for taint in node["spec"].get("taints", ()) if taint["key"] != DEDICATED_TAINT]
    taints += [{"key": DEDICATED_TAINT, "value": "true", "effect": "NoSchedule"}] * dedicated
    patch = {"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}, "spec": {"taints": taints}}
    log.info("%s node %s", "tainting" if dedicated else "untainting", name)
    return await api.patch(f"{PATHS[NODES]}/{name}", patch)
