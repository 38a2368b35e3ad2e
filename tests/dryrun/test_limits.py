"""The dry run under the worst that a client can send."""

import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.bench.files import largest_body
from tests.check.running import BARE, GOOD
from tests.support.apiserver import eventually
from tests.support.objects import pod, review
from webhook.server.dryrun.job import MAX_BODY_BYTES, MAX_WAITING

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def workers(served):
    tasks = Path(f"/proc/{served.process.pid}/task").iterdir()
    return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


def peak_mebibytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def test_the_largest_body_of_real_manifests_is_handled_in_little_memory(served, dry_run):
    before = peak_mebibytes(served.process.pid)

    responses = [dry_run(body) for body in [largest_body()] * 3]

    assert [response.status_code for response in responses] == [200] * 3
    assert len(responses[-1].json()["results"]) > 3000
    [worker] = workers(served)
    assert os.getpriority(os.PRIO_PROCESS, worker) == 19
    assert peak_mebibytes(worker) < 120
    assert peak_mebibytes(served.process.pid) < before + 30


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param(lambda: b" " * (MAX_BODY_BYTES + 1), "at most 8 MiB", id="stated length"),
        pytest.param(lambda: iter([b" " * MAX_BODY_BYTES, b" "]), "at most 8 MiB", id="chunked"),
        pytest.param(lambda: '{"a": [' + "{}," * 2_700_000 + "1]}", "too much", id="memory"),
        pytest.param(lambda: "a:\n" + "- {abc: d}\n" * 760_000, "too much", id="memory in C"),
        pytest.param(
            lambda: "---\n".join(
                BARE.replace("name: api", f"namespace: n{n}") for n in range(1001)
            ),
            "1,000 namespaces",
            id="namespaces",
        ),
    ],
)
def test_refused_and_the_next_one_handled(dry_run, body, cause):
    response = dry_run(body())

    assert response.status_code == 413
    assert cause in response.json()["errors"][0]["cause"]
    assert dry_run(GOOD).json()["allowed"]


def test_a_worker_that_dies_is_replaced(served, dry_run):
    dry_run(GOOD)
    os.kill(*workers(served), signal.SIGKILL)
    eventually(lambda: not workers(served))

    assert dry_run(GOOD).json()["allowed"]


def test_a_stalled_client_keeps_no_one_waiting(served, dry_run):
    address = urlsplit(served.urls["dry_run"])
    with socket.create_connection((address.hostname, address.port)) as stalled:
        stalled.sendall(b"POST /dry-run HTTP/1.1\r\nhost: a\r\ncontent-length: 100\r\n\r\na: ")

        assert dry_run(GOOD).json()["allowed"]

        stalled.setblocking(False)
        with pytest.raises(BlockingIOError):
            stalled.recv(1)


def test_past_the_queue_clients_are_rejected_and_admission_goes_on(served, dry_run):
    dry_run(GOOD)
    [worker] = workers(served)
    with ThreadPoolExecutor(MAX_WAITING + 4) as pool:
        os.kill(worker, signal.SIGSTOP)
        try:
            asked = [pool.submit(dry_run, json.dumps(pod())) for _ in range(MAX_WAITING + 4)]
            eventually(lambda: any(each.done() for each in asked))
            assert served.send_review("mutate", review(pod()))["allowed"]
        finally:
            os.kill(worker, signal.SIGCONT)

    statuses = [each.result().status_code for each in asked]
    assert set(statuses) == {200, 429}
    assert statuses.count(200) >= MAX_WAITING
