"""The audit's part of the chart, and its command line."""

import json

import pytest

from tests.capacity.clusters import plimsoll
from tests.support.chart import render, template
from tests.support.objects import policy_document
from webhook.audit.as_policy_report import MAX_REPORTS
from webhook.cli.audit import command
from webhook.kube.workloads import BUILT_IN, COMMON_CUSTOM

ENABLED = {"enabled": True}


def audit_pod(objects):
    return objects["Deployment/plimsoll-audit"]["spec"]["template"]


def rules(values=None):
    return render(values)["ClusterRole/plimsoll-audit"]["rules"]


def listable(values=None):
    allowed = (rule for rule in rules(values) if "list" in rule["verbs"])
    return {(rule["apiGroups"][0], name) for rule in allowed for name in rule["resources"]}


def test_the_default_install_is_three_pods_of_512_mebibytes():
    specs = [each["spec"] for each in render().values() if each["kind"] == "Deployment"]
    pods = [spec["template"]["spec"] for spec in specs for _ in range(spec["replicas"])]
    limits = [each["resources"]["limits"]["memory"] for pod in pods for each in pod["containers"]]

    assert len(pods) == 3
    assert limits == ["512Mi"] * 3


def test_nothing_of_the_webhooks_selects_the_audit_pod():
    values = {"networkPolicy": ENABLED, "dryRun": {"service": ENABLED}}
    objects = render(values | {"podLabels": {"app.kubernetes.io/component": "webhook"}})
    labels = audit_pod(objects)["metadata"]["labels"]

    def selects(spec):
        selector = spec.get("selector") or spec.get("podSelector")
        return selector and selector.get("matchLabels", selector).items() <= labels.items()

    assert {name for name, each in objects.items() if selects(each.get("spec", {}))} == {
        f"{kind}/plimsoll-audit" for kind in ("Deployment", "Service", "NetworkPolicy")
    }


def test_it_can_be_left_out_with_its_alerts():
    monitoring = {"alerts": ENABLED, "serviceMonitor": ENABLED}
    objects = render({"audit": {"enabled": False}, "monitoring": monitoring})

    assert not [each for each in objects.values() if "-audit" in json.dumps(each)]


def test_it_may_list_every_kind_that_the_policy_covers_and_no_secrets():
    custom = {"group": "example.com", "kind": "App", "resource": "apps", "template": "spec.pod"}
    mistake = custom | {"group": "", "resource": "secrets"}
    document = json.dumps(policy_document({"workloads": [custom, mistake]}))

    assert {(each.group, each.resource) for each in (*BUILT_IN, *COMMON_CUSTOM)} <= listable()
    for values in ({"policy": {"workloads": [custom]}}, {"policyFile": document}):
        assert listable(values) - listable() == {("example.com", "apps")}


def test_it_may_write_the_name_of_every_report():
    names = ["plimsoll", *(f"plimsoll-{n}" for n in range(2, MAX_REPORTS + 1))]

    assert [rule["resourceNames"] for rule in rules() if "delete" in rule["verbs"]] == [names] * 2


def test_prometheus_credentials_are_files_of_the_named_secret():
    keys = ["token", "headers", "ca.crt"]
    prometheus = {"url": "https://metrics.example/a", "labels": {"cluster": "a: b"}}
    values = {"audit": {"prometheus": prometheus | {"existingSecret": "own", "secretKeys": keys}}}
    spec = audit_pod(render(values))["spec"]
    (container,) = spec["containers"]

    flags = command.make_context("audit", container["args"][1:]).params
    files = [flags[name] for name in ("token_file", "header_file", "ca_file")]
    assert files == [f"{container['volumeMounts'][0]['mountPath']}/{key}" for key in keys]
    assert (flags["url"], flags["labels"]) == (prometheus["url"], ("cluster=a: b",))
    assert spec["volumes"][0]["secret"]["secretName"] == "own"


@pytest.mark.parametrize(
    "prometheus",
    [{"url": "https://me:pw@metrics.example"}, {"existingSecret": "own"}, {"history": "14"}],
)
def test_values_that_would_keep_the_pod_from_starting_are_refused(prometheus):
    refused = template({"audit": {"prometheus": prometheus}}, check=False)

    assert refused.returncode == 1
    assert next(iter(prometheus)) in refused.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--continuous", "-n", "shop"], "--namespace does not go with --continuous"),
        (["--continuous", "--format=json"], "--format does not go with --continuous"),
        (["--interval=5"], "--interval needs --continuous"),
    ],
)
def test_flags_of_the_other_mode_are_refused(flags, words, tmp_path):
    done = plimsoll("audit", *flags, "--kubeconfig", tmp_path / "absent")

    assert (done.exit_code, words in done.stderr) == (2, True)
