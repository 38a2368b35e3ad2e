"""The metrics, and the alerts and the dashboard that read them."""

import json
import re
from datetime import timedelta
from pathlib import Path

import httpx
from prometheus_client import CollectorRegistry, generate_latest

from tests.capacity.clusters import as_list, node, running, written
from tests.continuous.pods import ago, oom_killed
from tests.continuous.test_live import deployment_with_pod, set_status
from tests.support.apiserver import eventually, run
from tests.support.chart import render
from tests.support.objects import container
from tests.support.programs import require
from tests.support.traffic import BEYOND_REPAIR, metric, try_pod
from tests.usage.recorded import prometheus
from webhook.cli.inventory import open_inventory
from webhook.continuous.metrics import MAX_NAMESPACES, AuditMetrics
from webhook.engine.clock import today
from webhook.usage.model import Kill
from webhook.workloads.auditor import audit
from webhook.workloads.report import AuditOptions

MONITORING = {"monitoring": {"dashboard": {"enabled": True}, "alerts": {"enabled": True}}}
VARIABLES = {"$namespace": ".*", "$__range": "1h", "$__rate_interval": "1m"}


def test_alerts_fire_in_prometheus():
    promtool = require("promtool", "it comes with Prometheus")

    tested = run(promtool, "test", "rules", Path(__file__).with_name("alerts.yaml"))

    assert "SUCCESS" in tested.stdout


def test_namespaces_past_the_bound_are_summed_and_the_worst_keep_their_names(tmp_path):
    total = MAX_NAMESPACES + 20
    sized = container(cpu="250m/", memory="1Gi/1Gi", storage="/1G")
    pods = [running("web", sized, namespace=f"team-{n}") for n in range(total - 1)]
    pods.append(running("web", container(cpu="250m/", memory="1Gi/2Gi"), namespace="zz-denied"))
    inventory = open_inventory((str(written(tmp_path, as_list(pods))),), None, None)
    metrics, registry = AuditMetrics(600), CollectorRegistry()
    registry.register(metrics)

    metrics.set_pass(audit(inventory, AuditOptions(today())), 1000, 1, 0)
    for number in range(total):
        metrics.add_kill(
            f"team-{number}", Kill("Evicted", "pod", "", "", None, "web", time=1000), is_new=True
        )

    text = generate_latest(registry).decode()
    assert len(re.findall("^plimsoll_audit_workloads", text, re.M)) == MAX_NAMESPACES + 1
    assert len(re.findall("^plimsoll_audit_last_kill", text, re.M)) == MAX_NAMESPACES + 1
    assert metric(text, "plimsoll_audit_workloads") == total
    assert metric(text, "plimsoll_audit_kills_total") == total
    assert metric(text, "plimsoll_audit_workloads", namespace="zz-denied", outcome="denied") == 1
    assert metric(text, "plimsoll_audit_reservations", namespace="_other", resource="cpu") == 5


def test_every_query_of_the_dashboard_has_a_result(site, start_audit, tmp_path):
    objects = render(MONITORING)
    dashboard = json.loads(objects["ConfigMap/plimsoll-dashboard"]["data"]["plimsoll.json"])
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    exception = {"match": {"namespaces": ["old"]}, "expires": str(today() + timedelta(3))}
    deployment_with_pod(site, site.api.make_namespace("old"), "unequal", BEYOND_REPAIR)
    replica = site.install({"policy": {"exceptions": [exception]}})
    site.http.post("/api/v1/nodes", json=node()).raise_for_status()
    web = deployment_with_pod(site, site.shop, "web")
    audit = start_audit()
    targets = [f"127.0.0.1:{each.ops_port}" for each in (replica, audit)]
    job = {"job_name": "plimsoll", "static_configs": [{"targets": targets}]}
    rules = written(tmp_path, objects["PrometheusRule/plimsoll"]["spec"], "rules.json")
    timing = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": timing, "scrape_configs": [job], "rule_files": [str(rules)]}

    with prometheus(tmp_path, config=config) as url, httpx.Client(trust_env=False) as http:

        def result_of(query):
            for name, value in VARIABLES.items():
                query = query.replace(name, value)
            response = http.post(f"{url}/api/v1/query", data={"query": query})
            assert response.is_success, response.text
            results = response.json()["data"]["result"]
            return [each for each in results if each["value"][1] != "NaN"]

        eventually(lambda: result_of("sum(up) == 2"))
        set_status(site, web, oom_killed(ago(0)))
        try_pod(site, site.shop)

        for query in queries:
            eventually(lambda query=query: result_of(query))
        firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
        eventually(
            lambda: (
                {each["metric"]["alertname"] for each in result_of(firing)}
                == {"PlimsollLimitKilled", "PlimsollExceptionExpiring"}
            )
        )

    # Or a live audit pod would hide that every replica is down.
    assert "plimsoll_registered" not in audit.get("/metrics").text
