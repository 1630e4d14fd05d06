"""The cause that is read from each kind of answer."""

import json

import pytest

from windlass.kube.errors import ApiError, Failure, error_from

FORBIDDEN = 'pods "p" is forbidden: '
WEBHOOK = 'admission webhook "jobs.windlass.dev" denied the request: '
ANSWERS = [
    (404, "NotFound", 'pods "p" not found', Failure.NOT_FOUND),
    (409, "AlreadyExists", 'pods "p" already exists', Failure.ALREADY_EXISTS),
    (409, "Conflict", "the object has been modified", Failure.CONFLICT),
    (410, "Expired", "too old resource version", Failure.EXPIRED),
    (410, "Gone", "too old resource version", Failure.EXPIRED),
    (401, "Unauthorized", "Unauthorized", Failure.UNAUTHORIZED),
    (400, "BadRequest", "cannot unmarshal", Failure.INVALID),
    (422, "Invalid", "spec.containers: Required value", Failure.INVALID),
    (429, "TooManyRequests", "try again later", Failure.UNAVAILABLE),
    (500, "InternalError", 'failed calling webhook "jobs.windlass.dev"', Failure.UNAVAILABLE),
    (403, "Forbidden", f'{FORBIDDEN}User "ann" cannot create resource "pods"', Failure.NO_RIGHTS),
    (403, "Forbidden", f"{FORBIDDEN}not yet ready to handle request", Failure.UNAVAILABLE),
    (403, "Forbidden", f"{FORBIDDEN}exceeded quota: q, requested: pods=1", Failure.OVER_QUOTA),
    (403, "Forbidden", f"{FORBIDDEN}status unknown for quota: q", Failure.NOT_SET_UP),
    (
        403,
        "Forbidden",
        f'{FORBIDDEN}error looking up service account n/default: serviceaccount "default" not found',
        Failure.NOT_SET_UP,
    ),
    (403, "Forbidden", f"{FORBIDDEN}error looking up service account n/robot", Failure.NO_ACCOUNT),
    (403, "Forbidden", f'{FORBIDDEN}violates PodSecurity "restricted:latest"', Failure.FORBIDDEN),
    (403, None, f"{WEBHOOK}{FORBIDDEN}exceeded quota", Failure.DENIED),
    (422, "Invalid", f"{FORBIDDEN}ValidatingAdmissionPolicy 'a' with binding 'b' denied request: no", Failure.DENIED),
]


@pytest.mark.parametrize(("status", "reason", "message", "expected"), ANSWERS)
def test_a_status_gives_its_cause(status, reason, message, expected):
    error = error_from(status, json.dumps({"reason": reason, "message": message}).encode())
    assert (error.status, error.reason, error.message, error.refusal) == (status, expected, message, "")
    assert error.is_transient == (expected in (Failure.UNAUTHORIZED, Failure.UNAVAILABLE, Failure.NO_RIGHTS))


@pytest.mark.parametrize(
    ("body", "message"), [(b"Bad Gateway\n", "Bad Gateway"), (b"", "HTTP status 502"), ({}, "HTTP status 502")]
)
def test_a_proxys_answer_is_no_status(body, message):
    error = error_from(502, body)
    assert (error.reason, error.message) == (Failure.UNAVAILABLE, message)


def test_a_refusal_keeps_its_reason_when_it_is_reworded():
    body = {"message": f"{WEBHOOK}no such queue", "details": {"causes": [{"reason": "UnknownQueue"}]}}
    error = error_from(403, body).for_user().about("12.hpc")
    assert (str(error), error.reason, error.refusal) == ("12.hpc: no such queue", Failure.DENIED, "UnknownQueue")


@pytest.mark.parametrize(
    ("status", "message", "shown"),
    [
        (401, "Unauthorized", "the cluster does not accept your credentials: they may have expired"),
        (404, "404 page not found", "404 page not found: is Windlass installed in this cluster?"),
        (404, 'jobs "a" not found', 'jobs "a" not found'),
    ],
)
def test_a_user_gets_a_hint(status, message, shown):
    assert ApiError(status, message).for_user().message == shown
