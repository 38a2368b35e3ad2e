"""One reading of each pod, from kubelets, the metrics API and the pod's own status."""

import json
import threading
import time

import msgspec
import pytest

from tests.capacity.clusters import running
from tests.support.objects import STORAGE, container
from tests.usage.measured import api_server, cadvisor, oom_killed, stats, workload
from webhook.cluster.client import Client
from webhook.kube.owners import WorkloadRef
from webhook.kube.stored_pod import StoredPod
from webhook.usage import kubelets as kubelets_module
from webhook.usage.collector import UsageCollector, usage_sources
from webhook.usage.kills import kills_of
from webhook.usage.model import WorkloadUsage
from webhook.usage.need import need_of
from webhook.usage.sizes import POD_STORAGE, undo_patch_keeping_sizes
from webhook.usage.sources import ContainerReading, PodReading, ReadRequest, UsageOptions

API = WorkloadRef("shop", "Deployment", "api", "apps")
MARKED = "one reading, the high-water mark of 2 days"
METRICS = "/apis/metrics.k8s.io/v1beta1"


@pytest.fixture
def collect(tmp_path):
    def collect(objects, kubelets, paths=None, namespace=None, /, **options):
        usage = WorkloadUsage()
        with api_server(tmp_path, [], kubelets, paths) as kubeconfig:
            sources = usage_sources(Client(kubeconfig), UsageOptions(**options))
            collector = UsageCollector(sources, ReadRequest(namespace, kubelets, {}.get))
            collector.read_current()
        for each in (each for each in objects if each["kind"] == "Pod"):
            pod = msgspec.json.decode(json.dumps(each), type=StoredPod)
            sizes = undo_patch_keeping_sizes(pod)
            for kill in kills_of(pod, sizes):
                usage.add_kill(kill)
            collector.add_pod(pod, sizes, API, usage)
        return usage, collector

    return collect


def pod_metrics(name, **usage):
    item = {"metadata": {"name": name, "namespace": "shop"}}
    return 200, {
        "metadata": {},
        "items": [item | {"containers": [{"name": "app", "usage": usage}]}],
    }


def memory_of(usage, name="app"):
    return need_of(usage, ("container", name, "memory"))


def storage_of(usage, volume):
    keys = ("container", "app", STORAGE), POD_STORAGE, ("volume", volume, STORAGE)
    return [need_of(usage, key) for key in keys]


def test_the_peak_is_the_highest_working_set_of_any_replica(collect):
    objects = workload("api", nodes=["a", "b"])
    usage, collector = collect(
        objects, {"a": [stats("api-0", app=300)], "b": [stats("api-1", app=200)]}
    )
    memory = memory_of(usage)
    assert (str(memory.peak), memory.is_complete, memory.basis) == ("300Mi", True, MARKED)
    assert (collector.sources, collector.notes) == (["kubelets"], [])


def test_a_mark_is_read_whole_wherever_a_piece_of_the_response_ends():
    metrics = cadvisor([stats("api-0", app=300, proxy=20)])
    for end in range(len(metrics)):
        containers = {"app": ContainerReading(), "proxy": ContainerReading()}
        reading = PodReading("shop", "api-0", containers=containers)
        kubelets_module._add_marks({("shop", "api-0"): reading}, [metrics[:end], metrics[end:]])
        assert [each.mark for each in containers.values()] == [300 << 20, 20 << 20]


@pytest.mark.parametrize(
    "response",
    [403, 503, (200, {}), (200, b""), (200, b"<html>"), [], [stats("api-1", app=0)]],
    ids=["refused", "away", "no-pods", "no-body", "not-json", "pod-not-listed", "zero"],
)
def test_what_is_not_read_is_unmeasured_and_not_zero(collect, response):
    objects = workload("api", nodes=["a", "b"])
    kubelets = {"a": [stats("api-0", app=300)], "b": response}
    some = memory_of(collect(objects, kubelets)[0])
    assert (some.is_complete, some.basis) == (False, f"{MARKED}, 1 pod not read")
    none = memory_of(collect(objects[2:], kubelets)[0])
    assert (none.peak, none.amount, none.is_complete) == (None, None, False)


@pytest.mark.parametrize(
    ("kubelet", "memory"),
    [
        pytest.param([stats("api-1", app=-1)], "0", id="negative"),
        pytest.param([stats("api-1", app=2**41)], "0", id="more-than-the-store-holds"),
        pytest.param([stats("api-1", app=2**50)], "0", id="over-64-bits"),
        pytest.param([stats("api-1", app=10, marks={"app": 2**45})], "0", id="mark"),
        pytest.param(503, "-1", id="metrics-api-negative"),
        pytest.param(503, "1e30", id="metrics-api-over-64-bits"),
    ],
)
def test_an_impossible_amount_leaves_only_its_own_pod_unread(collect, kubelet, memory):
    paths = {f"{METRICS}/pods": pod_metrics("api-1", memory=memory)}
    kubelets = {"a": [stats("api-0", app=300)], "b": kubelet}
    found = memory_of(collect(workload("api", nodes=["a", "b"]), kubelets, paths)[0])
    assert (str(found.peak), found.basis) == ("300Mi", f"{MARKED}, 1 pod not read")


def test_a_pod_that_is_being_deleted_need_not_be_read(collect):
    leaving = running("old", container(), meta={"deletionTimestamp": "2027-01-01T00:00:00Z"})
    usage, _ = collect([*workload("api"), leaving], {"node-a": [stats("api-0", app=300)]})
    assert memory_of(usage).is_complete


def test_kubelets_are_read_at_the_same_time(collect):
    together = threading.Barrier(8, timeout=10)
    kubelets = dict.fromkeys("abcdefgh", lambda: together.wait() * [])
    assert collect([], kubelets)[1].notes == []


def test_silent_kubelets_are_given_up_on(collect, monkeypatch):
    monkeypatch.setattr(kubelets_module, "MAX_CONCURRENT", 1)
    monkeypatch.setattr(kubelets_module, "MAX_SECONDS_PER_NODE", 0.2)
    monkeypatch.setattr(kubelets_module, "MAX_SECONDS", 0.2)
    notes = collect([], dict.fromkeys("abc", lambda: time.sleep(0.6) or []))[1].notes
    assert notes[:2] == [
        'no use was read from 2 nodes ("b" and others): the 0.2 s for all kubelets ran out',
        'no use was read from 1 node ("a"): the kubelet did not respond in time',
    ]


def test_a_refused_permission_is_not_tried_on_every_node(collect):
    asked = []
    kubelets = {f"node-{n}": lambda: asked.append(1) or 403 for n in range(500)}
    note = collect([], kubelets)[1].notes[0]
    assert "500 nodes" in note and "nodes/proxy" in note and len(asked) < 100


def test_the_metrics_api_serves_a_team_without_rights_to_nodes(collect):
    paths = {
        f"{METRICS}/pods": 403,
        f"{METRICS}/namespaces/shop/pods": pod_metrics("api-0", cpu="12345678n", memory="307200Ki"),
    }
    usage, collector = collect(workload("api"), {"node-a": 500}, paths, "shop", kubelets=False)
    assert (str(memory_of(usage).peak), usage.millicores) == ("300Mi", {"app": 13})
    assert [each.peak for each in storage_of(usage, "")] == [None] * 3
    assert (collector.sources, collector.notes) == (["metrics.k8s.io"], [])


@pytest.mark.parametrize(("started", "is_typical"), [("09:59:01", False), ("09:59:00", True)])
def test_the_cpu_of_a_first_minute_is_left_out(collect, started, is_typical):
    state = {"running": {"startedAt": f"2027-01-01T{started}Z"}}
    objects = workload("api", status={"containerStatuses": [{"name": "app", "state": state}]})
    response = pod_metrics("api-0", cpu="3", memory="10Mi")
    response[1]["items"][0]["timestamp"] = "2027-01-01T10:00:00Z"
    assert bool(collect(objects, {}, {f"{METRICS}/pods": response})[0].millicores) == is_typical


def test_an_unavailable_metrics_api_is_named_and_the_kubelets_still_count(collect):
    objects = workload("api", nodes=["a", "b"])
    kubelets = {"a": [stats("api-0", app=300)], "b": 503}
    paths = {f"{METRICS}/pods": (503, b"service unavailable\n")}
    usage, collector = collect(objects, kubelets, paths)
    assert memory_of(usage).basis == f"{MARKED}, 1 pod not read"
    assert collector.notes[1].startswith("no use was read from metrics.k8s.io: ")
    assert "503" in collector.notes[1]


def test_a_pods_storage_counts_layers_logs_and_empty_dirs_on_disk(collect):
    volumes = [
        {"name": "cache", "emptyDir": {}},
        {"name": "shm", "emptyDir": {"medium": "Memory"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
    ]
    objects = workload("api", volumes=volumes)
    read = stats("api-0", {"cache": 1200, "shm": 64, "data": 9000}, app=(10, 1, 40))
    usage, _ = collect(objects, {"node-a": [read]})
    measured = storage_of(usage, "shm")
    assert [str(each.peak) for each in measured] == ["40Mi", "1240Mi", "64Mi"]
    assert not usage[POD_STORAGE].unread_pods
    usage, _ = collect(objects, {"node-a": [stats("api-0", app=10)]})
    assert usage[POD_STORAGE].unread_pods


def test_a_finished_init_container_is_unmeasured(collect):
    objects = workload("api", initContainers=[container("migrate")])
    usage, _ = collect(objects, {"node-a": [stats("api-0", app=10, migrate=0)]})
    assert memory_of(usage, "migrate").amount is None


@pytest.mark.parametrize(("patched", "is_ours"), [("512Mi", True), ("1Gi", False)])
def test_a_restart_after_an_oom_kill_needs_more_than_its_limit(collect, patched, is_ours):
    meta = {"annotations": {"plimsoll.dev/patched": f"app: limits.memory={patched}"}}
    killed = running("api-0", container(memory="/512Mi"), meta=meta, status=oom_killed())
    usage, _ = collect([killed], {"node-a": [stats("api-0", app=3)]})
    assert str(memory_of(usage).amount) == "1Gi"
    assert [(str(kill.limit), kill.limit_is_ours) for kill in usage.kills] == [("512Mi", is_ours)]


def test_a_restart_after_an_oom_kill_with_no_limit_is_not_fully_measured(collect):
    usage, _ = collect(workload("api", status=oom_killed()), {"node-a": [stats("api-0", app=3)]})
    assert not memory_of(usage).is_complete


@pytest.mark.parametrize(
    ("message", "needs"),
    [
        (
            'Container app exceeded its local ephemeral storage limit "1Gi". ',
            ["2Gi", None, None],
        ),
        (
            "Pod ephemeral local storage usage exceeds the total limit of containers 2Gi. ",
            [None, "4Gi", None],
        ),
        ('Usage of EmptyDir volume "cache" exceeds the limit "100Mi". ', [None, None, "200Mi"]),
        ("The node was low on resource: memory. ", [None, None, None]),
    ],
)
def test_an_eviction_raises_the_need_of_what_passed_its_limit(collect, message, needs):
    status = {"phase": "Failed", "reason": "Evicted", "message": message}
    usage, _ = collect(workload("api", status=status), {})
    measured = storage_of(usage, "cache")
    assert [each.amount and str(each.amount) for each in measured] == needs
