"""The audit pod's process on a real API server, with the chart's own RBAC."""

from datetime import timedelta

import httpx

from tests.continuous.crds import OPEN_REPORTS, POLICY_REPORTS
from tests.continuous.pods import ago, evicted, oom_killed
from tests.support.apiserver import eventually
from tests.support.traffic import BEYOND_REPAIR, MERGE, pod, workload
from webhook.engine.clock import today

KILLS = "plimsoll_audit_kills_total"
OWN_LIMIT = {"limits": {"memory": "64Mi"}}


def create(site, namespace, resource, value, owner=None):
    root = "/api/v1" if resource.startswith("pods") else "/apis/apps/v1"
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        value["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    response = site.http.post(f"{root}/namespaces/{namespace}/{resource}", json=value)
    assert response.is_success, response.text
    return response.json()


def deployment_with_pod(site, namespace, name, resources=None):
    """Returns the pod. No controllers run, so the test makes what they would."""
    parent = create(site, namespace, "deployments", workload(name, resources))
    child = workload(f"{name}-1", resources, kind="ReplicaSet")
    child = create(site, namespace, "replicasets", child, parent)
    return create(site, namespace, "pods", pod(resources), child)


def path_of(stored):
    return "/api/v1/namespaces/{namespace}/pods/{name}".format(**stored["metadata"])


def set_status(site, stored, status):
    path = f"{path_of(stored)}/status"
    site.http.patch(path, json={"status": status}, headers=MERGE).raise_for_status()


def events(site, namespace):
    """By the workload's name and the reason."""
    items = site.http.get(f"/api/v1/namespaces/{namespace}/events").json()["items"]
    found = {(each["involvedObject"]["name"], each["reason"]): each for each in items}
    assert len(found) == len(items)
    return found


def test_each_kill_at_our_limit_is_counted_once_even_if_its_pod_is_gone(site, start_audit):
    site.install()
    web, writer = (deployment_with_pod(site, site.shop, name) for name in ("web", "writer"))
    own = deployment_with_pod(site, site.shop, "own", OWN_LIMIT)
    audit = start_audit({"intervalSeconds": 3600})
    first = ago(60)

    set_status(site, own, oom_killed(first))
    set_status(site, web, oom_killed(first, "state"))
    set_status(site, web, oom_killed(first))
    set_status(site, writer, evicted(first))
    site.http.delete(path_of(writer))

    eventually(lambda: len(events(site, site.shop)) == 2)
    found = events(site, site.shop)
    assert "evicted in pod" in found["writer", "KilledAtPlimsollLimit"]["message"]
    described = site.api.kubectl("describe", "-n", site.shop, "deployment/web").stdout
    assert "limit of 512Mi that Plimsoll set; it needs at least 1Gi; size it with" in described
    for reason in ("OOMKilled", "Evicted"):
        assert audit.metric(KILLS, namespace=site.shop, reason=reason) == 1

    audit.stop()
    audit = start_audit()
    last_kill = "plimsoll_audit_last_kill_timestamp_seconds"
    eventually(lambda: audit.metric(last_kill, namespace=site.shop))
    audit.await_passes()
    assert (audit.metric(KILLS, namespace=site.shop), events(site, site.shop)) == (0, found)

    set_status(site, web, oom_killed(ago(0)))
    eventually(lambda: events(site, site.shop)["web", "KilledAtPlimsollLimit"]["count"] == 2)
    assert audit.metric(KILLS, namespace=site.shop) == 1
    assert audit.metric("plimsoll_faults_total") == 0


def test_workloads_are_told_what_awaits_them(site, start_audit):
    enforced, waiting, excepted = (site.api.make_namespace() for _ in range(3))
    for namespace in (enforced, waiting, excepted):
        deployment_with_pod(site, namespace, "bare")
        deployment_with_pod(site, namespace, "unequal", BEYOND_REPAIR)
    last_day = today() + timedelta(14)
    exception = {"name": "legacy", "rules": ["request-equals-limit"], "expires": str(last_day)}
    site.install({"policy": {"exceptions": [exception | {"match": {"namespaces": [excepted]}}]}})
    site.api.kubectl("label", "namespace", enforced, excepted, "plimsoll.dev/mode=enforce")
    unenforced = {("bare", "RunningUnenforced"), ("unequal", "RunningUnenforced")}

    audit = start_audit({"clusterName": "prod: EU"})

    eventually(lambda: set(events(site, enforced)) == {*unenforced, ("unequal", "WouldBeRefused")})
    eventually(
        lambda: set(events(site, excepted)) == {*unenforced, ("unequal", "ExceptionExpiring")}
    )
    assert events(site, waiting) == {}
    before = events(site, excepted)
    assert f'"legacy" ends after {last_day}' in before["unequal", "ExceptionExpiring"]["message"]
    assert audit.metric("plimsoll_audit_risks", namespace=enforced, type="running-unenforced") == 2
    assert audit.metric("plimsoll_audit_workloads", namespace=waiting, outcome="denied") == 1

    with httpx.Client(base_url=f"http://localhost:{audit.page_port}", trust_env=False) as http:
        for encoding in ("gzip", "identity"):
            page = http.get("/", headers={"Accept-Encoding": encoding})
            assert page.headers["content-type"] == "text/html; charset=utf-8"
            assert enforced in page.text
            assert '"cluster":"prod: EU"' in page.text
        assert http.get("/", headers={"Host": "other.example"}).status_code == 400
    assert audit.get("/").status_code == 404

    audit.stop()
    start_audit().await_passes()
    assert events(site, excepted) == before


def test_it_rides_out_an_api_server_and_a_prometheus_that_are_away(site, start_audit):
    site.install()
    web = deployment_with_pod(site, site.shop, "web")
    # The relay speaks TLS, so it is no Prometheus.
    audit = start_audit({"prometheus": {"url": f"http://127.0.0.1:{site.network.port}"}})
    eventually(lambda: audit.reported("plimsoll_fault", "audit-prometheus", "failed"))
    success = "plimsoll_audit_last_success_timestamp_seconds"

    site.api.stop()
    eventually(lambda: audit.metric("plimsoll_fault", part="audit-pass"))
    stale = audit.metric(success)
    assert stale and audit.ready
    site.api.start()
    set_status(site, web, oom_killed(ago(0)))

    eventually(lambda: ("web", "KilledAtPlimsollLimit") in events(site, site.shop))
    eventually(lambda: audit.metric(KILLS, namespace=site.shop) == 1)
    eventually(lambda: audit.metric(success) > stale)


def test_the_account_has_only_the_rights_that_the_threat_model_names(site):
    site.apply()
    user = f"system:serviceaccount:{site.namespace}:plimsoll-audit"
    review = {"spec": {"namespace": site.namespace}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    status = site.http.post(path, json=review, headers={"Impersonate-User": user}).json()["status"]
    rules = [each for each in status["resourceRules"] if "selfsubject" not in each["resources"][0]]

    readable = {name for rule in rules for name in rule["resources"]}
    assert {"pods", "nodes", "resourcequotas"} <= readable
    assert not readable & {"*", "secrets", "nodes/proxy", "pods/exec", "pods/log"}
    assert {
        (name, bool(rule.get("resourceNames")))
        for rule in rules
        for name in rule["resources"]
        if set(rule["verbs"]) - {"get", "list", "watch"}
    } == {
        *((name, False) for name in ("events", "configmaps", "pods/resize", "pods/eviction")),
        *((name, True) for name in ("reports", "policyreports", "configmaps")),
        ("serviceaccounts/token", True),
    }


def test_reports_are_kept_current_in_the_group_that_is_served(site, start_audit):
    site.install()
    web = deployment_with_pod(site, site.shop, "web")
    audit = start_audit()
    older = f"/apis/wgpolicyk8s.io/v1alpha2/namespaces/{site.shop}/policyreports"
    newer = f"/apis/openreports.io/v1alpha1/namespaces/{site.shop}/reports"

    def stored(path):
        response = site.http.get(path)
        items = response.json()["items"] if response.is_success else []
        return {each["metadata"]["name"]: each for each in items}

    site.api.kubectl("create", "-f", "-", input=POLICY_REPORTS)
    report = eventually(lambda: stored(older))["plimsoll"]
    role = site.http.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/plimsoll-audit").json()
    assert [each["uid"] for each in report["metadata"]["ownerReferences"]] == [
        role["metadata"]["uid"]
    ]
    assert {each["resources"][0]["name"] for each in report["results"]} == {"web"}

    for name, labels in (("plimsoll-2", report["metadata"]["labels"]), ("theirs", {})):
        other = report | {"metadata": {"name": name, "labels": labels}}
        site.http.post(older, json=other).raise_for_status()
    audit.await_passes(3)
    assert set(stored(older)) == {"plimsoll", "theirs"}
    assert stored(older)["plimsoll"] == report

    set_status(site, web, oom_killed(ago(0)))
    eventually(lambda: stored(older)["plimsoll"]["summary"]["fail"] == 1)

    site.api.kubectl("create", "-f", "-", input=OPEN_REPORTS)
    eventually(lambda: set(stored(older)) == {"theirs"})
    report = stored(newer)["plimsoll"]
    assert report["results"][0]["rule"] == "killed"
    audit.await_passes(3)
    assert stored(newer) == {"plimsoll": report}
    assert audit.metric("plimsoll_fault") == 0
