"""The metrics, and the alerts and the dashboard that read them."""

import json
import re
import time
from datetime import timedelta
from pathlib import Path

import httpx
from prometheus_client import CollectorRegistry, generate_latest

from tests.capacity.clusters import as_list, node, running, written
from tests.continuous.crds import report_crd
from tests.continuous.pods import ago, oom_killed
from tests.continuous.test_live import deployment_with_pod, set_status
from tests.learning.test_live import App
from tests.support.apiserver import eventually, run
from tests.support.chart import render
from tests.support.objects import container
from tests.support.programs import require
from tests.support.traffic import BEYOND_REPAIR, metric, try_pod
from tests.usage.recorded import prometheus
from webhook.cli.inventory import open_inventory
from webhook.continuous.metrics import MAX_NAMESPACES, AuditMetrics
from webhook.continuous.unanswered import SECONDS_TO_ANSWER
from webhook.engine.clock import today
from webhook.kube.quantity import Quantity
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


def test_a_kill_that_nothing_answers_is_counted_after_its_pod_is_gone(tmp_path):
    inventory = open_inventory((str(written(tmp_path, as_list([running("web")]))),), None, None)
    report, now = audit(inventory, AuditOptions(today())), int(time.time())
    metrics, registry = AuditMetrics(600), CollectorRegistry()
    registry.register(metrics)
    limit = Quantity.of(512 * 1000 << 20)
    kill = Kill("OOMKilled", "container", "app", "memory", limit, "ci-job", True, now)

    def unanswered_after(seconds):
        metrics.set_pass(report, now + seconds, 0, 0)
        return metric(generate_latest(registry).decode(), "plimsoll_audit_unanswered_kills")

    metrics.add_kill("shop", kill, is_new=True)

    assert [unanswered_after(each) for each in (0, 600, 3600, 4200)] == [0, 1, 1, 0]


def test_the_objects_have_the_label_that_kube_prometheus_stack_selects():
    def labels(**more):
        values = {"serviceMonitor": {"enabled": True}, "alerts": {"enabled": True}, **more}
        objects = render({"monitoring": values})
        kinds = ("ServiceMonitor", "PrometheusRule")
        return [objects[f"{kind}/plimsoll"]["metadata"]["labels"].get("release") for kind in kinds]

    assert labels() == ["kube-prometheus-stack"] * 2
    assert labels(labels={"release": "mine"}) == ["mine"] * 2
    assert labels(labels={"team": "sre"}) == [None] * 2


def test_every_query_of_the_dashboard_has_a_result(site, start_audit, tmp_path):
    objects = render(MONITORING)
    dashboard = json.loads(objects["ConfigMap/plimsoll-dashboard"]["data"]["plimsoll.json"])
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    exception = {"match": {"namespaces": ["old"]}, "expires": str(today() + timedelta(3))}
    deployment_with_pod(site, site.api.make_namespace("old"), "unequal", BEYOND_REPAIR)
    replica = site.install({"policy": {"exceptions": [exception]}})
    site.http.post("/api/v1/nodes", json=node("large", "8", "64Gi")).raise_for_status()
    web = App(site, "web").new_pod()
    deployment_with_pod(site, site.shop, "unmeasured")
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
            eventually(lambda query=query: result_of(query), 20)
        firing = 'count by (alertname) (ALERTS{alertstate="firing"})'

        def alerts():
            return {each["metric"]["alertname"] for each in result_of(firing)}

        # The kill has been answered by a raise, and a pass has judged it.
        time.sleep(SECONDS_TO_ANSWER)
        audit.await_passes()
        assert alerts() == {"PlimsollExceptionExpiring"}
        assert not result_of("max_over_time(plimsoll_audit_unanswered_kills[1h])")

    site.http.delete("/api/v1/nodes/large")
    # Or a live audit pod would hide that every replica is down.
    assert "plimsoll_registered" not in audit.get("/metrics").text


def test_the_label_is_the_one_that_the_clusters_prometheus_selects(site):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    for names in (("PrometheusRule", "prometheusrules"), ("Prometheus", "prometheuses")):
        crd = report_crd("monitoring.coreos.com", "v1", *names)
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
        site.api.kubectl("apply", "-f", "-", input=crd)
    path = f"/apis/monitoring.coreos.com/v1/namespaces/{site.namespace}/prometheuses"
    selecting = {"serviceMonitorSelector": {"matchLabels": {"release": "observability"}}}
    for name, spec in {"a": {}, "b": selecting}.items():
        value = {"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "spec": spec}
        value["metadata"] = {"name": name}
        eventually(lambda value=value: site.http.post(path, json=value).is_success)
    online = "--dry-run=server", "--disable-openapi-validation", "--kubeconfig", site.api.kubeconfig

    rule = render(MONITORING, *online, "--take-ownership")["PrometheusRule/plimsoll"]

    assert rule["metadata"]["labels"]["release"] == "observability"
