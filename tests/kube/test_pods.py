import pytest

from tests.support.objects import container, limit_range, namespace_with, pod
from webhook.kube.defaulting import apply_defaults
from webhook.kube.pod_resources import read_resources
from webhook.kube.qos import qos_class
from webhook.kube.totals import effective_total
from webhook.kube.workloads import BUILT_IN, POD

SIDECAR = {"restartPolicy": "Always"}


def defaulted(written, *limit_ranges):
    sized = read_resources(POD.pod_in(written))
    apply_defaults(sized, namespace_with(*limit_ranges).limit_ranges)
    return sized


def test_the_total_counts_sidecars_before_each_init_container_and_overhead():
    inits = [
        container("a", cpu="500m/"),
        container("b", cpu="150m/", **SIDECAR),
        container("c", cpu="400m/"),
    ]
    written = pod(
        container(cpu="100m/"),
        container("d", cpu="200m/"),
        initContainers=inits,
        overhead={"cpu": "250m"},
    )

    assert str(effective_total(defaulted(written), "cpu", "request")) == "800m"
    assert effective_total(defaulted(written), "cpu", "limit") is None


def test_a_pod_level_request_replaces_the_containers_total():
    written = pod(
        container(cpu="100m/"), resources={"requests": {"cpu": "1"}}, overhead={"cpu": "250m"}
    )

    assert str(effective_total(defaulted(written), "cpu", "request")) == "1250m"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        pytest.param(pod(container(cpu="/1", memory="/1G")), "Guaranteed", id="lone-limits"),
        pytest.param(pod(container(cpu="1/", memory="1G/1G")), "Burstable", id="memory-alone"),
        pytest.param(pod(container(cpu="0/0", storage="1G/1G")), "BestEffort", id="zero-is-unset"),
        pytest.param(
            pod(container(cpu="/1", memory="/1G"), initContainers=[container("init")]),
            "Burstable",
            id="bare-init",
        ),
        pytest.param(
            pod(container(cpu="/1", memory="/1G"), resources={}), "BestEffort", id="empty-pod-level"
        ),
        pytest.param(
            pod(resources={"limits": {"cpu": "1", "memory": "1G"}}), "Guaranteed", id="pod-level"
        ),
    ],
)
def test_qos(written, expected):
    assert qos_class(defaulted(written)) == expected


def test_a_lone_limit_is_copied_before_a_limit_range_applies():
    bounds = limit_range("{max: {cpu: 2}, defaultRequest: {memory: 1Mi}}")

    (app,) = defaulted(pod(container(memory="/1G")), bounds).containers

    assert {name: str(amount) for name, amount in app.requests.items()} == {
        "memory": "1G",
        "cpu": "2",
    }
    assert app.from_limit_range == {("cpu", "request"): "bounds", ("cpu", "limit"): "bounds"}


@pytest.mark.parametrize("workload", BUILT_IN, ids=lambda workload: workload.kind)
def test_each_kind_yields_its_pod(workload):
    value = {"spec": {"containers": [{"name": "app"}]}}
    for key in reversed(workload.template_path):
        value = {key: value}

    assert workload.pod_in(value).spec.containers[0].name == "app"
