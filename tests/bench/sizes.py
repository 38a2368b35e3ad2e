"""Learned sizes: how often the store is written, and what it costs and takes to supply them."""

import json
import random
import time
from contextlib import closing, contextmanager
from statistics import median

import httpx
from msgspec.structs import replace

from tests.bench.cluster import served
from tests.bench.continuous import SMALL
from tests.bench.enforced_cluster import EnforcedCluster
from tests.bench.load import FIRST, load
from tests.bench.reviews import captured, changed
from tests.capacity.clusters import node
from tests.cluster.site import LocalInstall
from tests.continuous.conftest import AuditProcess
from tests.continuous.pods import ago, oom_killed
from tests.continuous.test_live import set_status
from tests.learning.test_live import App
from tests.support.apiserver import ApiServer, eventually
from tests.support.objects import patched
from webhook.cli.inventory import open_inventory
from webhook.cluster import sizes
from webhook.engine.clock import today
from webhook.kube.owners import WorkloadRef
from webhook.kube.resources import MEMORY, STORAGE
from webhook.learning.evidence import Evidence
from webhook.usage.model import DAY, HOUR, MINUTE
from webhook.workloads.auditor import audit
from webhook.workloads.report import AuditOptions

NAMESPACES, WORKLOADS_IN_EACH = 1000, 20
KILLS, ROUNDS = 10, 5
_SAMPLE_SECONDS = 5 * MINUTE
_CHURN = {
    "Nothing changes": (0, 0),
    "Each reading varies by up to 30%": (0.3, 0),
    "The same, and 5% of workloads are replaced each hour": (0.3, 0.05),
}


def writes_per_hour(directory):
    """`{case: (while learning, afterwards)}`, scaled from a real pass over ten namespaces."""
    with served(EnforcedCluster(SMALL), directory) as kubeconfig:
        groups = audit(open_inventory((), str(kubeconfig), None), AuditOptions(today())).namespaces
    rates = {}
    for case, churn in _CHURN.items():
        days = [day for each in groups for day in _days_of_writes(each, *churn)]
        hourly = NAMESPACES / len(groups) / 24
        rates[case] = hourly * sum(day < 3 for day in days) / 3, hourly * days.count(4)
    return rates


def _days_of_writes(group, variation, replaced_hourly):
    """The day of each write that five days of readings cause. Raises are not among them."""
    choose, start = random.Random(group.namespace.name), int(time.time())
    evidence, workloads = Evidence(sizes.LEARNING_PERIOD, start), list(group.workloads)
    created = [start] * len(workloads)
    for now in range(start, start + 5 * DAY, _SAMPLE_SECONDS):
        for index, each in enumerate(workloads):
            if choose.random() < replaced_hourly * _SAMPLE_SECONDS / HOUR:
                workloads[index] = replace(each, ref=each.ref._replace(name=f"new-{index}-{now}"))
                created[index] = now
        read = [
            _read_again(each, 1 + choose.uniform(-variation, variation), now - since)
            for each, since in zip(workloads, created, strict=True)
        ]
        store = evidence.remember(replace(group, workloads=read), now)
        if store.workloads != group.store.workloads:
            group = replace(group, store=store)
            yield (now - start) // DAY


def _read_again(workload, factor, age):
    measurements = {
        key: replace(
            each,
            unlimited_peak=int(each.unlimited_peak * factor),
            unlimited_mark=int(each.unlimited_mark * factor),
            mark_seconds=age + 1,
        )
        for key, each in workload.usage.measurements.items()
    }
    return replace(workload, usage=replace(workload.usage, measurements=measurements))


@contextmanager
def installed(directory):
    """The chart on a real API server, and its replica."""
    with ApiServer(directory / "api") as api, closing(LocalInstall(api, directory)) as site:
        replica = site.install()
        try:
            yield site, replica
        finally:
            site.kill()  # Or its log would be printed.


def seconds_to_patch(site):
    """From the write of each OOM kill until a new pod of its workload gets the doubled limit."""
    site.http.post("/api/v1/nodes", json=node("large", "8", "64Gi")).raise_for_status()
    process, waits = AuditProcess(site, {"intervalSeconds": 600}), []
    try:
        process.await_passes(1)
        for number in range(KILLS):
            app = App(site, f"app-{number}")
            pod, started = app.new_pod(), time.monotonic()
            set_status(site, pod, oom_killed(ago(0), "state"))
            eventually(lambda app=app: app.gets() == "1Gi")
            waits.append(time.monotonic() - started)
    finally:
        process.stop()
    return waits


def review_micros(site, replica):
    """`{webhook: (with no sizes, with all)}`. The two take turns, so that noise hits both."""
    names = [f"team-{FIRST + number}" for number in range(NAMESPACES)]
    for name in names:
        site.http.post("/api/v1/namespaces", json={"metadata": {"name": name}}).raise_for_status()
    stores, url = site.path("configmaps"), f"https://127.0.0.1:{replica.port}"
    bare, micros = changed(captured("pod-create"), _bare), {}

    def review_for(webhook, limit):
        """Waits until the replica gives this limit in the last namespace."""
        probe = changed(bare, lambda request: request.update(namespace=names[-1]))

        def mutated():
            response = client.post(f"{url}/mutate", json=probe).json()["response"]
            pod = patched(probe["request"]["object"], response)
            return pod["spec"]["containers"][0]["resources"]["limits"][MEMORY] == limit and pod

        pod = eventually(mutated)
        review = bare if webhook == "mutate" else changed(bare, lambda r: r.update(object=pod))
        return json.dumps(review, separators=(",", ":"))

    def measure(limit):
        for webhook in ("mutate", "validate"):
            text = review_for(webhook, limit)
            spent = load(replica.process.pid, f"{url}/{webhook}", text, seconds=2, cycle=NAMESPACES)
            micros.setdefault(webhook, {}).setdefault(limit, []).append(spent.micros)

    trust = site.trust()
    trust.check_hostname = False  # Its certificate names the Service.
    with httpx.Client(verify=trust, trust_env=False, timeout=30) as client:
        for _ in range(ROUNDS):
            site.http.delete(stores, params={"labelSelector": sizes.LABEL}).raise_for_status()
            measure("512Mi")
            for name in names:
                site.http.post(stores, json=_full_store(name)).raise_for_status()
            measure("768Mi")
    return {webhook: [*map(median, each.values())] for webhook, each in micros.items()}


def _bare(request):
    request["namespace"] = "team-@N@"
    del request["object"]["spec"]["containers"][0]["resources"]


def _full_store(namespace):
    """Every workload has both sizes, that of the captured pod too."""
    limits = (
        sizes.LearnedLimit("container", "app", MEMORY, 768 << 20, is_supplied=True),
        sizes.LearnedLimit("container", "app", STORAGE, 2 << 30, is_supplied=True),
    )
    names = ["checkout", *(f"service-{number}" for number in range(1, WORKLOADS_IN_EACH))]
    workloads = {
        WorkloadRef(namespace, "Deployment", name, "apps"): sizes.LearnedWorkload(
            "apps", "Deployment", name, limits
        )
        for name in names
    }
    metadata = {"name": sizes.PREFIX + namespace, "labels": {sizes.LABEL: sizes.VERSION}}
    return {"metadata": metadata, "data": sizes.NamespaceStore(namespace, workloads).data}
