"""The chart and its replicas beside AKS, other projects' kinds and users with few rights."""

import time
from functools import partial

import pytest

from tests.apiserver.test_real_workloads import amounts, mutator, try_pod
from tests.support.apiserver import eventually
from tests.support.chart import CHART, helm
from tests.support.objects import container, deployment, limit_range, pod
from tests.support.traffic import CONFIGURATIONS
from webhook.cluster.client import Client
from webhook.cluster.installation import read_installation
from webhook.kube.workloads import COMMON_CUSTOM

AKS_REQUIREMENT = {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}


def edit_as_aks_does(site, *, honour_annotation=True):
    for kind, path in CONFIGURATIONS.items():
        found = site.configuration(kind)
        disabled = found["metadata"]["annotations"].get("admissions.enforcer/disabled") == "true"
        if not (disabled and honour_annotation):
            for entry in found["webhooks"]:
                entry["namespaceSelector"]["matchExpressions"].append(AKS_REQUIREMENT)
            site.http.put(f"{path}?fieldManager=admissionsenforcer", json=found).raise_for_status()


def test_replicas_leave_the_edit_of_aks_alone(site):
    site.install()
    edit_as_aks_does(site, honour_annotation=False)
    edited = [site.configuration(kind) for kind in CONFIGURATIONS]

    time.sleep(2)  # Replicas reconcile every second.

    assert [site.configuration(kind) for kind in CONFIGURATIONS] == edited
    site.await_decision(site.shop, "denied")


@pytest.fixture
def upgrade(site):
    """Runs `helm upgrade --install`, with server-side apply, which is the default of Helm 4."""
    where = (f"--kubeconfig={site.api.kubeconfig}", f"--namespace={site.namespace}")
    # Earlier tests applied these without Helm, which would not adopt them.
    kinds = "clusterrole,clusterrolebinding,priorityclass,role,rolebinding"
    kinds += ",validatingadmissionpolicy,validatingadmissionpolicybinding"
    site.api.kubectl("delete", kinds, "--all-namespaces", "-l", "app.kubernetes.io/name=plimsoll")
    yield partial(helm, "upgrade", "plimsoll", CHART, "--install", *where)
    helm("uninstall", "plimsoll", *where)


def test_an_upgrade_on_aks_does_not_conflict(site, upgrade):
    if helm("version", "--short").stdout.startswith("v3."):
        pytest.skip("Helm 3 reports no conflicts")
    upgrade()

    edit_as_aks_does(site)
    assert upgrade(check=False).returncode == 0

    edit_as_aks_does(site, honour_annotation=False)
    assert "conflict" in upgrade(check=False).stderr
    assert upgrade("--force-conflicts", check=False).returncode == 0


def test_common_custom_kinds_are_registered_before_and_after_their_definition(site):
    replica = site.install()
    rules = site.configuration()["webhooks"][0]["rules"]
    registered = {(*rule["apiGroups"], name) for rule in rules for name in rule["resources"]}
    assert {(kind.group, kind.resource) for kind in COMMON_CUSTOM} <= registered

    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "metadata": {"name": "services.serving.knative.dev"},
        "spec": {
            "group": "serving.knative.dev",
            "scope": "Namespaced",
            "names": {"kind": "Service", "plural": "services"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    site.http.post(definitions, json=definition).raise_for_status()
    path = f"/apis/serving.knative.dev/v1/namespaces/{site.shop}/services"
    eventually(lambda: site.http.get(path).is_success)

    def create(memory):
        kind = {"apiVersion": "serving.knative.dev/v1", "kind": "Service"}
        return site.http.post(path, json=deployment(pod(container(memory=memory))) | kind)

    assert "request-equals-limit" in create("1G/2G").text
    assert create("1G/1G").is_success

    site.kill(replica)
    assert "failed calling webhook" in create("2G/2G").text
    site.api.kubectl("create", "service", "clusterip", "core", "--tcp=80", "-n", site.shop)


def test_a_container_injected_after_the_limit_ranges_last_turn(site, tmp_path):
    site.install()
    namespace = site.api.make_namespace(labels={"mutated": "yes"})
    bounds = limit_range("{default: {memory: 256Mi}, defaultRequest: {cpu: 20m, memory: 64Mi}}")
    site.api.kubectl("create", "-n", namespace, "-f", "-", input=bounds)

    def inject_when_reinvoked(written):
        is_patched = "plimsoll.dev/patched" in written["metadata"].get("annotations", {})
        missing = [container("late")] if is_patched else []
        return [{"op": "add", "path": "/spec/containers/-", "value": each} for each in missing]

    def stored():
        response = try_pod(site.api, namespace, pod())
        assert response.is_success, response.text
        return amounts(response, "memory")

    with mutator(site.api, tmp_path, "a-injector", inject_when_reinvoked):
        eventually(lambda: stored() == [("256Mi", "256Mi")] * 2)


def test_policy_readers_can_read_the_installation_and_no_more(site):
    def can(*request):
        asked = site.api.kubectl("auth", "can-i", *request, user="developer", check=False)
        return asked.returncode == 0

    site.install({"policyReaderGroups": ["developers"], "policy": {"extends": "guaranteed"}})

    installation = read_installation(Client(str(site.api.kubeconfig), "developer"))

    assert installation.policy.written == {"extends": "guaranteed"}
    assert can("list", "runtimeclasses")
    assert not can("get", "secrets/plimsoll-tls", "-n", site.namespace)
    assert not can("patch", "configmaps/plimsoll-policy", "-n", site.namespace)
