"""Large, slow and broken clients neither exhaust a replica's memory nor shut others out."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.apiserver import eventually
from tests.support.burst import burst
from tests.support.objects import container, pod, review
from tests.support.served import Served
from webhook.server.connections import MAX_CONNECTIONS, MAX_UNFINISHED_BYTES

pytestmark = pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads /proc")
# What is left of a replica's 256Mi beside an idle server and the dry run's worker at its busiest.
MAX_GROWTH_MIB = 90


@pytest.fixture
def served(tmp_path):
    with Served(tmp_path) as own:
        before = peak_mib(own)
        yield own
        assert own.send_review("mutate", review(pod()))["patch"]
        assert peak_mib(own) - before < MAX_GROWTH_MIB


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
    # As many as fit in the limit on partly received requests, however their second halves arrive.
    count = MAX_UNFINISHED_BYTES // len(head(len(body)) + body)
    with ExitStack() as stack:
        clients = [connect(served, stack, head(len(body)) + body[:50_000]) for _ in range(count)]
        for client in clients:
            client.sendall(body[50_000:])

        assert all(b" 200 " in client.recv(100) for client in clients)


@pytest.mark.parametrize(
    ("count", "kib", "connect_first"),
    [(400, 117, True), (700, 117, True), (700, 117, False), (700, 31, True), (700, 15, False)],
)
def test_a_burst_waits_its_turn(served, count, kib, connect_first):
    statuses = burst(
        served.address, served.trust, review_of(kib), count, connect_first=connect_first
    )

    assert statuses == {"200": count}


@pytest.mark.parametrize("kib", [129, 600])
def test_a_burst_of_large_reviews_is_handled_or_told_to_retry(served, kib):
    statuses = burst(served.address, served.trust, review_of(kib), 400)

    assert statuses["200"] + statuses["429"] == 400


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
