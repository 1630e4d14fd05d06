"""The annotations of a Job that the PBS commands read and write. A user can edit most of them, so none is trusted."""

import json
from collections.abc import Mapping

from windlass.api import GROUP
from windlass.cluster.client import Json
from windlass.pbs.resources import Item

STAMP = f"{GROUP}/admission"
# What was asked for the whole job, such as "mem=8gb". The spec may hold only each node's share of it.
TOTALS = f"{GROUP}/pbs-totals"

MEMORY_NAMES = ("mem", "pmem", "vmem", "pvmem")
GPU_TOTAL_NAMES = ("ngpus", "naccelerators")


def format_totals(items: Mapping[str, Item]) -> str:
    """With mem goes pmem, since the larger of the two counts."""
    names = [*(MEMORY_NAMES if items.keys() & {"mem", "vmem"} else ()), *GPU_TOTAL_NAMES]
    return ",".join(f"{name}={items[name].value[:40]}" for name in names if name in items)


def read_totals(metadata: Json) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in metadata.get("annotations", {}).get(TOTALS, "").split(","))
    return {name: value for name, _, value in pairs if name in (*MEMORY_NAMES, *GPU_TOTAL_NAMES)}


def filled_resources(metadata: Json) -> list[str]:
    """The fields of spec.resources that admission filled in."""
    return _listed(metadata, STAMP, "resources")


def _listed(metadata: Json, annotation: str, key: str) -> list[str]:
    try:
        entries = json.loads(metadata["annotations"][annotation])[key]
    except (KeyError, ValueError, TypeError, RecursionError):
        return []
    return [entry for entry in entries if isinstance(entry, str)] if isinstance(entries, list) else []
