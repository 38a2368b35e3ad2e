"""`recommend` and `audit` with real kubelets: their peaks, their kills and their Events."""

import json
import time

import yaml

from tests.capacity.clusters import plimsoll
from tests.support.apiserver import eventually
from tests.support.objects import STORAGE, quota
from tests.support.traffic import workload

SPIKE_AT_START = "k = b'x' * (25 << 20); w = b'x' * (250 << 20); sleep(2); del w; sleep(1e6)"
BURSTS = "while True: w = b'x' * (300 << 20); sleep(0.2); del w; sleep(10)"
SMALL_DEFAULTS = {
    "containers": {
        "memory": {"limit": {"default": "96Mi"}},
        STORAGE: {"limit": {"default": "100Mi"}},
    }
}


def holding(mebibytes):
    """dd keeps its buffer for as long as nothing empties the pipe."""
    return f"mkfifo pipe; sleep 3600 <pipe & exec dd if=/dev/zero of=pipe bs={mebibytes}M count=1"


def container_of(manifest):
    return manifest["spec"]["template"]["spec"]["containers"][0]


def python(name, code):
    manifest = workload(name)
    command = ["python3", "-c", f"from time import sleep\n{code}"]
    container_of(manifest).update(image="plimsoll:dev", command=command)
    return manifest


def hungry_workloads():
    writer = workload(
        "writer",
        script="dd if=/dev/zero of=/cache/x bs=1M count=120; exec sleep 3600",
        volumes=[{"name": "cache", "emptyDir": {}}],
    )
    container_of(writer)["volumeMounts"] = [{"name": "cache", "mountPath": "/cache"}]
    return [
        workload("db", kind="StatefulSet", script=holding(130)),
        workload("request-only", {"requests": {"memory": "32Mi"}}, script=holding(60)),
        writer,
    ]


def evicted(name, exit_code):
    script = (
        f"trap 'exit {exit_code}' TERM; dd if=/dev/zero of=x bs=1M count=120; sleep 3000 & wait"
    )
    return workload(name, script=script)


def as_yaml(manifests):
    """Without the anchors that shared values would become."""
    return yaml.safe_dump_all(json.loads(json.dumps(manifests)))


def run(cluster, *arguments):
    return plimsoll(*arguments, "--kubeconfig", cluster.kubeconfig)


def reported(cluster, command, namespace):
    return json.loads(run(cluster, command, "-n", namespace, "--format=json").stdout)


def await_risks(cluster, namespace, expected):
    """A kubelet measures storage only every minute or two."""

    def has_risks():
        report = reported(cluster, "audit", namespace)
        found = {
            (each["name"], risk["type"], risk["resource"])
            for each in report["workloads"]
            for risk in each["risks"]
        }
        return expected <= found and report["namespaces"][0]["state"] == "not ready"

    try:
        eventually(has_risks, timeout=180, interval=2)
    finally:
        print(run(cluster, "audit", "-n", namespace).stdout)
        print(cluster.kubectl("get", "-n", namespace, "pods,events").stdout)


def await_peaks(cluster, namespace, least):
    """In mebibytes."""

    def peaks():
        found = {
            each["name"]: int(each["containers"][0]["peak"].get("memory", "0").removesuffix("Mi"))
            for each in reported(cluster, "recommend", namespace)["workloads"]
        }
        return all(found[name] >= peak for name, peak in least.items()) and found

    try:
        return eventually(peaks, timeout=90, interval=2)
    finally:
        print(run(cluster, "recommend", "-n", namespace).stdout)


def test_recommended_sizes_that_are_applied_at_once_kill_nothing(cluster, absent, tmp_path, report):
    baseline = cluster.make_namespace()
    absent.upgrade()
    enforced = cluster.make_namespace()
    absent.await_decision(enforced, "denied")
    manifests = [python("spike", SPIKE_AT_START), python("burster", BURSTS)]
    files = {name: tmp_path / f"{name}.yaml" for name in (baseline, enforced)}
    for namespace, file in files.items():
        file.write_text(as_yaml(manifests))
        cluster.kubectl("apply", "-n", namespace, "-f", file)

    for namespace, file in files.items():
        peaks = await_peaks(cluster, namespace, {"spike": 275, "burster": 300})
        report(f"peaks in Mi, {'baseline' if namespace == baseline else 'enforced'}: {peaks}")
        assert peaks["spike"] < 330
        fixed = run(cluster, "recommend", "-n", namespace, "--fix", file)
        assert fixed.exit_code == 0, fixed.output
        cluster.kubectl("apply", "-n", namespace, "-f", file)
        # Even where nothing was written, a new pod must get through its start.
        cluster.kubectl("rollout", "restart", "-n", namespace, "deployment")
    for namespace in files:
        cluster.kubectl("rollout", "status", "-n", namespace, "deployment", "--timeout=120s")
    time.sleep(25)  # The spike, and two more bursts.

    for namespace in files:
        pods = cluster.pods(namespace)
        assert sorted(pod["metadata"]["labels"]["app"] for pod in pods) == ["burster", "spike"]
        for pod in pods:
            (status,) = pod["status"]["containerStatuses"]
            assert (status["ready"], status["restartCount"]) == (True, 0)
            limit = pod["spec"]["containers"][0]["resources"].get("limits", {}).get("memory")
            assert limit == ("512Mi" if namespace == enforced else None)


def test_the_audit_foresees_and_sees_every_kill_and_one_fix_ends_one(cluster, absent, tmp_path):
    data, batch = cluster.make_namespace(), cluster.make_namespace()
    cluster.apply(batch, quota({f"limits.{STORAGE}": "300Mi"}))
    workers = workload("workers", {"requests": {"cpu": "10m"}, "limits": {"memory": "32Mi"}})
    workers["spec"]["replicas"] = 4
    cluster.apply(batch, workers)
    for each in hungry_workloads():
        cluster.apply(data, each)
    absent.upgrade({"policy": SMALL_DEFAULTS, "audit": {"enabled": False}})  # Nothing is healed.
    enforced = cluster.make_namespace()
    absent.await_decision(enforced, "denied")
    own = workload("own", {"limits": {"memory": "48Mi"}}, script=holding(100))
    for each in (*hungry_workloads(), evicted("graceful", 0), evicted("abrupt", 1), own):
        cluster.apply(enforced, each)
    file = tmp_path / "hungry.yaml"
    file.write_text(as_yaml([workload("hungry", script=holding(130))]))
    cluster.kubectl("apply", "-n", enforced, "-f", file)

    too_low = {"db": "memory", "request-only": "memory", "writer": STORAGE}
    await_risks(cluster, batch, {("workers", "quota", STORAGE)})
    await_risks(cluster, data, {(name, "limit-below-use", r) for name, r in too_low.items()})
    too_low |= {"graceful": STORAGE, "abrupt": STORAGE, "hungry": "memory"}
    killed = {(name, "killed", resource) for name, resource in too_low.items()}
    await_risks(cluster, enforced, killed | {("own", "killed-at-own-limit", "memory")})

    fixed = run(cluster, "recommend", "-n", enforced, "--fix", file)
    assert fixed.exit_code == 0, fixed.output
    assert container_of(yaml.safe_load(file.read_text()))["resources"]["limits"] == {
        "memory": "192Mi"
    }
    cluster.kubectl("apply", "-n", enforced, "-f", file)
    await_peaks(cluster, enforced, {"hungry": 130})
    (pod,) = cluster.pods(enforced, "app=hungry")
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
