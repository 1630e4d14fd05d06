"""Seeded random input: the readers never crash, and imported ACLs decide as Torque did."""

import fnmatch
import itertools
import os
import random
import re

import pytest

from tests.support.importing import EXAMPLES, Import, queue, server
from windlass.api.manifests import ManifestError

ROUNDS = int(os.environ.get("IMPORT_ROUNDS", "80"))
ODD = [
    *"\"'\\#;,=[]*+-^&:@%. \n\0\u00b2",
    "",
    "0",
    "-1",
    "1e9",
    "9" * 30,
    "x" * 300,
    "DEFAULT",
    "ALL",
    "+=",
    "-=",
    "0w",
]
MORE = {
    "qmgr": queue(acl_hosts="cn*,-cn01", acl_user_enable=1, acl_users="+,-a@b", max_run="[u:a=1]", kill_delay=1)
    + server(acl_host_enable=1, acl_hosts="*.org", authorized_users="a@b.org", resources_default__nodes="1:ppn=2:ib")
    + "c n x np=2,queue=q\ns n x resources_available.Qlist=a\ns q q default_chunk.Qlist=a\nu q q kill_delay\n",
    "nodes": "old:ts big\n",
    "maui": "CLASSCFG[short] QLIST=urgent& PLIST=p MAXJOB[USER:a]=1,2 MAX.NODE=3 HOSTLIST=cn0[1-3] FSTARGET=5-\n"
    "NODECFG[cn01] PARTITION=p FEATURES=f\nSYSCFG PLIST=q QDEF=urgent\nSYSTEMMAXPROCPERJOB 9\n"
    "SRCFG[w] PERIOD=WEEK TASKCOUNT=2 RESOURCES=PROCS:2 NODEFEATURES=ib,f ENDTIME=1:00:00 CLASSLIST=long-\n",
    "yarn": "",
}


def mutated(rng, kind):
    """A valid file with a few words changed, so that most rounds get past the reader."""
    pieces = re.split(r"(\W)", EXAMPLES[kind].read_text() + MORE[kind])
    spots = [i for i, piece in enumerate(pieces) if piece and not re.fullmatch(r"[</>]|name|value|property", piece)]
    for _ in range(rng.randint(1, 3)):
        pieces[rng.choice(spots)] = rng.choice(ODD) if rng.random() < 0.6 else pieces[rng.choice(spots)]
    data = "".join(pieces).encode()
    return rng.choice([data[: rng.randrange(len(data))], rng.randbytes(50)]) if rng.random() < 0.05 else data


@pytest.mark.parametrize("kind", EXAMPLES)
def test_damaged_files_import_or_are_refused(kind):
    imported = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        others = {other: EXAMPLES[other] for other in ("qmgr", "nodes", "maui") if rng.random() < 0.3}
        try:
            done = Import(**others | {kind: mutated(rng, kind)})
        except ManifestError as error:
            assert re.match(rf"{kind}:\d+: ", str(error)), f"seed {seed}: {error}"
            continue
        imported += 1
        if seed % 10 == 0:
            assert done.reread() == done.result.objects, f"seed {seed}"
    assert ROUNDS / 20 < imported < ROUNDS


# Torque's rules, written apart from the import.

HOSTS = ["a.lab.org", "n3.lab.org", "n12.lab.org", "b.far.org", "head"]
PATTERNS = ["a.lab.org", "B.far.org", "*.lab.org", "*.org", "n[1-9].lab.org", "n*.lab.org", "*"]
USERS = ["ann", "bo"]
MEMBERSHIPS = [("g1",), ("g2",), ("g3",), ("g3", "g1"), ("g1", "g2")]


def host_matches(pattern, host):
    return fnmatch.fnmatchcase(host, pattern.lower())


def first_match(entries, matches, host_of=None):
    def specific_first(entry):
        pattern = host_of(entry.lstrip("+-"))
        return ("*" in pattern) + ("*" in pattern or "[" in pattern), -len(pattern)

    listed = [entry for entry in entries if entry != "+"]
    for entry in sorted(listed, key=specific_first) if host_of else listed:
        if matches(entry.lstrip("+-")):
            return not entry.startswith("-")
    return "+" in entries


def host_passes(settings, host):
    if not settings["acl_host_enable"]:
        return True
    entries = settings["acl_hosts"]
    return first_match(entries, lambda pattern: host_matches(pattern, host), str) if entries else host == "head"


def user_passes(entries, user, host):
    def host_of(entry):
        return entry.partition("@")[2] or "*"

    return first_match(entries, lambda e: e.partition("@")[0] == user and host_matches(host_of(e), host), host_of)


def torque_admits(on_server, on_queue, user, groups, host):
    if host != "head" and not host_passes(on_server, host):
        return False
    if on_server["acl_user_enable"] and not user_passes(on_server["acl_users"], user, host):
        return False
    if (on_server["submit_hosts"] or on_server["authorized_users"]) and not (
        host in ("head", *on_server["submit_hosts"]) or user_passes(on_server["authorized_users"], user, host)
    ):
        return False
    checks = []
    if on_queue["acl_user_enable"]:
        checks.append(user_passes(on_queue["acl_users"], user, host))
    if on_queue["acl_group_enable"]:
        # With -W group_list a user can run under any of their groups.
        checks.append(any(first_match(on_queue["acl_groups"], group.__eq__) for group in groups))
    either = on_queue.get("acl_logic_or", on_server["acl_logic_or"]) and checks
    return host_passes(on_queue, host) and (any if either else all)(checks)


def random_settings(rng, chance):
    def entries(names):
        signed = [rng.choice(["", "", "", "+", "-"]) + name for name in rng.sample(names, rng.randint(0, 3))]
        return signed + ["+"] * (rng.random() < 0.2)

    return {
        "acl_hosts": entries(PATTERNS),
        "acl_users": entries([*USERS, "ann@*.lab.org", "ann@a.lab.org", "bo@*.org", "*"]),
        **{f"acl_{noun}_enable": rng.random() < chance for noun in ("host", "user")},
        "acl_logic_or": rng.random() < 0.4,
    }, entries(["g1", "g2", "g3"])


def written(settings):
    return {key: ",".join(value) if isinstance(value, list) else value for key, value in settings.items()}


STRICTER = re.compile(r"denial always wins|it always wins|all of its members are refused|here they are refused")


def test_imported_acls_decide_as_torque_did_except_where_the_report_says():
    exact = admitted = 0
    for seed in range(2 * ROUNDS):
        rng = random.Random(seed)
        (on_server, _), (on_queue, groups) = random_settings(rng, 0.2), random_settings(rng, 0.5)
        on_queue |= {"acl_groups": groups, "acl_group_enable": rng.random() < 0.5}
        if rng.random() < 0.5:
            del on_queue["acl_logic_or"]
        on_server["submit_hosts"] = rng.sample(HOSTS, rng.choice([0, 0, 2]))
        on_server["authorized_users"] = rng.sample(["ann@*.lab.org", "bo@b.far.org"], rng.choice([0, 0, 1, 2]))
        text = queue(**written(on_queue)) + server(**written(on_server))
        done = Import(qmgr=text, server_host="head")
        stricter = STRICTER.search(done.warnings)
        exact += not stricter
        for user, groups, host in itertools.product(USERS, MEMBERSHIPS, HOSTS):
            before, now = (
                torque_admits(on_server, on_queue, user, groups, host),
                done.admits("q", user, *groups, host=host),
            )
            admitted += now
            assert now == before or (before and stricter), f"seed {seed}: {user} {groups} {host} {before}\n{text}"
    assert exact > ROUNDS, "most reports should name no difference"
    assert admitted > 10 * ROUNDS, "many people should get in"
