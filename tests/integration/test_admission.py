"""What `kubectl apply` of a job does: stamping, defaults, refusals, and applying again."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.waiting import wait_for
from tests.support.windlass import lasts, manifest, refusal
from windlass.api.job import Job
from windlass.kube.errors import ApiError
from windlass.sandbox.cluster import SandboxError

EXAMPLES = Path(__file__).parents[2] / "examples"


def job_yaml(spec):
    return "apiVersion: windlass.dev/v1\nkind: Job\nmetadata: {name: typed}\nspec:\n  script: 'true'\n  " + spec


def test_a_forged_submitter_is_replaced_whole(simulated):
    simulated.apply("Queue", "closed", submit={"groups": ["ce"]})
    forged = {"user": "ann", "groups": ["ce"], "host": "login1", "uid": 0, "gids": [0]}
    bob = simulated.user("bob", ["chem"])
    assert 'refuses user "bob"' in refusal(lambda: simulated.submit("a", by=bob, queue="closed", submitter=forged))
    assert simulated.submit("a", by=bob, submitter=forged)["spec"]["submitter"] == {
        "user": "bob",
        "groups": ["chem", "system:authenticated"],
        "uid": 1000,
        "gid": 1000,
    }


def test_a_login_node_names_its_host_by_impersonation(simulated):
    simulated.apply("Queue", submit={"users": ["ann@login*"]})
    args = ["--as=ann", "create", "-f-", "-ojsonpath={.spec.submitter.host}"]
    body = json.dumps(manifest("Job", "a"))
    with pytest.raises(SandboxError, match="the credential names no submit host"):
        simulated.sandbox.kubectl(*args, input=body)
    config = json.loads(simulated.sandbox.kubectl("config", "view", "--raw", "-ojson"))
    config["users"][0]["user"] |= {"as": "ann", "as-user-extra": {"windlass.dev/submit-host": ["login1"]}}
    path = simulated.sandbox.directory / "login1.kubeconfig"
    path.write_text(json.dumps(config))
    assert simulated.sandbox.kubectl(f"--kubeconfig={path}", *args[1:], input=body) == "login1"


def test_defaults_come_from_the_queue_its_ancestors_and_the_policy(simulated):
    simulated.apply("Queue", "top", defaults={"walltime": "2h", "memoryPerCpu": "1Gi"})
    simulated.apply("Queue", "leaf", parent="top", aliases=["Leaf_Q"], defaults={"nodes": 2, "ppn": 3})
    spec = simulated.submit("plain", queue="Leaf_Q")["spec"]
    assert (spec["queue"], spec["walltime"], spec["image"]) == ("Leaf_Q", "2h", "localhost/busybox:1")
    assert spec["resources"] == {"nodes": 2, "ppn": 3, "memoryPerCpu": "1Gi", "placement": "Scatter"}
    assert simulated.wait("plain", "Succeeded")["queue"] == "leaf"
    resources = simulated.submit("cpus", queue="leaf", resources={"cpus": 3})["spec"]["resources"]
    assert resources == {"cpus": 3, "memoryPerCpu": "1Gi", "placement": "Free"}


def test_a_walltime_means_what_was_typed(simulated):
    for typed in ("1:30:00", "5400", "90m", '"01:30:00"', "1h30m", "1.5h"):
        body = simulated.sandbox.kubectl(
            "create", "--dry-run=server", "-ojson", "-f-", input=job_yaml(f"walltime: {typed}")
        )
        assert Job.from_stored(json.loads(body)).spec.walltime == 5400, typed
    with pytest.raises(SandboxError, match=r'spec.walltime: "10:30" is ambiguous: write "10h30m" or "10m30s"'):
        simulated.sandbox.kubectl("create", "-f-", input=job_yaml("walltime: 10:30"))


def test_a_bad_manifest_is_refused_with_the_field_and_the_fix(simulated):
    simulated.apply("NodePool", "fast", nodeNames=["sim-1"], properties=["xeon", "ib"])
    simulated.apply("Queue", "small", perJob={"max": {"nodes": 2, "walltime": "1h"}})
    simulated.apply("Queue", "off", enabled=False)
    simulated.apply("Queue", "orphan", parent="missing")
    cases = [
        ({"resources": {"nodes": 5}}, "5 nodes with 1 CPU each can never fit", "write cpus: 5"),
        ({"resources": {"ppn": 9}}, "at most 8 CPUs"),
        ({"resources": {"cpus": 33}}, "32 CPUs in all"),
        ({"resources": {"gpusPerNode": 1}}, "0 GPUs"),
        ({"resources": {"memoryPerNode": "1Ti"}}, "32Gi on one"),
        ({"resources": {"memoryPerNode": "512m"}}, "spec.resources.memoryPerNode", '"512Mi"'),
        ({"resources": {"properties": ["xoen"]}}, 'property "xoen"', "known properties: ib, xeon"),
        ({"resources": {"chunks": [{"host": "sim-9"}]}}, 'no node "sim-9"', "sim-1, sim-2"),
        ({"resources": {"nodes": 2, "cpus": 4}}, "spec.resources", "different kinds of request"),
        ({"resources": {"nodes": 0}}, "spec.resources.nodes", "greater than or equal to 1"),
        ({"queue": "smal"}, 'did you mean "small"?'),
        ({"queue": "small", "resources": {"nodes": 3}}, "Queue/small spec.perJob.max.nodes is 2"),
        ({"queue": "small", "walltime": "2h"}, "Queue/small spec.perJob.max.walltime is 1h"),
        ({"queue": "off"}, "Queue/off spec.enabled is false"),
        ({"queue": "orphan"}, 'spec.parent names "missing", which does not exist'),
        ({"qos": "high"}, 'there is no QoS "high"'),
        ({"group": "wheel"}, 'is not in group "wheel"'),
        ({"script": "true", "command": ["true"]}, "either script", "or command"),
        ({"script": "x" * 130_000}, "over the limit of 128,000"),
        ({"array": {"indices": "1-100001"}}, "over the limit of 100,000"),
        ({"dependsOn": [{"job": "bad"}]}, "cannot depend on itself"),
        ({"dependsOn": [{"job": "later"}]}, 'there is no job "later"'),
        ({"arrayMember": {"job": "a", "uid": "u", "id": 1, "index": 1}}, "only Windlass"),
    ]
    for spec, *expected in cases:
        message = refusal(lambda spec=spec: simulated.submit("bad", **spec))
        assert all(text in message for text in expected), message


def test_the_template_lends_none_of_the_operators_rights(simulated):
    ann = simulated.user("ann")
    scratch = [{"name": "v", "emptyDir": {}}]
    mount = [{"name": "v", "mountPath": "/v"}]
    for field in (
        "nodeName",
        "schedulerName",
        "affinity",
        "tolerations",
        "priorityClassName",
        "securityContext",
        "spec",
    ):
        assert f'may not set "{field}"' in refusal(lambda f=field: simulated.submit("a", by=ann, template={f: "x"}))
    for template, expected in [
        ({"volumes": [{"name": "v", "hostPath": {"path": "/"}}], "volumeMounts": mount}, 'may not set "hostPath"'),
        ({"labels": {"windlass.dev/job-uid": "x"}}, "reserved"),
        ({"volumes": [{"name": "v", "secret": {"secretName": "s"}}], "volumeMounts": mount}, 'may not use Secret "s"'),
        ({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}], "volumeMounts": mount}, 'claim "c"'),
        ({"volumes": scratch, "volumeMounts": [{"name": "v", "mountPath": "/shared/x"}]}, "site's shared storage"),
        ({"serviceAccountName": "builder"}, 'may not use service account "builder"'),
        ({"automountServiceAccountToken": True}, 'may not use service account "default"'),
    ]:
        assert expected in refusal(lambda t=template: simulated.submit("a", by=ann, template=t))

    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "anns", "key": "k"}}}]
    assert 'may not use Secret "anns"' in refusal(lambda: simulated.submit("a", by=ann, env=env))
    simulated.sandbox.kubectl("create", "role", "anns", "--verb=get", "--resource=secrets", "--resource-name=anns")
    simulated.sandbox.kubectl("create", "rolebinding", "anns", "--role=anns", "--user=ann")
    assert simulated.submit("a", by=ann, env=env)["spec"]["env"] == env


def test_shared_storage_needs_a_uid(simulated):
    simulated.apply(
        "SchedulingPolicy", fallbackIdentity=None, users={"ann": {"uid": 2001}}, groups={"ce": {"gid": 300}}
    )
    assert 'user "bob" has no uid' in refusal(lambda: simulated.submit("b", by=simulated.user("bob")))
    simulated.submit("a", by=simulated.user("ann", ["ce"]), env=lasts())
    simulated.wait("a", "Running")
    context = simulated.pods("a")[0]["spec"]["securityContext"]
    assert (context["runAsUser"], context["runAsGroup"]) == (2001, 300)


@pytest.mark.parametrize("how", [["apply"], ["apply", "--server-side"], ["replace"]])
def test_the_same_manifest_again_changes_nothing(simulated, how):
    simulated.apply("Queue", defaults={"walltime": "1h", "ppn": 2})
    simulated.submit("first", hold=True)
    spec = {"resources": {"nodes": 2}, "dependsOn": [{"job": "first"}], "submitter": {"user": "x", "groups": ["y"]}}
    body = json.dumps(manifest("Job", "again", **spec))
    kubeconfig = f"--kubeconfig={simulated.kubeconfig('ann')}"
    simulated.sandbox.kubectl(kubeconfig, *(["create"] if how == ["replace"] else how), "-f-", input=body)
    simulated.wait("again", "Queued", "Dependency")
    before = simulated.job("again")
    simulated.sandbox.kubectl(kubeconfig, *how, "-f-", input=body)
    after = simulated.job("again")
    assert (after["spec"], after["metadata"]["generation"]) == (before["spec"], before["metadata"]["generation"])


def test_a_burst_does_not_overshoot_a_limit_on_queued_jobs(simulated):
    simulated.apply("Queue", limits={"perUser": {"queuedJobs": 3}})
    ann = simulated.user("ann")

    def submit(number):
        try:
            return simulated.submit(f"j{number}", by=ann, hold=True) and "accepted"
        except ApiError as error:
            return error.message

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(submit, range(8)))
    full = 'queue "default" is full: Queue/default spec.limits.perUser.queuedJobs is 3 for user "ann"'
    assert sorted(answers) == ["accepted"] * 3 + [full] * 5
    simulated.change(next(iter(simulated.jobs())), cancel=True)
    wait_for(lambda: submit(9) == "accepted", "room for another job")


def test_a_job_can_move_under_a_limit_that_was_lowered_after_it_was_counted(simulated):
    simulated.apply("Queue", "other")
    for name in ("a", "b"):
        simulated.submit(name, hold=True)
        simulated.wait(name, "Held")
    simulated.apply("SchedulingPolicy", limits={"perUser": {"queuedJobs": 1}})
    assert "queuedJobs is 1" in refusal(lambda: simulated.submit("c"))
    simulated.change("a", queue="other")
    wait_for(lambda: simulated.status("a")["queue"] == "other", "the move")


def test_inert_policy_is_a_warning_at_apply_and_a_condition(simulated, capsys):
    simulated.apply("SchedulingPolicy", priority={"weights": {"queue": 0}})
    simulated.apply("Queue", "urgent", priority=500)
    warning = capsys.readouterr().err
    assert "Queue/urgent" in warning and "weight" in warning

    def condition():
        return simulated.get("Queue", "urgent").get("status", {}).get("conditions", [{}])[0]

    assert wait_for(condition, "the condition")["status"] == "False"
    assert condition()["message"] in warning
    simulated.apply("SchedulingPolicy", priority={"weights": {"queue": 2}})
    wait_for(lambda: condition()["status"] == "True", "the finding to go")


def test_every_example_is_accepted(simulated):
    simulated.sandbox.kubectl(
        "apply", *(f"-f={EXAMPLES / name}.yaml" for name in ("queue", "hello", "placement", "array"))
    )
    simulated.sandbox.kubectl("wait", "--for=condition=Succeeded", "wjob/hello", "wjob/sum", "--timeout=90s")
    header, row = simulated.sandbox.kubectl("get", "wjob", "two-by-two").splitlines()
    assert header.split() == ["NAME", "ID", "USER", "QUEUE", "PHASE", "SIZE", "AGE", "REASON"]
    assert row.split()[2:6] == ["admin", "default", "Succeeded", "2x2"]


def test_a_mistyped_or_emptied_acl_never_opens_a_queue(simulated):
    for acl, expected in [
        ("users:", "spec.submit.users: has no value"),
        ("user: [ann]", "spec.submit.user: there is no such field"),
        ("deny: {user: [bob]}", "spec.submit.deny.user: there is no such field"),
    ]:
        body = f"apiVersion: windlass.dev/v1\nkind: Queue\nmetadata: {{name: typo}}\nspec:\n  submit:\n    {acl}\n"
        for how in (["create"], ["apply"], ["apply", "--server-side"]):
            with pytest.raises(SandboxError, match=expected):
                simulated.sandbox.kubectl(*how, "--validate=false", "-f-", input=body)


def test_a_job_that_will_not_do_what_was_meant_gets_a_warning(simulated, capsys):
    simulated.apply("Reservation", "repair", nodeNames=["sim-1"], start="2099-01-01T00:00:00Z", duration="1h")
    simulated.apply("Reservation", "own", nodeNames=["sim-2"], end="2098-01-01T00:00:00Z", access={"users": ["admin"]})
    late = {"reservation": "own", "startAfter": "2098-06-01T00:00:00Z"}
    for number, (spec, expected) in enumerate(
        [
            ({"walltime": None}, "set spec.walltime: without it the job cannot use the nodes of Reservation/repair"),
            (late, "Reservation/own ends before spec.startAfter"),
            ({"resources": {"memoryPerNode": "1Mi"}}, "less than 16Mi on a node"),
            ({"array": {"indices": "1-2"}, "output": {"stdout": "o"}}, "every member overwrites /shared/o"),
            ({"output": {"stdout": "/tmp/o"}}, "/tmp/o is not on shared storage"),
        ]
    ):
        simulated.submit(f"j{number}", hold=True, **{"walltime": "1m"} | spec)
        assert expected in capsys.readouterr().err
