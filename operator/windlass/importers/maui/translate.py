"""maui.cfg as the SchedulingPolicy, and as additions to the site's queues and pools."""

from windlass.importers import values
from windlass.importers.maui.credentials import NO_LIMIT, translate_credentials
from windlass.importers.maui.hostlist import MOST_HOST_LISTS
from windlass.importers.maui.parameters import dispose
from windlass.importers.maui.partitions import translate_partitions
from windlass.importers.maui.priority import translate_priority
from windlass.importers.maui.qos import define_qos, translate_qos_lists
from windlass.importers.maui.reader import DEFAULT, Config
from windlass.importers.maui.reservations import translate_reservations
from windlass.importers.migration import Migration
from windlass.importers.source import unreported

_ALLOCATIONS = {"MINRESOURCE": "Pack", "CPULOAD": "Spread", "MAXBALANCE": "Spread"}


def _declare_classes(migration: Migration, config: Config) -> None:
    """The qmgr dump says which queues exist. Without one, every class that this file names is a queue."""
    classes = {name: section for name, section in config.sections["CLASSCFG"].items() if name != DEFAULT}
    if migration.has_qmgr:
        for name, section in classes.items():
            queue = migration.queues.get(name)
            if not queue or queue.get("routeTo"):
                for setting in section.settings():
                    setting.not_needed("no job was ever in this class")
                    setting.warn(f'The qmgr dump has no execution queue "{name}", so these settings were inert.')
        return
    declared = {name: section.first for name, section in classes.items()}
    for setting in config.all("SRCFG", "CLASSLIST"):
        for name in filter(None, (word.strip("*!+-=") for word in values.words(setting.value, ",:"))):
            declared.setdefault(name, setting)
    before = {setting: dict(setting.outcomes) for setting in declared.values()}
    migration.add_queues(declared)
    # Naming a queue is not all that these settings do, so each still has to be accounted for.
    for setting, outcomes in before.items():
        setting.outcomes = outcomes
    if declared:
        migration.notes.append(
            "Without --qmgr each class becomes a queue that is open to all. Their ACLs and bounds were Torque's."
        )


def _translate_backfill(migration: Migration, config: Config) -> None:
    policy = migration.policy
    if setting := config.one("BACKFILLPOLICY"):
        word = setting.value.upper()
        policy.put(setting, "backfill.mode", "None" if word in ("NONE", "OFF") else "Easy")
        if word not in ("NONE", "OFF", "FIRSTFIT", "ON"):
            setting.unsupported("backfill tries jobs in order of priority, as FIRSTFIT did")
    if (setting := config.one("RESERVATIONDEPTH")) and policy.get("backfill.mode") == "None":
        setting.not_needed("backfill is off")
    elif setting:
        depth = values.integer(setting)
        policy.put(setting, "backfill.depth", min(max(depth, 1), 1000))
        if not 1 <= depth <= 1000:
            setting.unsupported("between 1 and 1000 blocked jobs get a reservation")
    for name, harmless, effect in (
        ("RESERVATIONPOLICY", "CURRENTHIGHEST", "the blocked jobs that are highest at the time hold the reservations"),
        ("PREEMPTPOLICY", "REQUEUE", "a preempted job is stopped and requeued"),
        ("SERVERMODE", "NORMAL", "jobs are really started"),
    ):
        if setting := config.one(name):
            (setting.not_needed if setting.value.upper() == harmless else setting.unsupported)(effect)


def _translate_placement(migration: Migration, config: Config) -> None:
    policy = migration.policy
    policy.set("placement", {"nodes": "Free", "ncpus": "SingleNode"})
    if setting := config.one("JOBNODEMATCHPOLICY"):
        rules = values.words(setting.value.upper(), ",:")
        policy.put(setting, "placement.nodes", "Scatter" if "EXACTNODE" in rules else "Free")
        if set(rules) - {"EXACTNODE"}:
            setting.unsupported("a job may run on nodes with more processors than its ppn")
    if policy.get("placement.nodes") == "Free":
        migration.notes.append(
            "JOBNODEMATCHPOLICY is not EXACTNODE, so the parts of nodes=N could share a host. They can here too, "
            f"until you set {policy.field('placement.nodes')} to Scatter."
        )
    if setting := config.one("NODEALLOCATIONPOLICY"):
        if allocation := _ALLOCATIONS.get(setting.value.upper()):
            migration.layout.allocation = (setting, allocation)
        else:
            setting.unsupported("the fullest nodes are filled first, unless a pool's allocation is Spread")
    if (setting := config.one("NODEACCESSPOLICY")) and setting.value.upper() == "SHARED":
        setting.not_needed("jobs share a node unless they ask for all of it")
    elif setting:
        policy.put(setting, "defaults.exclusive", True)
        setting.warn("Whole nodes are a default here, which a job can turn down. It is charged for all their CPUs.")
        if setting.value.upper() not in ("SINGLEJOB", "DEDICATED"):
            setting.unsupported("a node is given to one job, not to one user or one task")


def _translate_system_bounds(migration: Migration, config: Config) -> None:
    for name, field in (("SYSTEMMAXJOBWALLTIME", "walltime"), ("SYSTEMMAXPROCPERJOB", "cpus")):
        if (setting := config.one(name)) and setting.value.upper() in NO_LIMIT:
            setting.not_needed("it means no limit")
        elif setting:
            most = values.maui_seconds(setting) if field == "walltime" else values.integer(setting)
            # A queue's bound replaces the policy's, but Maui's held everywhere.
            bounded = [queue for queue in migration.execution_queues() if queue.get(f"perJob.max.{field}")]
            for draft in (migration.policy, *bounded):
                draft.tighten(setting, f"perJob.max.{field}", most)
    if (setting := config.one("SYSTEMDEFAULTJOBWALLTIME")) and migration.policy.get("defaults.walltime"):
        setting.not_needed("Torque's default came first")
    elif setting and setting.value.upper() in NO_LIMIT:
        setting.not_needed("it means no limit")
    elif setting:
        migration.policy.put(setting, "defaults.walltime", values.maui_seconds(setting))


def _translate_administrators(migration: Migration, config: Config) -> None:
    for setting in config.parameters.get("ADMIN1", []) + config.parameters.get("ADMIN2", []):
        for name in values.words(setting.value):
            if name == "ALL" or "*" in name:
                setting.unsupported(f"{name} is left out, since it would let anyone change any job: name the managers")
            else:
                migration.policy.extend(setting, "managers.users", name)


def _account_for_default_class(migration: Migration, config: Config) -> None:
    classes = config.sections["CLASSCFG"]
    own = [classes.get(name) for name, queue in migration.queues.items() if not queue.get("routeTo")]
    for name, setting in unreported(classes[DEFAULT].attributes) if DEFAULT in classes else ():
        if not own:
            setting.unsupported("the files define no queue to put it on: give --qmgr")
        elif all(section and name in section.attributes for section in own):
            setting.not_needed("every class has its own")


def translate_maui(migration: Migration, config: Config) -> None:
    host_lists = config.all("SRCFG", "HOSTLIST") + config.all("CLASSCFG", "HOSTLIST")
    if len(host_lists) > MOST_HOST_LISTS:
        raise host_lists[MOST_HOST_LISTS].error(f"the file is over the limit of {MOST_HOST_LISTS} host lists")
    _declare_classes(migration, config)
    define_qos(migration, config)
    translate_credentials(migration, config)
    translate_priority(migration, config)
    translate_qos_lists(migration, config)
    translate_partitions(migration, config)
    translate_reservations(migration, config)
    _translate_backfill(migration, config)
    _translate_placement(migration, config)
    _translate_system_bounds(migration, config)
    _translate_administrators(migration, config)
    for name, setting in unreported(config.parameters):
        dispose(name, setting)
    _account_for_default_class(migration, config)
