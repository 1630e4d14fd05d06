"""QoS lists, and what they really gave each job. Maui's rules surprise people, so the import simulates them."""

import json
from itertools import islice, product
from typing import NamedTuple

from windlass.importers import values
from windlass.importers.draft import Draft
from windlass.importers.maui.credentials import TABLES, targets_of
from windlass.importers.maui.reader import DEFAULT, Config, Section
from windlass.importers.migration import Migration
from windlass.importers.source import Setting
from windlass.policy.refusal import listed

MOST_QOS = 256
_MOST_PAIRS = 10_000
_COMBINE = {"&": "Intersect", "^": "Override"}


class QosList(NamedTuple):
    owner: str
    names: list[str]  # With the default.
    default: str | None
    mark: str
    setting: Setting


def _read_list(owner: str, section: Section) -> QosList | None:
    if not (settings := section.all("QLIST", "QDEF")):
        return None
    names = {s: values.words(s.value.replace("&", "").replace("^", ""), ",:") for s in settings}
    marks = [next((mark for mark in _COMBINE if mark in setting.value), "") for setting in settings]
    if any(marks) and not marks[-1]:
        settings[-1].warn('The last of QLIST and QDEF set the mark, so Maui dropped the "&" or "^". Here it holds.')
    chosen = section.one("QDEF")
    default = next(iter(names[chosen]), None) if chosen else None
    everything = list(dict.fromkeys(name for found in names.values() for name in found))
    return QosList(owner, everything, default, next(filter(None, reversed(marks)), ""), settings[-1])


def _allowed(lists: list[QosList], system: list[str]) -> set[str]:
    if overriding := [each for each in lists if each.mark == "^"]:
        return set(overriding[0].names)
    if narrowing := [set(each.names) for each in lists if each.mark == "&"]:
        return set.intersection(*narrowing)
    return set(system).union(*(each.names for each in lists))


class _Diagnosis:
    """Works out the QoS of each credential in each queue."""

    def __init__(self, migration: Migration, config: Config, system: QosList | None) -> None:
        defined = migration.policy.get("qos") or {}
        self._priorities: dict[str, int] = {name: qos.get("priority", 0) for name, qos in defined.items()}
        self._order = list(dict.fromkeys([DEFAULT, *defined]))
        self._system = system.names if system else [DEFAULT]
        self._system_default = system.default if system else None
        self._weighted = bool(migration.policy.get("priority.weights.qos"))
        self._queues = [
            (queue, found)
            for queue, section in targets_of(migration, config, "CLASSCFG")
            if (found := _read_list(queue.name, section))
        ]
        self._people = [
            (kind, found)
            for kind in ("USERCFG", "GROUPCFG", "ACCOUNTCFG")
            for name, section in config.sections[kind].items()
            if (found := _read_list(name, section))
        ]
        self._pairs = list(islice(product(self._people, self._queues), _MOST_PAIRS))
        if len(self._people) * len(self._queues) > _MOST_PAIRS:
            self._people[_MOST_PAIRS // len(self._queues)][1].setting.warn(
                f"The import works out Maui's QoS for {_MOST_PAIRS:,} pairs of a credential and a class, which end "
                "here. The later lists are imported, but get no warning where Maui's choice was surprising."
            )

    def _priority(self, qos: str) -> int:
        return self._priorities.get(qos, 0)

    def _by_default(self, lists: list[QosList]) -> str | None:
        allowed = _allowed(lists, self._system)
        return next((n for n in (*(each.default for each in lists), self._system_default) if n in allowed), None)

    def _resolve(self, lists: list[QosList]) -> str:
        allowed = _allowed(lists, self._system)
        return self._by_default(lists) or next((name for name in self._order if name in allowed), DEFAULT)

    def name_fallbacks(self) -> None:
        """Where no default was allowed, Maui took the first QoS defined. Here a default has to name it."""
        cases = [([person, own], queue) for (_, person), (queue, own) in self._pairs]
        cases += [([own], queue) for queue, own in self._queues]
        for lists, queue in cases:
            if self._by_default(lists) or (wanted := self._resolve(lists)) == DEFAULT:
                continue
            if queue.get("qos") and not queue.get("qos.default") and wanted in lists[-1].names:
                queue.set("qos.default", wanted)
            if queue.get("qos.default") != wanted:
                who = f'"{lists[0].owner}"' if len(lists) > 1 else "those without a list"
                lists[-1].setting.warn(
                    f'No default was allowed for {who} in "{queue.name}", so Maui took the first QoS defined, '
                    f'"{wanted}". Here those jobs get {queue.field("qos.default")} or no QoS, unless they ask.'
                )

    def warn_of_ignored_lists(self) -> None:
        strays: dict[tuple[str, str, str], tuple[QosList, list[str], list[str]]] = {}
        for (kind, person), (queue, own) in self._pairs:
            qos = self._resolve([person, own])
            _, queues, outside = strays.setdefault((kind, person.owner, qos), (person, [], []))
            queues.append(queue.name)
            outside += [queue.name] * (qos not in own.names)
        for (kind, owner, qos), (person, queues, outside) in strays.items():
            if outside and qos != DEFAULT:
                same = "the same QoS" if len(queues) > 1 else "QoS"
                person.setting.warn(
                    f'{TABLES[kind][:-1].title()} "{owner}" resolves to {same}, "{qos}", on {listed(queues)}, though '
                    f"the list of {listed(outside)} does not have it: its own default comes first, and only lists "
                    'that are all marked "&" narrow each other. The same holds here.'
                )

    def suggest_group_priorities(self) -> None:
        """Lists on both groups and queues are an attempt at a priority for each group in each queue."""
        tables: dict[Draft, dict[str, int]] = {}
        failed = not self._weighted
        for (kind, group), (queue, own) in self._pairs:
            if kind == "GROUPCFG" and (shared := set(own.names).intersection(group.names)):
                best = max(map(self._priority, shared))
                tables.setdefault(queue, {})["*" if group.owner == DEFAULT else group.owner] = best
                failed |= self._resolve([group, own]) not in shared
        claimed = {name for _, person in self._people for name in person.names}
        for queue, own in self._queues if failed else ():
            if (table := tables.get(queue)) and any(map(self._priority, own.names)):
                rest = own.default or min(own.names, key=self._priority)
                table.setdefault("*", self._priority(rest))
                spare = [f"{n} ({self._priority(n)})" for n in own.names if n not in claimed and n != rest]
                own.setting.warn(
                    f"The lists suggest a priority by group in this queue. To get it, give {queue.title} "
                    f"groupPriorities: {json.dumps(table, ensure_ascii=False)}"
                    + (f" and add the groups that are meant for {listed(spare)}." if spare else "")
                )


def _define(migration: Migration, setting: Setting, name: str) -> None:
    table = migration.policy.spec.setdefault("qos", {})
    table.setdefault(name, {})
    setting.check_limit("the site", len(table), MOST_QOS, "QoS names")


def define_qos(migration: Migration, config: Config) -> None:
    """Must run before anything else sets a QoS: where no default was allowed, Maui took the first QoS defined."""
    defined = config.sections["QOSCFG"]
    for name, section in defined.items():
        _define(migration, section.first, name)
    for kind in ("USERCFG", "GROUPCFG", "ACCOUNTCFG", "CLASSCFG", "SYSCFG"):
        for section in config.sections[kind].values():
            if not (found := _read_list("", section)):
                continue
            for name in found.names:
                _define(migration, found.setting, name[:253])
                if name not in defined and name != DEFAULT:
                    found.setting.warn(f'No QOSCFG defines "{name}", so it has no priority and no limits.')


def translate_qos_lists(migration: Migration, config: Config) -> None:
    policy = migration.policy
    for kind in ("USERCFG", "GROUPCFG", "ACCOUNTCFG", "CLASSCFG"):
        shared = config.sections[kind].get(DEFAULT)
        fallback = _read_list(DEFAULT, shared) if shared else None
        for draft, section in targets_of(migration, config, kind):
            if not (found := _read_list("", section)):
                continue
            inherited = fallback.default if fallback and fallback.default in found.names else None
            qos = {"allowed": found.names, "default": found.default or inherited, "combine": _COMBINE.get(found.mark)}
            for setting in section.all("QLIST", "QDEF"):
                setting.count_comparisons(len(found.names))
                draft.put(setting, "qos", qos)
    section_of_system = config.sections["SYSCFG"].get("")
    system = _read_list("", section_of_system) if section_of_system else None
    if DEFAULT in (policy.get("qos") or ()):
        policy.set("defaultQos", DEFAULT)
    if section_of_system and system:
        for setting in section_of_system.all("QDEF") if system.default else ():
            policy.put(setting, "defaultQos", system.default)
        for setting in section_of_system.all("QLIST"):
            setting.unsupported('only the default QoS is open to all: list the others in spec.users["*"].qos.allowed')
    diagnosis = _Diagnosis(migration, config, system)
    diagnosis.name_fallbacks()
    diagnosis.warn_of_ignored_lists()
    diagnosis.suggest_group_priorities()
