"""The continuous audit's memory and requests, on the made-up clusters of `cluster.py`.

Every namespace is enforced and no pod is patched, so nearly every workload gets an Event.
"""

import json
import os
import re
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import msgspec

from tests.bench.cluster import LIMIT, Cluster, served
from tests.capacity import clusters
from tests.capacity.clusters import CREATED
from tests.support.chart import render
from tests.support.served import PLIMSOLL
from webhook.kube.quantity import Quantity

PASSES = 100
SMALL = 1500
"""In pods."""
REQUESTS = ("Reads", "Report writes", "Event writes")

_OWN_LISTS = {
    "/apis/openreports.io/v1alpha1/reports": "REPORTS",
    "/apis/metrics.k8s.io/v1beta1/pods": "METRICS",
}


class Pass(NamedTuple):
    seconds: float
    """Of CPU, since the pass before."""
    mebibytes: float
    peak_mebibytes: float
    requests: Counter


def largest_cluster(folder):
    """Three passes, which must fit the pod's memory limit."""
    (container,) = render()["Deployment/plimsoll-audit"]["spec"]["template"]["spec"]["containers"]
    limit = Quantity.parse(container["resources"]["limits"]["memory"]) // 1000 >> 20
    passes = passes_over(LIMIT, 3, folder)
    assert passes[-1].peak_mebibytes < limit, passes
    return passes


def small_cluster(folder):
    """Many passes, over which memory must stay flat."""
    passes = passes_over(SMALL, PASSES, folder)
    assert passes[-1].peak_mebibytes < 1.1 * passes[9].peak_mebibytes, passes
    return passes


def passes_over(pods, count, folder):
    cluster, requests, passes, used = EnforcedCluster(pods), Counter(), [], 0
    with (
        served(cluster, folder, _handler(cluster, requests)) as kubeconfig,
        _audit(kubeconfig) as process,
    ):
        for line in map(json.loads, process.stderr):
            assert "cause" not in line, line
            if line["message"] != "audited":
                continue
            assert sum(line["workloads"].values()) == len(cluster.workloads)
            seconds = _cpu_seconds(process)
            memory = (_mebibytes(process, field) for field in ("VmRSS", "VmHWM"))
            passes.append(Pass(seconds - used, *memory, requests.copy()))
            requests.clear()
            used = seconds
            if len(passes) == count:
                break
    assert passes[0].requests["Report writes"] >= len(cluster.namespaces)
    assert not any(each.requests["Report writes"] for each in passes[1:])
    return passes


class EnforcedCluster(Cluster):
    """It has the metrics API in place of kubelets, as the audit pod sees a cluster."""

    def __init__(self, pods):
        super().__init__(pods)
        self.installation = clusters.installation()
        self.installation.append({"metadata": {"name": "plimsoll-audit", "uid": "role"}})

    def lists(self):
        lists = super().lists()
        path = "/apis/apps/v1/deployments"
        return lists | {path: map(_with_own_uid, lists[path])}

    def metrics(self):
        """In one page, as metrics-server sends them."""
        items = [msgspec.Raw(msgspec.json.encode(_pod_metrics(each))) for each in self._pods()]
        return msgspec.json.encode({"metadata": {}, "items": items})

    def summaries(self):
        return ()


def _with_own_uid(value):
    value["metadata"]["uid"] = value["metadata"]["name"].zfill(36)
    return value


def _pod_metrics(pod):
    kept = ("name", "namespace", "creationTimestamp", "labels")
    metadata = {key: pod["metadata"][key] for key in kept}
    usage = {"cpu": "25m", "memory": f"{20 + int(metadata['name'][-5:], 16) % 280}Mi"}
    containers = [{"name": each["name"], "usage": usage} for each in pod["spec"]["containers"]]
    return {"metadata": metadata, "timestamp": CREATED, "window": "15s", "containers": containers}


def _handler(cluster, requests):
    """Adds to the made-up API server the metrics API, a quiet watch, and writes."""
    reports, metrics = {}, cluster.metrics()

    class Handler(BaseHTTPRequestHandler):
        def parse_request(self):
            """Sends to the methods below what the made-up cluster does not serve."""
            if not super().parse_request():
                return False
            if "watch=true" in self.path:
                self.command = "WATCH"
            elif self.command == "GET":
                requests["Reads"] += 1
                self.command = _OWN_LISTS.get(urlsplit(self.path).path, "GET")
            return True

        def do_WATCH(self):
            time.sleep(5)
            with suppress(ConnectionError):  # The audit may have been stopped meanwhile.
                self._respond(b"")

        def do_METRICS(self):
            self._respond(metrics)

        def do_REPORTS(self):
            query = parse_qs(urlsplit(self.path).query)
            start = int(query.get("continue", [0])[0])
            end = start + int(query["limit"][0])
            metadata = {"continue": str(end) if end < len(reports) else ""}
            items = list(reports.values())[start:end]
            self._respond(msgspec.json.encode({"metadata": metadata, "items": items}))

        def do_PATCH(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_report = "/reports/" in self.path
            requests["Report writes" if is_report else "Event writes"] += 1
            if is_report:
                reports[self.path] = msgspec.Raw(body)
            self._respond(b"{}")

        def _respond(self, body):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return Handler


@contextmanager
def _audit(kubeconfig):
    flags = ["--continuous", "--interval=1", "--no-kubelets", "--ops-port=0", "--page-port=0"]
    command = [PLIMSOLL, "audit", *flags, "--kubeconfig", kubeconfig]
    as_in_the_image = os.environ | {"MALLOC_ARENA_MAX": "2"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=as_in_the_image) as process:
        try:
            yield process
        finally:
            process.kill()


def _cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _mebibytes(process, field):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024
