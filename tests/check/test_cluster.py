"""`check --cluster`, against a real API server."""

import json
import re

import pytest
from click.testing import CliRunner

from tests.check.running import BARE, UNEQUAL, check, json_report
from tests.check.test_predictions import deployment, kube, quota
from tests.support.apiserver import ApiServer
from tests.support.objects import container, pod, policy_document
from webhook.cli.main import main
from webhook.cluster import objects
from webhook.cluster.baseline import Baseline
from webhook.policy.load import CONFIG_MAP, CONFIG_MAP_KEY

LIMITS = {"limits": [{"type": "Container", "default": {"memory": "1Gi"}}]}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """It has the objects of an installation, whose webhook has no rules and so is never called."""
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        webhook = {
            "name": "validate.plimsoll.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "default", "name": objects.NAME}},
        }
        policy = json.dumps(policy_document("pod: {memory: {limit: {max: 1Gi}}}"))
        baseline = Baseline(frozenset([server.make_namespace("old")]), "9999")
        version, kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
        overhead = {"podFixed": {"memory": "600Mi"}}
        for each in (
            kube(version, kind, objects.NAME, webhooks=[webhook]),
            kube("v1", "ConfigMap", CONFIG_MAP, data={CONFIG_MAP_KEY: policy}),
            kube("v1", "ConfigMap", objects.BASELINE, data=baseline.data),
            kube("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", overhead=overhead),
        ):
            server.kubectl("create", "-f-", input=each)
        yield server


def cluster(api, user="admin"):
    return "--cluster", f"--kubeconfig={api.kubeconfig}", f"--context={user}"


def test_the_policy_baseline_and_runtime_classes_are_the_clusters(api, write):
    sandboxed = [deployment(runtimeClassName="kata")]
    write("policy", json.dumps(policy_document({})))

    assert not json_report(sandboxed, *cluster(api))["allowed"]
    assert json_report(sandboxed, *cluster(api), "--policy=policy")["allowed"]
    assert json_report(UNEQUAL, *cluster(api), "-n", "old")["results"][0]["mode"] == "warn"
    explained = CliRunner().invoke(main, ["explain", "-", *cluster(api), "-nold"], input=BARE)
    assert "warn" in explained.stdout


def test_a_team_needs_only_its_own_rights(api):
    name = api.make_namespace()
    api.kubectl("-n", name, "create", "-f-", input=kube("v1", "LimitRange", spec=LIMITS))
    resources = "--resource=limitranges,namespaces"
    api.kubectl("-n", name, "create", "role", "team", "--verb=get,list", resources)
    api.kubectl("-n", name, "create", "rolebinding", "team", "--role=team", "--user=developer")
    api.kubectl("config", "set-context", "developer", f"--namespace={name}")

    report = json_report(BARE, *cluster(api, "developer"))

    (result,) = report["results"]
    assert (result["namespace"], result["containers"][0]["limits"]["memory"]) == (name, "1Gi")
    notes = "\n".join(report["notes"])
    assert "permission was refused: horizontalpodautoscalers.autoscaling; resourcequotas; " in notes
    assert "the live policy and baseline" in notes
    fixed = check("-", "--fix", "--strict", *cluster(api, "developer"), input=BARE).stdout
    assert "512Mi" not in fixed


def test_a_running_workload_is_not_counted_twice(api):
    name = api.make_namespace()
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d9c", "uid": "1"}
    labels = {"pod-template-hash": "5d9c"}
    running = pod(container(memory="512Mi/512Mi"))
    running["metadata"] = {
        "name": "web-5d9c-x",
        "labels": labels,
        "ownerReferences": [owner | {"controller": True}],
    }
    hard = {"requests.memory": "1Gi"}
    for each in (running, quota(hard)):
        api.kubectl("-n", name, "create", "-f-", input=each)
    status = json.dumps({"status": {"hard": hard, "used": {"requests.memory": "512Mi"}}})
    api.kubectl("-n", name, "patch", "quota/team", "--subresource=status", "-p", status)

    def output(workload):
        return check("-", *cluster(api), "-n", name, input=json.dumps(workload)).stdout

    assert "ResourceQuota" not in output(deployment("web", 1))
    assert "takes 1536Mi (2 pods and 1 more pod in a rollout);" in output(deployment("web", 2))
    assert "beside 512Mi for other workloads" in output(deployment("other", 1))


def test_the_clusters_autoscaler_is_named_unless_the_input_replaces_it(api):
    def autoscaler(percent):
        target = {"type": "Utilization", "averageUtilization": percent}
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"},
            "maxReplicas": 5,
            "metrics": [{"type": "Resource", "resource": {"name": "memory", "target": target}}],
        }
        return kube("autoscaling/v2", "HorizontalPodAutoscaler", "api", spec=spec)

    def advised_targets(text):
        output = check("-", *cluster(api), "-n", name, input=text).stdout
        return re.findall(r"set the target to (\d+)%", " ".join(output.split()))

    name = api.make_namespace()
    api.kubectl("-n", name, "create", "-f-", input=autoscaler(80))

    assert advised_targets(UNEQUAL) == ["20"]
    assert advised_targets(f"{UNEQUAL}---\n{json.dumps(autoscaler(40))}") == ["10"]


def test_a_context_needs_cluster():
    assert "need --cluster" in check("-", "--context=prod", input=BARE).stderr
