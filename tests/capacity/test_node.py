import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.capacity.clusters import error_line, node, on_saved, report, running
from tests.support.objects import STORAGE, container
from webhook.kube.quantity import Quantity


def view(*pods, flags=(), **amounts):
    return report([node(**amounts), *pods], "capacity", "--node=node-a", *flags)


def busy(*pairs, cpu="4"):
    pods = [running(f"p{n}", container(cpu=pair)) for n, pair in enumerate(pairs)]
    return [pod["cpuWhenBusy"] for pod in view(*pods, cpu=cpu)["pods"]]


def ranking(*pods, resource="memory"):
    return [(each["name"], each["reason"]) for each in view(*pods)["eviction"][resource]]


@pytest.mark.parametrize(
    ("pairs", "gets"),
    [
        pytest.param(["1/2"] * 4, ["1"] * 4, id="alike"),
        pytest.param(["1/2"] * 1, ["2"], id="capped-by-its-limit"),
        pytest.param(["250m/", "750m/"], ["1", "3"], id="by-request"),
        pytest.param(["1/1", "500m/", "1/"], ["1", "1", "2"], id="surplus-shared-again"),
        pytest.param(["1/1", "0/0"], ["1", "3"], id="no-request-takes-what-is-idle"),
        pytest.param(["4/", "0/0"], ["3998m", "2m"], id="and-nearly-nothing-else"),
        pytest.param(["4/", "/", "/"], ["3998m", "1m", "1m"], id="best-effort-is-one-group"),
    ],
)
def test_cpu_when_all_are_busy(pairs, gets):
    assert busy(*pairs) == gets


def test_the_totals_of_a_pod_in_a_resize_keep_the_order_of_its_spec():
    amounts = {"cpu": "1", "memory": "1Gi", STORAGE: "1Gi", "a.example/a": "1", "b.example/b": "1"}
    written = {"name": "app", "resources": {"limits": amounts}}
    status = {"containerStatuses": [container(memory="2Gi/2Gi")]}
    (pod,) = view(running("a", written, status=status))["pods"]
    assert [*pod["limits"]] == [*amounts]


@given(st.lists(st.tuples(st.integers(0, 800), st.none() | st.integers(1, 3000)), max_size=5))
def test_no_cpu_idles_while_a_pod_could_use_it(claims):
    limits = [extra and request + extra for request, extra in claims]
    pairs = [f"{r}m/{f'{cap}m' if cap else ''}" for (r, _), cap in zip(claims, limits, strict=True)]

    gets = list(map(Quantity.parse, busy(*pairs)))

    assert abs(sum(gets) - min(4000, sum(limit or 4000 for limit in limits))) <= len(claims)
    for got, (request, _), limit in zip(gets, claims, limits, strict=True):
        assert request * 0.99 - 2 <= got <= (limit or 4000)


def test_memory_beyond_the_request_is_what_exposes_a_pod():
    first, last = running("first", container(memory="2G/2G")), running("last")

    assert ranking(first, running("second", container(memory="1G/2G")), last) == [
        ("last", "no-request"),
        ("second", "limit-above-request"),
        ("first", "within-request"),
    ]
    fixed = view(first, running("second", container(memory="1G/1G")), last)
    assert [each["name"] for each in fixed["eviction"]["memory"] if each["exposed"]] == ["last"]


def test_priority_counts_after_exposure_and_before_size():
    assert ranking(
        running("critical", priority=2_000_000_000),
        running("static", meta={"annotations": {"kubernetes.io/config.mirror": "x"}}),
        running("low-but-safe", container(memory="1G/1G"), priority=-5),
        running("important", container(memory="1G/"), priority=100),
        running("slightly", container(memory="1G/1100M")),
        running("far", container(memory="1G/3G")),
    ) == [
        ("far", "limit-above-request"),
        ("slightly", "limit-above-request"),
        ("important", "no-limit"),
        ("low-but-safe", "within-request"),
        ("static", "critical"),
        ("critical", "critical"),
    ]


def test_disk_is_ranked_by_ephemeral_storage():
    assert ranking(
        running("safe", container(storage="1Gi/1Gi")),
        running("defaulted", container(storage="100Mi/1Gi")),
        running("bare", container(cpu="1/1", memory="1G/1G")),
        resource=STORAGE,
    ) == [("bare", "no-request"), ("defaulted", "limit-above-request"), ("safe", "within-request")]


@pytest.mark.parametrize(
    ("containers", "spec", "qos", "score"),
    [
        ([container(cpu="1/1", memory="1Gi/1Gi")], {}, "Guaranteed", -997),
        ([container()], {}, "BestEffort", 1000),
        ([container(memory="1Gi/1Gi")], {}, "Burstable", 750),
        ([container(memory="4Gi/")], {}, "Burstable", 3),
        ([container(cpu="1/")], {}, "Burstable", 999),
        ([container(memory="2Gi/"), container("b", memory="1Gi/")], {}, "Burstable", 750),
        (
            [container(memory="2Gi/")],
            {"initContainers": [container("proxy", restartPolicy="Always")]},
            "Burstable",
            500,
        ),
        (
            [container(), container("b")],
            {"resources": {"requests": {"memory": "2Gi"}}},
            "Burstable",
            750,
        ),
        (
            [container()],
            {"priority": 2_000_001_000, "priorityClassName": "system-node-critical"},
            "BestEffort",
            -997,
        ),
    ],
)
def test_the_oom_score_is_that_of_the_most_exposed_container(containers, spec, qos, score):
    (pod,) = view(running("a", *containers, **spec))["pods"]
    assert (pod["qos"], pod["oomScoreAdj"]) == (qos, score)


def test_with_a_namespace_the_other_pods_still_compete():
    pods = [
        running("mine", container(cpu="1/", memory="1G/1G")),
        running("theirs", container(cpu="3/"), namespace="other"),
        running("elsewhere", container(cpu="3/"), on="node-b"),
    ]
    found = view(*pods, flags=["-n", "shop"])

    assert [(pod["name"], pod["cpuWhenBusy"]) for pod in found["pods"]] == [("mine", "1")]
    assert [each["rank"] for each in found["eviction"]["memory"]] == [2]
    assert found["resources"]["cpu"]["requests"] == "4"


def test_an_unknown_node_is_an_error():
    message = error_line(on_saved([node()], "capacity", "--node=node-b"))
    assert message == 'there is no node "node-b"; did you mean "node-a"?'
