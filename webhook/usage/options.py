"""Which sources of use to read."""

from msgspec import Struct

from webhook.usage.model import DAY

TOKEN_VARIABLE = "PLIMSOLL_PROMETHEUS_TOKEN"
HEADER_VARIABLE = "PLIMSOLL_PROMETHEUS_HEADER"


class PrometheusOptions(Struct, frozen=True):
    url: str
    """With any path prefix."""
    history: int = 14 * DAY
    """In seconds."""
    token_file: str | None = None
    """The files are read each time, so that their contents can be rotated."""
    header_file: str | None = None
    ca_file: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    """Names and values that pick this cluster's series from those of others."""


class UsageOptions(Struct, frozen=True):
    kubelets: bool = True
    """Reading them takes the right to `nodes/proxy`."""
    prometheus: PrometheusOptions | None = None
