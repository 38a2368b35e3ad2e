"""The parameters of one dry run, and its limits, which docs/dry-run.md lists."""

from msgspec import Struct

from webhook.check.report import CheckReport
from webhook.errors import InputError
from webhook.reports.check import as_json, as_text

MAX_BODY_BYTES = 8 << 20
MAX_NAMESPACES = 1000
MAX_WAITING = 32
MAX_SECONDS = 30
MAX_MEMORY_BYTES = 100 << 20
OVER_LIMIT = "this is too much for one dry run; send it in parts, or use `plimsoll check`"


class Job(Struct):
    as_text: bool
    namespace: str = "default"
    strict: bool = False

    @property
    def media_type(self) -> str:
        return "text/plain" if self.as_text else "application/json"

    def render(self, report: CheckReport) -> bytes:
        return as_text.render(report).encode() if self.as_text else as_json.render(report) + b"\n"

    def render_errors(self, *errors: InputError) -> bytes:
        return self.render(CheckReport([], list(errors)))
