"""Who could submit in Torque: a queue's ACLs, and the server's ACLs and trusted hosts."""

from windlass.importers.draft import Draft
from windlass.importers.migration import Migration
from windlass.importers.source import MOST_ENTRIES, Setting
from windlass.importers.torque import acl
from windlass.importers.torque.acl import Acl, Entry, Noun
from windlass.importers.torque.qmgr import Holder

_NAME_THE_SERVER = "name it with --server-host"


def _write(draft: Draft, path: str, noun: Noun, entries: list[Entry]) -> None:
    draft.set(path, list(dict.fromkeys(entry.written(noun) for entry in entries)))
    for entry in entries:
        entry.setting.translated(draft.field(path))


def _write_denied(draft: Draft, noun: Noun, entries: list[Entry]) -> None:
    if entries:
        _write(draft, f"submit.deny.{noun}", noun, entries)


def _enabled_acl(holder: Holder, draft: Draft, noun: Noun, owner: str) -> Acl | None:
    name = f"acl_{noun[:-1]}_enable"
    flag, settings = holder.one(name), holder.all(f"acl_{noun}")
    if flag and holder.flag(name):
        flag.translated(draft.field(f"submit.{noun}"))
        found = acl.read_acl(settings, noun)
        if not found.allowed and noun != "hosts":
            flag.warn(f"acl_{noun} is enabled and allows nobody, so it admitted nobody. The same holds here.")
        return found
    if flag:
        flag.not_needed("the list is off")
    for setting in settings:
        if not setting.outcomes:
            setting.not_needed(f"{name} is not true, so the list restricted nobody")
            setting.warn(f"The {owner} acl_{noun} was inert, because {name} is not true. It restricts nobody here.")
    return None


def _server_entry(migration: Migration, setting: Setting) -> list[Entry]:
    return [Entry("*", migration.server_host.lower(), setting)] if migration.server_host else []


def _hosts_or_server(migration: Migration, holder: Holder, hosts: Acl) -> list[Entry]:
    if holder.all("acl_hosts"):
        return hosts.allowed
    flag = holder.all("acl_host_enable")[-1]
    if not migration.server_host:
        flag.warn(
            "acl_hosts is enabled and empty, so only the server's own host could submit. "
            f"The files do not name that host, so here no host can: {_NAME_THE_SERVER}."
        )
    return _server_entry(migration, flag)


def _inherited_flag(queue: Holder, server: Holder, name: str, reason: str) -> Setting | None:
    """The setting that turns a flag on for this queue, if one does."""
    for holder in (server, queue):
        if setting := holder.one(name):
            setting.not_needed(reason)
    holder = queue if queue.one(name) else server
    return holder.one(name) if holder.flag(name) else None


def translate_queue_access(migration: Migration, queue: Draft, holder: Holder, server: Holder) -> None:
    users, groups, hosts = (_enabled_acl(holder, queue, noun, "queue's") for noun in ("users", "groups", "hosts"))
    either = _inherited_flag(holder, server, "acl_logic_or", "it matters only when true and both lists are enabled")
    sloppy = _inherited_flag(holder, server, "acl_group_sloppy", "any of a user's groups counts")
    lists: dict[Noun, Acl | None] = {"users": users, "groups": groups}
    for noun, found in lists.items():
        if found:
            _write(queue, f"submit.{noun}", noun, found.allowed)
            _write_denied(queue, noun, found.denied)
    if users and groups:
        queue.set("submit.match", "Any" if either else "All")
        if either:
            either.translated(queue.field("submit.match"))
            for entry in users.denied + groups.denied:
                entry.setting.warn("With acl_logic_or the other list could overrule this denial. Here it always wins.")
    if groups and not sloppy:
        holder.all("acl_group_enable")[-1].warn(
            "Without acl_group_sloppy Torque looked at the primary group, or the one in -W group_list. "
            "Here any of the user's groups counts."
        )
    for entry in groups.denied if groups else ():
        entry.setting.warn("Torque refused only jobs that ran under this group. Here all of its members are refused.")
    if hosts:
        _write(queue, "submit.hosts", "hosts", _hosts_or_server(migration, holder, hosts))
        _write_denied(queue, "hosts", hosts.denied)


def _submit_hosts(server: Holder) -> list[Entry]:
    acl.check_length(server.all("submit_hosts"), acl.MOST_HOSTS)
    entries = [Entry("*", acl.host_pattern(setting, setting.value), setting) for setting in server.all("submit_hosts")]
    others = "the users in authorized_users" if server.all("authorized_users") else "users whom hosts.equiv trusted"
    for entry in entries:
        if not acl.is_literal(entry.host):
            entry.setting.warn(
                f'submit_hosts took no wildcards, so "{entry.host}" matched nothing in Torque, and only {others} '
                "got in from those hosts. Here the wildcard works: anyone whom a queue admits can submit from them."
            )
        elif "." not in entry.host:
            entry.setting.warn("Torque matched a short name in any domain. Here a credential must give the same name.")
    return entries


def _trusted(migration: Migration, server: Holder) -> list[Entry] | None:
    """The users and hosts that Torque let submit. None if the dump does not say, and hosts.equiv decided."""
    hosts = _submit_hosts(server)
    trusted = list(hosts)
    named = server.all("authorized_users") + server.all("acl_user_hosts")
    acl.check_length(named, MOST_ENTRIES)
    open_hosts = {entry.host for entry in hosts}
    patterns = [host for host in open_hosts if not acl.is_literal(host)]
    for setting in named:
        entry = acl.read_entry(setting, "users")
        setting.count_comparisons(len(patterns))
        if setting.value.startswith("-") or ("*" in entry.name and entry.name != "*"):
            setting.unsupported("left out: only whole names and a lone * can be trusted, so it admits nobody")
        elif entry.host in open_hosts or any(acl.covers(pattern, entry.host) for pattern in patterns):
            setting.not_needed("submit_hosts covers this host for every user")
            setting.warn("authorized_users is no longer needed for these users: submit_hosts covers their hosts.")
        else:
            trusted.append(entry)
    for setting in server.all("acl_group_hosts"):
        setting.unsupported("a group cannot be tied to a host: its members submit only from hosts open to all")
    if not (given := server.all("submit_hosts") + named + server.all("acl_group_hosts")):
        return None
    if not migration.server_host:
        given[0].warn(f"Torque also trusted the server's own host. If these entries omit it, {_NAME_THE_SERVER}.")
    return trusted + _server_entry(migration, given[0])


def translate_server_access(migration: Migration, server: Holder) -> None:
    policy = migration.policy
    users, hosts = (_enabled_acl(server, policy, noun, "server's") for noun in ("users", "hosts"))
    trusted = _trusted(migration, server)
    if trusted is None and not hosts:
        migration.notes.append(
            "The dump names no submit hosts, so Torque trusted its own host and hosts.equiv, which is not imported. "
            f"Here any host may submit, until you set {policy.field('submit.hosts')}."
        )
    if hosts:
        flag = server.all("acl_host_enable")[-1]
        allowed = _hosts_or_server(migration, server, hosts) + _server_entry(migration, flag)
        if trusted is None and hosts.allowed:
            flag.warn("Torque also wanted these hosts in hosts.equiv, and let its own host and compute nodes pass.")
        for entry in allowed + (trusted or []):
            entry.setting.not_needed("a host had to be both trusted and in acl_hosts, and this one is not")
        trusted = allowed if trusted is None else acl.intersect(trusted, allowed)
        _write_denied(policy, "hosts", hosts.denied)
        for entry in hosts.denied:
            entry.setting.warn("Torque let its own host and compute nodes pass this entry. Here a denial always wins.")
    if trusted is not None:
        _write(policy, "submit.hosts", "hosts", trusted)
    by_name = trusted if trusted and any(entry.name != "*" for entry in trusted) else None
    if users:
        for entry in users.allowed:
            entry.setting.not_needed("the user was trusted from no host")
        _write(policy, "submit.users", "users", acl.intersect(users.allowed, by_name) if by_name else users.allowed)
        _write_denied(policy, "users", users.denied)
    elif by_name:
        _write(policy, "submit.users", "users", by_name)


def translate_managers(migration: Migration, server: Holder) -> None:
    settings = server.all("managers") + server.all("operators")
    acl.check_length(settings, acl.MOST_HOSTS)
    entries = [acl.read_entry(setting, "users") for setting in settings]
    denied = {entry.name for entry in entries if entry.setting.value.startswith("-")}
    for entry in entries:
        if "*" in entry.name:
            entry.setting.unsupported("left out, since it would let anyone change any job: name the managers")
        elif entry.name in denied:
            entry.setting.unsupported(f'managers has no denials, so "{entry.name}" is a manager from no host')
        else:
            migration.policy.extend(entry.setting, "managers.users", entry.written("users"))
