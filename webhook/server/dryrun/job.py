"""The parameters of one dry run, and its limits, which docs/dry-run.md lists."""

from msgspec import Struct

MAX_BODY_BYTES = 8 << 20
MAX_WORKLOADS = 15_000
MAX_NAMESPACES = 1000
MAX_WAITING = 32
MAX_SECONDS = 120
"""The largest job needs about 15 s of CPU, and runs at the lowest priority."""
MAX_SEND_SECONDS = 30
MAX_MEMORY_BYTES = 100 << 20
OVER_LIMIT = "this is too much for one dry run; send it in parts, or use `plimsoll check`"


class Job(Struct):
    as_text: bool
    namespace: str = "default"
    strict: bool = False
    fix: bool = False
    content_type: str = ""
    """Of the request."""

    @property
    def media_type(self) -> str:
        return "text/plain" if self.as_text else "application/json"
