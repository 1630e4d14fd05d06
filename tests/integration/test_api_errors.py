"""A real API server's refusals arrive with their cause as a value."""

import pytest

from tests.support.waiting import wait_for
from windlass.kube.errors import ApiError, Failure

MAPS = "/api/v1/namespaces/default/configmaps"


def cause(action, *args):
    with pytest.raises(ApiError) as error:
        action(*args)
    return error.value.reason


def test_kubernetes_own_reasons(simulated):
    admin = simulated.admin
    assert cause(admin.get, f"{MAPS}/absent") == Failure.NOT_FOUND
    assert cause(admin.create, MAPS, {"metadata": {"name": "kube-root-ca.crt"}}) == Failure.ALREADY_EXISTS
    assert cause(admin.patch, f"{MAPS}/kube-root-ca.crt", {"metadata": {"resourceVersion": "1"}}) == Failure.CONFLICT
    assert cause(admin.create, MAPS, {"metadata": {"name": "Not A Name"}}) == Failure.INVALID
    assert cause(simulated.user("ann").get, MAPS) == Failure.NO_RIGHTS


def test_a_full_quota(simulated):
    path = f"/api/v1/namespaces/{simulated.namespace('quota')}"
    simulated.admin.create(f"{path}/resourcequotas", {"metadata": {"name": "q"}, "spec": {"hard": {"secrets": "0"}}})
    wait_for(lambda: simulated.admin.get(f"{path}/resourcequotas/q")["status"].get("used"), "the quota's status")

    def refused():
        return cause(simulated.admin.create, f"{path}/secrets", {"metadata": {"name": "s"}})

    assert wait_for(lambda: (reason := refused()) != Failure.NOT_SET_UP and reason, "admission") == Failure.OVER_QUOTA


def test_a_webhooks_denial(simulated):
    with pytest.raises(ApiError) as error:
        simulated.submit("lost", command=["true"], queue="absent")
    assert error.value.reason == Failure.DENIED
    assert error.value.message.startswith('there is no queue "absent"')
