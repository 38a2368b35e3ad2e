"""A repair is a patch, with what it costs."""

import yaml

from tests.audit.test_risks import admitted
from tests.audit.test_workloads import workload
from tests.capacity.clusters import (
    installation,
    namespace,
    node,
    on_saved,
    owned_by,
    report,
    running,
    within,
)
from tests.support.objects import container, deployment, pod, quota, with_repair

BURSTABLE = container(cpu="100m/", memory="1Gi/3Gi", storage="1G/1G")
WEB = workload("Deployment", "web", BURSTABLE, replicas=2)
PODS = [running(name, BURSTABLE, on="a", meta=owned_by("Deployment", "web")) for name in "ab"]


def cluster(*objects, baseline=("shop",), memory="16Gi"):
    return [*installation({}, baseline), namespace("shop"), node("a", "4", memory), *objects]


def test_a_namespace_of_burstable_workloads_is_ready_with_no_edit():
    found, done = report(cluster(WEB, *PODS), "audit"), on_saved(cluster(WEB, *PODS), "audit")

    (web,) = found["workloads"]
    assert (done.exit_code, found["namespaces"][0]["state"]) == (0, "ready")
    assert (web["outcome"], web["violations"], web["repairAnnotation"]) == ("patched", [], False)
    assert web["patches"] == [
        {"name": "app", "field": "requests.memory", "was": "1Gi", "value": "3Gi"}
    ]
    assert found["reservations"]["memory"]["added"] == "4Gi"
    assert "memory request raised from 1Gi to 3Gi" in done.stdout


def test_repairs_count_against_quotas_and_nodes():
    tight = report(cluster(WEB, *PODS, within("shop", quota({"requests.memory": "4Gi"}))), "audit")
    small = report(cluster(WEB, *PODS, memory="4Gi"), "audit")

    assert [risk["type"] for risk in tight["workloads"][0]["risks"]] == ["quota"]
    assert [each["name"] for each in small["overfullNodes"]] == ["a"]
    assert [each["namespaces"][0]["state"] for each in (tight, small)] == ["not ready", "unknown"]


def test_a_pod_that_missed_its_repair_is_running_unenforced():
    found = report(cluster(WEB, PODS[0], admitted(PODS[1]), baseline=()), "audit")

    (risk,) = found["workloads"][0]["risks"]
    assert risk["type"] == "running-unenforced"
    assert "memory request 1Gi in 1 pod," in risk["message"]


def test_annotated_workloads_are_listed():
    objects = cluster(with_repair(WEB))

    assert report(objects, "audit")["workloads"][0]["repairAnnotation"]
    for flags in ((), ("--format=html",)):
        assert "repair: Deployment shop/web" in on_saved(objects, "audit", *flags).stdout


def test_capacity_counts_replicas_as_they_are_repaired(tmp_path):
    path = tmp_path / "web.yaml"
    for written in (deployment(pod(BURSTABLE)), with_repair(deployment(pod(BURSTABLE)))):
        path.write_text(yaml.safe_dump(written))
        objects = cluster(baseline=(), memory="7Gi")

        assert "Room for 2 more" in on_saved(objects, "capacity", "--fit", path).stdout
