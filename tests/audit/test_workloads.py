import pytest

from tests.capacity.clusters import (
    installation,
    namespace,
    on_saved,
    owned_by,
    report,
    running,
    within,
)
from tests.support.objects import container, deployment, limit_range, pod

GOOD = container(cpu="100m/", memory="1G/1G", storage="1G/1G")
BAD = container(cpu="100m/", memory="1G/6G", storage="1G/1G")
"""Its request is too far below its limit to be repaired."""


def workload(kind, name, *containers, version="apps/v1", replicas=1, status=None, **meta):
    value = deployment(pod(*containers, name=name)) | {"apiVersion": version, "kind": kind}
    value["spec"]["replicas"] = replicas
    if kind == "CronJob":
        value["spec"] = {"jobTemplate": {"spec": value["spec"]}}
    return within("shop", value | {"status": status or {}}, **meta)


def outcomes(*objects):
    found = report(objects, "audit")["workloads"]
    return {
        f"{result['kind']}/{result['name']}": (result["outcome"], result["pods"])
        for result in found
    }


def test_a_deployment_is_one_result_whatever_its_replica_sets():
    mine = owned_by("Deployment", "api")
    assert outcomes(
        *(running(f"api-{n}", GOOD, meta=owned_by("ReplicaSet", "new")) for n in range(3)),
        workload("ReplicaSet", "new", GOOD, **mine),
        workload("ReplicaSet", "old", BAD, replicas=0, **mine),
        workload("Deployment", "api", GOOD),
    ) == {"Deployment/api": ("clean", 3)}


def test_workloads_with_no_pods_are_audited_by_their_templates():
    assert outcomes(
        workload("Deployment", "idle", BAD, replicas=0),
        workload("StatefulSet", "bare", container()),
        workload("CronJob", "nightly", BAD, version="batch/v1"),
        workload("ReplicaSet", "orphan", GOOD),
    ) == {
        "CronJob/nightly": ("denied", 0),
        "Deployment/idle": ("denied", 0),
        "StatefulSet/bare": ("patched", 0),
        "ReplicaSet/orphan": ("clean", 0),
    }


def test_a_cron_job_owns_its_jobs_pods_and_what_is_finished_is_left_out():
    batch, done = "batch/v1", {"conditions": [{"type": "Complete", "status": "True"}]}
    assert outcomes(
        workload("CronJob", "nightly", GOOD, version=batch),
        workload("Job", "n-2", GOOD, version=batch, **owned_by("CronJob", "nightly", batch)),
        running("n-2-a", GOOD, meta=owned_by("Job", "n-2", batch)),
        workload("Job", "once", BAD, version=batch, status=done),
        running("once-a", BAD, meta=owned_by("Job", "once", batch), status={"phase": "Succeeded"}),
    ) == {"CronJob/nightly": ("clean", 1)}


def test_what_only_the_running_pods_have_is_marked():
    objects = [
        workload("DaemonSet", "agent", GOOD),
        running("agent-a", GOOD, BAD | {"name": "proxy"}, meta=owned_by("DaemonSet", "agent")),
        running("agent-b", GOOD, meta=owned_by("DaemonSet", "agent")),
    ]

    (result,) = report(objects, "audit")["workloads"]

    (violation,) = result["violations"]
    assert (result["outcome"], result["pods"]) == ("denied", 2)
    assert [violation[key] for key in ("container", "inTemplate", "pods")] == ["proxy", False, 1]
    assert 'in 1 pod, not the template: container "proxy"' in on_saved(objects, "audit").stdout


def test_a_violation_in_both_template_and_pods_is_reported_once():
    objects = [
        workload("StatefulSet", "db", container(memory="1024Mi/6Gi")),
        running("db-0", container(memory="1Gi/6Gi"), meta=owned_by("StatefulSet", "db")),
    ]
    (violation,) = report(objects, "audit")["workloads"][0]["violations"]
    assert (violation["inTemplate"], violation["pods"]) == (True, 1)


def test_owners_of_unknown_kinds_get_a_result_too():
    rollout = owned_by("Rollout", "web", "argoproj.io/v1alpha1")
    assert outcomes(
        workload("ReplicaSet", "web-1", GOOD, replicas=0, creationTimestamp="2025", **rollout),
        workload("ReplicaSet", "web-2", BAD, replicas=0, creationTimestamp="2026", **rollout),
        running("step", BAD, meta=owned_by("Workflow", "build", "argoproj.io/v1alpha1")),
        workload("StatefulSet", "db", GOOD, **owned_by("Postgres", "db", "example.com/v1")),
        running("db-0", BAD, meta=owned_by("StatefulSet", "db", "apps.kruise.io/v1")),
        running("debug", GOOD),
    ) == {
        "Rollout/web": ("denied", 0),
        "Workflow/build": ("denied", 1),
        "StatefulSet/db": ("clean", 0),
        "Pod/debug": ("clean", 1),
    }


def test_saved_pods_alone_still_name_their_deployment():
    labels, owner = {"pod-template-hash": "5d9c"}, owned_by("ReplicaSet", "api-5d9c")
    pods = [running(name, BAD, labels=labels, meta=owner) for name in "ab"]
    assert outcomes(*pods) == {"Deployment/api": ("denied", 2)}


def test_the_policys_own_kinds_are_read():
    kind = {"group": "a.io", "kind": "App", "resource": "apps", "template": "spec.template"}
    installed = [namespace("shop"), *installation({"workloads": [kind]})]
    app = workload("App", "x", BAD, version="a.io/v2", status={"conditions": "of its own shape"})
    assert outcomes(app, *installed) == {"App/x": ("denied", 0)}


def test_what_admission_never_sees_is_counted_but_not_audited():
    found = report(
        [
            *installation(installed_in="guard"),
            *map(namespace, ("shop", "guard", "kube-system")),
            running("dns", BAD, namespace="kube-system"),
            running("replica", BAD, namespace="guard"),
            running("static", BAD, meta={"annotations": {"kubernetes.io/config.mirror": "x"}}),
            running("leaving", BAD, meta={"deletionTimestamp": "2027-01-01T00:00:00Z"}),
            running("evicted", BAD, status={"phase": "Failed"}),
        ],
        "audit",
    )
    assert (found["workloads"], found["excludedNamespaces"]) == ([], ["guard", "kube-system"])
    assert found["skippedPods"] == {"mirror": 1, "terminating": 1, "finished": 1}


def test_limit_ranges_count():
    bounds = limit_range({"default": {"memory": "6G"}, "defaultRequest": {"memory": "1G"}})
    found = outcomes(within("shop", bounds), workload("Deployment", "api", container()))
    assert found == {"Deployment/api": ("denied", 0)}


@pytest.mark.parametrize(("written", "code"), [(GOOD, 0), (container(), 0), (BAD, 1)])
def test_exit_codes_are_those_of_check(written, code):
    assert on_saved([running("a", written)], "audit").exit_code == code


def test_a_pod_that_cannot_be_audited_hides_no_other():
    objects = [running("huge", *(container(f"c{n}") for n in range(1001))), running("a", BAD)]

    done = on_saved(objects, "audit")

    assert done.exit_code == 2
    assert "at most 1,000 containers" in done.stdout
    assert outcomes(*objects) == {"Pod/a": ("denied", 1), "Pod/huge": ("unjudged", 0)}
