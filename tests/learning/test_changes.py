"""A change to the policy or the template must not cost a kill that the evidence foretells."""

import json

import pytest

from tests.learning.rounds import app, healthy, killed
from tests.learning.test_supply import replica
from tests.support.objects import STORAGE, container, decision
from tests.usage.measured import stats
from webhook.engine.annotation import PATCHED
from webhook.learning.sizing import raised_memory

LOWER = (
    "containers: {memory: {request: {default: 256Mi}, limit: {default: 256Mi}},"
    " ephemeral-storage: {limit: {default: 256Mi}}}"
)


def next_limits(cluster, objects, resource="memory"):
    """What a new pod gets, from the store as it is."""
    (workload,) = cluster.audit(objects).workloads
    sizes = (each for each in workload.template.audited.sizes if each.scope == "container")
    return [str(each.limit) for each in sizes if each.resource == resource]


@pytest.mark.parametrize("has_pods", [True, False])
@pytest.mark.parametrize(("used", "limit"), [(100, "256Mi"), (200, "416Mi"), (400, "512Mi")])
def test_a_lower_default_stops_at_the_need_and_raises_nothing(cluster, used, limit, has_pods):
    objects = app(healthy())
    cluster.learn(objects, [stats("web-0", app=used)])
    assert cluster.size() == 0

    cluster.policy, objects = LOWER, objects if has_pods else objects[:1]
    group = cluster.learn(objects).group

    assert next_limits(cluster, objects) == [limit]
    assert raised_memory(cluster.store, group.workloads) == 0


@pytest.mark.parametrize(
    ("resource", "volume", "held", "used", "limit"),
    [
        ("memory", {"medium": "Memory", "sizeLimit": "256Mi"}, 10, 650, "768Mi"),
        (STORAGE, {"sizeLimit": "1Gi"}, 900, (100, 50, 700), "2Gi"),
    ],
)
def test_a_lower_default_keeps_what_is_used_of_the_room_for_an_empty_dir(
    cluster, resource, volume, held, used, limit
):
    own = container(volumeMounts=[{"name": "tmp", "mountPath": "/tmp"}])
    given, volumes = (
        limit if resource == "memory" else "512Mi",
        [{"name": "tmp", "emptyDir": volume}],
    )
    objects = app(healthy(), own=own, limit=given, volumes=volumes)
    if resource == STORAGE:
        objects = json.loads(json.dumps(objects).replace("1Gi", "2Gi"))
        for spec in (objects[0]["spec"]["template"]["spec"], objects[1]["spec"]):
            spec["volumes"] = volumes
    cluster.learn(objects, [stats("web-0", {"tmp": held}, app=used)])
    assert not any(each.sizes for each in cluster.store.workloads.values())

    cluster.policy = LOWER
    cluster.learn(objects)

    assert next_limits(cluster, objects, resource) == [limit]


def test_a_size_that_raised_a_lone_request_does_not_pass_for_a_default(cluster):
    own, readings = container(memory="64Mi/"), [stats("web-0", app=60)]
    for limit, request in [("64Mi", ""), ("80Mi", "requests.memory=80Mi (was 64Mi), ")]:
        objects = app(healthy(), own=own, limit=limit)
        notes = objects[1]["metadata"]["annotations"]
        notes[PATCHED] = notes[PATCHED].replace(f"requests.memory={limit}, ", request)

        cluster.learn(objects, readings)
        cluster.learn(objects, readings)

        assert next_limits(cluster, objects) == ["80Mi"]


def test_a_lower_default_leaves_room_for_an_empty_dir(cluster):
    objects = app(healthy(), volumes=[{"name": "tmp", "emptyDir": {}}])
    cluster.learn(objects, [stats("web-0", {"tmp": 300}, app=10)])

    cluster.policy = LOWER
    cluster.learn(objects)

    assert next_limits(cluster, objects, STORAGE) == ["640Mi"]


def test_a_lower_default_takes_nothing_from_a_workload_whose_raise_is_withheld(cluster):
    cluster.nodes[0]["status"]["allocatable"]["memory"] = "2Gi"
    cluster.learn(app(killed()), [stats("web-0", app=400)])

    cluster.policy = LOWER
    cluster.learn(app(killed()))

    assert cluster.size() == 512
    assert "a quarter" in cluster.limit().withheld


@pytest.mark.parametrize("earlier", [None, "512Mi/"])
def test_an_author_can_lower_a_lone_request(cluster, earlier):
    cluster.learn(app(healthy(), own=container(memory=earlier)), [stats("web-0", app=100)])

    objects = app(own=container(memory="128Mi/"))
    cluster.learn(objects)

    assert next_limits(cluster, objects) == ["128Mi"]


def named(objects, *names):
    objects[0]["spec"]["template"]["spec"]["containers"] = [container(each) for each in names]
    return objects


def test_an_only_container_keeps_its_size_under_a_new_name(cluster):
    cluster.learn(app(killed(), limit="1Gi"))
    renamed = named(app(), "server")

    assert next_limits(cluster, renamed) == ["2Gi"]

    cluster.learn(renamed)
    assert next_limits(cluster, named(app(), "new", "server", "app")) == ["512Mi", "2Gi", "2Gi"]


def test_one_of_several_containers_passes_its_size_to_no_other(cluster):
    cluster.learn(named(app(killed()), "app", "exporter"))

    for names in (["exporter"], ["server", "exporter"]):
        cluster.learn(objects := named(app(), *names))
        assert set(next_limits(cluster, objects)) == {"512Mi"}


def test_use_under_a_forgotten_size_does_not_bring_it_back(cluster):
    """As in a pod that was made between the annotation and the next pass."""
    objects = app(healthy(), limit="2Gi")

    for _ in range(2):
        cluster.learn(objects, [stats("web-0", app=1500, cache=1400)])

    assert next_limits(cluster, objects) == ["512Mi"]


def test_an_author_can_lower_a_heap(cluster):
    def java(heap):
        return container(command=["java", f"-Xmx{heap}"])

    cluster.learn(app(healthy(), own=java("4g"), limit="5504Mi"), [stats("web-0", app=4000)])

    cluster.learn(objects := app(own=java("512m")))

    assert (next_limits(cluster, objects), cluster.limit().withheld) == (["768Mi"], "")


def test_a_limit_that_is_forced_lower_is_no_withheld_raise(cluster):
    cluster.learn(app(healthy()), [stats("web-0", app=200)])

    cluster.policy = "containers: {memory: {limit: {default: 256Mi, growUpTo: 320Mi}}}"
    cluster.learn(app())

    assert (cluster.size(), cluster.limit().withheld) == (320, "")


def test_a_policy_that_learns_nothing_stores_no_need(cluster):
    cluster.policy = "patch: defaults"

    cluster.learn(app(healthy()), [stats("web-0", app=200)])

    assert not cluster.store.workloads


def test_page_cache_makes_no_size_climb_after_a_lower_default(cluster):
    cluster.learn(app(healthy()), [stats("web-0", app=500, cache=450)])
    cluster.policy = "containers: {memory: {limit: {default: 256Mi}}}"
    cluster.learn(app())
    before = cluster.data

    for _ in range(3):
        group = cluster.learn(app(healthy()), [stats("web-0", app=511, cache=460)]).group

    assert (cluster.size(), cluster.data, group.state) == (512, before, "ready")


@pytest.mark.parametrize(
    ("names", "limits"),
    [
        (["server", "proxy"], ["2Gi", "512Mi"]),
        (["proxy", "server"], ["512Mi", "2Gi"]),
        (["server", "other"], ["512Mi", "512Mi"]),
    ],
)
def test_a_renamed_container_keeps_its_size_beside_an_injected_one(cluster, names, limits):
    objects = app(killed(), limit="1Gi")
    objects[1]["spec"]["containers"].append(container("proxy"))
    cluster.learn(objects)
    namespace = cluster.audit(objects).namespaces[0].namespace

    new = replica(*map(container, names))
    admitted = decision(new, namespace=namespace, webhook="mutate").pod.containers

    assert [str(each.limits["memory"]) for each in admitted] == limits
    assert next_limits(cluster, named(app(), "server")) == ["2Gi"]
