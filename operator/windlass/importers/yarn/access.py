"""YARN's ACLs. In YARN any ancestor's ACL can admit a user, but here each must, so only leaf queues get one."""

import re
from typing import NamedTuple

from windlass.importers import values
from windlass.importers.draft import Draft
from windlass.importers.source import Setting
from windlass.importers.yarn.reader import YarnQueue

SUBMIT, ADMINISTER = "acl_submit_applications", "acl_administer_queue"


class Grant(NamedTuple):
    queue: YarnQueue
    key: str
    setting: Setting
    users: list[str]
    groups: list[str]
    everyone: bool


def _names(setting: Setting, half: str) -> list[str]:
    names = [name for name in map(values.trimmed, half.split(",")) if name]
    for name in names:
        if len(name) > 253 or re.search(r"[\x00-\x1f\x7f]", name):
            raise setting.error("a name has at most 253 characters, on one line: is a comma missing?")
        if " " in name:
            setting.warn(f'Only commas separate names, so "{name}" is one name. It is imported so.')
        # Each of these was a plain name in YARN, and could mean more here.
        if len(names) > 1 and name == "*":
            setting.warn('A "*" among other names matched nobody in YARN. It is left out.')
        elif name.startswith(("%", "${", "*@")):
            setting.warn(f'"{name}" is not the name of a user or a group. It is left out.')
    return [name for name in names if name != "*" and not name.startswith(("%", "${", "*@"))]


def read_grant(queue: YarnQueue, key: str) -> Grant | None:
    if not (setting := queue.settings.get(key)):
        return None
    first, _, second = setting.value.partition(" ")
    users, groups = _names(setting, first), _names(setting, second)
    if first.endswith(",") and groups:
        setting.warn(
            f'The first space separates users from groups, so "{setting.value}" means user {", ".join(users)} and '
            f"group {', '.join(groups)}, probably by mistake. It is imported so. For users only, remove the space."
        )
    elif "\n" in first and groups and not users:
        setting.warn("The value is indented, and a leading space means groups only. It is imported so.")
    if not setting.value:
        setting.warn("Hadoop read an empty value as unset. Here it names nobody, as a single space did.")
    everyone = "*" in map(values.trimmed, (first, second))
    setting.not_needed(
        "a list further down decides for every leaf queue"
        if everyone
        else "it grants nothing that a leaf queue does not have already"
    )
    return Grant(queue, key, setting, users, groups, everyone)


def _write(draft: Draft, field: str, grants: list[Grant]) -> None:
    for grant in grants:
        grant.setting.count_effects(len(grant.users) + len(grant.groups))
        grant.setting.translated(draft.field(field))
    users = list(dict.fromkeys(name for grant in grants for name in grant.users))
    groups = list(dict.fromkeys(name for grant in grants for name in grant.groups))
    # An empty list of users is how to say "nobody".
    draft.set(field, {"users": users if users or not groups else None, "groups": groups or None})


def _warn_of_open_ancestors(leaf: YarnQueue, grants: list[Grant], deciding: Grant) -> None:
    root = leaf.lineage()[-1]
    stated = {grant.key for grant in grants if grant.queue is root}
    causes = [f"{grant.queue.path}.{grant.key} is *" for grant in grants if grant.everyone]
    causes += [f"root.{key} is unset, which means *" for key in (SUBMIT, ADMINISTER) if key not in stated]
    if causes:
        which = "root" if all(cause.startswith("root.acl_") for cause in causes) else "ancestor"
        deciding.setting.warn(
            f"In YARN the open {which} voided this ACL and admitted everyone: {'; '.join(causes)}. Here the ACL holds."
        )


def translate_access(leaf: YarnQueue, draft: Draft, stated: dict[YarnQueue, list[Grant]]) -> None:
    grants = [grant for queue in leaf.lineage() for grant in stated[queue]]
    # The nearest queue that says who may submit decides whether the leaf is open.
    deciding = next((grant for grant in grants if grant.key == SUBMIT), None)
    reach = leaf.lineage()[: leaf.lineage().index(deciding.queue) + 1] if deciding else leaf.lineage()
    opening = [grant for grant in grants if grant.everyone and grant.queue in reach]
    if deciding and not opening:
        _write(draft, "submit", [grant for grant in grants if not grant.everyone])
        _warn_of_open_ancestors(leaf, grants, deciding)
    for grant in opening:
        grant.setting.translated(f"{draft.field('submit')} (unset, which is open)")
    if deciding and opening and not deciding.everyone:
        deciding.setting.warn(f"{ADMINISTER} is *, and administrators may submit, so this list restricts nobody.")

    administrators = [grant for grant in grants if grant.key == ADMINISTER]
    if administrators and administrators[0] in opening:
        draft.put(administrators[0].setting, "administer.users", ["*"])
        administrators[0].setting.warn("Everyone may change or delete any job in this queue, as the file says.")
    elif named := [grant for grant in administrators if not grant.everyone and (grant.users or grant.groups)]:
        _write(draft, "administer", named)
