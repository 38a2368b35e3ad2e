"""Holds the commands against each other, on one real API server."""

import json

import pytest

from tests.capacity.clusters import node, owned_by, plimsoll, within
from tests.continuous.pods import ago, oom_killed
from tests.continuous.test_live import create, deployment_with_pod, events, set_status
from tests.support import traffic
from tests.support.apiserver import eventually
from tests.support.chart import render
from tests.support.objects import container, deployment, limit_range, pod, quota
from webhook.cluster.client import JSON

BEYOND_OUR_LIMITS = "1e2001"


def run(api, *arguments, input=None):
    flags = "--kubeconfig", api.kubeconfig, "--format=json"
    done = plimsoll(*arguments, *flags, input=input and json.dumps(input))
    assert done.stdout, done.stderr
    return done.exit_code, json.loads(done.stdout)


def store(api, namespace, *objects):
    for each in objects:
        api.kubectl("create", "-n", namespace, "-f-", input=each)


def test_check_and_audit_agree_under_the_emergency_switch(api, site):
    values = {"policy": {"containers": {"memory": {"limit": {"max": "1Gi"}}}}}
    site.install(values)
    replicas = render(values, "--skip-tests", namespace=site.namespace)["Deployment/plimsoll"]
    api.kubectl("apply", "-f", "-", input=replicas)
    api.kubectl("delete", "validatingwebhookconfiguration", "plimsoll")
    large = deployment(pod(container(memory="2Gi/2Gi")))
    eventually(
        lambda: (
            not api.kubectl("create", "-n", site.shop, "-f-", input=large, check=False).returncode
        )
    )

    audit_code, audited = run(api, "audit", "-n", site.shop)
    check_code, checked = run(api, "check", "--cluster", "-n", site.shop, "-", input=large)

    assert (audit_code, check_code) == (1, 1)
    assert audited["notes"][0] == checked["notes"][0]
    assert "the emergency switch is on" in checked["notes"][0]


@pytest.mark.parametrize(
    "odd",
    [
        limit_range({"max": {"cpu": BEYOND_OUR_LIMITS}}, name="odd"),
        quota({"limits.cpu": BEYOND_OUR_LIMITS}, name="odd"),
        pod(container(cpu=f"1/{BEYOND_OUR_LIMITS}"), name="odd", nodeName="tenants"),
    ],
    ids=lambda each: each["kind"],
)
def test_one_tenants_object_stops_no_command_for_the_others(api, odd):
    tenant, other = api.make_namespace(), api.make_namespace()
    sized = deployment(pod(container(cpu="1/", memory="1G/1G", storage="/1G")))
    api.kubectl("apply", "-f-", input=node("tenants"))
    store(api, other, sized)
    store(api, tenant, sized, odd)
    name = f'{odd["kind"]} "{tenant}/odd"'

    _, audited = run(api, "audit")
    states = {each["name"]: each["state"] for each in audited["namespaces"]}
    assert states[other] == "ready" != states[tenant]
    assert name in "\n".join(audited["notes"])
    is_a_setting = odd["kind"] != "Pod"
    resized = {each["namespace"] for each in run(api, "recommend")[1]["workloads"]}
    assert (other in resized, tenant in resized) == (True, not is_a_setting)
    code, checked = run(api, "check", "--cluster", "-n", tenant, "-", input=sized)
    assert code == (2 if is_a_setting else 0)
    _, capacity = run(api, "capacity")
    assert name in "\n".join((checked if is_a_setting else capacity)["notes"])
    api.kubectl("delete", "-n", tenant, odd["kind"], "odd", "--force")


def test_an_amount_in_a_pods_status_stops_no_command(api):
    tenant = api.make_namespace()
    api.kubectl("apply", "-f-", input=node("tenants"))
    store(api, tenant, pod(nodeName="tenants"))
    status = oom_killed(ago(1))
    status["containerStatuses"][0] |= {"allocatedResources": {"cpu": "-1"}, "resources": {}}
    patch = "--subresource=status", "-p", json.dumps({"status": status})
    api.kubectl("patch", "-n", tenant, "pod/app", *patch)

    for command in ("audit", "capacity"):
        assert f'leave out Pod "{tenant}/app"' in "\n".join(run(api, command)[1]["notes"])
    api.kubectl("delete", "-n", tenant, "pod/app", "--force")


def test_values_nested_beyond_python_stop_no_command_and_no_replica(api, site):
    tenant = api.make_namespace()
    bounds = limit_range({"default": {"memory": "77Mi"}})
    for resource, value in (("limitranges", bounds), ("pods", pod())):
        for depth in (930, 3000):
            managed = {"manager": "m", "operation": "Apply", "apiVersion": "v1"}
            managed |= {"fieldsType": "FieldsV1", "fieldsV1": "DEEP"}
            deep = value | {"metadata": {"name": f"d{depth}", "managedFields": [managed]}}
            body = json.dumps(deep).replace('"DEEP"', '{"f:a}":' * depth + "{}" + "}" * depth)
            path, headers = f"/api/v1/namespaces/{tenant}/{resource}", {"Content-Type": JSON}
            api.http.post(path, content=body, headers=headers).raise_for_status()

    site.install()

    assert len(run(api, "audit", "-n", tenant)[1]["workloads"]) == 2
    (result,) = run(api, "check", "--cluster", "-n", tenant, "-", input=pod())[1]["results"]
    assert result["containers"][0]["limits"]["memory"] == "77Mi"
    for resource in ("limitranges", "pods"):
        api.http.delete(f"/api/v1/namespaces/{tenant}/{resource}").raise_for_status()


def test_the_continuous_audit_outlasts_what_a_tenant_writes(site, start_audit):
    tenant = site.api.make_namespace()
    huge = traffic.pod({"limits": {"memory": "1e900"}})
    huge["spec"]["nodeName"] = "somewhere"
    create(site, tenant, "pods", huge)
    store(site.api, tenant, limit_range({"max": {"cpu": BEYOND_OUR_LIMITS}}))
    site.install()
    web = deployment_with_pod(site, site.shop, "web")
    audit = start_audit()

    for name in ("..", ".", "a/b", "x" * 100_000):
        odd = within(site.shop, traffic.pod(), **owned_by("ReplicaSet", name))
        set_status(site, create(site, site.shop, "pods", odd), oom_killed(ago(1)))
    set_status(site, web, oom_killed(ago(0)))

    eventually(lambda: ("web", "KilledAtPlimsollLimit") in events(site, site.shop))
    audit.await_passes()
    assert not audit.metric("plimsoll_faults_total", part="audit-pass")
    assert not audit.metric("plimsoll_faults_total", part="watch-pods")


def test_passes_go_on_without_the_right_to_events(site, start_audit):
    site.install()
    deployment_with_pod(site, site.shop, "web")
    path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/plimsoll-audit"
    role = site.http.get(path).json()
    role["rules"] = [rule for rule in role["rules"] if "events" not in rule["resources"]]
    site.http.put(path, json=role).raise_for_status()

    audit = start_audit()

    assert audit.metric("plimsoll_audit_workloads", namespace=site.shop) == 1
    eventually(lambda: audit.reported("plimsoll_fault", "audit-events", "forbidden"))
