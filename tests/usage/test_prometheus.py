"""History from a real Prometheus, through `plimsoll recommend`."""

import json
import re
import signal
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import parse_qsl

import pytest
import urllib3

from tests.capacity.clusters import as_list, error_line, on_saved, written
from tests.support.objects import container
from tests.support.served import PLIMSOLL
from tests.usage.measured import by_name, serving, sizes, workload
from tests.usage.recorded import DAY, HOUR, MI, SERVERS, Recording, prometheus, queries_served
from webhook.kube.quantity import Quantity
from webhook.replica import x509
from webhook.usage.prometheus import client, queries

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
SECRET = "s3cr3t-t0ken"


@pytest.fixture(scope="module")
def recording():
    r = Recording()
    r.container("api-0", 300, WEEK, cores=0.25, spike=(2 * DAY + 120, 702))
    r.container("api-0", 5000, WEEK, cores=3, container="")
    r.container("api-0", 5000, WEEK, cores=3, container="POD")
    r.owner("Pod/api-0", "Deployment/api", WEEK)

    r.container("survivor-0", 100, 4 * DAY)
    r.container("survivor-old", 400, 5 * DAY, 4 * DAY)
    r.owner("Pod/survivor-old", "Deployment/survivor", 5 * DAY, 4 * DAY)
    r.killed("survivor-old", 512, 5 * DAY, 4 * DAY)

    r.container("rolled-old", 900, WEEK, 2 * DAY)
    r.owner("Pod/rolled-old", "ReplicaSet/unrelated-name", WEEK, 2 * DAY)
    r.owner("ReplicaSet/unrelated-name", "Deployment/rolled", WEEK, 2 * DAY)
    r.container("rolled-0", 100, 2 * DAY)
    r.container("rolled-canary", 9000, DAY)
    r.owner("Pod/rolled-canary", "ReplicaSet/rolled-canary", DAY)
    r.owner("ReplicaSet/rolled-canary", "<none>/<none>", DAY)

    for job in ("kubelet", "cadvisor"):
        r.container("doubled-0", 300, 4 * DAY, cores=0.2, job=job)
    r.container("doubled-0", 300, 4 * DAY, cores=0.2, job="kubelet", metrics_path="/a", id="first")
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
    r.killed("killed-old", 4096, 5 * DAY, 4 * DAY)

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
    return r


@pytest.fixture(scope="module")
def saved(recording, tmp_path_factory):
    return recording.save(tmp_path_factory.mktemp("recording"))


@pytest.fixture(scope="module", params=SERVERS)
def url(request, recording, tmp_path_factory):
    with recording.served_by(request.param, tmp_path_factory.mktemp("served")) as url:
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
    forms = []
    with through(url, forms.append) as front:
        recommend(front)
    assert 0 < len(forms) <= 20


ONE_SERVER = pytest.mark.parametrize("url", SERVERS[:1], indirect=True)


@ONE_SERVER
@pytest.mark.parametrize("max_samples", [12_000, 3_000], ids=["by-pod", "by-time"])
def test_a_query_with_too_many_samples_is_split(saved, results, max_samples):
    with prometheus(saved, f"--query.max-samples={max_samples}") as url:
        assert by_name(recommend(url)) == results
        assert queries_served(url) > 20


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


@ONE_SERVER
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


def answer(value):
    return {"status": "success", "data": {"result": [{"metric": {}, "value": [1, value]}]}}


def through(url, refuse):
    """A server in front of the real one. `refuse` takes a query's form, and may give a reply."""

    def respond(request):
        form = dict(parse_qsl(request.body.decode()))
        if refusal := refuse(form):
            return refusal
        with urllib3.PoolManager() as pool:
            reply = pool.request("GET", f"{url}/api/v1/query", fields=form)
        return reply.status, reply.data

    return serving(respond)


def window_of(form):
    return max(map(int, re.findall(r"\[(\d+)s", form["query"])), default=0)


@ONE_SERVER
@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, "the query time range exceeds the limit (query length: 336h0m0s, limit: 96h0m0s)"),
        (422, "the total query time range exceeds the limit (err-mimir-max-total-query-length)"),
    ],
)
def test_a_limit_on_the_time_range_is_met_by_splitting_time(url, results, status, error):
    forms = []

    def refuse(form):
        forms.append(form)
        return window_of(form) > 4 * DAY and (status, {"status": "error", "error": error})

    with through(url, refuse) as front:
        assert by_name(recommend(front)) == results
    assert len(forms) < 90


@ONE_SERVER
@pytest.mark.parametrize(
    ("status", "error"),
    [
        (422, "expanding series: the query hit the max number of series limit (limit: 100 series)"),
        (422, "the query hit the aggregated data size limit (limit: 5000000000 bytes)"),
        (503, "query timed out in expression evaluation"),
        (504, ""),
        (429, "too many outstanding requests"),
    ],
)
def test_a_query_that_a_service_turns_down_is_asked_again(url, results, monkeypatch, status, error):
    monkeypatch.setattr(client, "PAUSES", (0, 0))
    refusals = [(status, {"status": "error", "error": error})] * 2

    def refuse(form):
        return "quantile" in form["query"] and refusals and refusals.pop()

    with through(url, refuse) as front:
        assert by_name(recommend(front)) == results
    assert not refusals


@pytest.mark.parametrize(("status", "tries"), [(504, queries.MAX_TIMEOUTS + 1), (429, 3)])
def test_a_server_that_stays_overloaded_is_given_up_on(monkeypatch, status, tries):
    monkeypatch.setattr(client, "PAUSES", (0, 0))
    refused = []

    def respond(request):
        if b"quantile" not in request.body:
            return 200, answer("1800000000")
        refused.append(request)
        return status

    with serving(respond) as url:
        assert f"responded with {status}" in error_line(recommend(url))
    assert len(refused) == tries


@ONE_SERVER
def test_a_service_that_refuses_unknown_parameters_is_sent_none(url, results):
    def refuse(form):
        unknown = [f'Unknown name "{name}"' for name in form.keys() - {"query", "time"}]
        return unknown and (400, {"error": {"code": 400, "message": ". ".join(unknown)}})

    with through(url, refuse) as front:
        assert by_name(recommend(front)) == results


@pytest.mark.parametrize(("limit", "value"), [("MAX_REPLY_MEBIBYTES", 2), ("MAX_SECONDS", 0.2)])
def test_an_endless_reply_is_an_error(monkeypatch, limit, value):
    monkeypatch.setattr(client, limit, value)

    def respond(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while not threading.Event().wait(0.01):
            request.wfile.write(b" " * (1 << 18))

    with serving(respond) as url:
        assert "did not end within" in error_line(recommend(url))


def test_ctrl_c_does_not_wait_for_the_queries(tmp_path):
    asked, finished = threading.Event(), threading.Event()

    def respond(request):
        if b"over_time" in request.body:
            asked.set()
            finished.wait()
        return 200, answer("1800000000")

    with serving(respond) as url:
        dump = written(tmp_path, as_list(CLUSTER))
        command = [PLIMSOLL, "recommend", "--from", dump, "--prometheus", url]
        # A shell's background job ignores SIGINT, and so would its children.
        as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, preexec_fn=as_in_a_terminal
        ) as process:
            try:
                assert asked.wait(60)
                process.send_signal(signal.SIGINT)
                assert process.communicate(timeout=20)[1].strip() == b"Aborted!"
            finally:
                finished.set()


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (401, "401: give credentials"),
        (302, "redirects to /login;"),
        ((200, b"<html>"), "did not send the result of a query"),
        ((200, b'{"status": "success", "x": ' + b"[" * 100_000), "did not send the result"),
        ((200, answer("many")), "could not convert string to float"),
        ((200, answer("NaN")), "did not tell its time"),
        ((503, {"status": "error", "error": "query timed out"}), "503: query timed out"),
        ((200, {"status": "success", "data": {}, "warnings": ["store away"]}), "store away"),
        ((200, {"status": "success", "data": {}, "isPartial": True}), "partial result"),
    ],
)
def test_a_failure_exits_with_2_and_its_cause(response, cause):
    with serving(lambda _: response) as url:
        assert cause in error_line(recommend(url))
    assert "cannot be reached" in error_line(recommend(url))


@ONE_SERVER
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
