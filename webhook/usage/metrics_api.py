"""The CPU and memory that `metrics.k8s.io` serves, which is what `kubectl top` shows."""

from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from msgspec import Raw, Struct

from webhook.cluster.client import ApiError, Client
from webhook.errors import PlimsollError
from webhook.kube.decoding import decode_object
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import CPU, MEMORY
from webhook.usage.sources import ContainerReading, Deliver, PodName, PodReading, ReadRequest

_ROOT = "/apis/metrics.k8s.io/v1beta1"


class _Container(Struct, gc=False):
    name: str
    usage: dict[str, str] = {}


class _PodMetrics(Struct, gc=False):
    metadata: PodName
    timestamp: datetime | None = None
    containers: list[_Container] | None = None


class MetricsApi:
    name = "metrics.k8s.io"
    has_history = False

    def __init__(self, client: Client) -> None:
        self._client = client

    def read(self, request: ReadRequest, deliver: Deliver) -> list[str]:
        scope = f"/namespaces/{quote(request.namespace, safe='')}" if request.namespace else ""
        try:
            # metrics-server sends everything as one page, so its items are decoded one at a time.
            for page in self._client.pages(f"{_ROOT}{scope}/pods", Raw):
                for raw in page.items or ():
                    deliver([_reading(decode_object(raw, _PodMetrics, "PodMetrics"))])
        except PlimsollError as error:
            is_absent = isinstance(error, ApiError) and error.status == 404
            cause = "this cluster does not serve it" if is_absent else error
            return [f"no use was read from {self.name}: {cause}"]
        return []


def _reading(pod: _PodMetrics) -> PodReading:
    reading = PodReading(pod.metadata.namespace, pod.metadata.name)
    for each in pod.containers or ():
        with suppress(QuantityError):
            reading.containers[each.name] = ContainerReading(
                int(Quantity.parse(each.usage[CPU])) if CPU in each.usage else None,
                Quantity.parse(each.usage.get(MEMORY)) // 1000 or None,
                time=pod.timestamp.timestamp() if pod.timestamp else None,
            )
    return reading
