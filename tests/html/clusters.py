"""A made-up cluster with something of every kind to show, and its page."""

from contextlib import contextmanager, nullcontext

from tests.audit.test_risks import OOM_KILLED, admitted
from tests.audit.test_workloads import workload
from tests.capacity.clusters import (
    installation,
    namespace,
    node,
    on_saved,
    owned_by,
    running,
    within,
)
from tests.support.objects import container, quota
from tests.usage.measured import saved_with_kubelets, storage_watched
from webhook.cluster.sizes import (
    LABEL,
    PREFIX,
    VERSION,
    LearnedLimit,
    LearnedWorkload,
    NamespaceStore,
)
from webhook.kube.owners import WorkloadRef

BASELINE = ("analytics", "blog", "ci", "shop")
EXCEPTION = {
    "match": {"namespaces": ["payments"], "containers": ["gateway"]},
    "rules": ["request-equals-limit"],
    "reason": "The vendor sets its sizes",
    "expires": "2099-01-01",
}
POLICY = {"exceptions": [EXCEPTION]}
_WORKLOADS = (
    # Namespace, name, pods, cpu and memory as written, then millicores, Mi and Mi of storage used.
    ("shop", "api", 3, "500m/", "1Gi/6Gi", (340, 830, 96)),
    ("shop", "search", 2, None, None, (180, 702, 310)),
    ("shop", "cart", 3, "250m/", "512Mi/512Mi", (90, 188, 42)),
    ("shop", "storefront", 4, "200m/1", None, (130, 141, 18)),
    ("payments", "invoices", 2, "100m/", None, (62, 498, 64)),
    ("payments", "gateway", 2, "500m/", "512Mi/1Gi", (210, 420, 120)),
    ("analytics", "importer", 0, None, None, None),
    ("analytics", "dashboards", 1, "100m/", "768Mi/768Mi", (35, 310, 205)),
    ("blog", "web", 3, None, None, (12, 58, 9)),
    ("monitoring", "metrics", 1, "1/", "4Gi/4Gi", (640, 1900, 380)),
)


def example():
    """Its objects, and what its pods use."""
    names = {*BASELINE, *(each[0] for each in _WORKLOADS)}
    objects = [
        *installation(POLICY, BASELINE),
        *map(namespace, sorted(names)),
        store("blog", "web"),
    ]
    objects += [
        node("node-a", "4", "8Gi"),
        node("node-b", "4", "8Gi"),
        node("node-c", "4", "3584Mi"),
    ]
    readings, placed = [], 0
    for where, name, pods, cpu, memory, used in _WORKLOADS:
        app = container(name, cpu=cpu, memory=memory)
        objects.append(within(where, workload("Deployment", name, app, replicas=pods)))
        for index in range(pods):
            placed += 1
            on, owner = f"node-{'acb'[placed % 3]}", owned_by("Deployment", name)
            pod = running(f"{name}-{index}", app, on=on, namespace=where, meta=owner)
            killed = [OOM_KILLED["containerStatuses"][0] | {"name": name}] * (name == "invoices")
            is_admitted, status = where not in BASELINE, {"containerStatuses": killed}
            objects.append(admitted(pod, status, POLICY) if is_admitted else pod)
            readings.append(reading(pod, *used))
    return objects, readings


def after_learning():
    """The same with a quota, and with what the audit pod has stored."""
    objects, readings = example()
    day, noon = 86400, 1796817600
    learned = {"default": 512 << 20, "raised_at": noon, "is_supplied": True}
    search = {"size": 1408 << 20, "reason": "a peak over 3 days", "watched_seconds": 3 * day}
    invoices = {
        "withheld": "no node has room for more",
        "healed": "resized pod invoices-0, for a memory limit of 512Mi",
        "healed_at": noon + 600,
    }
    watched = {"peak": 9 << 20, "watched_seconds": 2 * day}
    objects += [
        store("shop", "search", memory=learned | search),
        store("payments", "invoices", memory=invoices),
        store("analytics", "importer", **{"memory": watched, "ephemeral-storage": watched}),
        within("shop", quota("{requests.memory: 16Gi}"))
        | {"status": {"used": {"requests.memory": "4608Mi"}}},
    ]
    return objects, readings


def store(where, name, **resources):
    limits = tuple(LearnedLimit("container", name, r, **each) for r, each in resources.items())
    ref = WorkloadRef(where, "Deployment", name, "apps")
    data = NamespaceStore(where, {ref: LearnedWorkload("apps", "Deployment", name, limits)}).data
    meta = {"name": PREFIX + where, "namespace": "guard", "labels": {LABEL: VERSION}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta, "data": data}


def reading(pod, millicores=5, memory=10, storage=1):
    """As a kubelet gives it, for each container. Memory and storage are in Mi."""
    stats = {
        "cpu": {"usageNanoCores": millicores * 10**6},
        "startTime": "2026-12-01T00:00:00Z",
        "memory": {
            "workingSetBytes": memory << 20,
            "rssBytes": memory << 20,
            "time": "2026-12-09T00:00:00Z",
        },
        "rootfs": {"usedBytes": storage << 20},
    }
    return {
        "podRef": {key: pod["metadata"][key] for key in ("namespace", "name")},
        "containers": [stats | {"name": each["name"]} for each in pod["spec"]["containers"]],
        "volume": [
            {"name": each["name"], "usedBytes": storage << 20}
            for each in pod["spec"].get("volumes", ())
        ],
    }


@contextmanager
def kubelets(readings):
    with saved_with_kubelets(readings) if readings else nullcontext(), storage_watched():
        yield


def page_of(objects, readings=(), *flags):
    with kubelets(readings):
        done = on_saved(objects, "audit", "--format=html", *flags)
    assert done.stdout, done.stderr
    return done.stdout
