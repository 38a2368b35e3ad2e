"""A real Prometheus, loaded with what cAdvisor and kube-state-metrics would have given it."""

import json
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager

import urllib3

from tests.support.apiserver import free_ports
from tests.support.programs import require

MINUTE, HOUR, DAY = 60, 3600, 86400
MI = 1 << 20
HOW = "install Debian's prometheus package"


class Recording:
    """`since` and `until` are in seconds before now."""

    def __init__(self, interval=2 * MINUTE):
        self.now = int(time.time())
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

    def save(self, directory):
        """As blocks, in `directory`/data."""
        with (directory / "samples").open("w") as file:
            for metric, every in self._series.items():
                for labels, value, ages in every:
                    name = metric + "{" + ",".join(f'{k}="{v}"' for k, v in labels.items()) + "}"
                    amount = value if callable(value) else lambda _, value=value: value
                    file.writelines(f"{name} {amount(age)} {self.now - age}\n" for age in ages)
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
    log = directory / "log"
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            deadline = time.monotonic() + 60
            while "ready to receive web requests" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield url
        finally:
            process.terminate()


def queries_served(url):
    with urllib3.PoolManager() as pool:
        lines = pool.request("GET", f"{url}/metrics").data.decode().splitlines()
    counts = (each for each in lines if each.startswith("prometheus_http_requests_total"))
    return sum(int(each.split()[-1]) for each in counts if '/api/v1/query"' in each)
