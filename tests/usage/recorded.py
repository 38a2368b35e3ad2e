"""A real Prometheus or VictoriaMetrics, with what cAdvisor and kube-state-metrics would give it."""

import json
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager

import pytest
import urllib3

from tests.support.apiserver import free_ports
from tests.support.programs import require
from webhook.usage.prometheus.client import Prometheus

MINUTE, HOUR, DAY = 60, 3600, 86400
MI = 1 << 20
SERVERS = ("prometheus", "victoria-metrics")
HOW = "install Debian's prometheus package"


class Recording:
    """`since` and `until` are in seconds before now."""

    def __init__(self, interval=2 * MINUTE):
        # Always at the same place between a query's steps, and not within the last half minute,
        # for which VictoriaMetrics answers as of an earlier time.
        self.now = int(time.time()) // (5 * MINUTE) * (5 * MINUTE) - 50
        self.interval = interval
        self._series = defaultdict(list)

    def series(self, metric, value, since, until=0, **labels):
        """`value` is an amount, or gives one for a sample's age."""
        self._series[metric].append((labels, value, range(since, until - 1, -self.interval)))

    def container(self, pod, memory, since, until=0, *, cores=0.1, spike=None, **labels):
        """`memory` is in Mi. `spike` is the age of one sample, and its Mi."""
        labels = {"namespace": "shop", "pod": pod, "container": "app", **labels}
        amounts = dict([spike]) if spike else {}

        def used(age):
            return amounts.get(age, memory(age) if callable(memory) else memory) * MI

        def seconds(age):
            return round((since - age) * cores, 3)

        self.series("container_memory_working_set_bytes", used, since, until, **labels)
        self.series("container_cpu_usage_seconds_total", seconds, since, until, **labels)

    def owner(self, child, owner, since, until=0, **labels):
        """Both are `Kind/name`."""
        (kind, name), (owner_kind, owner_name) = child.split("/"), owner.split("/")
        labels = {"namespace": "shop", {"Job": "job_name"}.get(kind, kind.lower()): name, **labels}
        labels |= {"owner_kind": owner_kind, "owner_name": owner_name}
        self.series(f"kube_{kind.lower()}_owner", 1, since, until, **labels)

    def killed(self, pod, limit, since, until=0, *, state="container_status_last", **labels):
        """It shows as OOMKilled for that time. `limit` is in Mi, or None to record none."""
        labels = {"namespace": "shop", "pod": pod, "container": "app", **labels}
        metric = f"kube_pod_{state}_terminated_reason"
        self.series(metric, 1, since, until, reason="OOMKilled", **labels)
        if limit:
            self.limit(
                pod, limit, since, until, is_init="init" in state, container=labels["container"]
            )

    def limit(self, pod, limit, since, until=0, *, is_init=False, **labels):
        labels = {"namespace": "shop", "pod": pod, "container": "app", **labels}
        metric = f"kube_pod_{'init_' * is_init}container_resource_limits"
        self.series(metric, limit * MI, since, until, resource="memory", **labels)

    def of_container(self, metric, pod, value, since, until=0, **labels):
        labels = {"namespace": "shop", "pod": pod, "container": "app", **labels}
        self.series(metric, value, since, until, **labels)

    def relabel(self, namespace, change):
        """`change` takes a metric's name and a series' labels, and gives other labels."""
        for metric, every in self._series.items():
            every[:] = [
                (change(metric, labels) if labels["namespace"] == namespace else labels, *rest)
                for labels, *rest in every
            ]

    def _lines(self, per_second):
        for metric, every in self._series.items():
            for labels, value, ages in every:
                name = metric + "{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}"
                amount = value if callable(value) else lambda _, value=value: value
                yield from (f"{name} {amount(a)} {(self.now - a) * per_second}\n" for a in ages)

    @contextmanager
    def served_by(self, server, directory):
        """Meanwhile it stays `now` for every query, so an answer does not age between two tests."""
        if server == "prometheus":
            running = prometheus(self.save(directory))
        else:
            running = victoria_metrics(directory, "".join(self._lines(1000)))
        query = Prometheus.query
        with running as url, pytest.MonkeyPatch.context() as patch:
            patch.setattr(Prometheus, "query", lambda it, text, at=self.now: query(it, text, at))
            yield url

    def save(self, directory):
        """As blocks, in `directory`/data."""
        with (directory / "samples").open("w") as file:
            file.writelines(self._lines(1))
            file.write("# EOF\n")
        load = [require("promtool", HOW), "tsdb", "create-blocks-from", "openmetrics"]
        load += ["--max-block-duration=1000h", directory / "samples", directory / "data"]
        subprocess.run(load, check=True, capture_output=True)
        (directory / "samples").unlink()
        return directory


@contextmanager
def prometheus(directory, *flags, scheme="http", prefix="", config=None):
    """Serves a saved recording, and gives its URL."""
    address = f"127.0.0.1:{free_ports(1)[0]}"
    url = f"{scheme}://{address}{prefix}"
    (directory / "config.yaml").write_text(json.dumps(config or {}))
    command = [
        require("prometheus", HOW),
        f"--config.file={directory / 'config.yaml'}",
        f"--storage.tsdb.path={directory / 'data'}",
        "--storage.tsdb.retention.time=1y",
        f"--web.listen-address={address}",
        f"--web.external-url={url}",
        *flags,
    ]
    with _running(command, directory / "log", "ready to receive web requests"):
        yield url


@contextmanager
def victoria_metrics(directory, samples):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    command = [
        require("victoria-metrics", "install Debian's victoria-metrics package"),
        f"-storageDataPath={directory / 'data'}",
        f"-httpListenAddr={address}",
    ]
    with (
        _running(command, directory / "log", "starting http server"),
        urllib3.PoolManager() as pool,
    ):
        url, retries = f"http://{address}", urllib3.Retry(8, backoff_factor=0.05)
        pool.request("POST", f"{url}/api/v1/import/prometheus", body=samples, retries=retries)
        pool.request("GET", f"{url}/internal/force_flush")
        yield url


@contextmanager
def _running(command, log, when_ready):
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            deadline = time.monotonic() + 60
            while when_ready not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield
        finally:
            process.terminate()


def queries_served(url):
    with urllib3.PoolManager() as pool:
        lines = pool.request("GET", f"{url}/metrics").data.decode().splitlines()
    counts = (each for each in lines if each.startswith("prometheus_http_requests_total"))
    return sum(int(each.split()[-1]) for each in counts if '/api/v1/query"' in each)
