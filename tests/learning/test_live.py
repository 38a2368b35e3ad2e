"""From a kill to a larger pod, on a real API server, with the chart's own RBAC."""

import json

import pytest

from tests.capacity.clusters import node, plimsoll
from tests.continuous.conftest import start_audit  # noqa: F401
from tests.continuous.pods import ago, evicted, oom_killed
from tests.continuous.test_live import OWN_LIMIT, create, events, path_of, set_status
from tests.support.apiserver import eventually
from tests.support.traffic import pod, resources_of, workload

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def large_node(site):
    site.http.post("/api/v1/nodes", json=node("large", "8", "64Gi")).raise_for_status()
    yield
    site.http.delete("/api/v1/nodes/large")


class App:
    """A Deployment. No controllers run, so the test makes what they would."""

    def __init__(self, site, name, resources=None):
        self._site, self._name, self._resources = site, name, resources
        parent = create(site, site.shop, "deployments", workload(name, resources))
        child = workload(f"{name}-5d8f7", resources, kind="ReplicaSet")
        self._owner = create(site, site.shop, "replicasets", child, parent)

    def new_pod(self, resource="pods"):
        value = pod(self._resources, nodeName="large")
        value["metadata"]["labels"] = {"app": self._name, "pod-template-hash": "5d8f7"}
        return create(self._site, self._site.shop, resource, value, self._owner)

    def gets(self, resource="memory"):
        return resources_of(self.new_pod("pods?dryRun=All"))["limits"][resource]


def running():
    status = {"name": "app", "image": "app", "imageID": "", "ready": True, "restartCount": 0}
    state = {"state": {"running": {"startedAt": ago(600)}}, "resources": {}}
    ready = [{"type": "Ready", "status": "True"}]
    return {"phase": "Running", "conditions": ready, "containerStatuses": [status | state]}


def is_gone(site, stored):
    found = site.http.get(path_of(stored))
    return found.status_code == 404 or "deletionTimestamp" in found.json()["metadata"]


def test_a_kill_doubles_the_size_until_the_ceiling_and_its_pods_are_healed(site, start_audit):
    site.install({"policy": {"containers": {"memory": {"limit": {"growUpTo": "2Gi"}}}}})
    web, own = App(site, "web"), App(site, "own", OWN_LIMIT)
    killed, healthy, written = web.new_pod(), web.new_pod(), own.new_pod()
    set_status(site, healthy, running())
    audit = start_audit({"intervalSeconds": 3600})

    set_status(site, written, oom_killed(ago(0), "state"))
    set_status(site, killed, oom_killed(ago(0), "state"))

    eventually(lambda: web.gets() == "1Gi")
    eventually(lambda: is_gone(site, killed))
    # Before Kubernetes 1.33 a pod cannot be resized, and that is reported.
    can_resize = int(site.http.get("/version").json()["minor"]) >= 33
    expected = {"KilledAtPlimsollLimit", "SizeRaised", "PodEvicted"}
    expected.add("PodResized" if can_resize else "HealingRefused")
    eventually(lambda: set(events(site, site.shop)) == {("web", each) for each in expected})
    has = resources_of(site.http.get(path_of(healthy)).json())
    assert (
        has["requests"]["memory"] == has["limits"]["memory"] == ("1Gi" if can_resize else "512Mi")
    )
    assert (
        "learned"
        in web.new_pod("pods?dryRun=All")["metadata"]["annotations"]["plimsoll.dev/patched"]
    )
    assert (own.gets(), is_gone(site, written)) == ("64Mi", False)

    site.http.delete(path_of(healthy))
    second = web.new_pod()
    set_status(site, second, oom_killed(ago(0), "state"))
    eventually(lambda: web.gets() == "2Gi" and is_gone(site, second))

    audit.stop()
    audit = start_audit()
    third = web.new_pod()
    set_status(site, third, oom_killed(ago(0), "state"))
    eventually(lambda: ("web", "RaiseWithheld") in events(site, site.shop))
    audit.await_passes(3)
    assert (web.gets(), is_gone(site, third)) == ("2Gi", False)
    assert audit.metric("plimsoll_audit_raises_withheld") == 1


def test_every_interface_gives_the_size_and_it_can_be_forgotten(site, start_audit, tmp_path):
    site.install()
    writer = App(site, "writer")
    audit = start_audit({"heal": False})
    set_status(site, writer.new_pod(), evicted(ago(5)))
    eventually(lambda: writer.gets("ephemeral-storage") == "2Gi")

    manifest = workload("writer")
    applied = site.api.kubectl(
        "apply", "-n", site.shop, "-f", "-", input=workload("writer", hostname="a")
    )
    assert "learned" in applied.stderr
    (path := tmp_path / "writer.json").write_text(json.dumps(manifest))
    flags = "--kubeconfig", site.api.kubeconfig, "-n", site.shop
    assert "2Gi" in plimsoll("check", "--cluster", "--format=json", path, *flags).stdout
    (found,) = json.loads(plimsoll("audit", "--format=json", *flags).stdout)["workloads"]
    assert "2Gi" in [each["limit"] for each in found["sizes"]]
    assert "killed" not in [each["type"] for each in found["risks"]]
    plimsoll("recommend", "--fix", path, *flags)
    pinned = resources_of(json.loads(path.read_text())["spec"]["template"])
    assert pinned["limits"]["ephemeral-storage"] == "2Gi"

    store = site.path("configmaps", f"plimsoll-sizes-{site.shop}")
    audit.await_passes()
    before = site.http.get(store).json()
    audit.await_passes(3)
    assert site.http.get(store).json() == before
    copy = site.http.get(f"/api/v1/namespaces/{site.shop}/configmaps/plimsoll-sizes").json()
    assert copy["data"] == before["data"]

    since = f"plimsoll.dev/learn-since={ago(-2)}"
    site.api.kubectl("annotate", "-n", site.shop, "deployment/writer", since)
    eventually(lambda: writer.gets("ephemeral-storage") == "1Gi")


def test_a_raise_that_the_quota_has_no_room_for_is_withheld_until_it_has(site, start_audit):
    site.install()
    web = App(site, "web")
    killed = web.new_pod()
    site.api.kubectl("create", "quota", "team", "-n", site.shop, "--hard=limits.memory=1536Mi")
    start_audit()

    set_status(site, killed, oom_killed(ago(0), "state"))

    withheld = eventually(lambda: events(site, site.shop).get(("web", "RaiseWithheld")))
    assert "ResourceQuota team" in withheld["message"]
    assert not is_gone(site, killed)
    site.api.kubectl("delete", "quota", "team", "-n", site.shop)
    eventually(lambda: web.gets() == "1Gi" and is_gone(site, killed))


def test_the_audit_pod_can_write_no_config_map_but_the_store(site):
    site.apply()
    as_audit = {"Impersonate-User": f"system:serviceaccount:{site.namespace}:plimsoll-audit"}

    def may_create(name):
        body, path = {"metadata": {"name": name}}, site.path("configmaps?dryRun=All")
        return site.http.post(path, json=body, headers=as_audit).is_success

    eventually(lambda: may_create("plimsoll-sizes-shop") and not may_create("plimsoll-baseline"))
    policy = site.path("configmaps", "plimsoll-policy")
    assert not site.http.delete(policy, headers=as_audit).is_success


def test_an_annotation_from_the_template_never_makes_a_written_limit_ours(site, start_audit):
    site.install({"policy": {"pod": {"memory": {"limit": {"max": "1536Mi"}}}}})
    web = App(site, "web")
    start_audit({"heal": False})
    set_status(site, web.new_pod(), oom_killed(ago(0), "state"))
    eventually(lambda: web.gets() == "1Gi")
    copied = web.new_pod("pods?dryRun=All")
    assert "plimsoll.dev/patched" not in json.dumps(copied["metadata"]["managedFields"])
    (own,) = copied["spec"]["containers"]
    copied["spec"]["containers"].append(own | {"name": "proxy"})
    for field in ("uid", "managedFields", "creationTimestamp"):
        del copied["metadata"][field]

    response = site.http.post(f"/api/v1/namespaces/{site.shop}/pods?dryRun=All", json=copied)

    assert "1536Mi" in response.json().get("message", "")
