"""Timings of `audit` and `capacity` on a cluster at Kubernetes' stated limits, and on a tenth.

The cluster is made up and served from memory, in gzipped pages on loopback, since etcd would need
gigabytes to hold it. Its pods are about as large as real ones, managed fields included,
and so are the summary and the megabyte of metrics that each node's kubelet serves.
"""

import gzip
import json
import random
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import msgspec

from tests.bench.files import _json, cost
from tests.capacity import clusters
from tests.capacity.clusters import CREATED, owned_by, within, written
from tests.support.objects import container, deployment, pod, policy_document
from tests.support.served import PLIMSOLL

LIMIT = 150_000
SIZES = (150, LIMIT // 10, LIMIT)
"""In pods. There are 30 to a node, and 150 to a namespace."""

_PAGE = 500
_CANDIDATE = {"containers": {"memory": {"limit": {"default": "1Gi", "max": "1536Mi"}}}}
_TOKEN = {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}


def cluster_timings(sizes=SIZES):
    """`{pods: {case: Cost}}`, once the results have been checked against what was served."""
    timings = {}
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        candidate = written(folder, policy_document(_CANDIDATE), "candidate.json")
        replica = written(folder, deployment(pod()), "replica.json")
        cases = {
            "audit": ["audit"],
            "audit --format json": ["audit", "--format=json"],
            "audit --policy": ["audit", "--policy", candidate],
            "capacity": ["capacity"],
            "capacity --fit": ["capacity", "--fit", replica],
        }
        for pods in sizes:
            cluster = Cluster(pods)
            with served(cluster, folder) as kubeconfig:
                _assert_results(cluster, kubeconfig)
                timings[pods] = {
                    case: cost([PLIMSOLL, *words, "--kubeconfig", kubeconfig], runs=1)
                    for case, words in cases.items()
                }
            if pods < LIMIT:
                dump = cluster.save(folder / "dump.json")
                timings[pods]["audit --from"] = cost([PLIMSOLL, "audit", "--from", dump], runs=1)
    return timings


class Cluster:
    """No two Deployments share a container name, and every namespace is in the baseline."""

    REPLICAS = (0, 1, 1, 2, 2, 3, 3, 5, 8, 20, 40)

    def __init__(self, pods, seed=1):
        self.pods, self.nodes, self.seed = pods, max(1, pods // 30), seed
        self.namespaces = [f"team-{n:04}" for n in range(max(1, pods // 150))]
        self.installation = clusters.installation(baseline=self.namespaces)
        choose, left = random.Random(seed), pods
        self.workloads = []
        while left:
            replicas = min(left, choose.choice(self.REPLICAS))
            namespace = self.namespaces[(pods - left) * len(self.namespaces) // pods]
            name = f"service-{len(self.workloads):05}"
            self.workloads.append((namespace, name, replicas, _spec(name, choose)))
            left -= replicas

    def lists(self):
        """Each list that has anything in it, by its path."""
        return {
            "/api/v1/namespaces": map(clusters.namespace, self.namespaces),
            "/api/v1/nodes": map(_node, range(self.nodes)),
            "/api/v1/pods": self._pods(),
            "/apis/apps/v1/deployments": self._controllers("Deployment", [""]),
            "/apis/apps/v1/replicasets": self._controllers("ReplicaSet", ["-a", "-b", "-c"]),
        }

    def kubelets(self):
        """The gzipped parts of each kubelet's `stats/summary` and `metrics/cadvisor`, by path."""
        on_node = {f"node-{index:04}": ([], []) for index in range(self.nodes)}
        for each in self._pods():
            stats, marks = on_node[each["spec"]["nodeName"]]
            stats.append(msgspec.Raw(msgspec.json.encode(_stats(each))))
            marks.append(_marks(each))
        sample = "".join(map(_marks, islice(self._pods(), 30)))
        families = (sample.replace("max_usage", f"other_{n}") for n in range(10**6 // len(sample)))
        others = gzip.compress("".join(families).encode(), 1)
        for name, (stats, marks) in on_node.items():
            yield f"/api/v1/nodes/{name}/proxy/stats/summary", [_gzipped({"pods": stats})]
            own = gzip.compress("".join(marks).encode(), 1)
            yield f"/api/v1/nodes/{name}/proxy/metrics/cadvisor", [others, own]

    def save(self, path):
        """As `kubectl get -o json` would, which leaves out managed fields."""
        items = [*self.installation, *(item for each in self.lists().values() for item in each)]
        for item in items:
            item["metadata"].pop("managedFields", None)
        whole = msgspec.json.encode(clusters.as_list(items))
        path.write_bytes(msgspec.json.format(whole, indent=4))
        return path

    def _controllers(self, kind, revisions):
        for namespace, name, replicas, spec in self.workloads:
            for revision in revisions:
                owner = owned_by("Deployment", name) if revision else {}
                value = deployment({"metadata": {"name": name + revision}, "spec": spec})
                value["spec"]["replicas"] = replicas * (revision == revisions[-1])
                yield within(namespace, value | {"kind": kind}, **owner, **_stored(value["spec"]))

    def _pods(self):
        choose = random.Random(self.seed)
        for index, (namespace, name, replicas, spec) in enumerate(self.workloads):
            containers = spec["containers"] + [_container("proxy", "100m/2", "128Mi/128Mi")] * (
                index % 3 == 0
            )
            stored = _stored({"containers": containers})
            for number in choose.sample(range(1 << 20), replicas):
                suffix = f"{number:05x}"
                volume = {"name": f"kube-api-access-{suffix}", "projected": _PROJECTED}
                yield clusters.running(
                    f"{name}-c-{suffix}",
                    *containers,
                    on=f"node-{choose.randrange(self.nodes):04}",
                    namespace=namespace,
                    labels={"app": name, "pod-template-hash": "c", "team": namespace},
                    meta={**owned_by("ReplicaSet", f"{name}-c"), **stored},
                    status=_status(containers, choose),
                    volumes=[*spec["volumes"], volume],
                    priority=0,
                    tolerations=_TOLERATIONS,
                )


@contextmanager
def served(cluster, folder, base=BaseHTTPRequestHandler):
    """Gives the path of a kubeconfig. `base` may handle other requests than plain GETs."""
    pages = {path: list(_pages(items)) for path, items in cluster.lists().items()}
    kubelets = dict(cluster.kubelets())
    named = {each["metadata"]["name"]: each for each in cluster.installation}
    empty = list(_pages([]))

    class Handler(base):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            url, status = urlsplit(self.path), 200
            if found := named.get(url.path.rpartition("/")[2]):
                body = gzip.compress(json.dumps(found).encode())
            elif parts := kubelets.get(url.path):
                body = b"".join(parts)
            elif url.path.startswith("/apis/") and url.path.count("/") == 2:
                status, body = 404, _gzipped({"message": "no such group"})
            else:
                body = pages.get(url.path, empty)[int(parse_qs(url.query).get("continue", "0")[0])]
            self.send_response(status)
            self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128  # Kubelets are read over many connections at once.

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        address = {"server": f"http://127.0.0.1:{server.server_port}"}
        config = {
            "current-context": "bench",
            "clusters": [{"name": "bench", "cluster": address}],
            "users": [{"name": "bench", "user": {}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
        }
        try:
            yield written(folder, config, "kubeconfig")
        finally:
            server.shutdown()


def _pages(items):
    items, number = iter(items), 1
    while page := list(islice(items, _PAGE)):
        yield _page(page, str(number))
        number += 1
    yield _page([], "")


def _page(items, token):
    return _gzipped({"metadata": {"continue": token}, "items": items})


def _gzipped(value):
    return gzip.compress(msgspec.json.encode(value), 1)


def _assert_results(cluster, kubeconfig):
    audit = _json([PLIMSOLL, "audit", "--format=json", "--kubeconfig", kubeconfig])
    found = {row["name"]: (row["pods"], _is_repaired(row)) for row in audit["workloads"]}
    assert found == {
        name: (replicas, any(map(_is_unequal, spec["containers"])))
        for _, name, replicas, spec in cluster.workloads
    }
    assert (audit["nodes"], audit["usageSources"]) == (cluster.nodes, ["kubelets"])
    running = (row for row in audit["workloads"] if row["pods"])
    risks = (risk for row in running for risk in row["risks"])
    # A day's high-water mark settles memory, but one reading does not settle storage.
    assert {r["resource"] for r in risks if r["type"] == "unmeasured"} == {"ephemeral-storage"}
    assert audit["risks"]["limit-below-use"]


def _is_repaired(row):
    return any(each["field"] == "requests.memory" and each["was"] for each in row["patches"])


def _is_unequal(written):
    memory = {side.get("memory") for side in written.get("resources", {}).values()}
    return len(memory - {None}) > 1


def _spec(name, choose):
    containers = []
    for own in [name, "exporter"][: choose.choice([1, 1, 1, 2])]:
        request = choose.randrange(2, 64) * 16
        memory = choose.choice([None, f"{request}Mi/{request}Mi", f"{request}Mi/{2 * request}Mi"])
        containers.append(_container(own, memory and f"{choose.randrange(1, 40) * 25}m/", memory))
    config = {"name": "config", "configMap": {"name": name, "defaultMode": 420}}
    return {"containers": containers, "volumes": [config, {"name": "tmp", "emptyDir": {}}]}


def _container(name, cpu, memory):
    return container(
        name,
        cpu=cpu,
        memory=memory,
        image=f"registry.example/platform/{name}:1.24.3",
        args=["--listen=:8080", "--log-level=info"],
        env=[{"name": f"SETTING_{n}", "value": f"{name}.example:{n}"} for n in range(8)],
        ports=[{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        readinessProbe={"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 10},
        securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        terminationMessagePath="/dev/termination-log",
        volumeMounts=[_TOKEN, *({"name": v, "mountPath": f"/{v}"} for v in ("config", "tmp"))],
    )


def _stored(spec):
    """The metadata that the API server adds."""

    def fields(value):
        if isinstance(value, list):
            value = {str(index): each for index, each in enumerate(value)}
        return {f"f:{k}": fields(v) for k, v in value.items()} if isinstance(value, dict) else {}

    managed = [{"manager": "kube", "time": CREATED, "fieldsV1": fields(e)} for e in (spec, _READY)]
    return {"uid": "0" * 36, "creationTimestamp": CREATED, "managedFields": managed}


def _status(containers, choose):
    statuses = [
        {
            "name": each["name"],
            "image": each["image"],
            "containerID": f"containerd://{choose.getrandbits(256):064x}",
            "imageID": f"{each['image']}@sha256:{'5' * 64}",
            "state": {"running": {"startedAt": CREATED}},
            "resources": each.get("resources", {}),
            "allocatedResources": each.get("resources", {}).get("requests", {}),
            "volumeMounts": each["volumeMounts"],
        }
        for each in containers
    ]
    return {**_READY, "containerStatuses": statuses, "podIP": "10.1.2.3", "qosClass": "Burstable"}


def _used(pod_name):
    return (20 + int(pod_name[-5:], 16) % 280) << 20


def _marks(stored):
    """The high-water marks of a pod's cgroup and of each container's."""
    name, namespace = stored["metadata"]["name"], stored["metadata"]["namespace"]
    statuses = stored["status"]["containerStatuses"]
    return "".join(
        f'container_memory_max_usage_bytes{{container="{each["name"]}",'
        f'id="/kubepods.slice/kubepods-burstable.slice/pod{"0" * 36}/{each["containerID"]}",'
        f'image="{each["image"]}",name="{each["containerID"]}",namespace="{namespace}",'
        f'pod="{name}"}} {_used(name) * 5 // 4 * (1 if each["name"] else len(statuses))} 1\n'
        for each in ({"name": "", "image": "", "containerID": ""}, *statuses)
    )


def _stats(stored):
    """A pod's entry in its kubelet's summary, with all the fields that a real one has."""
    name, spec = stored["metadata"]["name"], stored["spec"]
    used = _used(name)
    times = {"time": "2026-01-02T00:00:00Z"}  # A reading at its start would be unmeasured.
    cpu = times | {"usageNanoCores": used // 8, "usageCoreNanoSeconds": used * 999}
    memory = times | dict.fromkeys(_MEMORY_FIELDS, used)
    disk = times | dict.fromkeys(_DISK_FIELDS, used // 64)
    shared = {"startTime": CREATED, "cpu": cpu, "memory": memory}
    interface = {"name": "eth0", "rxBytes": used, "rxErrors": 0, "txBytes": used, "txErrors": 0}
    return shared | {
        "podRef": {"name": name, "namespace": stored["metadata"]["namespace"], "uid": "0" * 36},
        "containers": [
            shared | {"name": each["name"], "rootfs": disk, "logs": disk}
            for each in spec["containers"]
        ],
        "network": times | interface | {"interfaces": [interface]},
        "volume": [disk | {"name": each["name"]} for each in spec["volumes"]],
        "ephemeral-storage": disk,
        "process_stats": {"process_count": 2},
    }


def _node(index):
    labels = {f"topology.example/label-{n}": f"value-{index % 7}" for n in range(20)}
    value = clusters.node(f"node-{index:04}", "16", "24Gi", labels=labels)
    images = [
        {"names": [f"registry.example/{n}@sha256:{n:064}"], "sizeBytes": n} for n in range(50)
    ]
    value["status"] |= {**_READY, "images": images}
    return value


_MEMORY_FIELDS = ("usageBytes", "workingSetBytes", "rssBytes", "pageFaults", "majorPageFaults")
_DISK_FIELDS = (
    "availableBytes",
    "capacityBytes",
    "usedBytes",
    "inodesFree",
    "inodes",
    "inodesUsed",
)
_READY = {
    "conditions": [
        {"type": name, "status": "True", "lastProbeTime": None, "lastTransitionTime": CREATED}
        for name in ("PodScheduled", "Initialized", "PodReadyToStart", "ContainersReady", "Ready")
    ]
}
_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
    for state in ("not-ready", "unreachable")
]
_PROJECTED = {
    "sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "a"}}]}},
    ]
}
