"""Characters that cannot be seen, or that pass for separators, are shown by the import and by lint."""

import unicodedata

import pytest

from tests.support import builders
from tests.support.importing import Import, queue, server, xml
from windlass.api.manifests import ManifestError
from windlass.policy.lint import lint

NBSP = "\u00a0"
CHARACTERS = "\u00a0\u202f\u3000\u2028\u200b\u200e\u2060\ufeff\u00ad\u3164\uff0c\u3001\uff1a\u2013\u201c"
ACL = "root.q.acl_submit_applications"


def code(character):
    return f"U+{ord(character):04X}"


def yarn(properties):
    return {"yarn": xml({"root.queues": "q"} | properties)}


PLACES = {
    "a YARN ACL": lambda name: yarn({ACL: name}),
    "a long YARN ACL": lambda name: yarn({ACL: "someone," * 50 + name}),
    "a YARN mapping": lambda name: yarn({"queue-mappings": f"u:{name}:q"}),
    "YARN's queues": lambda name: yarn({"root.queues": name}),
    "YARN's labels": lambda name: yarn({"root.q.accessible-node-labels": name}),
    "acl_users": lambda name: {"qmgr": queue(acl_user_enable=True, acl_users=f"cy,{name}")},
    "acl_groups": lambda name: {"qmgr": queue(acl_group_enable=True, acl_groups=name)},
    "managers": lambda name: {"qmgr": server(managers=name)},
    "a node's properties": lambda name: {"qmgr": f'create node n properties = "{name}"'},
    "ADMIN1": lambda name: {"maui": f"ADMIN1 root {name}"},
    "a Maui credential": lambda name: {"maui": f"USERCFG[{name}] MAXJOB=1"},
    "a reservation's users": lambda name: {"maui": f"SRCFG[r] HOSTLIST=n USERLIST={name}"},
}


@pytest.mark.parametrize("place", PLACES)
def test_the_name_stays_one_and_a_warning_shows_the_character(place):
    for character in CHARACTERS:
        done = Import(**PLACES[place](f"ann{character}lab"))
        assert f"ann<{code(character)}>lab" in done.warnings
        assert f"has {code(character)} {unicodedata.name(character)}." in done.warnings
        assert "plain space" not in done.warnings
        assert repr(f"ann{character}lab") in repr([item.to_manifest() for item in done.result.objects])


@pytest.mark.parametrize(
    "files",
    [
        yarn({ACL: f"*{NBSP}"}),
        yarn({ACL: f"bo,{NBSP}ann"}),
        {"qmgr": queue(acl_user_enable=True, acl_users=f"bo{NBSP}ann")},
        {"qmgr": queue(acl_group_enable=True, acl_groups=f"ops,{NBSP}lab")},
    ],
)
def test_nobody_gets_in_whom_the_old_system_refused(files):
    assert not Import(**files).admits("q", "ann", "lab")


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("qmgr", "create~queue~q~max_running~=~2"),
        ("qmgr", "set server managers = ann~"),
        ("nodes", "n1~np=4~ib"),
        ("maui", "USERCFG[ann]~MAXJOB=2~MAXPROC=4"),
        ("yarn", xml({"root.queues~": "q~"})),
    ],
)
def test_between_words_it_is_read_as_a_space_with_a_warning(kind, text):
    done = Import(**{kind: text.replace("~", NBSP)})
    assert done.result.objects == Import(**{kind: text.replace("~", " ")}).result.objects
    assert "has U+00A0 NO-BREAK SPACE, which the import reads as a plain space" in done.warnings


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("qmgr", "create\u200b queue q"),
        ("qmgr", server(submit_hosts="a\u200bb")),
        ("nodes", "n1 np=4 ib\u200b"),
        ("maui", "USERCFG[ann] MAXJOB=2\u200b"),
        ("yarn", xml({"root.queues": "q", "root.q.capacity": "100\u200b"})),
    ],
)
def test_an_error_names_the_character(kind, text):
    with pytest.raises(ManifestError, match=r"\(the line has U\+200B ZERO WIDTH SPACE\)$"):
        Import(**{kind: text})


def test_letters_and_prose_get_no_warning():
    text = queue(comment=f"\u201cfast\u201d{NBSP}jobs", acl_user_enable=True, acl_users="jos\u00e9,\u674e,zoe\u0308")
    done = Import(qmgr=f"{text}set queue q priority = 1 # a{NBSP}remark")
    assert "U+" not in done.warnings
    assert "NeverMatches" not in [finding.code for finding in lint(done.site, 0)]


def test_a_warning_shows_no_secret():
    assert "hush" not in Import(maui=f"CLIENTCFG[a] KEY={NBSP}hush{NBSP}hush").report


BY_HAND = {
    "spec.submit.users": lambda name: builders.queue(submit={"users": [name]}),
    "spec.submit.deny.groups": lambda name: builders.queue(submit={"deny": {"groups": [name]}}),
    "spec.administer.groups": lambda name: builders.queue(administer={"groups": [name]}),
    "spec.managers.users": lambda name: builders.policy(managers={"users": [name]}),
    "spec.users": lambda name: builders.policy(users={name: {"priority": 1}}),
}


@pytest.mark.parametrize("field", BY_HAND)
def test_lint_shows_the_character(field):
    for character in CHARACTERS:
        findings = lint(builders.site(BY_HAND[field](f"ann{character}lab")), 0)
        assert [finding.message for finding in findings if finding.code == "NeverMatches"] == [
            f'{field} has "ann<{code(character)}>lab", with {code(character)} {unicodedata.name(character)} '
            "as part of the name: retype it"
        ]
