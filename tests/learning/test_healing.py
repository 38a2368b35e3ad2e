"""Each condition for resizing or evicting a pod."""

import pytest

from tests.capacity.clusters import node, owned_by, within
from tests.continuous.pods import ago
from tests.learning.rounds import app, healthy, killed, state
from tests.support.objects import container, limit_range, quota
from webhook.usage.model import HOUR
from webhook.usage.sizes import RESIZER

RESTARTS = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
RESIZED_BY_HAND = [{"manager": "kubectl", "subresource": "resize", "time": ago(60)}]


@pytest.fixture(autouse=True)
def raised_to_1_gi(cluster):
    cluster.learn(app(killed()))


def changed(objects, part, **fields):
    objects[-1][part] |= fields
    return objects


def test_a_running_pod_is_resized_and_one_killed_pod_is_evicted(cluster):
    actions = cluster.learn(app(killed(), killed(), healthy())).actions

    assert actions == [("resize", "web-2"), ("evict", "web-0")]


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param(app(healthy(), limit="1Gi"), id="has-its-size"),
        pytest.param(app(healthy(), limit="2Gi"), id="never-downward"),
        pytest.param(app(healthy(), priority=2_000_000_000), id="critical"),
        pytest.param(app(healthy(), resources={"limits": {"cpu": "2"}}), id="pod-level"),
        pytest.param(app(healthy(), own=container(resizePolicy=RESTARTS)), id="would-restart"),
        pytest.param(
            changed(app(healthy()), "metadata", managedFields=RESIZED_BY_HAND),
            id="resized-by-another",
        ),
        pytest.param(
            app(state(False, state={"running": {"startedAt": ago(-HOUR)}})), id="just-restarted"
        ),
        pytest.param(
            app(healthy(), killed(), own=container(memory="512Mi/512Mi")), id="forged-annotation"
        ),
        pytest.param(changed(app(killed()), "metadata", annotations={}), id="written-in-its-pod"),
        pytest.param(app(killed(), limit="1Gi"), id="replacement-is-no-larger"),
        pytest.param(
            changed(app(killed()), "metadata", creationTimestamp=ago(-HOUR)),
            id="once-for-each-size",
        ),
        pytest.param(
            changed(app(killed(), killed()), "metadata", deletionTimestamp=ago(0)),
            id="another-is-leaving",
        ),
        pytest.param(
            changed(app(killed(), {}), "metadata", creationTimestamp=ago(-HOUR)),
            id="another-is-starting",
        ),
    ],
)
def test_pods_that_are_left_alone(cluster, objects):
    assert cluster.learn(objects).actions == []


def test_the_pod_of_a_job_is_not_evicted(cluster):
    objects = changed(
        app(killed(), kind="CronJob"), "metadata", **owned_by("Job", "web-29980000", "batch/v1")
    )
    cluster.learn(objects)

    assert cluster.learn(objects).actions == []


def test_nothing_is_healed_outside_enforced_namespaces(cluster):
    cluster.baseline = ["shop"]

    assert cluster.learn(app(killed(), healthy())).actions == []


def test_no_pod_is_evicted_whose_replacement_would_be_denied(cluster):
    cluster.policy = "containers: {cpu: {limit: {max: 1}}}"

    assert cluster.learn(app(killed(), own=container(cpu="2/2"))).actions == []


def test_no_pod_is_evicted_whose_replacement_has_no_room_in_the_quota(cluster):
    assert (
        cluster.learn([*app(killed()), within("shop", quota("{limits.memory: 600Mi}"))]).actions
        == []
    )


@pytest.mark.parametrize(
    ("ran_for", "free", "actions"),
    [
        pytest.param(600, 511, [], id="works-between-kills"),
        pytest.param(600, 512, [("evict", "web-0")], id="its-node-has-room"),
        pytest.param(599, 511, [("evict", "web-0")], id="a-new-node-is-its-only-hope"),
    ],
)
def test_a_working_pod_is_not_traded_for_one_that_may_find_no_node(cluster, ran_for, free, actions):
    cluster.nodes = [node("node-a", "8", f"{512 + free}Mi")]
    ended = {"reason": "OOMKilled", "startedAt": "2026-12-01T00:00:00Z"}
    ended["finishedAt"] = f"2026-12-01T00:{ran_for // 60:02}:{ran_for % 60:02}Z"

    assert cluster.learn(app(state(False, lastState={"terminated": ended}))).actions == actions


@pytest.mark.parametrize(
    ("in_force", "started", "killed_at", "risks"),
    [
        pytest.param("1Gi", 3000, 2000, [], id="answered"),
        pytest.param("512Mi", 3000, 2000, ["killed"], id="waits-for-room"),
        pytest.param("512Mi", 3000, 60, ["killed"], id="killed-while-it-waits"),
        pytest.param("1Gi", 500, 60, ["killed"], id="killed-after-a-restart"),
    ],
)
def test_only_a_resize_that_helped_answers_a_kill(cluster, in_force, started, killed_at, risks):
    ended = {"reason": "OOMKilled", "startedAt": ago(started), "finishedAt": ago(killed_at)}
    resources = container(memory=f"{in_force}/{in_force}")["resources"]
    running = {"running": {"startedAt": ago(killed_at)}}
    objects = app(state(True, state=running, lastState={"terminated": ended}, resources=resources))
    changed(objects, "spec", containers=[container(memory="1Gi/1Gi", storage="0/1Gi", cpu="100m/")])
    resize = {"manager": RESIZER, "subresource": "resize", "time": ago(1000)}

    found = cluster.learn(changed(objects, "metadata", managedFields=[resize]))

    assert [risk.type for risk in found.group.workloads[0].risks] == risks
    assert (found.actions, cluster.size()) == ([], 1024)


def test_a_pod_that_a_bound_held_below_its_size_is_evicted_once_that_is_gone(cluster):
    cluster.now += 2 * HOUR
    objects = changed(app(killed()), "metadata", creationTimestamp=ago(-HOUR))
    bound = within("shop", limit_range("{type: Pod, max: {memory: 600Mi}}"))
    assert cluster.learn([*objects, bound]).actions == []

    cluster.learn(objects)

    assert cluster.learn(objects).actions == [("evict", "web-0")]
