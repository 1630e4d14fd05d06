"""Views of who has what: `windlass queues`, `fairshare` and `usage`."""

import time
from collections import defaultdict
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

from typer import BadParameter, Option

from windlass.api.queue import Amounts
from windlass.api.units import format_duration, format_time, parse_duration, parse_time
from windlass.cli.console import Format, Output, print_json, print_table, say
from windlass.client.usage import read_usage, stream_usage
from windlass.client.view import read_site
from windlass.kube.client import Client
from windlass.policy import fairshare as fair
from windlass.policy.priority import Formula


class Kind(StrEnum):
    USER = "user"
    GROUP = "group"
    ACCOUNT = "account"
    QOS = "qos"
    QUEUE = "queue"


def _amounts(amounts: Amounts | None) -> str | None:
    if amounts is None:
        return None
    others = [f"{amounts.gpus:g}gpu"] if amounts.gpus else []
    others += [f"{amounts.memory / 2**30:.1f}Gi"] if amounts.memory else []
    return ",".join(([] if amounts.cpus is None else [f"{amounts.cpus:g}cpu"]) + others) or "0"


def queues(output: Output = Format.TABLE) -> None:
    """The queue tree, with each queue's jobs, use, guarantee and maximum."""
    site = read_site(Client.connect())
    ordered = sorted(site.queues.values(), key=lambda queue: [q.name for q in reversed(site.lineage(queue.name))])
    pools = {q.name: () if q.spec.route_to else site.pools_of(q.name) for q in ordered}
    if output == Format.JSON:
        print_json(
            [
                {"name": q.name, "parent": q.spec.parent, "nodePools": pools[q.name], "routeTo": q.spec.route_to}
                | q.status.model_dump(mode="json")
                for q in ordered
            ]
        )
        return
    print_table(
        ["QUEUE", "STATE", "QUEUED", "HELD", "RUNNING", "USED", "GUARANTEE", "MAXIMUM", "BORROWED", "RUNS ON"],
        [
            (
                "  " * (len(site.lineage(q.name)) - 1) + q.name,
                *(q.status.state, q.status.queued, q.status.held, q.status.running),
                *map(_amounts, (q.status.used, q.status.guarantee, q.status.maximum, q.status.borrowed)),
                f"-> {','.join(q.spec.route_to)}" if q.spec.route_to else ",".join(pools[q.name]) or None,
            )
            for q in ordered
        ],
    )


def fairshare(output: Output = Format.TABLE) -> None:
    """Each user's, group's, account's, QoS's and queue's share of recent CPU time, against its target."""
    client = Client.connect()
    site = read_site(client)
    now, windows = time.time(), site.policy.fair_share
    used, formula = fair.shares(site, read_usage(client, now - windows.interval * windows.depth), now), Formula(site)
    names = set(used) | {(kind, name) for kind, name, _ in fair.targets(site) if name != "*"}
    rows = []
    for kind, name in sorted(names, key=lambda key: (fair.KINDS.index(key[0]), key[1])):
        standing = fair.standing(site, used, kind, name)
        rows.append(
            {
                "kind": kind,
                "name": name,
                "usagePercent": standing.usage,
                "targetPercent": standing.target.target if standing.target else None,
                "mode": standing.target.mode if standing.target else None,
                "points": formula.points(f"fairShare{kind.title()}", standing.value),
            }
        )
    if output == Format.JSON:
        print_json(rows)
        return
    say(f"{windows.depth} windows of {format_duration(windows.interval)}, with decay {windows.decay:g}")
    print_table(
        ["KIND", "NAME", "USAGE%", "TARGET%", "MODE", "POINTS"],
        [[f"{cell:.1f}" if isinstance(cell, float) else cell for cell in row.values()] for row in rows],
    )


def _moment(text: str, flag: str, now: float) -> float:
    try:
        if "T" in text:
            moment = parse_time(text)
            format_time(moment)  # In UTC, a time at either end of the calendar may fall outside it.
            return moment
        if text.count("-") == 2:
            return datetime.strptime(text, "%Y-%m-%d").replace(tzinfo=UTC).timestamp()
        return now - parse_duration(text)
    except ValueError as error:
        raise BadParameter(f"{error}; a date such as 2027-01-31 will do too", param_hint=flag) from None


def usage(
    by: Annotated[list[Kind] | None, Option(help="What to total by. May be repeated.", show_default="user")] = None,
    since: Annotated[str, Option(help="A UTC date, a time with its zone, or a duration back from now.")] = "30d",
    until: Annotated[str | None, Option(help="As --since, and not included.", show_default="now")] = None,
    output: Output = Format.TABLE,
) -> None:
    """The CPU-hours and GPU-hours that jobs held over a period."""
    now, kinds = time.time(), [str(kind) for kind in dict.fromkeys(by or [Kind.USER])]
    start, end = _moment(since, "--since", now), _moment(until, "--until", now) if until else now
    if end <= start:
        raise BadParameter(f"the period from {format_time(start)} to {format_time(end)} is empty", param_hint="--since")
    totals: dict[tuple[str, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for who, cpu_seconds, gpu_seconds in stream_usage(Client.connect(), start, end):
        total = totals[tuple(getattr(who, kind) for kind in kinds)]
        total[0] += cpu_seconds / 3600
        total[1] += gpu_seconds / 3600
    rows = sorted(totals.items(), key=lambda row: (-row[1][0], row[0]))
    if output == Format.JSON:
        items = [dict(zip(kinds, key, strict=True)) | {"cpuHours": cpu, "gpuHours": gpu} for key, (cpu, gpu) in rows]
        print_json({"since": format_time(start), "until": format_time(end), "usage": items})
        return
    say(f"From {format_time(start)} to {format_time(end)}")
    print_table(
        [*map(str.upper, kinds), "CPU-HOURS", "GPU-HOURS"],
        [(*(name or None for name in key), f"{cpu:.3f}", f"{gpu:.3f}") for key, (cpu, gpu) in rows],
    )
