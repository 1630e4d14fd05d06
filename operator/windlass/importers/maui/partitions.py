"""NODECFG and partitions. A partition is a NodePool; one that not everyone could use has a Reservation too."""

from windlass.importers import values
from windlass.importers.draft import Draft
from windlass.importers.maui.credentials import TABLES, targets_of
from windlass.importers.maui.hostlist import fill_pool
from windlass.importers.maui.reader import DEFAULT, Config, Section
from windlass.importers.migration import Migration
from windlass.importers.source import Setting

_ACCESS = TABLES | {"CLASSCFG": "queues"}


def _names(setting: Setting) -> list[str]:
    return values.words(setting.value, ",:&^")


def _translate_nodes(migration: Migration, config: Config) -> dict[str, Draft]:
    layout, partitions = migration.layout, {}
    for written, section in config.sections["NODECFG"].items():
        node = layout.node_name(written)
        for name, (*_, setting) in section.attributes.items():
            if name == "PARTITION" and written != DEFAULT and setting.value:
                pool = partitions[setting.value] = layout.pool(setting, "partition", setting.value, [node])
                setting.translated(pool.field("nodeNames"))
            elif name == "FEATURES" and written != DEFAULT:
                for feature in values.words(setting.value, ",:"):
                    layout.with_property(setting, feature, [node])
            elif name.startswith("MAX"):
                setting.unsupported("only slots, GPUs and memory limit the jobs on a node")
            elif name in ("PRIORITY", "PRIORITYF", "SPEED", "PROCSPEED"):
                setting.unsupported("nodes are chosen by their pool's allocation, and all count as equally fast")
    if len(partitions) > 1:
        migration.notes.append("In Maui a job stayed within one partition. Here that takes a pool's topologyKey.")
    return partitions


def _close(migration: Migration, config: Config, cause: list[Setting], partitions: dict[str, Draft]) -> None:
    """Reserves each of these partitions for the credentials whose PLIST or PDEF names it."""
    closed = {n: migration.add_reservation(cause[0], f"partition-{n}", [pool]) for n, pool in partitions.items()}
    for kind, field in _ACCESS.items():
        sections = config.sections[kind]
        has_exceptions = any(section.all("PLIST") for name, section in sections.items() if name != DEFAULT)
        for name, section in sections.items():
            for setting in section.all("PLIST", "PDEF"):
                for reservation in filter(None, map(closed.get, _names(setting))):
                    if name != DEFAULT or kind == "QOSCFG":
                        reservation.extend(setting, f"access.{field}", name)
                    elif has_exceptions:
                        setting.unsupported(f'access cannot say "all other {field}": add them to {reservation.title}')
                    else:
                        reservation.extend(setting, "access.users", "*")
    for partition, reservation in closed.items():
        for setting in cause:
            setting.translated(reservation.title)
        if not reservation.get("access"):
            cause[0].warn(f'No list has partition "{partition}", so {reservation.title} keeps every job off it.')


def _bind_queues(migration: Migration, config: Config) -> None:
    layout = migration.layout
    listed_hosts: dict[Setting, Draft] = {}
    for queue, section in targets_of(migration, config, "CLASSCFG"):
        if hosts := section.all("HOSTLIST"):
            # The list of CLASSCFG[DEFAULT] comes up once for each queue.
            for setting in hosts if hosts[0] not in listed_hosts else ():
                listed_hosts[hosts[0]] = fill_pool(layout, setting, "class", f"{queue.name}-hosts")
            layout.bind(hosts[0], queue, [listed_hosts[hosts[0]]])
        for setting in section.all("DEFAULT.FEATURES"):
            for feature in values.words(setting.value, ",:[]"):
                layout.bind_to_property(setting, queue, feature)
        lists = section.all("PLIST")
        named = {name: setting for setting in lists for name in _names(setting)}
        if named and not {DEFAULT, "ALL"} & named.keys():
            for setting in named.values():
                if "&" not in setting.value:
                    setting.warn('Without "&" this list only added partitions in Maui. Here the queue keeps to them.')
                setting.translated(queue.field("nodePools"))
            layout.bind(lists[0], queue, [layout.partition(setting, name) for name, setting in named.items()])


def _account_for_lists(section: Section, kind: str) -> None:
    for setting in section.all("PLIST"):
        if kind != "CLASSCFG" and ("&" in setting.value or "^" in setting.value):
            setting.unsupported("only a queue can be kept to partitions: these jobs may also use those open to all")
        elif not setting.outcomes:
            setting.not_needed("these partitions are open to all, or have no node")
    for setting in section.all("PDEF"):
        if {name for each in section.all("PLIST") for name in _names(each)} != set(_names(setting)):
            setting.unsupported("jobs have no preferred partition, and take any that they may use")
        elif not setting.outcomes:
            setting.not_needed("it is the only partition in the list")


def translate_partitions(migration: Migration, config: Config) -> None:
    partitions = _translate_nodes(migration, config)
    system = config.sections["SYSCFG"].get("")
    if system and (lists := system.all("PLIST")):
        open_to_all = {name for setting in lists for name in _names(setting)}
        if "ALL" not in open_to_all:
            _close(migration, config, lists, {n: pool for n, pool in partitions.items() if n not in open_to_all})
    _bind_queues(migration, config)
    for kind in (*_ACCESS, "SYSCFG"):
        for section in config.sections[kind].values():
            _account_for_lists(section, kind)
