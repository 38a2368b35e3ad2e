"""Timings of `recommend` on a real Prometheus: beside bare queries, and by number of workloads."""

import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import urllib3

from tests.bench.files import _json, cost
from tests.capacity.clusters import as_list, node, owned_by, running, within, written
from tests.support.objects import container, deployment, pod
from tests.support.served import PLIMSOLL
from tests.usage.recorded import DAY, HOUR, MI, Recording, prometheus
from webhook.kube.quantity import Quantity

SIZES = (500, 5000)
RUNS = 25
RESTARTS = "kube_pod_container_status_restarts_total"

_CONTAINERS = '{container!="",container!="POD"}'
BARE_QUERIES = (
    "max by (namespace, pod, container) "
    f"(max_over_time(container_memory_working_set_bytes{_CONTAINERS}[7d]))",
    "max by (namespace, pod, container) "
    f"(quantile_over_time(0.95, rate(container_cpu_usage_seconds_total{_CONTAINERS}[5m])[7d:5m]))",
    "last_over_time(kube_pod_owner[7d])",
    "last_over_time(kube_replicaset_owner[7d])",
)


def beside_bare_queries(workloads=97):
    """The least seconds that the queries take in turn, and that the whole command takes."""
    with TemporaryDirectory() as directory:
        dump, peaks = _record(Path(directory), workloads, 7 * DAY, interval=30)
        with prometheus(Path(directory)) as url, urllib3.PoolManager() as pool:
            command = _checked_command(dump, url, peaks)

            def ask():
                for query in BARE_QUERIES:
                    response = pool.request("GET", f"{url}/api/v1/query", fields={"query": query})
                    assert len(response.json()["data"]["result"]) >= workloads

            def run():
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

            pairs = [(_seconds(ask), _seconds(run)) for _ in range(RUNS)]
    return tuple(map(min, zip(*pairs, strict=True)))


def recommend_timings(sizes=SIZES):
    """`{workloads: {case: Cost}}`. Prometheus' own time is not in it."""
    timings = {}
    for workloads in sizes:
        with TemporaryDirectory() as directory:
            dump, peaks = _record(Path(directory), workloads, 6 * HOUR, interval=120)
            with prometheus(Path(directory)) as url:
                command = _checked_command(dump, url, peaks)
                manifests = Path(directory, "manifests.json")
                timings[workloads] = {
                    "recommend": cost(command, runs=1),
                    "recommend --diff": cost([*command, "--diff", manifests], runs=1),
                }
    return timings


def _record(directory, workloads, span, *, interval):
    """Each Deployment was rolled out once. Its peak lasted one scrape, in the pod that is gone.

    Half of them have a recorded memory limit. Every template now has one that is too low.
    """
    choose, recording = random.Random(1), Recording(interval)
    deployments, pods, peaks = [], [], {}
    for number in range(workloads):
        name, namespace = f"app-{number}", f"team-{number // 25}"
        usual = choose.randrange(20, 900)
        peaks[name] = usual + choose.randrange(20, 900)
        rollout = choose.randrange(span // 4, span // 2, interval)
        spike = span - interval * choose.randrange(span // 2 // interval), peaks[name]
        for revision, since, until in (("old", span, rollout), ("new", rollout, 0)):
            replica_set, own = f"{name}-{revision}", {"namespace": namespace}
            replica, cores = f"{replica_set}-x{number % 10}", choose.randrange(1, 900) / 1000

            def memory(_, usual=usual):
                return usual + choose.randrange(20)

            recording.container(replica, memory, since, until, cores=cores, spike=spike, **own)
            recording.of_container(RESTARTS, replica, 0, since, until, **own)
            if number % 2:
                recording.limit(replica, 4096, since, until, **own)
            recording.owner(f"Pod/{replica}", f"ReplicaSet/{replica_set}", since, until, **own)
            recording.owner(f"ReplicaSet/{replica_set}", f"Deployment/{name}", since, until, **own)
        app = container(name="app", cpu=f"{number % 900 + 1}m/", memory="32Mi/32Mi")
        deployments.append(within(namespace, deployment(pod(app, name=name))))
        meta = owned_by("ReplicaSet", replica_set) | {"labels": {"pod-template-hash": "new"}}
        pods.append(running(replica, app, namespace=namespace, meta=meta))
    recording.save(directory)
    written(directory, as_list(deployments), "manifests.json")
    roomy = node(cpu="10k", memory="20Ti", more={"ephemeral-storage": "20Ti", "pods": "10k"})
    return written(directory, as_list([roomy, *deployments, *pods])), peaks


def _checked_command(dump, url, peaks):
    command = [PLIMSOLL, "recommend", "--from", dump, "--prometheus", url, "--history=7d"]
    results = _json([*command, "--format=json"])["workloads"]
    assert len(results) == len(peaks)
    for result in results:
        (app,), peak = result["containers"], peaks[result["name"]]
        assert app["peak"]["memory"] == str(Quantity.parse(f"{peak}Mi"))
        assert Quantity.parse(app["recommended"]["limits"]["memory"]) > peak * MI * 1000
    return command


def _seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
