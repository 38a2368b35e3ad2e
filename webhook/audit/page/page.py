"""Puts the styles, the scripts and the report's data into one file. The scripts draw the data."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256
from importlib.resources import files
from string import Template

from webhook.audit.page.overview import overview
from webhook.audit.page.workloads import workloads
from webhook.recommend.report import RecommendReport
from webhook.reports.amounts import encode
from webhook.workloads.report import AuditReport

_STYLES = ("reports/styles/base.css", "audit/page/assets/audit.css")
_SCRIPTS = tuple(
    f"audit/page/assets/{name}.js"
    for name in ("dom", "address", "list", "bars", "remedies", "workloads", "main")
)
"""They are joined into one module, so each may use what those before it define."""


def render(report: AuditReport, sized: RecommendReport | None, made: datetime) -> Iterator[bytes]:
    """The page in pieces, so that it is never all in memory.

    `sized` is None if the autoscalers could not be read.
    """
    style, script = _read(*_STYLES), _read(*_SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    before, after = map(Template, _read("audit/page/assets/page.html").split("$report"))
    yield before.substitute(policy=policy, style=style).encode()
    yield _json(overview(report, sized, made)).removesuffix(b"}") + b',"workloads":['
    for index, workload in enumerate(workloads(report, sized)):
        yield (b"," if index else b"") + _json(workload)
    yield b"]}" + after.substitute(script=script).encode()


def _read(*paths: str) -> str:
    return "\n".join((files("webhook") / path).read_text("utf-8") for path in paths)


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _json(value: object) -> bytes:
    """With no `<`, nothing in it can end the script element that holds it."""
    return encode(value).replace(b"<", b"\\u003c")
