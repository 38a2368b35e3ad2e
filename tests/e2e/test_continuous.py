"""The continuous audit, with real kubelets and a real garbage collector."""

import time

from tests.continuous.crds import OPEN_REPORTS
from tests.e2e.test_advice import holding
from tests.support.apiserver import eventually
from tests.support.traffic import decision_for, metric, resources_of, workload

VALUES = {
    "policy": {"containers": {"memory": {"limit": {"default": "64Mi"}}}},
    "webhook": {"failurePolicy": "Ignore"},
    "audit": {"intervalSeconds": 5, "heal": False},
}
AUDIT = "app.kubernetes.io/component=audit"


def audit_metric(cluster, name, **labels):
    path = "/api/v1/namespaces/plimsoll/services/plimsoll-audit:http-audit/proxy/metrics"
    response = cluster.http.get(path)
    assert response.is_success, response.text
    return metric(response.text, name, **labels)


def await_event(cluster, namespace, name, reason):
    """As a user would see it."""

    def described():
        lines = cluster.kubectl("describe", "-n", namespace, name).stdout.splitlines()
        return next((line for line in lines if reason in line), None)

    return eventually(described, timeout=90, interval=1)


def await_oom_kill(cluster, namespace, app):
    def is_killed():
        return "OOMKilled" in str(
            [each["status"] for each in cluster.pods(namespace, f"app={app}")]
        )

    eventually(is_killed, timeout=120, interval=0.5)


def scale(cluster, name, replicas):
    cluster.kubectl("scale", "-n", "plimsoll", f"deployment/{name}", f"--replicas={replicas}")


def test_the_morning_after(cluster, absent, report, no_admission_fails, request):
    release = absent
    cluster.kubectl("apply", "-f", "-", input=OPEN_REPORTS)
    request.addfinalizer(lambda: cluster.kubectl("delete", "-f", "-", input=OPEN_REPORTS))
    release.upgrade(VALUES)
    shop = cluster.make_namespace()
    release.await_decision(shop, "denied")

    cluster.apply(shop, workload("own", {"limits": {"memory": "48Mi"}}, script=holding(100)))
    cluster.apply(shop, workload("hungry", script=holding(100)))
    await_oom_kill(cluster, shop, "hungry")
    killed = time.monotonic()
    event = await_event(cluster, shop, "deployment/hungry", "KilledAtPlimsollLimit")
    report(f"an OOM kill's Event: {time.monotonic() - killed:.0f} s after the pod's status")
    assert time.monotonic() - killed < 60
    assert "limit of 64Mi that Plimsoll set; it needs at least 128Mi" in event
    assert audit_metric(cluster, "plimsoll_audit_kills_total", namespace=shop, reason="OOMKilled")
    await_oom_kill(cluster, shop, "own")

    with no_admission_fails("the audit pod deleted, then failing", shop):
        cluster.kubectl("delete", "pod", "-n", "plimsoll", "-l", AUDIT)
        eventually(lambda: audit_metric(cluster, "plimsoll_audit_workloads"), interval=1)
        binding = cluster.kubectl("get", "clusterrolebinding", "plimsoll-audit", "-ojson").stdout
        cluster.kubectl("delete", "clusterrolebinding", "plimsoll-audit")
        eventually(lambda: audit_metric(cluster, "plimsoll_fault", part="audit-pass"), interval=1)
        assert decision_for(cluster, shop) == "denied"
    cluster.kubectl("create", "-f", "-", input=binding)

    scale(cluster, "plimsoll", 0)
    release.await_decision(shop, "unseen")
    eventually(lambda: not release.replicas, interval=0.5)
    cluster.apply(shop, workload("agent", kind="DaemonSet"))
    assert resources_of(cluster.running(shop, "agent")) == {}
    scale(cluster, "plimsoll", 2)
    assert "no memory limit" in await_event(cluster, shop, "daemonset/agent", "RunningUnenforced")
    eventually(lambda: audit_metric(cluster, "plimsoll_audit_risks", type="running-unenforced"))

    selector = "--field-selector=reason=KilledAtPlimsollLimit"
    names = "-ojsonpath={.items[*].involvedObject.name}"
    assert cluster.kubectl("get", "events", "-n", shop, selector, names).stdout == "hungry"

    def reports():
        return cluster.kubectl("get", "reports.openreports.io", "-A", "-oname").stdout

    assert reports()
    release.uninstall()
    eventually(lambda: reports() == "", timeout=120, interval=1)
