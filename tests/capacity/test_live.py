"""Against a real API server, with kubectl and a real scheduler as the oracles."""

import json
import random
import re
import subprocess
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

from tests.capacity.clusters import error_line, plimsoll, running, written
from tests.capacity.oracles import assert_described, assert_scheduled
from tests.capacity.placements import NODES, PLACEMENTS
from tests.support.apiserver import HOW, ApiServer, eventually, free_ports
from tests.support.generated import random_pod
from tests.support.objects import container, deployment, pod, policy_document
from tests.support.programs import require
from webhook.cluster.client import Client
from webhook.cluster.inventory.live import LiveInventory
from webhook.errors import ClusterError

MANUAL = (Path(__file__).parents[2] / "docs/audit.md").read_text()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    flags = [
        # Without a controller manager, nothing would take the not-ready taint off again.
        "--disable-admission-plugins=TaintNodesByCondition",
        "--watch-cache=false",
        "--etcd-compaction-interval=5s",
    ]
    with ApiServer(tmp_path_factory.mktemp("apiserver"), flags) as server:
        for each in NODES:
            server.http.post("/api/v1/nodes", json=each).raise_for_status()
        yield server


@pytest.fixture(scope="module")
def scheduler(api):
    command = [require("kube-scheduler", HOW), f"--kubeconfig={api.kubeconfig}"]
    flags = ["--leader-elect=false", "--secure-port=0"]
    with subprocess.Popen([*command, *flags], stderr=subprocess.DEVNULL) as process:
        yield
        process.kill()


@pytest.fixture
def shop(api):
    name = api.make_namespace()
    yield name
    api.http.delete(f"/api/v1/namespaces/{name}/pods?gracePeriodSeconds=0").raise_for_status()


def manual_roles():
    roles = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL))
    return {role["metadata"]["name"]: role for role in roles}


def custom_definition(group, kind):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v2beta1", "served": True, "storage": True}
    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
        },
    }


def create(api, namespace, value):
    value = value | {"metadata": {**value["metadata"], "namespace": namespace}}
    return api.http.post(f"/api/v1/namespaces/{namespace}/pods", json=value)


def live(api, *arguments):
    return plimsoll(*arguments, "--kubeconfig", api.kubeconfig)


def found(api, *arguments):
    return json.loads(live(api, *arguments, "--format=json").stdout)


def test_totals_equal_those_of_kubectl_describe(api, shop):
    rng = random.Random(3)
    for number in range(150):
        value = random_pod(rng)
        value["spec"].pop("resources", None)  # kubectl ignores what the scheduler counts.
        value["spec"]["nodeName"] = rng.choice(NODES)["metadata"]["name"]
        create(api, shop, value | {"metadata": {"name": f"p{number}"}})

    nodes = found(api, "capacity")["nodes"]

    assert sum(int(each["resources"]["pods"]["requests"]) for each in nodes) > 80
    for each in nodes:
        assert_described(api, each)
        assert found(api, "capacity", "--node", each["name"])["resources"] == each["resources"]


@pytest.mark.parametrize("spec", [spec for spec, _ in PLACEMENTS.values()], ids=PLACEMENTS)
def test_the_scheduler_places_what_was_predicted(api, scheduler, shop, tmp_path, spec):
    create(api, shop, running("old", container(cpu="1500m/"), on="plain")).raise_for_status()
    starter = container("setup", cpu="1200m/", memory="1Gi/")
    replica = pod(container(cpu="700m/", memory="1500M/"), initContainers=[starter], **spec)

    (predicted,) = found(api, "capacity", "--fit", written(tmp_path, replica))["results"]

    assert_scheduled(api, shop, replica, predicted)


def test_a_list_comes_whole_in_pages_or_not_at_all(api, shop, monkeypatch):
    for number in range(501):
        create(api, shop, running(f"p{number}", on="plain")).raise_for_status()
    bar = Mock(total=None)
    monkeypatch.setattr("webhook.cluster.inventory.live.Progress", lambda _: nullcontext(bar))
    inventory = LiveInventory(Client(str(api.kubeconfig)))
    assert len({each.name for each in inventory.pods()}) == bar.total == 501

    pods = inventory.pods()
    next(pods)
    later = api.http.get("/api/v1/pods?limit=1").json()["metadata"]["continue"]

    def has_expired():
        api.make_namespace()
        return api.http.get("/api/v1/pods", params={"continue": later}).status_code == 410

    eventually(has_expired, interval=0.5)
    with pytest.raises(ClusterError, match="expired before its last page was read; try again"):
        list(pods)


def test_the_manuals_role_is_enough_and_a_refusal_gives_no_report(api, shop, tmp_path):
    role = manual_roles()["plimsoll-reader"]
    create(api, shop, pod()).raise_for_status()
    api.kubectl(
        "create", "clusterrolebinding", "r", "--user=developer", "--clusterrole=plimsoll-reader"
    )
    replica = written(tmp_path, pod())

    def outcomes():
        commands = [["audit"], ["capacity"], ["capacity", "--fit", replica]]
        return [live(api, *words, "--context=developer") for words in commands]

    api.kubectl("apply", "-f", "-", input=role)
    eventually(lambda: all(done.exit_code == 0 for done in outcomes()))
    assert found(api, "audit", "--context=developer")["notRead"] == []

    role["rules"][0]["resources"].remove("pods")
    api.kubectl("apply", "-f", "-", input=role)
    eventually(lambda: all(done.exit_code == 2 for done in outcomes()))
    assert all(error_line(done).startswith("permission refused: pods") for done in outcomes())


@pytest.mark.parametrize("command", ["audit", "capacity"])
def test_no_cluster_and_a_wrong_context_each_get_one_line(api, tmp_path, command):
    away = tmp_path / "kubeconfig"
    assert "no cluster is configured" in error_line(plimsoll(command, "--kubeconfig", away))
    api.write_kubeconfig(away, {"a": {}}, f"https://127.0.0.1:{free_ports(1)[0]}")
    assert "cannot reach the cluster" in error_line(plimsoll(command, "--kubeconfig", away))
    assert 'no context "admn"' in error_line(live(api, command, "--context=admn"))


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_the_manuals_saved_copy_gives_the_live_report(api, shop, form):
    api.kubectl("apply", "-n", shop, "-f", "-", input=deployment(pod(container(memory="1G/2G"))))
    for namespace in (shop, "default"):
        create(api, namespace, running(form, on="plain")).raise_for_status()
    kinds = re.search(r"namespaces,limitranges,\S+", MANUAL)[0]
    saved = api.kubectl("get", "--all-namespaces", "-o", form, kinds).stdout

    for command in ("audit", "capacity"):
        done = plimsoll(command, "--from=-", "--format=json", input=saved)
        report = found(api, command)
        report["notes"] = [note for note in report["notes"] if "no use was read" not in note]
        assert json.loads(done.stdout) == report


def test_a_custom_kind_is_found_at_its_version_or_skipped(api, shop, tmp_path):
    api.kubectl("apply", "-f", "-", input=custom_definition("example.com", "App"))
    app = deployment(pod()) | {"apiVersion": "example.com/v2beta1", "kind": "App"}
    path = f"/apis/example.com/v2beta1/namespaces/{shop}/apps"
    eventually(lambda: api.http.post(path, json=app).is_success)
    kinds = [
        {"group": group, "kind": kind, "resource": f"{kind.lower()}s", "template": "spec.template"}
        for group, kind in [("example.com", "App"), ("example.com", "Other"), ("absent.io", "App")]
    ]
    policy = written(tmp_path, policy_document({"workloads": kinds}))

    (result,) = eventually(lambda: found(api, "audit", "-n", shop, "--policy", policy)["workloads"])

    assert (result["apiVersion"], result["outcome"]) == ("example.com/v2beta1", "patched")
