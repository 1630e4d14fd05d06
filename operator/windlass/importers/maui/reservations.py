"""Standing reservations. A permanent one for queues is a dedicated NodePool, and any other a Reservation."""

import math
from typing import get_args

from windlass.api.base import Json
from windlass.api.reservation import Weekday
from windlass.api.units import DAY
from windlass.importers import values
from windlass.importers.draft import Draft
from windlass.importers.maui.hostlist import fill_pool
from windlass.importers.maui.reader import Config, Section
from windlass.importers.migration import Migration
from windlass.importers.source import Setting, unreported

_LISTS = {
    "USERLIST": "users",
    "GROUPLIST": "groups",
    "ACCOUNTLIST": "accounts",
    "CLASSLIST": "queues",
    "QOSLIST": "qos",
}
_WEEK: tuple[str, ...] = get_args(Weekday)
_TIMES = ("STARTTIME", "ENDTIME", "WSTARTTIME", "WENDTIME", "DAYS")
_NOT_NEEDED = {
    "TIMELOGIC": "one match is enough",
    "DEPTH": "all coming windows hold",
    "ACCESS": "a job needs access to every reservation on its nodes",
}
_LOST = {
    "TIMELIMIT": "short jobs get no access by being short",
    "MAXTIME": "short jobs get no access by being short",
    "FLAGS": "the reservation keeps to its nodes, preempts nothing, and is open to jobs that do not name it",
    "OWNER": "only administrators change the reservation, and nobody preempts in it",
    "CHARGEACCOUNT": "idle reserved time is charged to nobody",
    "PRIORITY": "reservations have no order among themselves",
    "JOBATTRLIST": "jobs get no access by being preemptible",
    "TPN": "whole nodes are reserved",
}


def _access(section: Section) -> list[tuple[Setting, str, str]]:
    """The entries that each admit a job alone, with their fields. Rules that combine entries admit nobody here."""
    entries = [
        (setting, field, word)
        for name, field in _LISTS.items()
        for setting in section.all(name)
        for word in values.words(setting.value, ",:")
    ]
    marked = [setting for setting, _, word in entries if "*" in word or "!" in word]
    marked += [setting for setting in section.all("TIMELIMIT", "MAXTIME") if "*" in setting.value]
    marked += [setting for setting in section.all("TIMELOGIC") if setting.value.upper() == "AND"]
    if marked and not (len(entries) == 1 and marked == [entries[0][0]] and "!" not in entries[0][2]):
        for setting in (*marked, *(setting for setting, _, _ in entries)):
            setting.unsupported('access has no "*" (required) or "!" (excluded), so the reservation admits nobody')
        return []
    for setting, _, word in entries:
        if word.endswith("-"):
            setting.warn("Maui used these nodes for such jobs only as a last resort. Here they are like any other.")
    return [(setting, field, name) for setting, field, word in entries if (name := word.strip("*+-="))]


def _pools(migration: Migration, name: str, section: Section) -> list[Draft]:
    layout = migration.layout
    pools = [fill_pool(layout, setting, "reservation", name) for setting in section.all("HOSTLIST")][:1]
    filters = section.all("NODEFEATURES", "FEATURES", "PARTITION")
    if pools:
        for setting in filters:
            setting.unsupported("all hosts in the host list are reserved, whatever their features")
        return pools
    partition = section.one("PARTITION")
    for setting in filters:
        for word in values.words(setting.value, ",:"):
            pools.append(layout.partition(setting, word) if setting is partition else layout.needing(setting, word))
            setting.translated(pools[-1].title)
    if len(pools) > 1:
        return [layout.intersection(filters[0], "reservation", name, [[pool] for pool in pools])]
    return pools


def _node_count(migration: Migration, section: Section, pools: list[Draft]) -> tuple[Setting, int] | None:
    """A task is a whole node, unless RESOURCES gives it a number of processors."""
    tasks, size = section.one("TASKCOUNT"), section.one("RESOURCES")
    parts = values.words(size.value.upper().replace("=", ":"), ",;+") if size else []
    cpus = next((values.integer(size, p[6:], signed=True) for p in parts if size and p.startswith("PROCS:")), -1)
    if size and cpus < 0 and len(parts) == 1 and parts[0].startswith("PROCS:"):
        size.not_needed("whole nodes are reserved")
    elif size:
        size.unsupported("whole nodes are reserved, not parts of them")
    if not tasks:
        return None
    if (count := values.integer(tasks)) == 0:
        tasks.not_needed("0 is the same as none")
        return None
    if cpus <= 0:
        return tasks, count
    layout = migration.layout
    tasks.count_comparisons(sum(len(layout.members(pool)) for pool in pools))
    machines = [layout.machines.get(node) for pool in pools for node in layout.members(pool)]
    slots = min((machine.slots[0] for machine in machines if machine and machine.slots), default=0)
    return tasks, math.ceil(count / max(slots // cpus, 1))


def _days(setting: Setting) -> list[str] | None:
    words = values.words(setting.value.title(), ",:")
    if unknown := [word for word in words if word[:3] not in (*_WEEK, "All", "[Al")]:
        raise setting.error(f'"{unknown[0]}" is not a day: expected MON to SUN, or ALL')
    days = [day for day in _WEEK if any(word.startswith(day) for word in words)]
    return days if days and not any(word[:3] in ("All", "[Al") for word in words) else None


def _offset(setting: Setting | None) -> int:
    """Seconds into the day, or into the week, which began on Sunday. The day may be named: MON:08:00:00."""
    if not setting:
        return 0
    day, _, clock = setting.value.partition(":")
    if day.title() in _WEEK:
        return (_WEEK.index(day.title()) + 1) % 7 * DAY + values.maui_seconds(setting, clock)
    return values.maui_seconds(setting)


def _recurrence(section: Section, weekly: bool) -> Json:
    first, last = section.one("STARTTIME", "WSTARTTIME"), section.one("ENDTIME", "WENDTIME")
    start, end, chosen = _offset(first), _offset(last), section.one("DAYS")
    days = _days(chosen) if chosen else None
    if weekly and chosen and max(start, end) <= DAY:
        weekly = False
        chosen.warn("With PERIOD=WEEK Maui counted the times from Sunday. Here they hold on each of these days.")
    elif weekly:
        days = [_WEEK[(start // DAY - 1) % 7]]
        if chosen:
            chosen.warn("With PERIOD=WEEK the start and the end give the days, and DAYS has no effect.")
    period = 7 * DAY if weekly else DAY
    if first and start >= period:
        raise first.error(f"expected a time within one {'week' if weekly else 'day'}")
    if last and end > period:
        last.warn("This is past the end of the period, which is where the reservation ends.")
    elif last and 0 < end <= start:
        last.warn("Maui could not run a reservation past the end of its period. Here it runs into the next one.")
    clock = f"{start % DAY // 3600:02}:{start % 3600 // 60:02}" + (f":{start % 60:02}" if start % 60 else "")
    return {"days": days, "startTime": clock, "duration": (min(end, period) - start) % period or period}


def _dedicate(migration: Migration, pool: Draft, access: list[tuple[Setting, str, str]]) -> None:
    for setting, _, name in access:
        migration.layout.dedicate(setting, migration.queues[name], pool)
        setting.warn(
            "The queue is bound to the reserved nodes, and other queues are kept off them. In Maui its jobs could "
            "also run on unreserved nodes: to allow that, add their pools to the queue's spec.nodePools."
        )


def _period(section: Section) -> str:
    if not (setting := section.one("PERIOD")):
        return "DAY"
    for period in ("DAY", "WEEK", "INFINITY"):
        if setting.value.upper()[:2] == period[:2]:
            return period
    raise setting.error("expected DAY, WEEK or INFINITY")


def _translate(migration: Migration, name: str, section: Section) -> None:
    period, access = _period(section), _access(section)
    timing = section.all("PERIOD", *_TIMES)
    pools = _pools(migration, name, section)
    if not (pools or any(map(values.integer, section.all("TASKCOUNT")))):
        for setting in section.settings():
            setting.not_needed("the reservation has neither hosts nor tasks, so it reserved nothing")
        return
    count = _node_count(migration, section, pools or migration.layout.every_node)
    for setting in section.all(*_TIMES) if period == "INFINITY" else ():
        setting.not_needed(f"it has no meaning with PERIOD={period}")
        timing.remove(setting)
    for_queues = access and all(field == "queues" and word in migration.queues for _, field, word in access)
    shared = any(setting.value.upper() == "SHARED" for setting in section.all("ACCESS"))
    if period == "INFINITY" and for_queues and section.all("HOSTLIST") and not count and not shared:
        _dedicate(migration, pools[0], access)
        for setting in timing + section.all("ACCESS"):
            setting.translated(pools[0].field("dedicated"))
        return
    reservation = migration.add_reservation(section.first, name, pools or migration.layout.every_node)
    if count:
        reservation.set("nodeCount", count[1])
        count[0].translated(reservation.field("nodeCount"))
    for setting, field, word in access:
        reservation.extend(
            setting, f"access.{field}", migration.queue_name(setting, word) if field == "queues" else word
        )
    if period != "INFINITY":
        reservation.set("recurrence", _recurrence(section, period == "WEEK"))
        section.first.warn(
            f"Maui kept local time. These times are UTC until you set {reservation.field('recurrence.timeZone')}."
        )
    for setting in timing:
        setting.translated(reservation.title if period == "INFINITY" else reservation.field("recurrence"))


def translate_reservations(migration: Migration, config: Config) -> None:
    for name, section in config.sections["SRCFG"].items():
        _translate(migration, name, section)
        for attribute, setting in unreported(section.attributes):
            if attribute in _LOST:
                setting.unsupported(_LOST[attribute])
            elif attribute in _NOT_NEEDED:
                setting.not_needed(_NOT_NEEDED[attribute])
