"""The rollout of docs/install.md, on workloads that the defaults would harm.

The policy's defaults are lowered, so that small workloads outgrow them.
"""

import json

import yaml

from tests.capacity.clusters import plimsoll
from tests.support.apiserver import eventually
from tests.support.objects import STORAGE, quota
from tests.support.traffic import workload

POLICY = {
    "containers": {
        "memory": {"limit": {"default": "96Mi"}},
        STORAGE: {"limit": {"default": "100Mi"}},
    }
}
QUOTA_KEY = f"limits.{STORAGE}"


def holding(mebibytes):
    """dd keeps its buffer for as long as nothing empties the pipe."""
    return f"mkfifo pipe; sleep 3600 <pipe & exec dd if=/dev/zero of=pipe bs={mebibytes}M count=1"


def hungry_workloads():
    writer = workload(
        "writer",
        script="dd if=/dev/zero of=/cache/x bs=1M count=120; exec sleep 3600",
        volumes=[{"name": "cache", "emptyDir": {}}],
    )
    (container,) = writer["spec"]["template"]["spec"]["containers"]
    container["volumeMounts"] = [{"name": "cache", "mountPath": "/cache"}]
    return [
        workload("db", kind="StatefulSet", script=holding(130)),
        workload("request-only", {"requests": {"memory": "32Mi"}}, script=holding(60)),
        writer,
    ]


def four_workers():
    workers = workload("workers", {"requests": {"cpu": "10m"}, "limits": {"memory": "32Mi"}})
    workers["spec"]["replicas"] = 4
    return [workers]


def run(cluster, *arguments):
    return plimsoll(*arguments, "--kubeconfig", cluster.kubeconfig)


def audited(cluster, namespace):
    """Its exit code, its state, and each workload's risks other than `unmeasured`."""
    done = run(cluster, "audit", "-n", namespace, "--format=json")
    report = json.loads(done.stdout)
    risks = {
        each["name"]: {
            (risk["type"], risk["resource"])
            for risk in each["risks"]
            if risk["type"] != "unmeasured"
        }
        for each in report["workloads"]
    }
    return done.exit_code, report["namespaces"][0]["state"], risks


def await_audit(cluster, namespace, exit_code, state, expected):
    """A kubelet measures volumes only every minute or two."""
    latest = []

    def matches():
        latest[:] = audited(cluster, namespace)
        has_risks = all(risk in latest[2][name] for name, risk in expected.items())
        return latest[:2] == [exit_code, state] and has_risks

    try:
        eventually(matches, timeout=240, interval=2)
    finally:
        print(run(cluster, "audit", "-n", namespace).stdout)
    return latest[2]


def await_rollouts(cluster, namespace):
    for name in cluster.kubectl("get", "-n", namespace, "deploy,sts", "-oname").stdout.split():
        cluster.kubectl("rollout", "status", "-n", namespace, name, "--timeout=120s")


def enforce_and_restart(cluster, release, namespace):
    cluster.kubectl("label", "namespace", namespace, "plimsoll.dev/mode=enforce")
    release.await_decision(namespace, "denied")
    names = cluster.kubectl("get", "-n", namespace, "deploy,sts", "-oname").stdout.split()
    cluster.kubectl("rollout", "restart", "-n", namespace, *names)


def test_following_the_audit_loses_no_pod_and_ignoring_it_is_reported(cluster, absent, tmp_path):
    data, batch, ignored = (cluster.make_namespace() for _ in range(3))
    files = {}
    cluster.apply(batch, quota({QUOTA_KEY: "300Mi"}))
    for namespace in (data, batch, ignored):
        files[namespace] = tmp_path / f"{namespace}.yaml"
        manifests = four_workers() if namespace == batch else hungry_workloads()
        files[namespace].write_text(yaml.safe_dump_all(json.loads(json.dumps(manifests))))
        cluster.kubectl("apply", "-n", namespace, "-f", files[namespace])
    absent.upgrade({"policy": POLICY})
    enforce_and_restart(cluster, absent, ignored)

    too_low = {"db": "memory", "request-only": "memory", "writer": STORAGE}
    expected = {name: ("limit-below-use", resource) for name, resource in too_low.items()}
    assert await_audit(cluster, data, 1, "not ready", expected) == {
        name: {risk} for name, risk in expected.items()
    }
    await_audit(cluster, batch, 1, "not ready", {"workers": ("quota", STORAGE)})

    report = json.loads(run(cluster, "audit", "-n", batch, "--format=json").stdout)
    cluster.apply(batch, quota({QUOTA_KEY: report["workloads"][0]["risks"][0]["need"]}))
    for namespace in (data, batch):
        fixed = run(cluster, "recommend", "-n", namespace, "--fix", files[namespace])
        assert fixed.exit_code == 0, fixed.output
        cluster.kubectl("apply", "-n", namespace, "-f", files[namespace])
    for namespace in (data, batch):
        await_rollouts(cluster, namespace)
        await_audit(cluster, namespace, 0, "ready", {})
        enforce_and_restart(cluster, absent, namespace)
    for namespace in (data, batch):
        await_rollouts(cluster, namespace)

    killed = {name: ("killed", resource) for name, resource in too_low.items()}
    await_audit(cluster, ignored, 1, "not ready", killed)

    def has_measured_the_new_writer():
        report = json.loads(run(cluster, "audit", "-n", data, "--format=json").stdout)
        (writer,) = (each for each in report["workloads"] if each["name"] == "writer")
        (total,) = (size for size in writer["sizes"] if size["scope"] == "pod")
        return int((total["peak"] or "0").removesuffix("Mi")) >= 120

    eventually(has_measured_the_new_writer, timeout=240, interval=2)
    for namespace in (data, batch):
        await_audit(cluster, namespace, 0, "ready", {})
        for pod in cluster.pods(namespace):
            (status,) = pod["status"]["containerStatuses"]
            assert (pod["status"]["phase"], status["restartCount"]) == ("Running", 0)
        events = cluster.http.get(f"/api/v1/namespaces/{namespace}/events").json()["items"]
        assert not [
            each["message"] for each in events if each["reason"] in ("Evicted", "FailedCreate")
        ]
