"""queue-mappings: the queue for a user or a group."""

from windlass.api.base import Json
from windlass.importers import values
from windlass.importers.draft import Draft
from windlass.importers.migration import Migration
from windlass.importers.source import Setting, clipped
from windlass.importers.yarn.reader import Tree, YarnQueue

_PLACEHOLDERS = {"%user": "%user", "%primary_group": "%group", "%secondary_group": "%group"}


def _destination(setting: Setting, written: str, leaves: dict[str, list[Draft]]) -> str | None:
    parent, _, last = written.rpartition(".")
    if placeholder := _PLACEHOLDERS.get(last):
        if placeholder == "%group":
            setting.warn("A credential has no primary group: the first of the user's groups that has a queue counts.")
        if parent:
            setting.warn(f'"{written}" picks an existing queue of that name under any parent, and creates none.')
        return placeholder
    if len(found := leaves.get(written, [])) == 1:
        return found[0].name
    setting.unsupported(f'"{clipped(written)}" is not one leaf queue of this file, so its mapping is left out')
    return None


def translate_mappings(migration: Migration, tree: Tree, drafts: dict[YarnQueue, Draft]) -> None:
    leaves: dict[str, list[Draft]] = {}
    for leaf in (queue for queue in tree.queues if not queue.children):
        parts = leaf.path.split(".")
        for start in range(len(parts)):
            leaves.setdefault(".".join(parts[start:]), []).append(drafts[leaf])
    default = leaves.get("root.default") or leaves.get("default", [])
    if len(default) == 1 and not migration.policy.get("defaultQueue"):
        migration.policy.set("defaultQueue", default[0].name)

    setting, switch = tree.general.get("queue-mappings"), tree.general.get("queue-mappings-override.enable")
    override = bool(switch and values.boolean(switch))
    for each in filter(None, (setting, switch)):
        each.not_needed("no mapping depends on it")
    mappings: list[Json] = []
    for rule in filter(str.strip, setting.value.split(",")) if setting else ():
        assert setting
        kind, who, queue = parts = [*map(values.trimmed, rule.split(":")), "", ""][:3]
        if kind not in ("u", "g") or not all(parts) or rule.count(":") != 2:
            raise setting.error(f'"{clipped(rule.strip())}" is neither u:user:queue nor g:group:queue')
        if destination := _destination(setting, queue, leaves):
            match = {"users" if kind == "u" else "groups": ["*" if who == "%user" else who]}
            mappings.append({**match, "queue": destination, "override": override or None})
    if setting and mappings:
        migration.policy.put(setting, "queueMappings", mappings)
        if (form := tree.general.get("mapping-rule-format")) and form.value == "json":
            setting.warn("With mapping-rule-format json, YARN used the JSON rules in place of these. Here these hold.")
        if switch:
            switch.translated(migration.policy.field("queueMappings[].override"))
        if default and not override:
            setting.warn('YARN also mapped jobs that asked for "default". Here a job that names it stays there.')
