"""Workloads with running pods, and a stand-in for an API server that has kubelets behind it."""

import json
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import patch

from tests.capacity.clusters import as_list, namespace, node, owned_by, plimsoll, running, within
from tests.support.objects import STORAGE, container, deployment, pod
from webhook.cluster.inventory.saved import SavedInventory
from webhook.usage.current import add_readings
from webhook.usage.model import LONG_HISTORY

MI = 1 << 20
STARTED = datetime(2026, 12, 1, tzinfo=UTC)
_GROUPS = {
    "autoscaling": ("v2", "horizontalpodautoscalers"),
    "autoscaling.k8s.io": ("v1", "verticalpodautoscalers"),
    "keda.sh": ("v1alpha1", "scaledobjects"),
    "argoproj.io": ("v1alpha1", "rollouts"),
}


def workload(name, *containers, kind="Deployment", nodes=("node-a",), status=None, **spec):
    """It comes first, then a pod named NAME-0, NAME-1... for each node."""
    containers = containers or (container(),)
    value = within("shop", deployment(pod(*containers, name=name, **spec)) | {"kind": kind})
    value["spec"]["replicas"] = len(nodes)
    if kind == "CronJob":
        value |= {"apiVersion": "batch/v1", "spec": {"jobTemplate": {"spec": value["spec"]}}}
    meta = owned_by(kind, name, value["apiVersion"])
    pods = [
        running(f"{name}-{number}", *containers, on=on, meta=meta, status=status, **spec)
        for number, on in enumerate(nodes)
    ]
    return [value, *pods]


def stats(pod_name, volumes=None, *, hours=48, marks=True, cache=0, **containers):
    """A pod in a kubelet's summary. Each container has Mi, or Mi, millicores and Mi on disk.

    They have run for `hours`. `marks` holds Mi by container, and under "" the pod's. By default,
    each mark is what is used now. `cache` is Mi of that use, or None if the kubelet does not say.
    """
    listed, volumes = [], volumes or {}
    for name, used in containers.items():
        memory, millicores, disk = used if isinstance(used, tuple) else (used, 50, 1)
        rss = {} if cache is None else {"rssBytes": (memory - cache) * MI}
        listed.append(
            {
                "name": name,
                "startTime": STARTED.isoformat(),
                "cpu": {"usageNanoCores": millicores * 10**6},
                "memory": {"workingSetBytes": memory * MI, "usageBytes": 9 * memory * MI, **rss}
                | {"time": (STARTED + timedelta(hours=hours)).isoformat()},
                "rootfs": {"usedBytes": disk * MI // 2},
                "logs": {"usedBytes": disk * MI // 2},
            }
        )
    return {
        "podRef": {"name": pod_name, "namespace": "shop"},
        "containers": listed,
        "volume": [{"name": name, "usedBytes": used * MI} for name, used in volumes.items()],
        "marks": marks,
    }


def cadvisor(pods):
    """What a kubelet with these stats serves at /metrics/cadvisor."""
    lines = [
        'container_last_seen{container="app"} 1.7e+09',
        "# TYPE container_memory_max_usage_bytes",
    ]
    for each in (each for each in pods if each.get("marks", True)):
        marks = {c["name"]: c["memory"]["workingSetBytes"] for c in each["containers"]}
        if isinstance(each.get("marks"), dict):
            marks |= {name: mark * MI for name, mark in each["marks"].items()}
        namespace, name = each["podRef"]["namespace"], each["podRef"]["name"]
        lines += [
            f'container_memory_max_usage_bytes{{container="{container}",id="/kubepods/1",'
            f'image="app:1",name="1f",namespace="{namespace}",pod="{name}"}} {mark:.12e} 18'
            for container, mark in marks.items()
        ]
    return "\n".join([*lines, 'container_memory_rss{container="app"} 9e+12', ""]).encode()


@contextmanager
def storage_watched():
    """As if the audit pod had watched every pod's storage for three days."""

    def add(pod, sizes, reading, usage, now):
        unread = add_readings(pod, sizes, reading, usage, now)
        for (_, _, resource), measured in usage.measurements.items():
            if resource == STORAGE and measured.peak is not None:
                measured.history = LONG_HISTORY
        return unread

    with patch("webhook.usage.collector.add_readings", add):
        yield


@contextmanager
def saved_with_kubelets(pods):
    """Gives a saved cluster kubelets, each with these stats."""

    def pieces(path, **_):
        yield json.dumps({"pods": pods}).encode() if path.endswith("summary") else cadvisor(pods)

    with patch.object(SavedInventory, "client", SimpleNamespace(pieces=pieces)):
        yield


def oom_killed(name="app"):
    return {
        "containerStatuses": [{"name": name, "lastState": {"terminated": {"reason": "OOMKilled"}}}]
    }


@contextmanager
def serving(respond):
    """`respond` takes the request, and gives a status, or a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            given = respond(self)
            status, body = given if isinstance(given, tuple) else (given, {"message": "no"})
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            if status == 302:
                self.send_header("Location", "/login?state=1")
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *_):
            """A client that gave up has closed its connection."""

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def api_server(directory, objects, kubelets, paths=None):
    """Gives a kubeconfig. A kubelet is its pods' stats, a response, or a function for either."""
    objects = [namespace("shop"), *(node(name, "8", "32Gi") for name in kubelets), *objects]

    def respond(request):
        path = request.path.partition("?")[0]
        if path in (paths or {}):
            return paths[path]
        if found := re.fullmatch(r"/api/v1/nodes/(.+)/proxy/stats/summary", path):
            kubelet = kubelets[found[1]]
            kubelet = kubelet() if callable(kubelet) else kubelet
            return (200, {"pods": kubelet}) if isinstance(kubelet, list) else kubelet
        if found := re.fullmatch(r"/api/v1/nodes/(.+)/proxy/metrics/cadvisor", path):
            return (200, cadvisor(pods)) if isinstance(pods := kubelets[found[1]], list) else 404
        for group, (version, resource) in _GROUPS.items():
            if path == f"/apis/{group}":
                return 200, {"versions": [{"groupVersion": f"{group}/{version}"}]}
            if path == f"/apis/{group}/{version}":
                return 200, {"resources": [{"name": resource}]}
        if "limit=" not in request.path or "metrics.k8s.io" in path:
            return 404
        return 200, as_list(each for each in objects if path.endswith(f"/{each['kind'].lower()}s"))

    with serving(respond) as url:
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": url}}],
        }
        (directory / "kubeconfig").write_text(json.dumps(config))
        yield str(directory / "kubeconfig")


def recommend(directory, objects, readings, *arguments, paths=None, **options):
    """`readings` are of node-a, or by node."""
    kubelets = readings if isinstance(readings, dict) else {"node-a": readings}
    with api_server(directory, objects, kubelets, paths) as kubeconfig:
        return plimsoll("recommend", "--kubeconfig", kubeconfig, *arguments, **options)


def by_name(done):
    assert done.stdout, done.stderr
    return {each["name"]: each for each in json.loads(done.stdout)["workloads"]}


def sizes(result, index=0):
    """What is recommended for a container, as `container` takes it."""
    requests, limits = result["containers"][index]["recommended"].values()
    return {
        name.removeprefix("ephemeral-"): f"{requests.get(name, '')}/{limits.get(name, '')}"
        for name in requests | limits
    }
