"""The CPU and memory that `metrics.k8s.io` serves, which is what `kubectl top` shows."""

from datetime import datetime
from urllib.parse import quote

from msgspec import Raw, Struct

from webhook.cluster.client import Client
from webhook.kube.decoding import decode_object
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import CPU, MEMORY
from webhook.usage.readings import ContainerReading, PodReading, Readings, pod_key

_ROOT = "/apis/metrics.k8s.io/v1beta1"


class _Name(Struct, gc=False):
    name: str
    namespace: str


class _Container(Struct, gc=False):
    name: str
    usage: dict[str, str] = {}


class _PodMetrics(Struct, gc=False):
    metadata: _Name
    timestamp: datetime | None = None
    containers: list[_Container] | None = None


def read_metrics(client: Client, namespace: str | None, into: Readings) -> int:
    """Returns how many pods it read."""
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    count = 0
    # metrics-server sends everything as one page, so its items are decoded one at a time.
    for page in client.pages(f"{_ROOT}{scope}/pods", Raw):
        for raw in page.items or ():
            pod = decode_object(raw, _PodMetrics, "PodMetrics")
            containers = {each.name: _reading(each.usage) for each in pod.containers or ()}
            reading = PodReading(containers, metrics_time=pod.timestamp)
            into.add(pod_key(pod.metadata.namespace, pod.metadata.name), reading)
            count += 1
    return count


def _reading(usage: dict[str, str]) -> ContainerReading:
    try:
        millicores = int(Quantity.parse(usage[CPU])) if CPU in usage else None
        return ContainerReading(millicores, Quantity.parse(usage.get(MEMORY)) // 1000 or None)
    except QuantityError:
        return ContainerReading()
