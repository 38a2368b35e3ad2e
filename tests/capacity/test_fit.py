import pytest

from tests.capacity.clusters import (
    error_line,
    installation,
    namespace,
    node,
    on_saved,
    report,
    running,
    within,
    written,
)
from tests.capacity.placements import NODES, PLACEMENTS
from tests.support.objects import container, deployment, limit_range, pod, policy_document


@pytest.fixture
def fit(tmp_path):
    def fit(objects, replica, *flags):
        path = written(tmp_path, replica)
        (result,) = report(objects, "capacity", "--fit", path, "-n", "shop", *flags)["results"]
        return result

    return fit


def copies(count, **amounts):
    return [running(f"p{n}", container(**amounts)) for n in range(count)]


def eligible(result):
    return [each["name"] for each in result["nodes"] if each["replicas"]]


def test_two_pods_leave_room_for_one_large_or_two_small(fit):
    cluster = [node(memory="4G"), *copies(2, cpu="1/2", memory="1G/1G")]
    assert fit(cluster, pod(container(cpu="2/2", memory="2G/2G")))["replicas"] == 1
    assert fit(cluster, pod(container(cpu="1/1", memory="1G/1G")))["replicas"] == 2


def test_pods_that_request_no_cpu_fit_where_the_cpu_is_taken(fit):
    cluster = [node(), *copies(4, cpu="1/2", memory="512M/512M")]

    another = fit(cluster, pod(container(cpu="1/2", memory="512M/512M")))
    zero_cpu = fit(cluster, pod(container(cpu="0/0", memory="512M/512M")))

    assert (another["replicas"], another["limitedBy"]) == (0, {"cpu": 1})
    assert (zero_cpu["replicas"], zero_cpu["limitedBy"]) == (4, {"memory": 1})


def test_room_is_counted_node_by_node(fit):
    cluster = [node(cpu="3"), node("node-b", cpu="3", more={"a.io/gpu": "1"})]
    gpu = container(resources={"limits": {"a.io/gpu": "1"}})

    assert fit(cluster, pod(container(cpu="2/")))["replicas"] == 2
    assert eligible(fit(cluster, pod(gpu))) == ["node-b"]
    assert fit(cluster, pod())["limitedBy"] == {"pods": 2}
    assert fit(cluster, pod(), "--node=node-b")["replicas"] == 110


@pytest.mark.parametrize(("spec", "nodes"), PLACEMENTS.values(), ids=PLACEMENTS)
def test_cordons_taints_selectors_and_affinity(fit, spec, nodes):
    assert eligible(fit(NODES, deployment(pod(**spec)))) == sorted(nodes.split())


def test_a_named_node_skips_the_scheduler(fit):
    assert eligible(fit(NODES, pod(nodeName="cordoned"))) == ["cordoned"]
    assert eligible(fit(NODES, pod(nodeName="draining"))) == []


def test_a_daemon_set_or_a_host_port_takes_one_place_on_a_node(fit):
    daemon = fit(NODES, deployment(pod()) | {"kind": "DaemonSet"})
    ported = fit(NODES, pod(container(ports=[{"containerPort": 80, "hostPort": 80}])))

    assert (daemon["replicas"], eligible(daemon)) == (3, ["cordoned", "plain", "shy"])
    assert (ported["replicas"], ported["limitedBy"]) == (2, {"one per node": 2})


def test_a_replica_is_sized_as_it_would_be_admitted(fit, tmp_path):
    bare, shop = deployment(pod()), [node(), namespace("shop")]
    defaults = {"cpu": "100m", "memory": "512Mi", "pods": "1"}
    bounds = within("shop", limit_range({"default": {"memory": "1Gi"}}))
    candidate = written(tmp_path, policy_document(), "policy.json")

    assert fit(shop, bare)["requests"] == {"pods": "1"}
    assert fit(shop, bare, "--policy", candidate)["requests"] == defaults
    assert fit([*shop, *installation()], bare)["requests"] == defaults
    assert fit([*shop, *installation(baseline=["shop"])], bare)["requests"] == {"pods": "1"}
    assert fit([*shop, *installation(), bounds], bare)["replicas"] == 4


def test_a_runtime_class_adds_its_overhead_and_its_nodes(fit, tmp_path):
    kata = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "kata"},
        "overhead": {"podFixed": {"cpu": "1"}},
        "scheduling": {"nodeSelector": {"zone": "a"}, "tolerations": [{"operator": "Exists"}]},
    }
    replica = pod(container(cpu="1/"), runtimeClassName="kata")

    found = fit([*NODES, kata], replica)

    assert (found["replicas"], eligible(found)) == (4, ["gpu", "plain"])
    without = on_saved(NODES, "capacity", "--fit", written(tmp_path, replica))
    assert 'no RuntimeClass "kata" was read' in error_line(without)


def test_a_replica_that_would_be_refused_exits_with_1(tmp_path):
    def run(objects, memory):
        path = written(tmp_path, pod(container(memory=memory)))
        return on_saved([node(), *objects], "capacity", "--fit", path)

    assert run([], "1G/2G").exit_code == 0
    assert run([], "2G/1G").exit_code == 1
    refused = run(installation(), "1G/2G")
    assert refused.exit_code == 1
    assert "[request-equals-limit]" in refused.stdout


def test_what_is_not_considered_is_noted(tmp_path):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    path = written(tmp_path, pod(container(cpu="1/"), affinity=apart))

    text = on_saved(NODES, "capacity", "--fit", path).stdout

    assert "Room for at most 8 more replicas, on 2 nodes." in text
    assert "Fewer may fit, since it has required pod anti-affinity." in text
    assert "Left out: 1 node, taint gpu." in text
    assert "Not considered: quotas" in text


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (namespace("shop"), "it holds no pods or workloads"),
        (pod(nodeSelector={"gpu": True}), "Expected `str`, got `bool`"),
        (pod(container(resources={"limit": {}})), 'did you mean "limits"?'),
    ],
)
def test_a_manifest_that_cannot_be_sized_gives_no_count(tmp_path, value, cause):
    assert cause in error_line(on_saved(NODES, "capacity", "--fit", written(tmp_path, value)))


@pytest.mark.parametrize("resource", ["a.io/gpu", "deviceclass.resource.kubernetes.io/gpu"])
def test_a_resource_that_dra_provides_is_not_said_to_run_out(fit, resource):
    device_class = {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "DeviceClass",
        "metadata": {"name": "gpu"},
        "spec": {"extendedResourceName": "a.io/gpu"},
    }
    nodes = [node("dra"), node("plugin", more={resource: "1"})]
    replica = pod(container(resources={"limits": {resource: "1", "cpu": "1"}}))

    with_class, without = fit([*nodes, device_class], replica), fit(nodes, replica)

    assert [each["replicas"] for each in with_class["nodes"]] == [4, 1]
    assert f"{resource}, which DRA can provide" in with_class["notConsidered"]
    assert [each["replicas"] for each in without["nodes"]] == [0, 1]
