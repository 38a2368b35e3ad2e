"""When a history is no reason to lower a size, and what it may raise, on real servers."""

import json
from math import nan

import pytest

from tests.capacity.clusters import installation, on_saved, written
from tests.support.objects import container
from tests.usage.measured import by_name, oom_killed, recommend, sizes, stats, workload
from tests.usage.recorded import DAY, HOUR, MI, MINUTE, SERVERS, Recording

WEEK = 7 * DAY
LARGE, SMALL = container(cpu="2/", memory="4Gi/4Gi"), container(memory="1Gi/1Gi")
HELPER = container(name="helper", memory="4Gi/4Gi")
RESTARTS = "kube_pod_container_status_restarts_total"
PAST = 5 * DAY, 4 * DAY
STEADY = ("steady", "heap-as-share", "windows", "restarting", "unmatched", "init", "sidecar")
JOBS = ("nightly", "killed-job", "suspended", "blip", "failed-job", "failed-unscraped")
EXIT_CODES = {"exit-137": 137, "exit-1": 1}
ENDED = "kube_pod_container_status_terminated_reason"
SPIKES = ("spike", "past-spike")
MARK = "container_memory_max_usage_bytes"
UNDER_A_LIMIT = ("page-cache", "no-rss", "full", "resized", "killed-again", "in-status", "was-free")
RELABELLED = {
    "azure": lambda _, labels: {name: value.lower() for name, value in labels.items()},
    "exported": lambda metric, labels: exported(metric, labels, "namespace", "pod", "container"),
    "exported-namespace": lambda metric, labels: exported(metric, labels, "namespace"),
}
SHARE = {"env": [{"name": "JAVA_TOOL_OPTIONS", "value": "-XX:MaxRAMPercentage=50"}]}
REDIS = {"image": "redis:7", "args": ["--maxmemory", "6gb", "--maxmemory-policy", "allkeys-lru"]}
CLUSTER = [
    *workload("heap-as-share", container(memory="2Gi/2Gi") | SHARE),
    *workload("cache", container(memory="7Gi/7Gi") | REDIS),
    *workload("windows", LARGE, os={"name": "windows"}),
    *workload("init", LARGE, initContainers=[HELPER]),
    *workload("sidecar", LARGE, initContainers=[HELPER | {"restartPolicy": "Always"}]),
    *workload("in-status", SMALL, status=oom_killed()),
    *(each for name in UNDER_A_LIMIT if name != "in-status" for each in workload(name, SMALL)),
    *(each for name in (*SPIKES, "sawtooth", "each-once") for each in workload(name, LARGE)),
    *(each for name in EXIT_CODES for each in workload(name, LARGE)),
    *(each for name in JOBS for each in workload(name, LARGE, kind="CronJob", nodes=())),
    *(
        each
        for name in ("steady", "restarting", "unmatched", "cgroups", "leak", "nan", "zero", "ended")
        for each in workload(name, LARGE)
    ),
]


def exported(metric, labels, *of_target):
    if not metric.startswith("kube_"):
        return labels
    renamed = {f"exported_{n}" if n in of_target else n: value for n, value in labels.items()}
    return renamed | dict.fromkeys(of_target, "monitoring")


def record_doubts(r):
    for name in STEADY:
        r.container(f"{name}-0", 1050, 4 * DAY)
    r.of_container(RESTARTS, "steady-0", 1, 4 * DAY)
    r.of_container(RESTARTS, "restarting-0", lambda age: 4 - age // DAY, 4 * DAY)
    for day in range(4):
        r.container("cgroups-0", 100, (day + 1) * DAY, day * DAY, id=day)
    r.container("unmatched-abc-x", 3000, *PAST)
    r.container("cache-0", lambda age: 900 - 100 * age // DAY, WEEK)
    r.container("leak-0", lambda age: 900 - 100 * age // DAY, 4 * DAY)
    r.container("leak-old", 1000, *PAST)
    r.owner("Pod/leak-old", "Deployment/leak", *PAST)
    r.container("nan-0", nan, 4 * DAY, spike=(10 * MINUTE, 100))
    r.container("zero-0", 0, 4 * DAY, spike=(10 * MINUTE, 100))
    r.container("ended-0", 100, WEEK, 3 * DAY + HOUR)
    for name, state in (("init", ""), ("sidecar", "_last")):
        r.container(f"{name}-0", 100, 4 * DAY, container="helper")
        r.owner(f"Pod/{name}-old", f"Deployment/{name}", *PAST)
        state = f"init_container_status{state}"
        r.killed(f"{name}-old", 512, *PAST, state=state, container="helper")


def record_hidden(r):
    for name in (*SPIKES, "each-once"):
        r.container(f"{name}-0", 25, 4 * DAY)
    for name in ("past-spike", "each-once", "sawtooth"):
        r.container(f"{name}-old", 950 if name == "sawtooth" else 25, 5 * DAY, 60 * HOUR)
        r.owner(f"Pod/{name}-old", f"Deployment/{name}", *PAST)
    r.container("staged-x", 25, 4 * DAY)
    r.owner("Pod/staged-x", "Deployment/staged", HOUR)
    r.of_container(MARK, "spike-0", 280 * MI, HOUR)
    r.of_container(MARK, "past-spike-old", 280 * MI, *PAST)
    r.container("sawtooth-0", lambda age: 900 - 300 * age // DAY, 60 * HOUR)
    for pod in ("each-once-0", "each-once-old"):
        r.of_container(RESTARTS, pod, 1, 4 * DAY, 3 * DAY)
    r.of_container("container_memory_working_set_bytes", "no-cpu-0", 100 * MI, 4 * DAY)


def record_jobs(r):
    r.interval = 30
    for name in JOBS:
        for day in range(4, 9) if name == "suspended" else range(5):
            pod, times = f"{name}-{day}-x", (day * DAY + HOUR, day * DAY + HOUR - 2 * MINUTE)
            r.container(pod, 300, times[0], times[name != "blip"], cores=1)
            r.owner(f"Pod/{pod}", f"Job/{name}-{day}", *times)
            r.owner(f"Job/{name}-{day}", f"CronJob/{name}", *times)
    r.killed("killed-job-2-x", 512, 2 * DAY + HOUR, 2 * DAY, state="container_status")
    times = 2 * DAY + HOUR - 2 * MINUTE, 2 * DAY
    r.of_container(ENDED, "nightly-2-x", 1, *times, reason="Completed")
    r.of_container(ENDED, "nightly-2-x", 0, *times, reason="Error")
    r.of_container(ENDED, "failed-job-2-x", 1, *times, reason="Error")
    r.of_container(ENDED, "failed-unscraped-2-y", 1, *times, reason="Error")
    r.owner("Pod/failed-unscraped-2-y", "Job/failed-unscraped-2", *times)
    r.interval = 2 * MINUTE


def record_exit_codes(r):
    """A past pod was restarted once. Then it was stopped, which ends with an error too."""
    for name, code in EXIT_CODES.items():
        r.container(f"{name}-0", 100, 4 * DAY)
        r.container(f"{name}-old", 100, *PAST)
        r.owner(f"Pod/{name}-old", f"Deployment/{name}", *PAST)
        r.of_container(RESTARTS, f"{name}-old", 1, *PAST)
        metric = "kube_pod_container_status_last_terminated_exitcode"
        r.of_container(metric, f"{name}-old", code, *PAST)
        r.of_container(ENDED, f"{name}-old", 1, 4 * DAY, 4 * DAY, reason="Error")


def record_limits(r):
    for name in UNDER_A_LIMIT:
        r.container(f"{name}-0", 1020 if name in UNDER_A_LIMIT[:3] else 100, 4 * DAY)
        r.limit(f"{name}-0", 1024, 4 * DAY)
    r.of_container("container_memory_rss", "page-cache-0", 200 * MI, 4 * DAY)
    r.of_container("container_memory_rss", "full-0", 1000 * MI, 4 * DAY)
    r.killed("in-status-0", None, DAY)
    r.container("was-free-old", 1020, *PAST)
    r.owner("Pod/was-free-old", "Deployment/was-free", *PAST)
    for name in ("resized", "killed-again"):
        r.owner(f"Pod/{name}-old", f"Deployment/{name}", *PAST)
        r.killed(f"{name}-old", None, 5 * DAY - HOUR, 4 * DAY)
        r.limit(f"{name}-old", 512, 5 * DAY, 5 * DAY - HOUR)
        r.limit(f"{name}-old", 1024, 5 * DAY - HOUR - 2 * MINUTE, 4 * DAY)
    r.of_container(RESTARTS, "killed-again-old", lambda age: 1 + (age < 4.5 * DAY), *PAST)


@pytest.fixture(scope="module", params=SERVERS)
def url(request, tmp_path_factory):
    r = Recording()
    for record in (record_doubts, record_hidden, record_jobs, record_exit_codes, record_limits):
        record(r)
    for name, change in RELABELLED.items():
        # With an hour to spare, since a server's steps are aligned to the clock.
        r.container("api-0", 100, 4 * DAY + HOUR, namespace=name)
        r.container("api-old", 900, *PAST, namespace=name)
        r.owner("Pod/api-old", "ReplicaSet/api-abc", *PAST, namespace=name)
        r.owner("ReplicaSet/api-abc", "Deployment/api", *PAST, namespace=name)
        r.killed("api-old", None, *PAST, namespace=name)
        r.limit("api-old", 1024, *PAST, namespace=name)
        r.relabel(name, change)
    with r.served_by(request.param, tmp_path_factory.mktemp("recording")) as url:
        yield url


def lowered(url, objects):
    return by_name(on_saved(objects, "recommend", "--format=json", "--lower", "--prometheus", url))


@pytest.fixture(scope="module")
def results(url):
    return lowered(url, CLUSTER)


@pytest.mark.parametrize(
    ("name", "index", "why"),
    [
        ("heap-as-share", 0, "heap"),
        ("windows", 0, "Windows limits committed memory"),
        ("cache", 0, "its use is still rising"),
        ("leak", 0, "its use is still rising"),
        ("sawtooth", 0, "its use is still rising"),
        ("each-once", 0, "it keeps restarting"),
        ("blip", 0, "its runs are too short for Prometheus to sample"),
        ("restarting", 0, "it keeps restarting"),
        ("cgroups", 0, "it keeps restarting"),
        ("killed-job", 0, "it was OOMKilled"),
        ("failed-job", 0, "a run failed, and Prometheus does not say why"),
        ("failed-unscraped", 0, "a run failed, and Prometheus does not say why"),
        ("exit-137", 0, "it was killed with exit code 137 and no reason"),
        ("init", 1, "it was OOMKilled"),
        ("sidecar", 1, "it was OOMKilled"),
        ("zero", 0, "samples are zero or NaN"),
        # VictoriaMetrics stores no NaN, so there it is a gap.
        ("nan", 0, "that takes three days of history"),
        ("ended", 0, "its history ended 3 days ago"),
        ("suspended", 0, "its history ended 4 days ago"),
        ("unmatched", 0, 'the owner of past pod "unmatched-abc-x" was not recorded'),
    ],
)
def test_lowering_is_refused_with_the_reason(results, name, index, why):
    found = next(c for c in results[name]["containers"] if c["name"] == ("app", "helper")[index])
    assert found["recommended"]["limits"]["memory"] == found["current"]["limits"]["memory"]
    refusal = f'"{found["name"]}": its memory is not lowered'
    assert any(refusal in note and why in note for note in results[name]["notes"])


def test_a_sound_history_lowers(results):
    assert sizes(results["steady"]) == {"cpu": "100m/", "memory": "1216Mi/1216Mi"}


def test_a_services_own_error_and_its_shutdown_are_no_kill(results):
    assert sizes(results["exit-1"])["memory"] == "128Mi/128Mi"


@pytest.mark.parametrize("name", SPIKES)
def test_a_spike_between_scrapes_is_known_from_the_recorded_mark(results, name):
    assert sizes(results[name])["memory"] == "336Mi/336Mi"


def test_a_history_of_memory_does_not_lower_cpu(url, tmp_path):
    objects, idle = workload("no-cpu", LARGE), [stats("no-cpu-0", app=(100, 5, 1))]
    done = recommend(tmp_path, objects, idle, "--format=json", "--lower", "--prometheus", url)
    assert sizes(by_name(done)["no-cpu"]) == {"cpu": "2/", "memory": "128Mi/128Mi"}


def test_the_history_of_another_cluster_lowers_nothing(url, tmp_path):
    objects, idle = workload("staged", LARGE), [stats("elsewhere", app=25)]
    objects[1]["metadata"]["name"] = "elsewhere"
    done = recommend(tmp_path, objects, idle, "--format=json", "--lower", "--prometheus", url)
    assert sizes(by_name(done)["staged"]) == {"cpu": "2/", "memory": "4Gi/4Gi"}


def test_a_heap_flag_that_only_the_file_has_counts(url, tmp_path):
    file = written(tmp_path, workload("steady", LARGE | SHARE)[0])
    on_saved(workload("steady", LARGE), "recommend", "--lower", "--fix", file, "--prometheus", url)
    assert '"100m"' in file.read_text() and file.read_text().count("4Gi") == 2


def test_short_runs_count_for_the_days_that_they_span_and_with_all_their_cpu(results):
    assert results["nightly"]["containers"][0]["basis"] == "4 days of history"
    assert sizes(results["nightly"]) == {"cpu": "1/", "memory": "352Mi/352Mi"}


@pytest.mark.parametrize(
    ("name", "limit", "killed"),
    [
        ("page-cache", "1Gi", ""),
        ("no-rss", "1Gi", ""),
        ("full", "1344Mi", ""),
        ("was-free", "1216Mi", ""),
        ("resized", "1Gi", "512Mi"),
        ("killed-again", "2Gi", "1Gi"),
        ("in-status", "2Gi", "1Gi"),
    ],
)
def test_under_a_limit_only_a_kill_or_unreclaimable_use_raises_it(results, name, limit, killed):
    (app,) = results[name]["containers"]
    assert app["recommended"]["limits"]["memory"] == limit
    assert app["basis"].partition("killed at ")[2] == killed


def test_a_kill_that_the_status_shows_too_counts_once(url, monkeypatch):
    kills = []
    monkeypatch.setattr("webhook.usage.history.Kill", lambda *each, **_: kills.append(each))
    lowered(url, workload("in-status", SMALL, status=oom_killed()))
    assert not kills


@pytest.mark.parametrize("given", ["512Mi", "1Gi"])
def test_a_learned_size_is_not_lowered_without_its_store(url, given):
    deployment, pod = workload("spike")
    pod["spec"]["containers"] = [container(memory=f"{given}/{given}")]
    patched = f"app: requests.memory={given}, limits.memory={given}"
    pod["metadata"]["annotations"] = {"plimsoll.dev/patched": patched}
    result = lowered(url, [deployment, pod])["spike"]
    assert sizes(result) == {}
    assert any("what was learned" in note for note in result["notes"])


def test_no_supplied_limit_is_lowered_if_the_store_is_refused(url, tmp_path):
    objects = [*installation(), *workload("spike")]
    paths = {
        f"/api/v1/namespaces/guard/configmaps/{o['metadata']['name']}": (200, o) for o in objects
    }
    paths["/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/plimsoll"] = (
        200,
        objects[0],
    )
    paths["/api/v1/namespaces/guard/configmaps"] = 403
    arguments = "--format=json", "--lower", "--prometheus", url
    result = by_name(recommend(tmp_path, objects, [], *arguments, paths=paths))["spike"]
    assert sizes(result) == {}
    assert any("what was learned" in note for note in result["notes"])


@pytest.mark.parametrize("namespace", RELABELLED)
def test_labels_as_other_services_write_them(url, namespace):
    objects = json.loads(json.dumps(workload("api", SMALL)).replace("shop", namespace))
    (app,) = lowered(url, objects)["api"]["containers"]
    assert (app["peak"], app["basis"]) == ({"memory": "900Mi"}, "5 days of history, killed at 1Gi")
