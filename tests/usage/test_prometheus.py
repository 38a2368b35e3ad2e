"""History from a real Prometheus, through `plimsoll recommend`."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.capacity.clusters import error_line, on_saved
from tests.support.objects import container
from tests.usage.measured import by_name, serving, sizes, workload
from tests.usage.recorded import DAY, HOUR, MI, Recording, prometheus, queries_served
from webhook.kube.quantity import Quantity
from webhook.replica import x509

WEEK = 7 * DAY
LARGE = container(cpu="2/", memory="4Gi/4Gi")
PEAKS = {
    "api": 702, "rolled": 900, "doubled": 300, "restarted": 600, "new": 100, "gapped": 100,
    "reused": 800, "killed": 400, "nightly": 500, "starting": 100, "survivor": 400,
}  # fmt: skip
CLUSTER = [
    *(each for name in PEAKS if name != "nightly" for each in workload(name, LARGE)),
    *workload("nightly", LARGE, kind="CronJob", nodes=()),
    *workload("unknown", LARGE),
]
REASON = "kube_pod_container_status_last_terminated_reason"
LIMITS = "kube_pod_container_resource_limits"
SECRET = "s3cr3t-t0ken"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    r = Recording()
    r.container("api-0", 300, WEEK, cores=0.25, spike=(2 * DAY + 120, 702))
    r.container("api-0", 5000, WEEK, cores=3, container="")
    r.container("api-0", 5000, WEEK, cores=3, container="POD")
    r.owner("Pod/api-0", "Deployment/api", WEEK)

    r.container("survivor-0", 100, 4 * DAY)
    r.container("survivor-old", 400, 5 * DAY, 4 * DAY)
    r.owner("Pod/survivor-old", "Deployment/survivor", 5 * DAY, 4 * DAY)
    old = {"namespace": "shop", "pod": "survivor-old", "container": "app"}
    r.series(REASON, 1, 5 * DAY, 4 * DAY, reason="OOMKilled", **old)
    r.series(LIMITS, 512 * MI, 5 * DAY, 4 * DAY, resource="memory", **old)

    r.container("rolled-old", 900, WEEK, 2 * DAY)
    r.owner("Pod/rolled-old", "ReplicaSet/unrelated-name", WEEK, 2 * DAY)
    r.owner("ReplicaSet/unrelated-name", "Deployment/rolled", WEEK, 2 * DAY)
    r.container("rolled-0", 100, 2 * DAY)
    r.container("rolled-canary", 9000, DAY)
    r.owner("Pod/rolled-canary", "ReplicaSet/rolled-canary", DAY)
    r.owner("ReplicaSet/rolled-canary", "<none>/<none>", DAY)

    for job in ("kubelet", "cadvisor"):
        r.container("doubled-0", 300, 4 * DAY, cores=0.2, job=job)
    r.container("restarted-0", 600, 4 * DAY, DAY, cores=0.2, id="first")
    r.container("restarted-0", 500, DAY + 240, cores=0.2, id="second")
    r.container("new-0", 100, DAY)
    r.container("gapped-0", 100, WEEK, 6 * DAY, id="first")
    r.container("gapped-0", 100, DAY, id="second")

    r.container("reused-0", 800, WEEK, HOUR, id="first")
    r.owner("Pod/reused-0", "StatefulSet/other", WEEK, HOUR)
    r.container("reused-0", 100, HOUR, id="second")
    r.owner("Pod/reused-0", "Deployment/reused", HOUR)

    r.container("killed-0", 100, 4 * DAY)
    r.container("killed-old", 400, 5 * DAY, 4 * DAY)
    r.owner("Pod/killed-old", "ReplicaSet/killed-abc", 5 * DAY, 4 * DAY)
    r.owner("ReplicaSet/killed-abc", "Deployment/killed", 5 * DAY, 4 * DAY)
    old = {"namespace": "shop", "pod": "killed-old", "container": "app"}
    r.series(REASON, 1, 5 * DAY, 4 * DAY, reason="OOMKilled", **old)
    r.series(LIMITS, 4096 * MI, 5 * DAY, 4 * DAY, resource="memory", **old)

    r.container("nightly-1-x", 500, DAY, DAY - HOUR)
    r.owner("Pod/nightly-1-x", "Job/run", DAY, DAY - HOUR)
    r.owner("Job/run", "CronJob/nightly", DAY, DAY - HOUR)

    r.container("nightly-restore-x", 3000, DAY, DAY - HOUR)
    r.owner("Pod/nightly-restore-x", "Job/nightly-restore", DAY, DAY - HOUR)

    r.container("starting-0", 100, 4 * DAY)
    r.container("starting-old", 100, 5 * DAY, 5 * DAY - HOUR, cores=3)
    r.owner("Pod/starting-old", "Deployment/starting", 5 * DAY, 5 * DAY - HOUR)

    for cluster, memory in (("prod", 200), ("staging", 3000)):
        r.container("api-0", memory, DAY, namespace="fleet", cluster=cluster)
    return r.save(tmp_path_factory.mktemp("recording"))


@pytest.fixture(scope="module")
def url(saved, tmp_path_factory):
    with prometheus(shutil.copytree(saved, tmp_path_factory.mktemp("served") / "copy")) as url:
        yield url


def recommend(url, *arguments, objects=CLUSTER):
    return on_saved(
        objects, "recommend", "--format=json", "--lower", "--prometheus", url, *arguments
    )


@pytest.fixture(scope="module")
def results(url):
    return by_name(recommend(url))


def test_no_recommended_limit_is_below_a_recorded_peak(results):
    for name, peak in PEAKS.items():
        (app,) = results[name]["containers"]
        assert app["peak"] == {"memory": f"{peak}Mi"}, name
        assert Quantity.parse(app["recommended"]["limits"]["memory"]) >= peak * MI * 1150, name


@pytest.mark.parametrize(
    ("name", "basis", "cpu", "memory"),
    [
        pytest.param("api", "7 days of history", "250m", "816Mi", id="one-scrape-peak"),
        pytest.param("rolled", "7 days of history", "100m", "1088Mi", id="pod-that-is-gone"),
        pytest.param("doubled", "4 days of history", "200m", "352Mi", id="duplicate-scrapes"),
        pytest.param("restarted", "4 days of history", "200m", "704Mi", id="restart"),
        pytest.param("starting", "4 days of history", "100m", "128Mi", id="brief-busy-pod"),
        pytest.param("new", "24 hours of history", "2", "4Gi", id="short-history"),
        pytest.param("gapped", "2 days of history", "2", "4Gi", id="gap-is-not-history"),
        pytest.param("reused", "one reading", "2", "4Gi", id="reused-name"),
        pytest.param("killed", "5 days of history, killed at 4Gi", "2", "8Gi", id="past-kill"),
        pytest.param(
            "survivor",
            "5 days of history, killed at 512Mi",
            "2",
            "4Gi",
            id="never-lowered-after-a-kill",
        ),
        pytest.param("unknown", "no reading", "2", "4Gi", id="not-recorded"),
    ],
)
def test_sizes_follow_from_what_was_recorded(results, name, basis, cpu, memory):
    assert results[name]["containers"][0]["basis"] == basis
    assert sizes(results[name]) == {"cpu": f"{cpu}/", "memory": f"{memory}/{memory}"}


def test_a_job_is_not_credited_to_the_cron_job_that_its_name_resembles(url):
    report = json.loads(recommend(url).stdout)
    (nightly,) = (each for each in report["workloads"] if each["name"] == "nightly")
    assert nightly["containers"][0]["peak"] == {"memory": "500Mi"}
    assert "the peaks of 1 past pod whose owner was not recorded" in str(report["notes"])


def test_history_can_be_shortened(url):
    (app,) = by_name(recommend(url, "--history=36h"))["api"]["containers"]
    assert (app["peak"], app["basis"]) == ({"memory": "300Mi"}, "36 hours of history")


def test_a_few_queries_serve_all_workloads(url):
    before = queries_served(url)
    recommend(url)
    assert 0 < queries_served(url) - before <= 12


@pytest.mark.parametrize("max_samples", [12_000, 3_000], ids=["by-pod", "by-time"])
def test_a_query_with_too_many_samples_is_split(saved, results, max_samples):
    with prometheus(saved, f"--query.max-samples={max_samples}") as url:
        assert by_name(recommend(url)) == results
        assert queries_served(url) > 12


def test_a_query_that_cannot_be_split_enough_is_an_error(saved):
    with prometheus(saved, "--query.max-samples=5") as url:
        assert "too many samples" in error_line(recommend(url))


def test_one_of_several_clusters_must_be_chosen(url):
    objects = json.loads(json.dumps(workload("api")).replace("shop", "fleet"))
    assert "--prometheus-label cluster=NAME" in error_line(recommend(url, objects=objects))
    done = recommend(url, "--prometheus-label=cluster=prod", objects=objects)
    assert by_name(done)["api"]["containers"][0]["peak"] == {"memory": "200Mi"}
    assert "no kube_pod_owner series" in done.stdout
    done = recommend(url, '--prometheus-label=cluster=ty"po', objects=objects)
    assert by_name(done)["api"]["containers"][0]["basis"] == "no reading"
    assert "check that it scrapes cAdvisor" in done.stdout


def test_a_private_ca_and_a_path_prefix(saved, results, tmp_path):
    now, day = datetime.now(UTC), timedelta(days=1)
    authority = x509.make_authority(now, day)
    serving_pair = x509.make_serving(authority, ["127.0.0.1"], now, day)
    for name, data in zip(("ca", "cert", "key"), (authority[0], *serving_pair), strict=True):
        (tmp_path / name).write_bytes(data)
    (tmp_path / "web").write_text("tls_server_config: {cert_file: cert, key_file: key}")
    flag, ca = f"--web.config.file={tmp_path / 'web'}", f"--prometheus-ca-file={tmp_path / 'ca'}"
    with prometheus(saved, flag, scheme="https", prefix="/metrics/prod") as url:
        assert by_name(recommend(f"{url}/", ca)) == results
        assert "--prometheus-ca-file" in error_line(recommend(url))
        assert "path prefix" in error_line(recommend(url.removesuffix("/prod"), ca))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "environment"])
def test_a_token_and_headers_are_sent_but_never_shown(tmp_path, monkeypatch, encoding):
    arguments, seen = [], []
    for kind, text in (("token", f"{SECRET}\r\n"), ("header", "X-Scope-OrgID: team-a\r\n")):
        if encoding == "environment":
            monkeypatch.setenv(f"PLIMSOLL_PROMETHEUS_{kind.upper()}", text)
        else:
            (tmp_path / kind).write_bytes(text.encode(encoding))
            arguments.append(f"--prometheus-{kind}-file={tmp_path / kind}")

    def repeat(request):
        seen.append((request.headers["Authorization"], request.headers["X-Scope-OrgID"]))
        return 500, f"cannot use {seen[0][0]}".encode()

    with serving(repeat) as url:
        assert error_line(recommend(url, *arguments)).endswith("500: cannot use Bearer ***")
    assert seen == [(f"Bearer {SECRET}", "team-a")]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (401, "401: give credentials"),
        (302, "redirects to /login;"),
        ((200, b"<html>"), "did not send the result of a query"),
        ((503, {"status": "error", "error": "query timed out"}), "503: query timed out"),
        ((200, {"status": "success", "data": {}, "warnings": ["store away"]}), "store away"),
        ((200, {"status": "success", "data": {}, "isPartial": True}), "partial result"),
    ],
)
def test_a_failure_exits_with_2_and_its_cause(response, cause):
    with serving(lambda _: response) as url:
        assert cause in error_line(recommend(url))
    assert "cannot be reached" in error_line(recommend(url))


@pytest.mark.parametrize(
    "arguments",
    [
        [f"--prometheus=http://me:{SECRET}@127.0.0.1"],
        ["--prometheus=127.0.0.1:9090"],
        [f"--prometheus-token-file={SECRET}"],
        ["--history=14"],
        ["--history=0d"],
        ["--prometheus-label=prod"],
        ["--prometheus-ca-file=missing"],
    ],
)
def test_a_bad_option_is_refused_without_repeating_a_secret(url, arguments):
    done = recommend(url, *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert SECRET not in done.stderr
