"""The continuous audit's memory and requests, on the made-up clusters of `cluster.py`.

Every namespace is enforced and no pod is patched, so nearly every workload gets an Event. The store
starts empty. Kubelets are read through the API server's proxy, so the cost of TLS is left out.
"""

import json
import os
import re
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.bench.cluster import LIMIT, served
from tests.bench.enforced_cluster import EnforcedCluster
from tests.support.chart import render
from tests.support.served import PLIMSOLL
from webhook.kube.quantity import Quantity

PASSES = 100
SMALL = 1500
"""In pods."""
REQUESTS = ("Reads", "Store writes", "Report writes", "Event writes")
_SECONDS_BETWEEN_KILLS = 3


class Pass(NamedTuple):
    seconds: float
    """Of CPU, since the pass before."""
    wall_seconds: int
    mebibytes: float
    peak_mebibytes: float
    requests: Counter
    unread_nodes: int


def memory_limit():
    """The audit pod's, in MiB."""
    (container,) = render()["Deployment/plimsoll-audit"]["spec"]["template"]["spec"]["containers"]
    return Quantity.parse(container["resources"]["limits"]["memory"]) // 1000 >> 20


def largest_cluster():
    cluster = EnforcedCluster(LIMIT)
    assert len(cluster.workloads) >= 20_000
    return cluster


def small_cluster(folder):
    """Many passes, over which memory must stay flat, and the writes must cease."""
    passes = list(passes_over(EnforcedCluster(SMALL), PASSES, folder))
    assert passes[-1].peak_mebibytes < 1.1 * passes[9].peak_mebibytes, passes
    assert not any(p.requests["Report writes"] + p.requests["Store writes"] for p in passes[10:])
    return passes


def passes_over(cluster, count, folder, *, with_kills=False):
    """`with_kills` has a pod killed every few seconds of the last pass."""
    used, stop = 0, threading.Event()

    def kill_pods():
        while not stop.wait(_SECONDS_BETWEEN_KILLS):
            cluster.kill_a_pod()

    with served(cluster, folder, cluster.handler()) as kubeconfig, _audit(kubeconfig) as process:
        for number, line in enumerate(_audited(process), 1):
            assert sum(line["workloads"].values()) == len(cluster.workloads)
            seconds, requests = _cpu_seconds(process), cluster.requests.copy()
            cluster.requests.clear()
            if number == 1:
                assert min(requests["Report writes"], len(cluster.stores)) >= len(
                    cluster.namespaces
                )
            memory = (_mebibytes(process, field) for field in ("VmRSS", "VmHWM"))
            unread = re.findall(r"no use was read from ([\d,]+) node", str(line["notes"]))
            nodes = sum(int(each.replace(",", "")) for each in unread)
            yield Pass(seconds - used, line["seconds"], *memory, requests, nodes)
            used = seconds
            if with_kills and number == count - 1:
                threading.Thread(target=kill_pods, daemon=True).start()
            if number == count:
                break
        stop.set()
        deadline = time.monotonic() + 30
        while cluster.unanswered and time.monotonic() < deadline:
            time.sleep(0.1)


def _audited(process):
    for line in map(json.loads, process.stderr):
        assert "cause" not in line, line
        if line["message"] == "audited":
            yield line


@contextmanager
def _audit(kubeconfig):
    flags = ["--continuous", "--interval=1", "--ops-port=0", "--page-port=0"]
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
