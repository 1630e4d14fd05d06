"""One life of an operator process. A fork server imports this once, so that hundreds of restarts stay affordable."""

import os
import resource

from tests.chaos.sabotage import SABOTAGE
from windlass.api.crds import KINDS
from windlass.cli import operator
from windlass.controller import process, term
from windlass.kube.async_client import AsyncClient

# Both are shortened, so that checkpoints and time-outs fall among the faults and not after them.
CHECKPOINT_SECONDS = 1
REQUEST_SECONDS = 5
MEMORY_CAP = 512 * 2**20

assert process  # `windlass run` imports it late, which here would be after every fork.
for kind in KINDS.values():
    kind.model_rebuild()


def live(log, sabotage, options):
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    assert (
        term.CHECKPOINT_SECONDS > CHECKPOINT_SECONDS and AsyncClient.request.__kwdefaults__["seconds"] > REQUEST_SECONDS
    )
    term.CHECKPOINT_SECONDS = CHECKPOINT_SECONDS
    AsyncClient.request.__kwdefaults__["seconds"] = REQUEST_SECONDS
    if sabotage:
        SABOTAGE[sabotage]()
    operator.run(**options)
