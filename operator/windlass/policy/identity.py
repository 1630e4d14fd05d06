"""Builds a submitter, with a host and POSIX ids, from the authenticated user. The manifest has no say in it."""

from collections.abc import Mapping, Sequence

from windlass.api import GROUP
from windlass.api.access import Submitter
from windlass.policy.refusal import Refusal, listed
from windlass.policy.site import POLICY, Site

Extra = Mapping[str, Sequence[str]]


def _claims(groups: Sequence[str], extra: Extra, extra_key: str, group_key: str) -> list[str]:
    prefix = f"windlass:{group_key}:"
    from_groups = [group.removeprefix(prefix) for group in groups if group.startswith(prefix)]
    # An impersonating login node sets the extra, which takes precedence over a group.
    return list(dict.fromkeys(extra.get(f"{GROUP}/{extra_key}") or from_groups))


def _ids(claims: list[str], user: str, what: str) -> list[int]:
    for claim in claims:
        if not (claim.isascii() and claim.isdigit() and len(claim) <= 10 and 0 < int(claim) < 2**31):
            raise Refusal("BadCredential", f'the credential of "{user}" gives {what} "{claim}": it must be above 0')
    return [int(claim) for claim in claims]


def from_credential(user: str, groups: Sequence[str], extra: Extra) -> Submitter:
    hosts = _claims(groups, extra, "submit-host", "host")
    uids = _ids(_claims(groups, extra, "uid", "uid"), user, "uid")
    gids = _ids(_claims(groups, extra, "gid", "gid"), user, "gid")
    for what, values in (("submit host", hosts), ("uid", uids)):
        if len(values) > 1:
            raise Refusal(
                "BadCredential", f'the credential of "{user}" names more than one {what}: {listed(map(str, values))}'
            )
    return Submitter(
        user=user,
        groups=tuple(dict.fromkeys(groups)),
        host=hosts[0] if hosts else None,
        uid=uids[0] if uids else None,
        gid=gids[0] if gids else None,
        gids=tuple(gids[1:]),
    )


def with_posix_ids(site: Site, who: Submitter, charged_group: str) -> Submitter:
    """The ids that the job runs under: the policy's, else the credential's, else the fallback."""
    policy = site.policy
    settings = policy.users.get(who.user)
    group_ids = {name: policy.groups[name].gid for name in who.groups if name in policy.groups}
    uid = next((n for n in (settings and settings.uid, who.uid) if n is not None), None)
    last_resort = uid
    if uid is None and policy.fallback_identity:
        uid, last_resort = policy.fallback_identity.uid, policy.fallback_identity.gid
    if uid is None:
        if policy.shared_storage:
            raise Refusal(
                "NoIdentity",
                f'user "{who.user}" has no uid, which shared storage needs: set {POLICY} spec.users["{who.user}"].uid '
                f"or spec.fallbackIdentity, or give the credential the extra {GROUP}/uid",
            )
        return who
    candidates = (settings and settings.gid, group_ids.get(charged_group), who.gid, last_resort)
    gid = next(n for n in candidates if n is not None)
    others = {n for n in (who.gid, *who.gids, *group_ids.values()) if n is not None and n != gid}
    return who.replace(uid=uid, gid=gid, gids=tuple(sorted(others)))
