"""The chart, as Helm renders it."""

import re
from pathlib import Path

import pytest
import yaml

from charts.generate import GENERATED
from tests.support.apiserver import ApiServer, run
from tests.support.chart import CHART, ROOT, helm, render, template
from tests.support.programs import require
from tests.support.served import PLIMSOLL
from webhook import __version__
from webhook.policy.load import load_policy, parse_policy

EVERYTHING = {
    "audit": {"prometheus": {"url": "http://prometheus:9090", "existingSecret": "own"}},
    "autoscaling": {"enabled": True},
    "certificates": {"certManager": {"enabled": True}},
    "dryRun": {"service": {"enabled": True}},
    "excludeNamespaces": ["123", "no"],
    "image": {"digest": f"sha256:{'0' * 64}", "pullSecrets": ["registry"]},
    "monitoring": {each: {"enabled": True} for each in ("serviceMonitor", "alerts", "dashboard")},
    "networkPolicy": {"enabled": True, "metricsFrom": [{"namespaceSelector": {}}]},
    "podLabels": {"team": "platform"},
    "tolerations": [{"operator": "Exists"}],
}
ON_THE_HOST = {"hostNetwork": True, "ports": {"admission": 9443, "dryRun": 9444, "ops": 9445}}
EXAMPLES = sorted((ROOT / "deploy/policies").glob("*.yaml"))


def policy_of(objects):
    return parse_policy(objects["ConfigMap/plimsoll-policy"]["data"]["policy.yaml"].encode(), "")


def container_of(objects):
    return objects["Deployment/plimsoll"]["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize("file", GENERATED, ids=lambda file: file.name)
def test_generated_files_are_fresh(file):
    helm("version")
    assert file.read_text() == GENERATED[file](), "run `make generate`"


def test_the_chart_is_of_this_version_and_lints():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__
    assert "WARNING" not in helm("lint", "--strict", CHART).stdout


def test_every_render_is_the_same():
    assert len({template(EVERYTHING).stdout for _ in range(3)}) == 1


def test_the_chart_alone_intercepts_nothing():
    entries = [entry for each in render().values() for entry in each.get("webhooks", ())]

    assert len(entries) == 5
    assert not any("rules" in entry or "caBundle" in entry["clientConfig"] for entry in entries)


@pytest.mark.parametrize("values", [{}, EVERYTHING, ON_THE_HOST], ids=["default", "all", "host"])
def test_it_passes_its_own_policy(values):
    assert run(PLIMSOLL, "check", "--strict", "-", input=template(values).stdout).returncode == 0


def test_an_api_server_accepts_it_at_the_restricted_level(tmp_path):
    def built_in(values):
        operators = re.compile("coreos.com|cert-manager.io")
        items = [
            each for each in render(values).values() if not operators.search(each["apiVersion"])
        ]
        return {"apiVersion": "v1", "kind": "List", "items": items}

    with ApiServer(tmp_path) as api:
        levels = {f"pod-security.kubernetes.io/{how}": "restricted" for how in ("enforce", "warn")}
        api.make_namespace("plimsoll", levels)
        api.kubectl("create", "serviceaccount", "plimsoll", "-n", "plimsoll")

        def complaints(values):
            apply = ("apply", "--server-side", "--dry-run=server", "-f", "-")
            return api.kubectl(*apply, input=built_in(values)).stderr

        assert complaints({}) == complaints(EVERYTHING) == ""
        assert "hostNetwork=true" in complaints(ON_THE_HOST)


def test_every_port_can_be_set():
    container = container_of(render(ON_THE_HOST))

    assert {"--port=9443", "--dry-run-port=9444", "--ops-port=9445"} <= set(container["args"])
    assert {port["containerPort"] for port in container["ports"]} == {9443, 9444, 9445}


def test_the_dry_run_is_exposed_only_when_asked():
    for values, exposed in (({}, False), (EVERYTHING, True)):
        objects = render(values)
        assert ("Service/plimsoll-dry-run" in objects) is exposed
        assert ("--dry-run-host" in str(container_of(objects)["args"])) is exposed


def test_every_write_of_a_replica_is_limited_to_one_name():
    objects = render(EVERYTHING | {"audit": {"enabled": False}})
    rules = [rule for each in objects.values() for rule in each.get("rules", ())]
    writes = [rule for rule in rules if set(rule["verbs"]) - {"get", "list", "watch"}]

    assert writes
    assert all(rule.get("resourceNames") for rule in writes)
    assert not any("secrets" in rule["resources"] for rule in writes)


def test_a_policy_survives_helm_with_its_nulls_and_numbers():
    spec = {
        "containers": {
            "ephemeral-storage": None,
            "cpu": {"request": {"default": 0.25}},
            "memory": {"requestEqualsLimit": None, "limit": {"max": 17179869184}},
        },
        "overrides": [{"match": {"namespaces": ["no"]}, "containers": {"cpu": None}}],
        "exceptions": [{"match": {"namespaces": ["1e3"]}, "expires": "2027-06-30"}],
    }

    assert policy_of(render({"policy": spec})).written == spec
    assert policy_of(render({"policy": None})).written == {}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.stem)
def test_an_example_policy_installs_either_way(example):
    written = load_policy(str(example)).written

    assert policy_of(render({}, f"--set-file=policyFile={example}")).written == written
    assert policy_of(render({"policy": written})).written == written


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"replica": 3}, "replica"),
        ({"ports": {"admision": 9443}}, "admision"),
        ({"ports": None}, "ports"),
        ({"policy": {"mode": "enforcing"}}, "mode"),
        ({"policy": {"containers": {"memory": {"limits": {}}}}}, "limits"),
        ({"policy": {"spec": {}}}, "spec"),
        ({"excludeNamespaces": ["team-*"]}, "excludeNamespaces"),
        ({"hostNetwork": True}, "the kubelet has port 10250"),
        ({"policy": {"mode": "warn"}, "policyFile": "x"}, "not both"),
        ({"certificates": {"existingSecret": "a", "certManager": {"enabled": True}}}, "not both"),
    ],
)
def test_wrong_values_are_refused(values, words):
    refused = template(values, check=False)

    assert refused.returncode == 1
    assert words in refused.stderr


def test_alerts_use_metrics_that_exist_and_are_in_the_runbook():
    groups = render(EVERYTHING)["PrometheusRule/plimsoll"]["spec"]["groups"]
    source = "".join(file.read_text() for file in (ROOT / "webhook").rglob("*.py"))

    for rule in (rule for group in groups for rule in group["rules"]):
        assert f"`{rule['alert']}`" in (ROOT / "docs/runbook.md").read_text()
        for name in re.findall(r"plimsoll_\w+", rule["expr"]):
            assert f'"{name.removesuffix("_total")}"' in source


def test_alerts_fire_in_prometheus():
    promtool = require("promtool", "it comes with Prometheus")

    assert (
        "SUCCESS" in run(promtool, "test", "rules", Path(__file__).with_name("alerts.yaml")).stdout
    )


def test_values_that_predate_the_audit_still_render():
    """As after `helm upgrade --reuse-values`."""
    absent = {"audit": None, "policyReaderGroups": None, "webhook": {"controllersFailOpen": None}}

    rendered = render(absent | {"monitoring": {"dashboard": None, "alerts": {"enabled": True}}})

    assert "--fail-open=controllers" in container_of(rendered)["args"]
    assert "Deployment/plimsoll-audit" not in rendered
