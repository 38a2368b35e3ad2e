"""Workloads with running pods, and a stand-in for an API server that has kubelets behind it."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.capacity.clusters import as_list, namespace, node, owned_by, plimsoll, running, within
from tests.support.objects import container, deployment, pod

MI = 1 << 20
_GROUPS = {
    "autoscaling": ("v2", "horizontalpodautoscalers"),
    "autoscaling.k8s.io": ("v1", "verticalpodautoscalers"),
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


def stats(pod_name, volumes=None, **containers):
    """A pod in a kubelet's summary. Each container has Mi, or Mi, millicores and Mi on disk."""
    listed, volumes = [], volumes or {}
    for name, used in containers.items():
        memory, millicores, disk = used if isinstance(used, tuple) else (used, 50, 1)
        listed.append(
            {
                "name": name,
                "cpu": {"usageNanoCores": millicores * 10**6},
                "memory": {"workingSetBytes": memory * MI, "usageBytes": 9 * memory * MI},
                "rootfs": {"usedBytes": disk * MI // 2},
                "logs": {"usedBytes": disk * MI // 2},
            }
        )
    return {
        "podRef": {"name": pod_name, "namespace": "shop"},
        "containers": listed,
        "volume": [{"name": name, "usedBytes": used * MI} for name, used in volumes.items()],
    }


def oom_killed(name="app"):
    return {
        "containerStatuses": [{"name": name, "lastState": {"terminated": {"reason": "OOMKilled"}}}]
    }


@contextmanager
def serving(respond):
    """`respond` takes the request, and gives a status, or a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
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
