"""Large, slow and broken clients neither exhaust a replica's memory nor shut others out."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import yaml

from tests.support.apiserver import eventually
from tests.support.burst import burst
from tests.support.objects import container, pod, review
from tests.support.served import Served
from webhook.server.connections import MAX_CONNECTIONS
from webhook.server.dryrun.request import MAX_MEMORY_BYTES

pytestmark = pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads /proc")
IDLE_MIB, CONNECTIONS_MIB = 72, 85
REVIEW_MIB, HUGE_REVIEW_MIB = 60, 320
"""What one review may take: of up to 4 MiB, beside a dry run; and of any size, without one."""


@pytest.fixture
def allowed_mib():
    return 90


@pytest.fixture
def served(tmp_path, allowed_mib):
    with Served(tmp_path) as own:
        before = peak_mib(own)
        yield own
        assert own.send_review("mutate", review(pod()))["patch"]
        assert peak_mib(own) - before < allowed_mib


def peak_mib(served):
    status = Path(f"/proc/{served.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10


def connect(served, stack, sent=b""):
    plain = socket.create_connection(served.address, timeout=30)
    connection = stack.enter_context(served.trust.wrap_socket(plain, server_hostname="127.0.0.1"))
    connection.sendall(sent)
    return connection


def head(length):
    return b"POST /validate HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % length


def review_of(kib):
    return json.dumps(review(pod(container(args=["x" * (kib << 10)])))).encode()


def post(served, body):
    return served.http.post(f"{served.urls['webhooks']}/mutate", content=body)


def test_the_charts_limit_holds_every_part_at_its_largest():
    values = yaml.safe_load((Path(__file__).parents[2] / "charts/plimsoll/values.yaml").read_text())
    limit = int(values["resources"]["limits"]["memory"].removesuffix("Mi"))

    largest = max(HUGE_REVIEW_MIB, REVIEW_MIB + (MAX_MEMORY_BYTES >> 20))
    assert limit >= IDLE_MIB + CONNECTIONS_MIB + largest


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize(
    ("mib", "allowed_mib"), [(4, REVIEW_MIB), (20, HUGE_REVIEW_MIB), (32, HUGE_REVIEW_MIB)]
)
def test_emoji_in_the_largest_annotations_fit_and_change_no_patch(served, mib, escaped):
    def patch_with(text):
        annotated = pod()
        annotated["metadata"]["annotations"] = {"first": text, "second": text}
        response = post(served, json.dumps(review(annotated), ensure_ascii=escaped))
        return response.json()["response"]["patch"]

    assert patch_with("x" * ((mib << 19) - 1000) + "🙂") == patch_with("x" * 200_000)


def test_a_body_past_the_limit_is_refused_before_it_is_sent(served):
    with ExitStack() as stack:
        assert b" 413 " in connect(served, stack, head(1 << 40) + b"{").recv(100)


def test_a_chunked_body_is_limited_too(served):
    assert post(served, (b" " * (1 << 20) for _ in range(33))).status_code == 413


def test_several_of_the_largest_reviews_at_once_are_all_handled(served):
    body = json.dumps(review(pod(container(args=["x" * (31 << 20)])))).encode()

    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(post, [served] * 6, [body] * 6))

    assert all(response.json()["response"]["patch"] for response in responses)


@pytest.mark.parametrize(
    "field",
    [
        {"containers": [{}] * 2_000_000},
        {"volumes": [{}] * 2_000_000},
        {"volumes": [{"name": "v", "csi": [[]] * 2_000_000}]},
        {"containers": [{"volumeMounts": [{}] * 2_000_000}]},
        {"containers": [{"resources": {"limits": {str(n): "1" for n in range(1_000_000)}}}]},
    ],
    ids=["containers", "volumes", "volume-source", "mounts", "resources"],
)
def test_a_pod_of_millions_of_small_parts_is_refused_without_being_built(served, field):
    assert not served.send_review("validate", review(pod() | {"spec": pod()["spec"] | field}))[
        "allowed"
    ]


def test_the_largest_pod_that_is_accepted_gets_its_whole_patch(served):
    response = served.send_review("mutate", review(pod(*(container(f"c{n}") for n in range(1000)))))

    assert len(response["patch"]) > 100_000


def test_a_stalled_large_review_times_out(served):
    with ExitStack() as stack:
        stalled = connect(served, stack, head(30 << 20) + b" " * (1 << 20))

        large = post(served, json.dumps(review(pod(container(args=["x" * (1 << 20)])))))

        assert large.json()["response"]["patch"]
        assert b" 408 " in stalled.recv(100)


@pytest.mark.parametrize(
    "sent",
    [b"", b"POST /validate HTTP/1.1\r\nHo", head(100_000) + b" " * 90_000],
    ids=["silent", "headers", "body"],
)
def test_stalled_clients_are_dropped_before_those_that_work(served, sent):
    served.send_review("mutate", review(pod()))
    with ExitStack() as stack:
        for _ in range(MAX_CONNECTIONS + 200):
            connect(served, stack, sent)

        assert served.send_review("mutate", review(pod()))["patch"]
        assert served.metric("plimsoll_requests_turned_away_total") >= 200


def test_a_burst_of_sizeable_reviews_that_arrive_in_halves_loses_none(served):
    body = json.dumps(review(pod(container(args=["x" * 100_000])))).encode()
    with ExitStack() as stack:
        half = head(len(body)) + body[:50_000]
        clients = [connect(served, stack, half) for _ in range(MAX_CONNECTIONS - 1)]
        for client in clients:
            client.sendall(body[50_000:])

        assert all(b" 200 " in client.recv(100) for client in clients)


@pytest.mark.parametrize(
    ("count", "kib", "connect_first"),
    [(MAX_CONNECTIONS - 1, 117, True), (300, 117, False), (400, 200, False), (200, 1000, False)],
)
@pytest.mark.parametrize("allowed_mib", [CONNECTIONS_MIB])
def test_a_burst_waits_its_turn(served, count, kib, connect_first):
    statuses = burst(
        served.address, served.trust, review_of(kib), count, connect_first=connect_first
    )

    assert statuses == {"200": count}


def test_a_burst_of_large_reviews_is_handled_or_told_to_retry(served):
    statuses = burst(served.address, served.trust, review_of(1100), 200)

    assert statuses["200"] + statuses["429"] == 200


@pytest.mark.parametrize("cut", [20, 200], ids=["in-the-headers", "in-the-body"])
def test_sigterm_waits_for_a_half_received_review_on_a_kept_connection(cut, tmp_path):
    body = json.dumps(review(pod())).encode()
    request = head(len(body)) + body
    with Served(tmp_path) as stopping, ExitStack() as stack:
        kept, idle = connect(stopping, stack, request), connect(stopping, stack)
        assert b" 200 " in kept.recv(10_000)
        kept.sendall(request[:cut])
        stopping.send_review("mutate", review(pod()))  # By now, the half has been read.

        stopping.process.terminate()
        assert idle.recv(1) == b""
        kept.sendall(request[cut:])

        assert b" 200 " in kept.recv(10_000)


@pytest.mark.parametrize(
    "part", [b"a:\r\n", b"\r\nGET / HTTP/1.1\r\n"], ids=["headers", "requests"]
)
def test_hundreds_of_tiny_parts_are_cut_off(served, part):
    with ExitStack() as stack:
        connect(served, stack, b"GET / HTTP/1.1\r\n" + part * 500)

        eventually(
            lambda: served.metric("plimsoll_requests_turned_away_total", cause="headers-too-large")
        )


def test_endless_headers_are_cut_off(served):
    with ExitStack() as stack, suppress(OSError):
        connection = connect(served, stack, b"POST /validate HTTP/1.1\r\nA: ")
        for _ in range(200):
            connection.sendall(b"a" * (1 << 20))

    eventually(
        lambda: served.metric("plimsoll_requests_turned_away_total", cause="headers-too-large")
    )


@pytest.mark.parametrize(
    "sent",
    [b"", b"\x16\x03\x01\x40\x00half", b"GET / HTTP/1.1\r\n\r\n"],
    ids=["silent", "half", "plain"],
)
def test_broken_handshakes_keep_nobody_waiting(served, sent):
    with ExitStack() as stack:
        for _ in range(900):
            stack.enter_context(socket.create_connection(served.address)).sendall(sent)

        assert served.send_review("mutate", review(pod()))["patch"]
