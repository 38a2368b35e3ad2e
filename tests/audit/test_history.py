"""The audit's risks, with history from a real Prometheus."""

import pytest

from tests.audit.test_risks import risks, waiting
from tests.capacity.clusters import error_line, on_saved, report, written
from tests.support.objects import STORAGE, container, policy_document
from tests.usage.measured import workload
from tests.usage.recorded import DAY, HOUR, MI, Recording, prometheus

NO_MEMORY = container(storage="/1Gi")
TOO_LOW = [("limit-below-use", "app", "memory")]
UNMEASURED = [("unmeasured", "app", "memory")]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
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
    old = {"namespace": "shop", "pod": "killed-old", "container": "app"}
    reason = "kube_pod_container_status_last_terminated_reason"
    r.series(reason, 1, 5 * DAY, 4 * DAY, reason="OOMKilled", **old)
    limits = "kube_pod_container_resource_limits"
    r.series(limits, 512 * MI, 5 * DAY, 4 * DAY, resource="memory", **old)
    for name, memory in (("large-job", 300), ("small-job", 100)):
        r.container(f"{name}-1-x", memory, DAY, DAY - HOUR)
        r.owner(f"Pod/{name}-1-x", f"Job/{name}-1", DAY, DAY - HOUR)
        r.owner(f"Job/{name}-1", f"CronJob/{name}", DAY, DAY - HOUR)
    with prometheus(r.save(tmp_path_factory.mktemp("recording"))) as url:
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
    assert "404: check the URL and its path prefix" in error_line(done)
