"""What `audit` and `recommend` make of autoscalers, and of a template in another object."""

import json

import pytest
import yaml

from tests.capacity.clusters import owned_by, plimsoll, running, within
from tests.support.objects import container
from tests.usage.measured import api_server, by_name, recommend, sizes, stats, workload

API = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}
WRITTEN = {"memory": "1Gi/1Gi", "storage": "/2Gi"}


def custom(version, kind, name="auto", meta=None, **spec):
    metadata = {"name": name, **(meta or {})}
    return within("shop", {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})


def hpa(resource, percent, target=API, meta=None, only=None):
    source = {"name": resource, "target": {"type": "Utilization", "averageUtilization": percent}}
    metric = {"containerResource": source | {"container": only}} if only else {"resource": source}
    spec = {"scaleTargetRef": target, "metrics": [metric]}
    return custom("autoscaling/v2", "HorizontalPodAutoscaler", meta=meta, **spec)


def scaled_object(**trigger):
    spec = {"scaleTargetRef": {"name": "api"}, "triggers": [{"type": "cpu", **trigger}]}
    return custom("keda.sh/v1alpha1", "ScaledObject", "queue", **spec)


def vpa(*policies):
    spec = {"targetRef": API, "resourcePolicy": {"containerPolicies": policies}}
    return custom("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", **spec)


def rollout(name, *containers):
    """It takes the template of the Deployment `api`."""
    meta = owned_by("Rollout", name, "argoproj.io/v1alpha1")
    return [
        custom("argoproj.io/v1alpha1", "Rollout", name, workloadRef=API),
        running(f"{name}-0", *containers, on="node-a", meta=meta),
    ]


@pytest.fixture
def audit(tmp_path):
    def run(objects, paths=None):
        with api_server(tmp_path, objects, {"node-a": []}, paths) as kubeconfig:
            return plimsoll("audit", "--kubeconfig", kubeconfig, "--format=json")

    return run


def risks(done, name="api"):
    return [
        each["message"] for each in by_name(done)[name]["risks"] if each["type"] == "autoscaler"
    ]


def state(done):
    return json.loads(done.stdout)["namespaces"][0]["state"]


def test_a_default_request_under_a_target_is_a_risk_until_one_is_recommended(audit, tmp_path):
    objects = [*workload("api", container(**WRITTEN)), hpa("cpu", 80)]
    done = audit(objects)
    assert (done.exit_code, state(done)) == (1, "not ready")
    assert "would scale by a guess of 100m" in risks(done)[0]

    done = recommend(tmp_path, objects, [stats("api-0", app=(300, 900, 1))], "--format=json")
    request = sizes(by_name(done)["api"])["cpu"]
    assert 900 / int(request.removesuffix("m/")) == pytest.approx(0.77, abs=0.03)
    done = audit([*workload("api", container(cpu=request, **WRITTEN)), hpa("cpu", 80)])
    assert (done.exit_code, state(done)) == (0, "ready")


@pytest.mark.parametrize(
    ("resource", "used", "expected"),
    [
        pytest.param("cpu", (100, 10, 1), "100m/", id="cpu-that-the-default-covers"),
        pytest.param("memory", (800, 10, 1), "1600Mi/1600Mi", id="memory"),
    ],
)
def test_a_missing_request_is_written_so_that_no_replica_is_added(
    tmp_path, resource, used, expected
):
    objects = [*workload("api"), hpa(resource, 50)]
    done = recommend(tmp_path, objects, [stats("api-0", app=used)], "--format=json")
    assert sizes(by_name(done)["api"])[resource] == expected


def test_a_missing_request_with_no_reading_is_asked_for(tmp_path):
    done = recommend(tmp_path, [*workload("api"), hpa("cpu", 80)], [], "--format=json")
    assert "needs a cpu request" in str(by_name(done)["api"]["notes"])


@pytest.mark.parametrize(
    ("only", "expected"),
    [
        pytest.param(None, "from 600Mi to 900Mi; to scale as before", id="whole-pod"),
        pytest.param("app", "set the target to 81%", id="this-container"),
        pytest.param("proxy", None, id="another-container"),
    ],
)
def test_a_repair_that_raises_a_request_is_a_risk(audit, only, expected):
    containers = container(memory="500Mi/800Mi"), container("proxy", memory="100Mi/100Mi")
    found = risks(audit([*workload("api", *containers), hpa("memory", 130, only=only)]))
    assert [expected in each for each in found] == ([True] if expected else [])


def test_an_init_container_is_no_part_of_a_target(audit):
    objects = workload("api", container(cpu="1/"), initContainers=[container("setup")])
    assert risks(audit([*objects, hpa("cpu", 80)])) == []


def test_an_autoscaler_may_aim_at_the_owner_of_a_deployment(audit):
    deployment, pod = workload("api")
    deployment["metadata"] |= owned_by("Shop", "main", "example.com/v1")
    target = {"apiVersion": "example.com/v1", "kind": "Shop", "name": "main"}
    assert len(risks(audit([deployment, pod, hpa("cpu", 80, target)]))) == 1


@pytest.mark.parametrize(
    ("trigger", "is_paused", "expected"),
    [
        pytest.param(
            {"metricType": "Utilization", "metadata": {"value": "60"}}, True, 1, id="paused"
        ),
        pytest.param({"metadata": {"type": "Utilization", "value": "60"}}, False, 1, id="active"),
        pytest.param(
            {"metricType": "AverageValue", "metadata": {"value": "1"}}, True, 0, id="value"
        ),
    ],
)
def test_a_scaled_object_counts_once_with_or_without_its_hpa(audit, trigger, is_paused, expected):
    made = hpa("cpu", 60, meta=owned_by("ScaledObject", "queue", "keda.sh/v1alpha1"))
    found = risks(
        audit([*workload("api"), scaled_object(**trigger), *([] if is_paused else [made])])
    )
    assert [each.startswith('ScaledObject "queue" aims at 60%') for each in found] == [
        True
    ] * expected


def test_readiness_is_unknown_if_the_hpas_may_not_be_listed(audit):
    objects = workload("api", container(**WRITTEN))
    assert state(audit(objects)) == "ready"
    assert (
        state(audit(objects, {"/apis/autoscaling/v2/horizontalpodautoscalers": 403})) == "unknown"
    )


@pytest.mark.parametrize(
    ("policies", "sized"),
    [
        pytest.param([], [], id="everything"),
        pytest.param(
            [{"containerName": "app", "controlledResources": ["cpu"]}], ["memory"], id="cpu"
        ),
        pytest.param([{"containerName": "*", "mode": "Off"}], ["cpu", "memory"], id="off"),
        pytest.param([{"containerName": "proxy", "mode": "Off"}], [], id="another-is-off"),
        pytest.param(
            [{"containerName": "app"}, {"containerName": "*", "mode": "Off"}],
            [],
            id="others-are-off",
        ),
    ],
)
def test_what_a_vpa_does_not_control_is_sized(tmp_path, policies, sized):
    objects, readings = [*workload("api"), vpa(*policies)], [stats("api-0", app=(1400, 300, 1))]
    assert (
        sorted(sizes(by_name(recommend(tmp_path, objects, readings, "--format=json"))["api"]))
        == sized
    )


@pytest.fixture
def holder(tmp_path):
    (deployment,) = workload("api", nodes=())
    (tmp_path / "api.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(deployment))))
    return deployment, tmp_path / "api.yaml"


def test_a_rollouts_sizes_are_written_to_the_deployment_that_it_refers_to(tmp_path, holder, audit):
    deployment, file = holder
    objects = [deployment, *rollout("web", container())]
    done = recommend(tmp_path, objects, [stats("web-0", app=1400)], "--fix", file)
    (written,) = yaml.safe_load(file.read_text())["spec"]["template"]["spec"]["containers"]
    assert (done.exit_code, written["resources"]["limits"]["memory"]) == (0, "2816Mi")

    target = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web"}
    done = audit([*objects, hpa("cpu", 80, target)])
    assert (list(by_name(done)), len(risks(done, "web"))) == (["web"], 1)


def test_a_template_that_two_workloads_run_is_not_sized_for_one_of_them(tmp_path, holder):
    deployment, file = holder
    before = file.read_text()
    objects = [deployment, *rollout("web", container()), *rollout("batch", container())]
    done = recommend(tmp_path, objects, [stats("web-0", app=900)], "--fix", file)
    assert (done.exit_code, file.read_text()) == (1, before)
    assert "holds the template of" in done.output
