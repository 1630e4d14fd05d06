"""The dashboards and the alerts, against a real Prometheus."""

import json
import re

import yaml

from tests.e2e.helm.common import QUEUES, assert_each_ran_once, names, submit_counted, until
from tests.support.prometheus import Prometheus, fetch, program
from tests.support.release import CHART, CORE, render
from tests.support.waiting import wait_for
from tests.support.windlass import refusal
from windlass.api.nodepool import NodePool
from windlass.sandbox.commands import run


def test_prometheus_has_data_for_every_panel(site, tmp_path):
    objects = render(monitoring={"serviceMonitor": {"enabled": True}}, history={"enabled": True})
    targets = site.endpoints(objects["ServiceMonitor/windlass"])
    assert targets.keys() == site.replicas().keys()
    targets |= site.endpoints(objects["ServiceMonitor/windlass-history"])
    site.apply("Queue", "spare")
    # Queues use it, but it selects no node and may not grow, so it changes nothing but the metrics.
    elastic = {"maxNodes": 0, "node": {"cpus": 2, "memory": "1Gi"}}
    site.apply("NodePool", "cloud", nodeSelector={"matchLabels": {"pool": "cloud"}}, elastic=elastic)
    prometheus = Prometheus(site.sandbox, tmp_path, targets.values(), CHART / "alerts.yaml")

    outcomes = (
        "windlass_jobs_finished_total",
        "windlass_jobs_backfilled_total",
        'windlass_admission_refusals_total{reason="AccessDenied"}',
    )
    before = [sum(prometheus.now(query)) for query in outcomes]

    def counted():
        return [sum(prometheus.now(query)) - base for query, base in zip(outcomes, before, strict=True)]

    submit_counted(site, "first", until("scraped"), resources={"cpus": 4})
    site.wait("first", "Running")
    # In another queue, because a job that its queue's maximum holds back has no nodes booked for it.
    submit_counted(site, "blocked", queue="spare", resources={"cpus": 6})
    wait_for(lambda: site.status("blocked").get("estimatedStart"), "an estimate")
    submit_counted(site, "filler", queue="spare", walltime="1m")
    assert "bob" in refusal(lambda: site.submit("denied", by=site.user("bob", ["physics"])))
    site.wait("filler", "Succeeded")
    wait_for(lambda: prometheus.now('windlass_queue_used_cpus{queue="batch"}') == [4], "the running job's CPUs")
    assert prometheus.now('windlass_jobs{queue="spare",phase="Queued"}') == [1]  # From the leader alone.
    (site.sandbox.shared / "scraped").touch()
    assert_each_ran_once(site, ["first", "blocked", "filler"])
    wait_for(lambda: counted() == [3, 1, 1], "three ends, a backfill and a refusal to be counted", 20)

    assert sorted(prometheus.now("windlass_leader")) == [0, 1]
    boards = site.admin.get(f"{CORE}/configmaps/windlass-dashboards")["data"].values()
    queries = [t["expr"] for board in boards for panel in json.loads(board)["panels"] for t in panel["targets"]]
    assert len(boards) == 3

    def graphed(query):
        for variable, value in {"$queue": "batch", "$__rate_interval": "15s", "$__range": "5m"}.items():
            query = query.replace(variable, value)
        return prometheus.history(query)

    assert [query for query in queries if not graphed(query)] == []
    queues = sorted(names(site, QUEUES))
    assert prometheus.get("label/queue/values", **{"match[]": "windlass_queue_used_cpus"}) == queues
    (group,) = prometheus.get("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    known = set(prometheus.get("label/__name__/values"))
    assert set(re.findall(r"windlass_\w+", (CHART / "alerts.yaml").read_text())) <= known
    for address in targets.values():
        run(program("promtool"), "check", "metrics", input=fetch(f"http://{address}/metrics"))
    site.sandbox.stop("prometheus")
    site.admin.delete(NodePool.path("cloud"))


def test_promtool_passes_the_tests_of_every_alert():
    tests = CHART.parents[1] / "tests/support/alert_tests.yaml"
    assert "SUCCESS" in run(program("promtool"), "test", "rules", tests)
    checks = [check for test in yaml.safe_load(tests.read_text())["tests"] for check in test["promql_expr_test"]]
    fired = set(re.findall(r'alertname="(\w+)"', str([check["exp_samples"] for check in checks])))
    assert fired == {
        rule["alert"] for rule in yaml.safe_load((CHART / "alerts.yaml").read_text())["groups"][0]["rules"]
    }
