"""Workflow commands, which GitHub Actions shows beside the lines of a pull request."""

from webhook.check.formats.as_text import summary
from webhook.check.formats.diagnostics import diagnostics
from webhook.check.report import CheckReport
from webhook.manifests.reader import STDIN
from webhook.text import printable

_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(report: CheckReport) -> str:
    lines = []
    for each in diagnostics(report):
        level = "notice" if each.level == "note" else each.level
        title = f"plimsoll {each.rule}" if each.rule else "plimsoll"
        at = each.position
        lines.append(_command(level, title, at.file, at.line, str(each)))
    lines += [_command("notice", "plimsoll", None, None, note) for note in report.notes]
    for title, errors in (("not fixed", report.unfixed), ("not checked", report.errors)):
        lines += [_command("error", f"plimsoll: {title}", e.file, e.line, str(e)) for e in errors]
    return "".join(lines) + summary(report)


def _command(level: str, title: str, file: str | None, line: int | None, message: str) -> str:
    properties = {"title": title} | ({} if file == STDIN else {"file": file, "line": line})
    joined = ",".join(
        f"{name}={printable(str(value)).translate(_PROPERTY_ESCAPES)}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {joined}::{printable(message).replace('%', '%25')}\n"
