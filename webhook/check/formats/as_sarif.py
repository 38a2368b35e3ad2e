"""SARIF 2.1.0, for code scanning."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from webhook import __version__
from webhook.check.formats.diagnostics import diagnostics
from webhook.check.report import CheckReport
from webhook.engine.rules import RULES
from webhook.text import printable

_WARNING_RULE = "admission-warning"
_WARNING_TEXT = "A warning that refuses nothing, most often of a limit that is added by default."
# Brackets make a link in a SARIF message.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]"})


def render(report: CheckReport) -> bytes:
    rules = [
        *(_rule(rule.name, rule.broken_when, rule.why) for rule in RULES),
        _rule(
            _WARNING_RULE, _WARNING_TEXT, "`plimsoll check --fix --strict` writes the defaults out."
        ),
    ]
    results = [
        {"ruleId": each.rule or _WARNING_RULE}
        | _message(each.level, str(each), each.position.file, each.position.line)
        for each in diagnostics(report)
    ]
    notifications = [
        *(_message("error", e.cause, e.file, e.line) for e in (*report.errors, *report.unfixed)),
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
    return msgspec.json.encode({"$schema": schema, "version": "2.1.0", "runs": [run]})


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
