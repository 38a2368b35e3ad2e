"""What `plimsoll recommend` makes of one reading. tests/usage has the cases with history."""

import json

import pytest

from tests.capacity.clusters import error_line, within, written
from tests.support.objects import STORAGE, container, limit_range, policy_document, quota
from tests.usage.measured import (
    by_name,
    oom_killed,
    recommend,
    sizes,
    stats,
    storage_watched,
    workload,
)
from webhook.kube.quantity import Quantity

CACHE = {"volumes": [{"name": "cache", "emptyDir": {}}]}
MOUNTS = [{"name": "cache"}]
KEDA_TRIGGER = {"external": {"metric": {"name": "s0-queue"}, "target": {"averageValue": "5"}}}


@pytest.fixture
def watched():
    with storage_watched():
        yield


@pytest.fixture
def run(tmp_path):
    def run(objects, readings, spec=None, *arguments, **options):
        policy = written(tmp_path, policy_document(spec))
        arguments = "--policy", policy, "--format=json", *arguments
        return recommend(tmp_path, objects, readings, *arguments, **options)

    return run


def autoscaler(kind, version, **spec):
    return within(
        "shop", {"apiVersion": version, "kind": kind, "metadata": {"name": "auto"}, "spec": spec}
    )


def hpa(**spec):
    target = {"kind": "Deployment", "name": "api"}
    return autoscaler("HorizontalPodAutoscaler", "autoscaling/v2", scaleTargetRef=target, **spec)


def utilisation(resource):
    return {"resource": {"name": resource, "target": {"averageUtilization": 70}}}


def in_container(name):
    return {"containerResource": utilisation("cpu")["resource"] | {"container": name}}


@pytest.mark.parametrize(
    ("now", "used", "cpu", "memory"),
    [
        pytest.param({}, (300, 142, 1), "150m/", "608Mi/608Mi", id="bare"),
        pytest.param({}, (1, 0, 1), None, None, id="idle-keeps-the-defaults"),
        pytest.param({"memory": "128Mi/"}, 300, None, "608Mi/608Mi", id="request-only"),
        pytest.param({"memory": "2Gi/"}, 300, None, "2Gi/", id="request-is-not-lowered"),
        pytest.param({"cpu": "1/", "memory": "1G/1G"}, 10, "1/", "1G/1G", id="nothing-is-lowered"),
        pytest.param({"memory": "64Mi/1Gi"}, 10, None, "1Gi/1Gi", id="unequal"),
        pytest.param({"memory": "601Mi/601Mi"}, 540, None, "601Mi/601Mi", id="just-enough"),
        pytest.param({"memory": "601Mi/601Mi"}, 541, None, "704Mi/704Mi", id="near-its-limit"),
        pytest.param({"cpu": "10m/95m"}, (1, 94, 1), "95m/95m", None, id="under-cpu-limit"),
        pytest.param({"args": ["-Xmx3g"]}, 100, None, None, id="the-default-holds-the-heap"),
        pytest.param({"command": ["java"]}, 300, None, "1216Mi/1216Mi", id="jvm-with-no-flag"),
    ],
)
def test_sizes_from_one_reading(run, now, used, cpu, memory):
    done = run(workload("api", container(**now)), [stats("api-0", app=used)])
    found = sizes(by_name(done)["api"])
    assert (done.exit_code, found.get("cpu"), found.get("memory")) == (0, cpu, memory)


@pytest.mark.parametrize(("mark", "memory"), [(280, None), (900, "1088Mi/1088Mi"), (9000, None)])
def test_a_spike_at_the_start_is_known_from_the_high_water_mark(run, mark, memory):
    result = by_name(run(workload("api"), [stats("api-0", app=30, marks={"app": mark})]))["api"]
    assert result["containers"][0]["peak"]["memory"] == f"{mark}Mi"
    assert sizes(result).get("memory") == memory


@pytest.mark.parametrize("cache", [590, None], ids=["known", "not-known"])
def test_page_cache_under_a_limit_raises_nothing(run, cache):
    objects = workload("api", container(memory="600Mi/600Mi"))
    result = by_name(run(objects, [stats("api-0", app=599, cache=cache, marks={"app": 600})]))
    assert sizes(result["api"])["memory"] == "600Mi/600Mi"


def test_autoscalers_count_together_however_they_name_the_api_group(run):
    target = {"kind": "Deployment", "name": "api"}
    horizontal = hpa()
    horizontal["spec"]["scaleTargetRef"]["apiVersion"] = "apps/v1"
    vertical = autoscaler("VerticalPodAutoscaler", "autoscaling.k8s.io/v1", targetRef=target)
    result = by_name(run([*workload("api"), horizontal, vertical], [stats("api-0", app=900)]))
    assert "memory" not in sizes(result["api"])


def test_a_container_that_just_restarted_after_an_oom_kill_gets_more(run):
    objects = workload("api", container(memory="512Mi/512Mi"), status=oom_killed())
    result = by_name(run(objects, [stats("api-0", app=3)]))["api"]
    assert sizes(result)["memory"] == "1Gi/1Gi"
    assert "may need more" in result["notes"][0]


@pytest.mark.parametrize(
    "readings",
    [
        pytest.param({"a": [stats("api-0", app=400)], "b": 503}, id="a-pod-was-not-read"),
        pytest.param(
            {n: [stats(f"api-{i}", app=400, hours=1)] for i, n in enumerate("ab")}, id="an-hour"
        ),
        pytest.param(
            {n: [stats(f"api-{i}", app=400, marks=False)] for i, n in enumerate("ab")}, id="no-mark"
        ),
    ],
)
def test_no_limit_is_written_on_too_little_where_there_is_none(run, readings):
    result = by_name(run(workload("api", nodes=["a", "b"]), readings))["api"]
    assert "memory" not in sizes(result)
    assert "will be 512Mi, though so far it needs 800Mi" in result["notes"][0]


def test_a_limit_that_is_in_force_is_raised_on_one_reading(run):
    objects = workload("api", container(memory="400Mi/400Mi"))
    result = by_name(run(objects, [stats("api-0", app=390, hours=0, marks=False)]))["api"]
    assert sizes(result)["memory"] == "512Mi/512Mi"


def test_what_is_unmeasured_gets_only_corrections(run):
    objects = workload("api", container(memory="1Gi/2Gi"), initContainers=[container("migrate")])
    result = by_name(run(objects, []))["api"]
    assert (sizes(result), sizes(result, 1)) == ({"memory": "2Gi/2Gi"}, {})


def test_an_injected_container_is_named_but_not_sized(run):
    objects = workload("api")
    objects[1]["spec"]["containers"] = [container(), container("istio-proxy")]
    result = by_name(run(objects, [stats("api-0", app=100, **{"istio-proxy": 60})]))["api"]
    assert [each["name"] for each in result["containers"]] == ["app"]
    assert '"istio-proxy" is not in the template' in result["notes"][0]


@pytest.mark.parametrize(
    ("disk", "cache", "storage"),
    [(100, 100, None), (1000, 0, "0/1152Mi"), (2, 1200, "0/1408Mi")],
    ids=["far-from-the-limit", "layer", "empty-dir"],
)
def test_storage_is_sized_where_use_nears_the_limit(run, watched, disk, cache, storage):
    objects = workload("api", container(volumeMounts=MOUNTS), **CACHE)
    result = by_name(run(objects, [stats("api-0", {"cache": cache}, app=(10, 1, disk))]))["api"]
    assert sizes(result).get("storage") == storage


@pytest.mark.parametrize(("layer", "cache"), [(1, 3000), (950, 2000)])
def test_storage_limits_hold_the_pod_without_the_webhooks_defaults(run, watched, layer, cache):
    """The sizes are applied before the label, and the written limits' total caps the pod."""
    containers = container(volumeMounts=MOUNTS), container("b"), container("c")
    read = stats("api-0", {"cache": cache}, app=(10, 10, layer), b=10, c=10)
    result = by_name(run(workload("api", *containers, **CACHE), [read]))["api"]
    limits = [each["recommended"]["limits"].get(STORAGE, "0") for each in result["containers"]]
    assert sum(map(Quantity.parse, limits)) >= Quantity.parse(f"{115 * (layer + cache) // 100}Mi")


def test_a_crashing_stateful_set_needs_its_pod_deleted(run):
    objects = workload("db", container(memory="1Gi/1Gi"), kind="StatefulSet", status=oom_killed())
    assert "delete it after you apply" in by_name(run(objects, []))["db"]["notes"][-1]


def test_unmeasured_storage_is_named(run):
    report = json.loads(run(workload("api", **CACHE), [stats("api-0", app=10)]).stdout)
    assert "the storage of 1 workload was not fully measured" in report["notes"][0]


def test_memory_keeps_room_for_files_that_another_container_left_in_memory(run):
    volumes = [{"name": "cache", "emptyDir": {"medium": "Memory"}}]
    objects = workload("api", container(volumeMounts=MOUNTS), volumes=volumes)
    result = by_name(run(objects, [stats("api-0", {"cache": 400}, app=10)]))["api"]
    assert sizes(result)["memory"] == "800Mi/800Mi"


def test_a_default_size_limit_is_raised_above_the_volumes_use(run, watched):
    objects = workload("api", container(volumeMounts=MOUNTS), **CACHE)
    spec = "emptyDir: {sizeLimit: {default: 1Gi}}"
    done = run(objects, [stats("api-0", {"cache": 1200}, app=10)], spec)
    assert by_name(done)["api"]["sizeLimits"] == {"cache": "1408Mi"}


def test_memory_that_containers_share_is_raised_for_the_pod(run):
    shared = {"requests": {"memory": "512Mi"}, "limits": {"memory": "512Mi"}}
    objects = workload("api", container(), container("side"), resources=shared)
    result = by_name(run(objects, [stats("api-0", app=250, side=250)]))["api"]
    assert "memory" not in sizes(result)
    assert result["podResources"]["recommended"]["limits"] == {"memory": "656Mi"}


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        pytest.param({}, "10m/", id="default-target"),
        pytest.param({"metrics": [utilisation("cpu")]}, "10m/", id="utilisation"),
        pytest.param({"targetCPUUtilizationPercentage": 50}, "10m/", id="v1"),
        pytest.param(
            {"metrics": [{"resource": {"name": "cpu", "target": {"averageValue": "1"}}}]},
            "50m/",
            id="value",
        ),
        pytest.param({"metrics": [in_container("app")]}, "10m/", id="this-container"),
        pytest.param({"metrics": [in_container("proxy")]}, "50m/", id="another-container"),
        pytest.param({"metrics": [KEDA_TRIGGER]}, "50m/", id="keda"),
        pytest.param({"metrics": [KEDA_TRIGGER, utilisation("cpu")]}, "10m/", id="keda-with-cpu"),
    ],
)
def test_a_request_that_an_hpa_depends_on_is_left_alone(run, spec, cpu):
    objects = [*workload("api", container(cpu="10m/")), hpa(**spec)]
    result = by_name(run(objects, [stats("api-0", app=300)]))["api"]
    assert sizes(result) == {"cpu": cpu, "memory": "608Mi/608Mi"}
    assert ('HorizontalPodAutoscaler "auto"' in str(result["notes"])) == (cpu == "10m/")


def test_a_memory_target_blocks_a_limit_only_if_the_request_must_follow(run):
    objects = [
        *workload("api", container(memory="400Mi/400Mi")),
        hpa(metrics=[utilisation("memory")]),
    ]
    done = run(objects, [stats("api-0", app=390)])
    assert (done.exit_code, sizes(by_name(done)["api"])["memory"]) == (1, "400Mi/400Mi")
    done = run(objects, [stats("api-0", app=390)], "extends: none")
    assert (done.exit_code, sizes(by_name(done)["api"])["memory"]) == (0, "400Mi/512Mi")


def test_nothing_is_recommended_if_the_hpas_cannot_be_listed(run):
    paths = {"/apis/autoscaling/v2/horizontalpodautoscalers": 403}
    assert "permission refused" in error_line(run(workload("api"), [], paths=paths))


@pytest.mark.parametrize("mode", ["Recreate", "Off"])
def test_a_workload_that_a_vpa_manages_is_left_alone(run, mode):
    spec = {
        "targetRef": {"kind": "Deployment", "name": "api"},
        "updatePolicy": {"updateMode": mode},
    }
    vpa = autoscaler("VerticalPodAutoscaler", "autoscaling.k8s.io/v1", **spec)
    result = by_name(run([*workload("api"), vpa], [stats("api-0", app=300)]))["api"]
    assert (
        bool(sizes(result)) == (mode == "Off") != ("VerticalPodAutoscaler" in str(result["notes"]))
    )


def test_no_cpu_limit_is_added_even_where_one_is_required(run):
    result = by_name(run(workload("api"), [stats("api-0", app=300)], "extends: guaranteed"))["api"]
    assert sizes(result) == {"memory": "608Mi/608Mi"}
    assert "the policy needs a cpu limit, and the webhook will set 100m" in result["notes"][0]


@pytest.mark.parametrize(
    ("spec", "ranges", "memory"),
    [
        ("containers: {memory: {limit: {min: 1Gi, default: 1Gi}}}", [], None),
        ("containers: {memory: {limit: {max: 604Mi}}}", [], "604Mi/604Mi"),
        (None, ["{default: {memory: 2Gi}}"], None),
        (None, ["{max: {memory: 604Mi}, default: {memory: 64Mi}}"], "604Mi/604Mi"),
        ("extends: none", [], "608Mi/"),
    ],
)
def test_sizes_keep_to_the_policy_and_to_limit_ranges(run, spec, ranges, memory):
    objects = workload("api") + [within("shop", limit_range(each)) for each in ranges]
    done = run(objects, [stats("api-0", app=300)], spec)
    assert (done.exit_code, sizes(by_name(done)["api"]).get("memory")) == (0, memory)


@pytest.mark.parametrize(
    ("used", "spec", "cause"),
    [
        (600, "containers: {memory: {limit: {max: 1Gi}}}", "above the maximum of 1Gi"),
        (20 * 1024, None, "more than any node has"),
    ],
)
def test_it_says_why_nothing_can_pass(run, used, spec, cause):
    done = run(workload("api"), [stats("api-0", app=used)], spec)
    result = by_name(done)["api"]
    assert (done.exit_code, sizes(result)) == (1, {})
    assert cause in result["problems"][0]


def test_totals_and_quotas_count_every_replica(run):
    objects = workload("api", container(memory="128Mi/"), nodes=["node-a"] * 4)
    team = quota("requests.memory: 2Gi")
    readings = [stats(f"api-{n}", app=300) for n in range(4)]
    report = json.loads(run([*objects, within("shop", team)], readings).stdout)
    assert report["totals"]["memory"] == {
        "allocatable": "32Gi", "now": "512Mi", "withDefaults": "512Mi", "recommended": "2432Mi",
        "reclaimable": "0",
    }  # fmt: skip
    assert f"raise the quota to {5 * 608}Mi" in report["notes"][0]


@pytest.mark.parametrize(
    ("used", "hard", "exit_code", "note"),
    [
        pytest.param(300, "requests.memory: 2Gi", 1, "raise the quota", id="sizes-pass-a-quota"),
        pytest.param(5000, "pods: 9", 1, "add nodes", id="sizes-pass-the-nodes"),
        pytest.param(300, f"limits.{STORAGE}: 2Gi", 0, "raise the quota", id="only-defaults-do"),
    ],
)
def test_sizes_that_there_is_no_room_for_fail(run, tmp_path, used, hard, exit_code, note):
    """So that `recommend --fix && kubectl apply` deletes no pod that cannot be replaced."""
    objects = workload("api", container(memory="128Mi/"), nodes=["node-a"] * 4)
    objects.append(within("shop", quota(hard)))
    readings = [stats(f"api-{n}", app=used) for n in range(4)]
    for flags in ([], ["--fix", written(tmp_path, objects[0], "api.json")]):
        done = run(objects, readings, None, *flags)
        assert done.exit_code == exit_code
        assert note in json.loads(done.stdout)["notes"][0]


def test_the_text_shows_now_peak_and_recommended(tmp_path):
    done = recommend(
        tmp_path, workload("api", container(memory="128Mi/")), [stats("api-0", app=300)]
    )
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[:4] == [
        "NOW PEAK RECOMMENDED BASIS",
        "Deployment shop/api, 1 pod",
        "app memory 128Mi/- 300Mi 608Mi/608Mi one reading, the high-water mark of 2 days",
        "cpu -/- 50m as is",
    ]
    assert "memory 128Mi 0% 128Mi 0% 608Mi 1% 32Gi" in lines


def test_a_raise_on_one_reading_keeps_a_pod_guaranteed(run):
    objects = workload("api", container(cpu="1/1", memory="400Mi/400Mi"))
    done = run(objects, [stats("api-0", app=390, hours=1)], "extends: none")
    assert sizes(by_name(done)["api"]) == {"cpu": "1/1", "memory": "512Mi/512Mi"}


def test_a_raise_needs_no_reason_for_not_lowering(run):
    result = by_name(run(workload("api"), [stats("api-0", app=(760, 400, 1))], None, "--lower"))
    assert (sizes(result["api"])["memory"], result["api"]["notes"]) == ("1536Mi/1536Mi", [])


def test_a_history_that_could_exhaust_prometheus_is_refused(run):
    done = run(workload("api"), [], None, "--prometheus=http://127.0.0.1:1", "--history=52w")
    assert (done.exit_code, "at most 100d" in done.stderr) == (2, True)
