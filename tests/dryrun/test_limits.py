"""The dry run under the worst that a client can send."""

import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import indent
from urllib.parse import urlsplit

import pytest

from tests.bench.files import largest_body
from tests.check.running import BARE, GOOD, UNEQUAL
from tests.support.apiserver import eventually
from tests.support.objects import container, pod, review
from tests.support.served import Served
from webhook.server.dryrun.request import (
    MAX_BODY_BYTES,
    MAX_MEMORY_BYTES,
    MAX_SECONDS,
    MAX_WAITING,
    MAX_WORKLOADS,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def workers(served):
    tasks = Path(f"/proc/{served.process.pid}/task").iterdir()
    return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


def peak_mebibytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def ordinary_deployments(count):
    """Of 850 bytes each, with two containers, and no two with the same resources."""
    proxy = "        - name: proxy\n          image: proxy:1\n          args:\n"
    proxy += "".join(f"            - --option-{n}=value\n" for n in range(14))
    return [UNEQUAL.replace("250m", f"{100 + n}m") + proxy for n in range(count)]


def as_largest_list(documents):
    text = "apiVersion: v1\nkind: List\nitems: # 🙂 Python holds such text in 4 bytes each.\n"
    text += "".join("- " + indent(each, "  ").lstrip() for each in documents)
    assert len(text) > MAX_BODY_BYTES
    return text[: text.rindex("\n- ", 0, MAX_BODY_BYTES - 8) + 1]


@pytest.mark.parametrize(
    ("body", "query"),
    [
        pytest.param(largest_body, "", id="8 MiB of documents"),
        pytest.param(lambda: "---\n".join(ordinary_deployments(6000)), "", id="6,000 Deployments"),
        pytest.param(
            lambda: as_largest_list(ordinary_deployments(11_000)),
            "fix&strict",
            id="8 MiB as one List, fixed",
        ),
    ],
)
def test_what_is_within_the_limits_fits_the_capped_worker(served, dry_run, body, query):
    before, text = peak_mebibytes(served.process.pid), body()
    dry_run(GOOD)

    response = dry_run(text, params=query, timeout=MAX_SECONDS)

    assert response.status_code == 200
    assert len(response.json()["results"]) == text.count("kind: Deployment")
    assert response.json()["allowed"] is bool(query)
    assert peak_mebibytes(served.process.pid) < before + 30
    eventually(lambda: not workers(served))  # So it leaves nothing for the next request to carry.


def test_the_worker_has_the_lowest_priority_and_a_cap_on_memory(tmp_path):
    with Served(tmp_path) as served:
        served.http.post(f"{served.urls['dry_run']}/dry-run", content=GOOD)

        [worker] = workers(served)
        limits = Path(f"/proc/{worker}/limits").read_text()
        assert os.getpriority(os.PRIO_PROCESS, worker) == 19
        assert limits.split("Max data size")[1].split()[0] == str(MAX_MEMORY_BYTES)


def test_a_large_job_ends_when_its_client_leaves(served, dry_run):
    dry_run(GOOD)
    earlier, body = workers(served), largest_body().encode()
    address = urlsplit(served.urls["dry_run"])
    with socket.create_connection((address.hostname, address.port)) as client:
        head = b"POST /dry-run HTTP/1.1\r\nhost: a\r\ncontent-length: %d\r\n\r\n" % len(body)
        client.sendall(head + body)
        [worker] = eventually(lambda: set(workers(served)) - set(earlier))
        os.kill(worker, signal.SIGSTOP)  # It would never finish.

    assert dry_run(GOOD, timeout=MAX_SECONDS / 2).json()["allowed"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param(lambda: b" " * (MAX_BODY_BYTES + 1), "at most 8 MiB", id="stated length"),
        pytest.param(lambda: iter([b" " * MAX_BODY_BYTES, b" "]), "at most 8 MiB", id="chunked"),
        pytest.param(lambda: '{"a": [' + "{}," * 2_700_000 + "1]}", "too much", id="memory"),
        pytest.param(lambda: "a:\n" + "- - a: b\n" * 900_000, "too much", id="memory in C"),
        pytest.param(
            lambda: "---\n".join([BARE] * (MAX_WORKLOADS + 1)), "15,000 workloads", id="workloads"
        ),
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


def test_a_huge_review_takes_the_workers_memory_and_the_job_starts_again(served, dry_run):
    dry_run(GOOD)
    [first] = workers(served)
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(dry_run, "---\n".join(ordinary_deployments(500)))
        [worker] = eventually(lambda: set(workers(served)) - {first})
        os.kill(worker, signal.SIGSTOP)  # It would never finish.

        assert served.send_review("mutate", review(pod(container(args=["x" * (5 << 20)]))))["patch"]
        assert len(asked.result().json()["results"]) == 500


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
