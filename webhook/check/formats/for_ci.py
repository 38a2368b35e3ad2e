"""The formats that CI shows beside a pull request: GitHub's workflow commands, and SARIF 2.1.0."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from webhook import __version__
from webhook.check.formats.as_text import TextWriter
from webhook.check.formats.diagnostics import diagnostics
from webhook.check.report import CheckReport
from webhook.engine.rules import RULES
from webhook.manifests.reader import STDIN
from webhook.text import printable

_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})
_WARNING_RULE = "admission-warning"
_WARNING_TEXT = "A warning that refuses nothing, most often of a limit that is added by default."
# Brackets make a link in a SARIF message.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]"})


def github(report: CheckReport, from_top: Callable[[str], str]) -> Iterator[str]:
    for each in diagnostics(report):
        level = "notice" if each.level == "note" else each.level
        title = f"plimsoll {each.rule}" if each.rule else "plimsoll"
        at = each.position
        yield _command(level, title, from_top(at.file), at.line, str(each))
    yield from (_command("notice", "plimsoll", None, None, note) for note in report.notes)
    for title, errors in (("not fixed", report.unfixed), ("not checked", report.errors)):
        for e in errors:
            file = e.file and from_top(e.file)
            yield _command("error", f"plimsoll: {title}", file, e.line, str(e))
    yield from TextWriter().summary(report)


def _command(level: str, title: str, file: str | None, line: int | None, message: str) -> str:
    properties = {"title": title} | ({} if file == STDIN else {"file": file, "line": line})
    joined = ",".join(
        f"{name}={printable(str(value)).translate(_PROPERTY_ESCAPES)}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {joined}::{printable(message).replace('%', '%25')}"


def sarif(report: CheckReport, from_top: Callable[[str], str]) -> dict[str, Any]:
    rules = [
        *(_rule(rule.name, rule.broken_when, rule.why) for rule in RULES),
        _rule(_WARNING_RULE, _WARNING_TEXT, "A default is a guess: see `plimsoll recommend`."),
    ]
    results = [
        {"ruleId": each.rule or _WARNING_RULE}
        | _message(each.level, str(each), from_top(each.position.file), each.position.line)
        for each in diagnostics(report, with_old=True)
    ]
    notifications = [
        *(
            _message("error", e.cause, e.file and from_top(e.file), e.line)
            for e in (*report.errors, *report.unfixed)
        ),
        *(_message("note", note, None, None) for note in report.notes),
    ]
    run = {
        "tool": {"driver": {"name": "plimsoll", "version": __version__, "rules": rules}},
        "invocations": [
            {"executionSuccessful": not report.errors, "toolExecutionNotifications": notifications}
        ],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule(name: str, short: str, why: str) -> dict[str, Any]:
    return {
        "id": name,
        "shortDescription": {"text": short},
        "fullDescription": {"text": f"{short} {why}"},
        "help": {"text": why},
    }


def _message(level: str, message: str, file: str | None, line: int | None) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "level": level,
        "message": {"text": printable(message).translate(_ESCAPES)},
    }
    if file:
        path = Path(file)
        uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
        region = {"region": {"startLine": line}} if line else {}
        fields["locations"] = [{"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}]
    return fields
