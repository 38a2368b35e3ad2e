"""Defaults and decisions for pods that the API server or another webhook also changes."""

import json
import re
from contextlib import contextmanager

import pytest
import yaml

from tests.check.running import json_report
from tests.engine.test_quota import QUOTA_CASES
from tests.support.apiserver import eventually
from tests.support.chart import ROOT
from tests.support.objects import container, deployment, limit_range, pod, quota
from tests.support.registration import CONFIGURATIONS, other_mutator, register
from tests.support.traffic import MERGE
from webhook.kube.quantity import Quantity

INJECTED = [
    container("istio-proxy", cpu="100m/2", memory="128Mi/1Gi", image="istio/proxyv2:1.27.0"),
    container("vault-agent", cpu="250m/500m", memory="64Mi/128Mi", image="hashicorp/vault:1.20"),
]


def try_pod(api, namespace, written):
    return api.http.post(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", json=written)


def amounts(response, resource):
    """The request and limit of each container."""
    containers = response.raise_for_status().json()["spec"]["containers"]
    sides = ("requests", "limits")
    return [tuple(each["resources"][side][resource] for side in sides) for each in containers]


def runbook_policy(heading):
    section = (ROOT / "docs/runbook.md").read_text().partition(f"### {heading}\n")[2]
    return yaml.safe_load(re.search("```yaml\n(.*?)```", section, re.DOTALL)[1])


@contextmanager
def mutator(api, directory, name, operations_for):
    """For namespaces labelled `mutated=yes`. Mutators run in the order of their names."""
    with other_mutator(directory, operations_for) as (url, authority):
        register(api, "mutating", name, url, authority, labels={"mutated": "yes"})
        try:
            yield
        finally:
            api.http.delete(f"{CONFIGURATIONS.format('mutating')}/{name}").raise_for_status()


def test_a_limit_ranges_request_does_not_become_the_limit(api, make_namespace):
    namespace = make_namespace()
    bounds = limit_range("defaultRequest: {memory: 64Mi}")
    api.kubectl("create", "-n", namespace, "-f", "-", input=bounds)

    def created():
        response = try_pod(api, namespace, pod())
        return "kubernetes.io/limit-ranger" in response.text and response

    assert amounts(eventually(created), "memory") == [("512Mi", "512Mi")]


def test_a_default_limit_holds_the_heap_and_a_written_one_gets_a_warning(api, make_namespace):
    namespace, java = make_namespace(), ["java", "-Xmx2g"]

    defaulted = try_pod(api, namespace, pod(container(command=java)))
    written = try_pod(api, namespace, pod(container(memory="1Gi/1Gi", command=java)))

    ((request, limit),) = amounts(defaulted, "memory")
    assert request == limit
    assert Quantity.parse(limit) > Quantity.parse("2.2Gi")
    assert amounts(written, "memory") == [("1Gi", "1Gi")]
    assert "-Xmx" in written.headers["warning"]


@pytest.mark.parametrize("name", ["a-injector", "z-injector"], ids=["before-us", "after-us"])
def test_stock_injected_containers_run_but_not_under_guaranteed(
    api, plimsoll, make_namespace, tmp_path, name
):
    namespace = make_namespace(labels={"mutated": "yes"})

    def inject_once(written):
        missing = INJECTED if len(written["spec"]["containers"]) == 1 else []
        return [{"op": "add", "path": "/spec/containers/-", "value": each} for each in missing]

    with mutator(api, tmp_path, name, inject_once):
        eventually(lambda: "istio-proxy" in try_pod(api, namespace, pod()).text)
        admitted = try_pod(api, namespace, pod())
        plimsoll.use({"extends": "guaranteed"})
        refused = try_pod(api, namespace, pod())

    assert amounts(admitted, "memory") == [("512Mi", "512Mi"), ("128Mi", "1Gi"), ("64Mi", "128Mi")]
    assert amounts(admitted, "ephemeral-storage") == [("0", "1Gi")] * 3
    assert "request-equals-limit" in refused.json()["message"]


@pytest.mark.parametrize(("name", "allowed"), [("nightly", True), ("other", False)])
def test_check_knows_the_labels_that_a_job_is_given(kubectl, plimsoll, name, allowed):
    match = {"podSelector": {"matchLabels": {"batch.kubernetes.io/job-name": "nightly"}}}
    relaxed = {"memory": {"requestEqualsLimit": False}}
    plimsoll.use({"overrides": [{"match": match, "containers": relaxed}]})
    template = {"spec": pod(container(memory="1G/2G"), restartPolicy="Never")["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}}
    job["spec"] = {"template": template}

    assert (kubectl("create", "-f", "-", input=job, check=False).returncode == 0) == allowed
    assert json_report(json.dumps(job), "--policy", plimsoll.policy_file)["allowed"] == allowed


@pytest.mark.parametrize(
    ("written", "held", "allowed"),
    [
        *QUOTA_CASES,
        (pod(), quota("requests.ephemeral-storage: 0"), True),
    ],
)
def test_the_quota_rule_agrees_with_quota_admission(api, make_namespace, written, held, allowed):
    namespace = make_namespace()
    path = f"/api/v1/namespaces/{namespace}/resourcequotas"
    # No controller runs to fill in the status. The second quota is written last, so once it
    # refuses a Secret, admission knows the first too.
    for each in (held, quota("secrets: 0", name="marker")):
        hard = api.http.post(path, json=each).raise_for_status().json()["spec"]["hard"]
        status = {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}
        url = f"{path}/{each['metadata']['name']}/status"
        api.http.patch(url, json=status, headers=MERGE).raise_for_status()
    secrets = f"/api/v1/namespaces/{namespace}/secrets?dryRun=All"
    eventually(lambda: "exceeded" in api.http.post(secrets, json={"metadata": {"name": "a"}}).text)

    response = try_pod(api, namespace, written)
    report = json_report(yaml.safe_dump_all([held, deployment(written)]))

    assert response.is_success == report["allowed"] == allowed, response.text
    assert allowed or "quota: team" in response.text


def test_the_runbooks_policy_keeps_the_storage_limit_on_autopilot(api, plimsoll, make_namespace):
    plimsoll.use(runbook_policy("GKE Autopilot"))
    written = pod(container("a"), container("b", storage="/5Gi"), container("c", storage="2Gi/"))

    response = try_pod(api, make_namespace(), written)

    assert amounts(response, "ephemeral-storage") == [("1Gi",) * 2, ("5Gi",) * 2, ("2Gi",) * 2]


def test_the_runbooks_policy_leaves_must_gather_alone(api, plimsoll, make_namespace):
    plimsoll.use(runbook_policy("OpenShift"))

    gathering = try_pod(api, make_namespace("openshift-must-gather-x7k2p"), pod())

    assert gathering.json()["spec"]["containers"][0]["resources"] == {}
    assert amounts(try_pod(api, make_namespace(), pod()), "memory") == [("512Mi", "512Mi")]
