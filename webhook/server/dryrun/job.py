"""What one dry run asks, and how much it may take. docs/dry-run.md states these limits."""

from msgspec import Struct

from webhook.check.report import Report
from webhook.errors import InputError
from webhook.reports.check import as_json, as_text

MOST_BYTES = 8 << 20
MOST_NAMESPACES = 1000
MOST_WAITING = 32
MOST_SECONDS = 30
MOST_MEMORY = 100 << 20
TOO_MUCH = "this is too much for one dry run; send it in parts, or use `plimsoll check`"


class Job(Struct):
    namespace: str
    strict: bool
    as_text: bool

    def render(self, report: Report) -> bytes:
        return as_text.render(report).encode() if self.as_text else as_json.render(report) + b"\n"

    def refusal(self, *errors: InputError) -> bytes:
        return self.render(Report([], list(errors), files=0, objects=0))
