"""The audit's risks, with history from a real Prometheus or VictoriaMetrics."""

import re

import pytest

from tests.audit.test_risks import installation, node, risks, waiting
from tests.capacity.clusters import error_line, namespace, on_saved, report, written
from tests.support.objects import STORAGE, container, policy_document
from tests.usage.measured import workload
from tests.usage.recorded import DAY, HOUR, SERVERS, Recording

NO_MEMORY = container(storage="/1Gi")
TOO_LOW = [("limit-below-use", "app", "memory")]
UNMEASURED = [("unmeasured", "app", "memory")]
PAST = {
    "ownerless": (5120, None, "<none>/<none>", "unknown"),
    "owner-is-gone": (5120, None, "Workflow/build", "unknown"),
    "owner-not-recorded": (5120, None, None, "unknown"),
    "own-limits": (5120, 6144, "<none>/<none>", "empty"),
    "small": (445, None, "<none>/<none>", "empty"),
    "static": (5120, None, "Node/node-a", "empty"),
}
"""By namespace: its past pods' Mi, their limit and their owner, and its state."""


@pytest.fixture(scope="module", params=SERVERS)
def url(request, tmp_path_factory):
    r = Recording()
    r.container("fits-0", 445, 4 * DAY)
    r.container("spiked-0", 100, 4 * DAY, spike=(2 * DAY, 446))
    r.container("young-0", 300, DAY)
    r.container("stale-0", 100, 5 * DAY, DAY)
    for name, memory in (("rolled", 900), ("killed", 100)):
        r.container(f"{name}-0", 100, 4 * DAY)
        r.container(f"{name}-old", memory, 5 * DAY, 4 * DAY)
        r.owner(f"Pod/{name}-old", f"ReplicaSet/{name}-abc", 5 * DAY, 4 * DAY)
        r.owner(f"ReplicaSet/{name}-abc", f"Deployment/{name}", 5 * DAY, 4 * DAY)
    r.killed("killed-old", 512, 5 * DAY, 4 * DAY)
    for name, memory in (("large-job", 300), ("small-job", 100)):
        r.container(f"{name}-1-x", memory, DAY, DAY - HOUR)
        r.owner(f"Pod/{name}-1-x", f"Job/{name}-1", DAY, DAY - HOUR)
        r.owner(f"Job/{name}-1", f"CronJob/{name}", DAY, DAY - HOUR)
    for name, (memory, limit, owner, _) in PAST.items():
        for number in range(40):
            pod, times = f"job-{number}", ((number + 2) * HOUR, (number + 2) * HOUR - 600)
            r.container(pod, memory, *times, namespace=name)
            if owner:
                r.owner(f"Pod/{pod}", owner, *times, namespace=name)
            if limit:
                r.limit(pod, limit, *times, namespace=name)
    with r.served_by(request.param, tmp_path_factory.mktemp("recording")) as url:
        yield url


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        pytest.param("fits", [], id="peak-plus-15-percent-fits"),
        pytest.param("spiked", TOO_LOW, id="one-Mi-more-for-one-scrape"),
        pytest.param("young", TOO_LOW, id="a-short-history-is-doubled"),
        pytest.param("rolled", TOO_LOW, id="peak-of-a-pod-that-is-gone"),
        pytest.param("killed", TOO_LOW, id="kill-of-a-pod-that-is-gone"),
        pytest.param("stale", UNMEASURED, id="no-longer-scraped"),
        pytest.param("absent", UNMEASURED, id="never-scraped"),
        pytest.param("large-job", TOO_LOW, id="cron-job-that-needs-more"),
        pytest.param("small-job", UNMEASURED, id="cron-job-that-ran-once"),
    ],
)
def test_risks_follow_from_what_was_recorded(url, name, expected):
    options = {"kind": "CronJob", "nodes": ()} if name.endswith("job") else {}
    objects = waiting(*workload(name, NO_MEMORY, **options))
    assert risks(objects, "--prometheus", url).get(name, []) == expected
    assert on_saved(objects, "audit", "--prometheus", url).exit_code == int(expected == TOO_LOW)


def test_past_pods_of_no_workload_count_for_their_namespace(url):
    objects = [node(), *map(namespace, PAST), *installation(None, list(PAST)), namespace("shop")]
    objects += workload("fits")
    found = report(objects, "audit", "--prometheus", url)
    states = {each["name"]: each["state"] for each in found["namespaces"] if each["name"] in PAST}
    assert states == {name: state for name, (*_, state) in PAST.items()}
    done = on_saved(objects, "audit", "--prometheus", url, "-n", "ownerless")
    text = " ".join(done.stdout.replace("#", "").split())
    assert "Check that whatever made 40 past pods of no present workload writes a memory" in text
    assert "used 5Gi, and such pods would only ever get the default of 512Mi" in text


def test_history_says_nothing_of_storage(url):
    found = risks(waiting(*workload("fits")), "--prometheus", url)
    assert found == {"fits": [("unmeasured", "app", STORAGE)]}


def test_a_lower_default_is_newly_a_risk(url, tmp_path):
    lower = written(tmp_path, policy_document("containers: {memory: {limit: {default: 256Mi}}}"))
    objects = waiting(*workload("fits", NO_MEMORY), *workload("rolled", NO_MEMORY))
    found = report(objects, "audit", "--prometheus", url, "--policy", lower)["workloads"]
    is_new = {each["name"]: each["risks"][0]["new"] for each in found}
    assert is_new == {"fits": True, "rolled": False}


def test_a_prometheus_that_fails_stops_the_audit(url):
    done = on_saved(waiting(*workload("fits")), "audit", "--prometheus", f"{url}/wrong")
    assert re.search(
        "404: check the URL and its path prefix|400: .*unsupported path", error_line(done)
    )
