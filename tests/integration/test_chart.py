"""The chart as Helm renders it, with no cluster: its generated files, its schema, and what each value does."""

import base64
import json
import re

import pytest
import yaml
from cryptography import x509
from typer.main import get_command

from tests.support.release import CHART, NAMESPACE, helm, render
from tools import generate
from windlass.cli.main import app
from windlass.install import dedicated_nodes
from windlass.install import manifests as install

WEBHOOKS = ("MutatingWebhookConfiguration/windlass", "ValidatingWebhookConfiguration/windlass")


@pytest.fixture(scope="module")
def default():
    return render()


def pod_of(objects, name="Deployment/windlass"):
    return objects[name]["spec"]["template"]["spec"]


def test_no_generated_file_is_stale():
    stale = [path for path, text in generate.files().items() if not path.exists() or path.read_text() != text]
    assert (stale, generate.strays()) == ([], set()), "run `make crds`"


def test_the_chart_passes_helms_lint():
    text, succeeded = helm("lint", "--strict", "--kube-version=1.31.0", CHART)
    assert succeeded, text


def test_the_schema_and_the_manual_know_every_value():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    schema = json.loads((CHART / "values.schema.json").read_text())
    manual = (CHART.parents[1] / "docs/install.md").read_text()
    assert schema["properties"].keys() - {"global"} == values.keys()
    assert [key for key in values if f"`{key}" not in manual] == []


@pytest.mark.parametrize("page", ["install", "credentials", "monitoring"])
def test_the_manuals_values_pass_the_schema_and_take_effect(page, default):
    manual = (CHART.parents[1] / f"docs/{page}.md").read_text()
    values = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    assert render(**values).keys() > default.keys()


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replica": 3}, "'replica' not allowed"),
        ({"replicas": 0}, "/replicas"),
        ({"queues": {"a": {"submit": {"group": ["x"]}}}}, "'group' not allowed"),
        ({"queues": {"Big_Mem": {}}}, "Big_Mem"),
        ({"policy": {"backfill": {"mode": "easy"}}}, "'Easy'"),
        ({"certManager": {"issuerRef": {"kind": "ClusterIssuer"}}}, "'name' required"),
        ({"monitoring": {"rules": {"without": ["NoSuchAlert"]}}}, "'WindlassDown'"),
    ],
)
def test_a_wrong_value_is_refused_before_anything_is_installed(values, complaint):
    text, succeeded = helm("template", "windlass", CHART, "--kube-version=1.31.0", values=values)
    assert not succeeded
    assert complaint in text


def test_roles_and_webhooks_are_those_of_the_code(default):
    for name, rules in install.CLUSTER_ROLES.items():
        assert default[f"ClusterRole/windlass-{name}"]["rules"] == rules
    assert default["Role/windlass-operator"]["rules"] == install.OPERATOR_ROLE
    service = {"name": "windlass", "namespace": NAMESPACE}
    expected = install.webhook_configurations(
        f"system:serviceaccount:{NAMESPACE}:{pod_of(default)['serviceAccountName']}",
        lambda path: {
            "service": service | {"path": path},
            "caBundle": default["Secret/windlass-tls"]["data"]["ca.crt"],
        },
    )
    assert [default[name]["webhooks"] for name in WEBHOOKS] == [item["webhooks"] for item in expected]
    binding = default["ValidatingAdmissionPolicyBinding/windlass-dedicated-nodes"]
    assert binding["spec"]["paramRef"]["name"] == dedicated_nodes.DEDICATED_NODES


def test_the_certificate_is_for_the_service_and_from_the_trusted_authority(default):
    data = default["Secret/windlass-tls"]["data"]
    leaf, authority = (x509.load_pem_x509_certificate(base64.b64decode(data[key])) for key in ("tls.crt", "ca.crt"))
    leaf.verify_directly_issued_by(authority)
    names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.DNSName) == [f"windlass.{NAMESPACE}.svc"]


@pytest.mark.parametrize("issuer", [{}, {"kind": "ClusterIssuer", "name": "site"}])
def test_cert_manager_can_issue_the_certificate(issuer):
    objects = render(certManager={"enabled": True, "issuerRef": issuer})
    certificate = objects["Certificate/windlass"]["spec"]
    assert "Secret/windlass-tls" not in objects
    assert pod_of(objects)["volumes"][0]["secret"]["secretName"] == certificate["secretName"]
    assert certificate["issuerRef"] == (issuer or {"name": "windlass-authority"})
    assert ("Issuer/windlass-authority" in objects) == (not issuer)
    for name in WEBHOOKS:
        assert objects[name]["metadata"]["annotations"] == {"cert-manager.io/inject-ca-from": f"{NAMESPACE}/windlass"}
        assert "caBundle" not in objects[name]["webhooks"][0]["clientConfig"]


def test_the_operator_understands_the_values_that_are_its_flags():
    objects = render(
        toolboxImage="tools:1",
        clusterDomain="hpc.internal",
        leaseSeconds=30,
        drainSeconds=40,
        workers=8,
        logFormat="text",
        logLevel="debug",
        monitoring={"userMetrics": True},
    )
    command, *args = pod_of(objects)["containers"][0]["args"]
    parsed = get_command(app).commands[command].make_context(command, args).params
    expected = {"toolbox_image": "tools:1", "cluster_domain": "hpc.internal", "lease_seconds": 30, "drain_seconds": 40}
    expected |= {"workers": 8, "log_format": "text", "log_level": "debug", "user_metrics": True, "namespace": NAMESPACE}
    assert {key: parsed[key] for key in expected} == expected
    assert pod_of(objects)["terminationGracePeriodSeconds"] > 40


def test_the_hooks_pods_run_where_and_what_the_operators_do():
    placement = {"nodeSelector": {"role": "system"}, "tolerations": [{"key": "a"}], "priorityClassName": "high"}
    objects = render(image={"repository": "example.org/w", "tag": "7", "pullSecrets": ["key"]}, **placement)
    for name in ("Deployment/windlass", "Job/windlass-configure", "Job/windlass-clean-up"):
        pod = pod_of(objects, name)
        assert {key: pod[key] for key in placement} == placement
        assert (pod["containers"][0]["image"], pod["imagePullSecrets"]) == ("example.org/w:7", [{"name": "key"}])


def test_access_binds_the_roles_and_by_default_nobody_has_one(default):
    access = {"submitters": {"lab": {"users": ["ann"], "groups": ["ce"]}}, "admins": {"groups": ["ops"]}}
    objects = render(access=access)
    bindings = {
        (o["roleRef"]["name"], o["metadata"].get("namespace")): [(s["kind"], s["name"]) for s in o["subjects"]]
        for name, o in objects.items()
        if name not in default
    }
    assert bindings == {
        ("windlass-submitter", "lab"): [("Group", "ce"), ("User", "ann")],
        ("windlass-policy-reader", None): [("Group", "ce"), ("User", "ann")],
        ("windlass-admin", None): [("Group", "ops")],
    }
    assert {s["kind"] for o in default.values() for s in o.get("subjects", ())} == {"ServiceAccount"}


def test_the_rules_are_the_tested_file_less_those_that_are_left_out():
    rules = yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"][0]["rules"]
    objects = render(replicas=1, monitoring={"rules": {"enabled": True, "without": ["WindlassSlowCycle"]}})
    kept = [rule for rule in rules if rule["alert"] not in ("WindlassSlowCycle", "WindlassNoStandby")]
    assert objects["PrometheusRule/windlass"]["spec"]["groups"] == [{"name": "windlass", "rules": kept}]
    manual = (CHART.parents[1] / "docs/monitoring.md").read_text()
    assert [rule["alert"] for rule in rules if not (rule["annotations"]["action"] and rule["alert"] in manual)] == []


def test_parts_can_be_turned_off(default):
    objects = render(starter=False, dedicatedNodes={"guard": False}, monitoring={"dashboards": {"enabled": False}})
    assert default.keys() - objects.keys() == {"ConfigMap/windlass-dashboards"}
    policy = objects["ValidatingAdmissionPolicy/windlass-dedicated-nodes"]
    assert {"name": "is-turned-on", "expression": "false"} in policy["spec"]["matchConditions"]
    assert "starter" not in str(pod_of(objects, "Job/windlass-configure"))


def test_the_notes_warn_of_a_value_that_has_no_effect():
    def warnings(**values):
        text, succeeded = helm("install", "windlass", CHART, "--dry-run=client", values=values)
        assert succeeded, text
        return [line for line in text.partition("\nNOTES:")[2].splitlines() if line.startswith("warning")]

    assert warnings() == []
    assert warnings(certManager={"issuerRef": {"name": "site"}}, monitoring={"serviceMonitor": {"interval": "5s"}}) == [
        "warning: certManager.issuerRef has no effect, because certManager.enabled is false",
        "warning: monitoring.serviceMonitor.interval has no effect, because monitoring.serviceMonitor.enabled is false",
    ]
