"""`plimsoll serve` as a process: routes, metrics, logs, reloads and shutdown."""

import signal
import socket
import ssl
import subprocess

import httpx
import pytest

from tests.support.apiserver import eventually
from tests.support.objects import container, pod, review
from tests.support.served import PLIMSOLL, Served, write_pair

UNEVEN = pod(container(cpu="1/", memory="1G/2G", storage="/1G"))


@pytest.fixture
def served(tmp_path):
    with Served(tmp_path) as own:
        yield own


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "truncated"),
        (b"hello", "malformed"),
        (b"[]", "Expected `object`"),
        (b'{"apiVersion": "v1", "kind": "Pod"}', "apiVersion"),
        (b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}', "`request`"),
        (b'{"kind": "\xff"}', "not an admission.k8s.io/v1 AdmissionReview"),
        (b'{"a":' + b"[" * 100_000, "recursion"),
    ],
    ids=["empty", "text", "list", "pod", "no-request", "not-utf-8", "deep"],
)
def test_a_body_that_is_no_review_gets_400_with_the_cause(shared, body, cause):
    response = shared.http.post(f"{shared.urls['webhooks']}/validate?timeout=10s", content=body)

    assert (response.status_code, cause in response.text) == (400, True), response.text


@pytest.mark.parametrize(
    "odd",
    [
        None,
        7,
        [],
        {},
        {"spec": None},
        {"spec": {"containers": None}},
        {"spec": {"containers": [None]}},
    ],
)
@pytest.mark.parametrize("webhook", ["mutate", "validate"])
def test_an_odd_object_gets_a_response(shared, webhook, odd):
    assert shared.send_review(webhook, review(pod(), object=odd))["uid"] == "a-uid"
    assert not shared.logged("a review could not be evaluated")


def test_other_routes_and_methods(shared):
    assert shared.http.get(f"{shared.urls['webhooks']}/validate").status_code == 405
    assert shared.http.post(f"{shared.urls['webhooks']}/metrics").status_code == 404
    assert shared.http.get(f"{shared.urls['ops']}/healthz").status_code == 200


def test_a_denial_and_a_patch_are_counted_and_logged_without_the_environment(served):
    secretive = pod(container(memory="1G/2G", env=[{"name": "TOKEN", "value": "hunter2"}]))

    served.send_review("validate", review(secretive, name="a\nb"))
    served.send_review("mutate", review(pod(), dryRun=True))

    (line,) = eventually(lambda: served.logged("denied"))
    assert (line["namespace"], line["name"], line["user"]) == ("shop", "a\nb", "developer")
    assert "request-equals-limit" in line["rules"]
    (patch,) = eventually(lambda: served.logged("patched"))
    assert (patch["namespace"], patch["name"], patch["dry_run"]) == ("shop", "app", True)
    assert "limits.memory=512Mi" in patch["detail"]
    assert "hunter2" not in (served.directory / "log").read_text()
    assert served.metric("plimsoll_decisions_total", webhook="validate", outcome="denied") == 1
    assert served.metric("plimsoll_decisions_total", outcome="patched", dry_run="true") == 1
    assert (
        served.metric("plimsoll_violations_total", rule="request-equals-limit", effect="deny") == 1
    )
    assert served.metric("plimsoll_review_duration_seconds_count") == 2


@pytest.mark.parametrize("damage", ["spec: [", "", None], ids=["invalid", "emptied", "deleted"])
def test_the_policy_is_reloaded_and_the_last_good_one_kept(served, damage):
    assert not served.send_review("validate", review(UNEVEN))["allowed"]
    served.use({"mode": "warn"})
    assert served.send_review("validate", review(UNEVEN))["allowed"]

    served.policy_file.unlink() if damage is None else served.policy_file.write_text(damage)

    (line,) = eventually(lambda: served.logged("keeping the last good policy"))
    assert line["cause"].startswith("policy.yaml")
    assert served.metric("plimsoll_policy_file_errors_total") == 1
    assert served.send_review("validate", review(UNEVEN))["allowed"]
    served.use({})
    assert not served.send_review("validate", review(UNEVEN))["allowed"]


def test_a_new_certificate_is_served_and_a_mismatched_one_is_not(served, tmp_path_factory):
    def trusted_by(authority):
        context = ssl.create_default_context(cadata=authority.certificate.decode())
        try:
            return httpx.get(served.urls["webhooks"], verify=context, trust_env=False).status_code
        except httpx.ConnectError:
            return None

    other = tmp_path_factory.mktemp("other")
    authority = write_pair(other)

    (other / "tls.crt").replace(served.directory / "tls.crt")
    eventually(lambda: served.logged("keeping the last good certificate"))
    assert trusted_by(served.authority)

    (other / "tls.key").replace(served.directory / "tls.key")
    eventually(lambda: trusted_by(authority))


def test_after_sigterm_it_responds_as_a_lame_duck_and_then_ends(tmp_path):
    with Served(tmp_path, None, "--lame-duck=4") as served:
        url = f"{served.urls['webhooks']}/validate"
        served.process.terminate()

        eventually(
            lambda: served.http.post(url, json=review(pod())).headers.get("connection") == "close"
        )
        assert served.process.wait(30) == -signal.SIGTERM


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--policy=missing.yaml"], "missing.yaml"),
        (["--tls-cert=a"], "go together"),
        ([f"--tls-cert={__file__}", f"--tls-key={__file__}"], "matching, unencrypted PEM pair"),
        (["--ops-port={taken}"], "Address already in use; see --ops-port"),
    ],
)
def test_a_bad_start_is_one_clear_message(flags, said):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        own = [flag.format(taken=taken.getsockname()[1]) for flag in flags]
        command = [PLIMSOLL, "serve", "--port=0", "--ops-port=0", "--dry-run-port=0", *own]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False)
