"""Install, wait, label: no size is typed, there is no Prometheus, and no workload is lost.

The waits are long, so all of these workloads run side by side, under one install.
"""

import time
from types import SimpleNamespace

import pytest

from tests.e2e.kind import Release
from tests.e2e.test_advice import container_of, holding, python, reported, run
from tests.e2e.test_continuous import audit_metric, scale
from tests.support.apiserver import eventually
from tests.support.objects import STORAGE, quota
from tests.support.traffic import Traffic, pod_spec, resources_of, workload

AUDIT = {"learningPeriodSeconds": 90, "sampleSeconds": 5, "kubelets": {"insecureTLS": True}}
LOW_CEILING = {
    "match": {"namespaces": ["leaky"]},
    "containers": {"memory": {"limit": {"growUpTo": "1Gi"}}},
}
VALUES = {"audit": AUDIT, "policy": {"overrides": [LOW_CEILING]}}

SPIKE = "w = b'x' * (600 << 20); sleep(2); del w; sleep(1e6)"
BURSTS = "while True: sleep(20); w = b'x' * (550 << 20); sleep(0.2); del w"
BATCH = "w = b'x' * (700 << 20); sleep(30)"
FILES = "dd if=/dev/zero of=x bs=1M count=600; while true; do cat x x >/dev/null; sleep 10; done"
SCRATCH = "dd if=/dev/zero of=/scratch/x bs=1M count=1536 oflag=direct; exec sleep 3600"


def growing(start, end):
    """By 1Mi a second."""
    return (
        f"held = [b'x' * ({start} << 20)]\n"
        f"for _ in range({end - start}): held.append(b'x' * (1 << 20)); sleep(1)\n"
        "print('grown', flush=True); sleep(1e6)"
    )


def earlier_workloads():
    migrating = workload("migrating")
    migration = container_of(python("init", "w = b'x' * (600 << 20); sleep(1)"))
    migrating["spec"]["template"]["spec"]["initContainers"] = [migration | {"name": "migrate"}]
    scratch = workload("scratch", script=SCRATCH, volumes=[{"name": "scratch", "emptyDir": {}}])
    container_of(scratch)["volumeMounts"] = [{"name": "scratch", "mountPath": "/scratch"}]
    run_once = pod_spec(restartPolicy="Never", containers=[container_of(python("batch", BATCH))])
    job = {"spec": {"template": {"metadata": {"labels": {"app": "batch"}}, "spec": run_once}}}
    schedule = {"schedule": "* * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": job}
    return [
        python("spike", SPIKE),
        python("burster", BURSTS),
        python("cache", growing(480, 540)),
        {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "batch"}}
        | {"spec": schedule},
        migrating,
        workload("db", kind="StatefulSet", script=holding(530)),
        workload("agent", kind="DaemonSet", script=holding(20)),
        scratch,
        workload("request-only", {"requests": {"memory": "32Mi"}}, script=holding(60)),
    ]


@pytest.fixture(scope="module")
def world(kind):
    release = Release(kind)
    release.uninstall()
    old, limited = kind.make_namespace(), kind.make_namespace()
    for each in earlier_workloads():
        kind.apply(old, each)
    kind.apply(limited, quota({"requests.memory": "256Mi"}))
    burstable = {"requests": {"memory": "32Mi"}, "limits": {"memory": "128Mi"}}
    kind.apply(limited, workload("burstable", burstable, script=holding(60)))
    release.upgrade(VALUES)
    new, leaky = kind.make_namespace(), kind.make_namespace("leaky")
    release.await_decision(new, "denied")
    started = time.monotonic()
    kind.apply(new, workload("hungry", script=holding(800)))
    kind.apply(new, workload("own", {"limits": {"memory": "48Mi"}}, script=holding(100)))
    kind.apply(new, workload("files", script=FILES))
    kind.apply(new, python("grower", growing(420, 540)))
    kind.apply(leaky, workload("leak", script=holding(1100)))
    names = {"old": old, "limited": limited, "new": new, "leaky": leaky}
    yield SimpleNamespace(release=release, started=started, **names)
    print(kind.kubectl("get", "pods,events", "-A").stdout)
    print(kind.kubectl("get", "-n", "plimsoll", "cm", "-lplimsoll.dev/sizes", "-oyaml").stdout)
    while kind.namespaces:
        kind.http.delete(f"/api/v1/namespaces/{kind.namespaces.pop()}")
    release.uninstall()


def limit_of(pod, resource="memory"):
    return resources_of(pod)["limits"][resource]


def restarts(pod):
    status = pod["status"]
    statuses = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    return sum(each["restartCount"] for each in statuses)


def reasons(kind, namespace):
    """How often each workload or pod had each Event."""
    items = kind.http.get(f"/api/v1/namespaces/{namespace}/events").json()["items"]
    return {(each["involvedObject"]["name"], each["reason"]): each.get("count") for each in items}


def is_healed(kind, namespace, app):
    pods = kind.pods(namespace, f"app={app}")
    statuses = [each for pod in pods for each in pod["status"].get("containerStatuses", ())]
    return [(each["ready"], each["restartCount"]) for each in statuses] == [(True, 0)] and (
        limit_of(pods[0]) == "1Gi"
    )


def test_a_new_app_that_needs_800_mebibytes_is_ready_within_two_minutes(kind, world, report):
    eventually(lambda: is_healed(kind, world.new, "hungry"), timeout=120, interval=1)

    seconds = time.monotonic() - world.started
    report(f"a new app that needs 800Mi: Ready after {seconds:.0f} s")
    assert seconds < 120
    expected = {("hungry", "SizeRaised"), ("hungry", "PodEvicted")}
    eventually(lambda: expected <= reasons(kind, world.new).keys())


def test_an_app_that_grows_slowly_is_never_restarted(kind, world):
    name = kind.running(world.new, "grower")["metadata"]["name"]

    def log():
        return kind.kubectl("logs", "-n", world.new, name).stdout

    eventually(lambda: "grown" in log(), timeout=180, interval=2)

    (pod,) = kind.pods(world.new, "app=grower")
    assert (pod["metadata"]["name"], restarts(pod)) == (name, 0)
    assert ("grower", "PodResized") in reasons(kind, world.new)


def test_a_namespace_that_is_labelled_once_it_is_ready_loses_nothing(kind, world, report):
    namespaces = world.old, world.limited

    def are_ready():
        states = (reported(kind, "audit", each)["namespaces"][0]["state"] for each in namespaces)
        return set(states) == {"ready"}

    try:
        eventually(are_ready, timeout=300, interval=5)
    finally:
        print(*(run(kind, "audit", "-n", each).stdout for each in namespaces))
    report(f"ready {time.monotonic() - world.started:.0f} s after the install")

    for namespace in namespaces:
        kind.kubectl("label", "namespace", namespace, "plimsoll.dev/mode=enforce")
        world.release.await_decision(namespace, "denied")
        kind.kubectl("rollout", "restart", "-n", namespace, "deployment,statefulset,daemonset")
    for namespace in namespaces:
        kinds = "deployment,statefulset,daemonset"
        kind.kubectl("rollout", "status", "-n", namespace, kinds, "--timeout=180s", timeout=400)

    def has_run_with_its_limit():
        pods = kind.pods(world.old, "app=batch")
        return any(resources_of(p) and p["status"]["phase"] == "Succeeded" for p in pods)

    time.sleep(80)  # The cache grows, and the kubelet measures the scratch files.
    eventually(has_run_with_its_limit, timeout=120, interval=2)

    for namespace in namespaces:
        pods = [each for each in kind.pods(namespace) if each["status"]["phase"] != "Succeeded"]
        assert all(limit_of(each) and limit_of(each, STORAGE) for each in pods)
        assert [p for p in pods if restarts(p) or p["status"]["phase"] == "Failed"] == []
        bad = {"Evicted", "FailedCreate", "KilledAtPlimsollLimit", "PodEvicted", "RaiseWithheld"}
        assert [each for each in reasons(kind, namespace) if each[1] in bad] == []
    limits = {p["metadata"]["labels"]["app"]: resources_of(p) for p in kind.pods(world.old)}
    report(f"learned limits: { {app: each.get('limits') for app, each in limits.items()} }")


def test_nothing_runs_away(kind, world):
    eventually(lambda: ("leak", "RaiseWithheld") in reasons(kind, world.leaky), timeout=120)

    (leak,) = kind.pods(world.leaky)
    assert (limit_of(leak), restarts(leak) > 1) == ("1Gi", True)
    assert reasons(kind, world.leaky)["leak", "PodEvicted"] == 1
    assert audit_metric(kind, "plimsoll_audit_raises_withheld", namespace=world.leaky) == 1
    for app, limit in {"files": "512Mi", "own": "48Mi"}.items():
        assert [limit_of(each) for each in kind.pods(world.new, f"app={app}")] == [limit]
        assert not [each for each in reasons(kind, world.new) if each == (app, "SizeRaised")]


def test_sizes_hold_through_an_upgrade_and_without_the_audit_pod(kind, world):
    with Traffic(kind, world.new) as traffic:
        world.release.upgrade(VALUES | {"podLabels": {"upgraded": "yes"}})
        world.release.settle()
        scale(kind, "plimsoll-audit", 0)
        kind.kubectl("delete", "pod", "-n", world.new, "-l", "app=hungry")
        eventually(lambda: is_healed(kind, world.new, "hungry"), interval=1)
    assert traffic.lost == []
