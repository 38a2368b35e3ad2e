"""Each bound on a size, and what it leaves to other workloads."""

import pytest
from msgspec.structs import replace

from tests.capacity.clusters import node, within
from tests.learning.rounds import app, healthy, killed
from tests.support.objects import container, limit_range, quota
from tests.usage.measured import stats
from webhook.engine.decide import decide
from webhook.learning.sizing import raised_memory

HPA = {
    "apiVersion": "autoscaling/v2",
    "kind": "HorizontalPodAutoscaler",
    "metadata": {"name": "web"},
    "spec": {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web"},
        "maxReplicas": 3,
        "metrics": [
            {
                "type": "Resource",
                "resource": {
                    "name": "memory",
                    "target": {"type": "Utilization", "averageUtilization": 80},
                },
            }
        ],
    },
}


def test_a_leak_stops_at_the_ceiling(cluster):
    found = []
    for limit in ("512Mi", "512Mi", "1Gi", "2Gi", "4Gi"):
        cluster.learn(app(killed(), limit=limit))
        found.append((cluster.size(), cluster.limit().withheld))

    assert found == [
        (1024, ""), (1024, ""), (2048, ""), (4096, ""), (4096, "the policy lets it grow to 4Gi")
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("bound", "cause"),
    [
        (limit_range("{type: Pod, max: {memory: 900Mi}}"), "LimitRange"),
        (quota("{limits.memory: 900Mi}"), "ResourceQuota"),
        (quota("{limits.memory: 1536Mi}"), "ResourceQuota"),
        (HPA, "depends on it"),
    ],
)
def test_a_raise_is_withheld_for_as_long_as_its_bound_is_there(cluster, bound, cause):
    objects = app(killed(), healthy())
    cluster.learn([*objects, within("shop", bound)])

    assert cluster.size() == 0
    assert cause in cluster.limit().withheld
    assert cluster.learn([*objects, within("shop", bound)]).group.state == "not ready"

    cluster.learn(objects)
    assert (cluster.size(), cluster.limit().withheld) == (1024, "")


def test_a_size_that_a_later_bound_holds_down_is_withheld(cluster):
    cluster.learn(app(killed(), limit="1Gi"))
    objects = app(healthy(), limit="2Gi")

    cluster.learn([*objects, within("shop", limit_range("{type: Pod, max: {memory: 1800Mi}}"))])
    assert cluster.size() == 2048
    assert "LimitRange" in cluster.limit().withheld

    cluster.learn(objects)
    assert (cluster.size(), cluster.limit().withheld) == (2048, "")


def test_an_injected_container_counts_once_against_a_quota(cluster):
    objects = app(killed())
    objects[1]["spec"]["containers"].append(container("proxy", memory="1Gi/1Gi"))

    cluster.learn([*objects, within("shop", quota("{limits.memory: 2Gi}"))])

    assert (cluster.size(), cluster.limit().withheld) == (1024, "")


@pytest.mark.parametrize(("selector", "size"), [({"pool": "small"}, 0), ({}, 1024)])
def test_a_size_fits_a_node_that_its_pods_may_use(cluster, selector, size):
    cluster.nodes = [node("node-a", "8", "900Mi", labels={"pool": "small"}), node("b", "8", "64Gi")]

    cluster.learn(app(killed(), nodeSelector=selector))

    assert cluster.size() == size


def test_a_daemon_set_must_fit_each_of_its_nodes(cluster):
    cluster.nodes = [node("node-a", "8", "900Mi"), node("b", "8", "64Gi")]

    cluster.learn(app(killed(), kind="DaemonSet"))

    assert (cluster.size(), cluster.limit().withheld) == (0, "node node-a has no room for it")


def test_all_raises_together_take_a_quarter_and_every_replica_counts(cluster):
    cluster.nodes = [node("node-a", "8", "6Gi")]
    first = app(killed(), name="first")
    first[0]["spec"]["replicas"] = 2

    cluster.learn([*first, *app(killed())])

    assert (cluster.size("first"), cluster.size()) == (1024, 0)
    assert "a quarter" in cluster.limit().withheld


def test_replicas_that_no_node_runs_hold_up_no_one_else(cluster):
    greedy = app(killed(), name="greedy")
    cluster.learn(greedy)
    greedy[0]["spec"]["replicas"] = 1_000_000

    group = cluster.learn([*greedy, *app(killed())]).group

    assert cluster.size() == 1024
    assert raised_memory(cluster.store, group.workloads) == 1 << 30


def test_a_size_that_was_pinned_is_no_longer_a_raise(cluster):
    cluster.learn(app(killed()))

    group = cluster.learn(app(healthy(), limit=None, own=container(memory="1Gi/1Gi"))).group

    assert raised_memory(cluster.store, group.workloads) == 0


def test_a_supplied_size_outlasts_a_new_bound(cluster):
    cluster.learn(app(killed()))

    cluster.learn([*app(killed(), limit="1Gi"), within("shop", quota("{limits.memory: 600Mi}"))])

    assert cluster.size() == 1024


def test_before_it_is_supplied_a_size_is_not_lost_to_a_withheld_raise(cluster):
    cluster.baseline = ["shop"]
    objects = [*app(healthy(), limit=None), within("shop", quota("{limits.memory: 1Gi}"))]
    cluster.learn(objects, [stats("web-0", app=400)])

    cluster.learn(objects, [stats("web-0", app=600)])

    assert cluster.size() == 800
    assert "ResourceQuota" in cluster.limit().withheld


def test_a_partly_read_namespace_keeps_its_sizes_and_gets_no_raise(cluster):
    cluster.baseline, objects = ["shop"], app(healthy(), limit=None)
    cluster.learn(objects, [stats("web-0", app=400)])

    cluster.learn(objects, [stats("web-0", app=600)], unread=["resourcequotas"])

    assert (cluster.size(), cluster.limit().withheld) == (
        800,
        "not all of its namespace could be read",
    )


def test_a_size_is_supplied_although_another_container_is_only_warned(cluster):
    cluster.policy = "overrides: [{match: {containers: [proxy]}, mode: warn}]"
    objects = app(killed())
    objects[1]["spec"]["containers"].append(container("proxy"))

    cluster.learn(objects)

    assert (cluster.size(), cluster.limit().is_supplied) == (1024, True)


@pytest.mark.parametrize(("other_baseline", "size"), [(["shop"], 1024), ([], 0)])
def test_only_supplied_sizes_elsewhere_hold_up_healing(cluster, other_baseline, size):
    cluster.nodes, cluster.baseline = [node("node-a", "8", "8Gi")], other_baseline
    other = cluster.learn(app(healthy(), limit=None), [stats("web-0", app=1000)]).group
    cluster.raises.set(other, replace(cluster.store, namespace="other"))
    cluster.data, cluster.baseline = {}, []

    cluster.learn(app(killed()))

    assert cluster.size() == size


@pytest.mark.parametrize("scales_up", [False, True])
def test_one_namespace_cannot_take_the_whole_quarter(cluster, scales_up):
    cluster.nodes = [node("node-a", "8", "16Gi")]
    greedy = [each for number in range(8) for each in app(killed(), name=f"greedy-{number}")]
    other = cluster.learn(greedy).group
    assert raised_memory(cluster.store, other.workloads) == 3 << 30
    if scales_up:
        other = cluster.learn(app(*[healthy()] * 20, name="greedy-0", limit="1Gi")).group
    cluster.raises.set(other, replace(cluster.store, namespace="other"))
    cluster.data = {}

    cluster.learn(app(killed()))

    assert cluster.size() == 1024


def test_many_namespaces_together_keep_to_the_quarter(cluster):
    cluster.nodes, taken = [node("node-a", "8", "16Gi")], []
    for name in "abcd":
        cluster.data = {}
        group = cluster.learn([e for n in range(8) for e in app(killed(), name=f"web-{n}")]).group
        cluster.raises.set(group, replace(cluster.store, namespace=name))
        taken.append(raised_memory(cluster.store, group.workloads) >> 20)

    assert taken == [3072, 512, 0, 0]


def test_the_sizer_decides_on_each_set_of_sizes_once(cluster, monkeypatch):
    asked = []

    def recorded(pod, context):
        asked.append(context.learned)
        return decide(pod, context)

    monkeypatch.setattr("webhook.learning.sizing.decide", recorded)

    cluster.learn([*app(killed()), within("shop", quota("{limits.memory: 4Gi}"))])

    assert asked == [(), (("app", "memory", 1000 << 30),)]
