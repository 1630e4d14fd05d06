"""A submitter's host and ids come from the credential and the policy, and their charges from the policy."""

import pytest

from tests.support.builders import accept, job, policy, refusal, site, user
from windlass.policy.identity import from_credential, with_posix_ids

STORAGE = [{"mountPath": "/home", "hostPath": "/home"}]


@pytest.mark.parametrize(
    ("groups", "extra", "expected"),
    [
        ([], {}, (None, None, None, ())),
        (["windlass:host:a", "windlass:uid:7", "windlass:gid:8", "windlass:gid:9"], {}, ("a", 7, 8, (9,))),
        (["windlass:host:a"], {"windlass.dev/submit-host": ["b"]}, ("b", None, None, ())),
    ],
)
def test_claims(groups, extra, expected):
    who = from_credential("ann", groups, extra)
    assert (who.host, who.uid, who.gid, who.gids) == expected


@pytest.mark.parametrize(
    ("groups", "problem"),
    [
        (["windlass:uid:0"], 'gives uid "0": it must be above 0'),
        (["windlass:gid:x"], 'gives gid "x": it must be above 0'),
        (["windlass:host:a", "windlass:host:b"], "names more than one submit host: a, b"),
    ],
)
def test_bad_claims(groups, problem):
    assert refusal(from_credential, "ann", groups, {}) == f'BadCredential: the credential of "ann" {problem}'


@pytest.mark.parametrize(
    ("settings", "claims", "expected"),
    [
        ({}, {}, (None, None, ())),
        ({}, {"uid": 7}, (7, 7, ())),
        ({"users": {"ann": {"uid": 5}}}, {"uid": 7, "gid": 8}, (5, 8, ())),
        ({"groups": {"ce": {"gid": 20}, "x": {"gid": 30}}}, {"uid": 7, "gid": 8}, (7, 20, (8, 30))),
        ({"fallbackIdentity": {"uid": 1, "gid": 2}, "sharedStorage": STORAGE}, {}, (1, 2, ())),
    ],
)
def test_posix_ids(settings, claims, expected):
    who = with_posix_ids(site(policy(**settings)), user("ann", "ce", "x", **claims), "ce")
    assert (who.uid, who.gid, who.gids) == expected


def test_shared_storage_needs_a_uid():
    assert refusal(with_posix_ids, site(policy(sharedStorage=STORAGE)), user(), "").startswith("NoIdentity")


@pytest.mark.parametrize(
    ("settings", "asked", "expected"),
    [
        ({}, {}, ("staff", "")),
        ({"groups": {"ce": {"priority": 1}}}, {}, ("ce", "")),
        ({"users": {"*": {"group": "ce", "account": "lab"}}}, {}, ("ce", "lab")),
        ({"accounts": {"lab": {"members": {"groups": ["ce"]}}}}, {"group": "ce", "account": "lab"}, ("ce", "lab")),
        ({}, {"group": "rey"}, "GroupDenied"),
        ({"accounts": {"*": {"members": {}}}}, {"account": "made-up"}, "AccountDenied"),
    ],
)
def test_charges(settings, asked, expected):
    arguments = site(policy(**settings)), job(by=user("ann", "system:authenticated", "staff", "ce"))
    answer = refusal(accept, *arguments, **asked)
    assert (answer.partition(":")[0] if answer else accept(*arguments, **asked).credentials[2:4]) == expected
