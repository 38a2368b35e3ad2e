import pytest

from tests.capacity.clusters import error_line, node, on_saved, report, running
from tests.support.objects import STORAGE, container


def totals(objects, *flags):
    return report(objects, "capacity", *flags)["cluster"]["resources"]


def test_percentages_round_down_as_kubectl_does():
    found = totals(
        [
            node(memory="8048960Ki"),
            running("a", container(cpu="860m/", memory="210Mi/")),
            running("b", container(cpu="100m/", memory="70Mi/170Mi")),
        ]
    )
    assert found["cpu"]["requestsPercent"] == 24
    assert found["memory"] == {
        "capacity": "8048960Ki",
        "allocatable": "8048960Ki",
        "requests": "280Mi",
        "requestsPercent": 3,
        "limits": "170Mi",
        "limitsPercent": 2,
        "overcommit": "0",
        "free": "7762240Ki",
        "podsWithoutLimit": 1,
    }


def test_a_pod_counts_as_the_scheduler_counts_it():
    starters = [
        container("first", cpu="500m/"),
        container("sidecar", cpu="150m/", restartPolicy="Always"),
        container("last", cpu="400m/"),
    ]
    apps = container(cpu="100m/"), container("other", cpu="200m/")
    with_overhead = running("a", *apps, initContainers=starters, overhead={"cpu": "250m"})
    with_pod_level = running("b", *apps, resources={"requests": {"cpu": "2"}})

    assert totals([node(), with_overhead])["cpu"]["requests"] == "800m"
    assert totals([node(), with_pod_level])["cpu"]["requests"] == "2"


@pytest.mark.parametrize(
    ("spec", "reason", "counted"),
    [("1/1", None, "2"), ("3/3", "Deferred", "3"), ("64/64", "Infeasible", "2")],
)
def test_a_resize_counts_at_its_larger_size_unless_it_is_infeasible(spec, reason, counted):
    actual = container(cpu="2/2")
    status = {
        "conditions": [{"type": "PodResizePending", "reason": reason}],
        "containerStatuses": [actual | {"allocatedResources": {"cpu": "2"}}],
    }
    cpu = totals([node(), running("a", container(cpu=spec), status=status)])["cpu"]
    assert (cpu["requests"], cpu["limits"]) == (counted, counted)


@pytest.mark.parametrize(
    ("containers", "spec", "unlimited"),
    [
        pytest.param([container(cpu="0/0", memory="1G/1G")], {}, {"cpu", STORAGE}, id="zero"),
        pytest.param(
            [container(cpu="1/1", memory="1G/1G", storage="/1G"), container("bare")],
            {},
            {"cpu", "memory"},
            id="one-storage-limit-caps-the-pod",
        ),
        pytest.param(
            [container()],
            {"resources": {"limits": {"memory": "1G"}}},
            {"cpu", STORAGE},
            id="pod-level",
        ),
        pytest.param(
            [container(cpu="1/1", memory="1G/1G")],
            {"initContainers": [container("done")]},
            {STORAGE},
            id="init-containers-are-done",
        ),
    ],
)
def test_pods_without_a_limit_are_counted(containers, spec, unlimited):
    found = totals([node(), running("a", *containers, **spec)])
    assert {resource for resource in found if found[resource]["podsWithoutLimit"]} == unlimited


def test_only_pods_that_reserve_resources_count():
    one = container(cpu="1/")
    found = report(
        [
            node(),
            running("running", one),
            running("leaving", one, meta={"deletionTimestamp": "2027-01-01T00:00:00Z"}),
            running("done", one, status={"phase": "Succeeded"}, namespace="other"),
            running("evicted", one, status={"phase": "Failed"}),
            running("waiting", one, on=None),
            running("stray", one, on="gone"),
        ],
        "capacity",
    )
    assert found["cluster"]["resources"]["cpu"]["requests"] == "2"
    assert found["notes"] == [
        "not counted on any node: 1 pod waiting for a node",
        "not counted on any node: 1 pod on nodes that are not listed",
    ]


def test_an_overfull_node_takes_nothing_from_what_the_others_have_free():
    cpu = totals([node(), node("node-b"), running("a", container(cpu="6/10"))])["cpu"]
    assert (cpu["free"], cpu["overcommit"]) == ("4", "2")


def test_a_namespace_shows_its_share_of_whole_totals():
    objects = [
        node(),
        running("a", container(cpu="1/")),
        running("b", container(cpu="2/"), namespace="other"),
    ]
    found = report(objects, "capacity", "-n", "shop")

    assert found["cluster"] == report(objects, "capacity")["cluster"]
    assert found["namespace"]["requests"] == {"cpu": "1", "pods": "1"}
    assert error_line(on_saved(objects, "capacity", "-n", "shpo")).endswith('mean "shop"?')


def test_the_table_fits_80_columns_and_shows_extended_resources():
    gpu = container(cpu="3/6", memory="1Gi/")
    gpu["resources"]["limits"]["a.io/gpu"] = "1"
    objects = [
        node(more={"a.io/gpu": "2", "hugepages-2Mi": "0"}, unschedulable=True),
        running("a", gpu),
        running("b", namespace="other"),
    ]

    assert on_saved(objects, "capacity", columns=80).stdout.splitlines()[:7] == [
        "RESOURCE  CAPACITY  ALLOCATABLE  REQUESTS             FREE  LIMITS  NO LIMIT",
        "node-a, cordoned",
        "cpu              4            4    3  75%  ██████··      1  6 150%         1",
        "memory         4Gi          4Gi  1Gi  25%  ██······    3Gi  0   0%         2",
        "storage      100Gi        100Gi    0   0%  ········  100Gi  0   0%         2",
        "pods           110          110    2   1%  █·······    108",
        "a.io/gpu         2            2    1  50%  ████····      1  1  50%",
    ]


def test_an_absurd_limit_leaves_the_table_readable():
    objects = [node(), running("a", container(cpu="1/1e900"))]
    text = on_saved(objects, "capacity").stdout
    assert totals(objects)["cpu"]["limitsPercent"] == 25 * 10**900
    assert "1e900" in text
    assert max(map(len, text.splitlines())) <= 120


def resized(name, allocated, actual=None):
    size = actual or allocated
    return container(name, cpu=f"{size}/{size}") | {"allocatedResources": {"cpu": allocated}}


def test_containers_that_swap_sizes_count_at_the_pods_larger_total():
    status = {"containerStatuses": [resized("a", "3"), resized("b", "1")]}
    swapping = running("p", container("a", cpu="1/1"), container("b", cpu="3/3"), status=status)
    cpu = totals([node(), swapping])["cpu"]
    assert (cpu["requests"], cpu["limits"]) == ("4", "4")


def test_a_running_init_container_counts_at_its_larger_size():
    status = {"initContainerStatuses": [resized("setup", "2", "3")]}
    starter = container("setup", cpu="2/2")
    found = totals([node(), running("p", initContainers=[starter], status=status)])
    assert found["cpu"]["requests"] == "3"


@pytest.mark.parametrize(
    ("spec", "reason", "counted"),
    [("1", None, "2"), ("3", "Deferred", "3"), ("64", "Infeasible", "2")],
)
def test_a_pod_level_resize_counts_by_the_pods_own_status(spec, reason, counted):
    status = {
        "conditions": [{"type": "PodResizePending", "reason": reason}],
        "resources": container(cpu="2/2")["resources"],
        "allocatedResources": {"cpu": "2"},
    }
    resources = container(cpu=f"{spec}/{spec}")["resources"]
    cpu = totals([node(), running("a", resources=resources, status=status)])["cpu"]
    assert (cpu["requests"], cpu["limits"]) == (counted, counted)


@pytest.mark.parametrize("stored", ["Guaranteed", "BestEffort"])
def test_a_stored_pod_has_the_class_that_its_api_server_gave_it(stored):
    """An empty `spec.resources` makes a pod BestEffort only before Kubernetes 1.37."""
    equal = container(cpu="1/1", memory="1G/1G")
    objects = [node(), running("a", equal, resources={}, status={"qosClass": stored})]
    assert report(objects, "capacity", "--node=node-a")["pods"][0]["qos"] == stored
