"""The one place that builds an AdmissionReview's response."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from webhook.engine.decision import Decision
from webhook.engine.wording import describe_changes
from webhook.kube.edit import Edit, json_patch
from webhook.kube.pod import Pod
from webhook.text import FieldPath

PATCHED = "plimsoll.dev/patched"

Outcome = Literal["allowed", "patched", "warned", "audited", "denied", "skipped", "error"]

_LONGEST_WARNING = 255
# The API server cuts warnings past 4,096 characters in all, and each webhook has a share.
_WARNING_BUDGET = 3000
_LONGEST_NOTE = 2048
_MOST_ANNOTATION_BYTES = 256 << 10
_OPENING = b'{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":'
_encode = msgspec.json.Encoder().encode


class Reply(Struct, frozen=True, gc=False):
    """A response that fits any request with the same decision, and what to record of it."""

    outcome: Outcome
    fields: bytes
    rules: tuple[tuple[str, str], ...] = ()
    """Each broken rule, with its effect."""
    summary: str = ""
    """For the log. It holds only names and amounts, never the rest of the object."""

    def body(self, uid: str) -> bytes:
        return b"%b%b,%b}" % (_OPENING, _encode(uid), self.fields)


class _Response(Struct, rename="camel", omit_defaults=True, gc=False):
    allowed: bool
    status: dict[str, Any] | None = None
    patch: bytes | None = None
    patch_type: str | None = None
    warnings: list[str] | None = None
    audit_annotations: dict[str, str] | None = None

    def fields(self) -> bytes:
        return _encode(self)[1:]


def _forbidden(message: str) -> dict[str, Any]:
    return {"code": 403, "reason": "Forbidden", "message": message}


ALLOWED = Reply("allowed", _Response(True).fields())
SKIPPED = Reply("skipped", ALLOWED.fields)


def refusal(message: str, summary: str, outcome: Outcome = "denied") -> Reply:
    return Reply(outcome, _Response(False, _forbidden(message)).fields(), (), summary)


def caution(message: str, outcome: Outcome = "warned") -> Reply:
    return Reply(outcome, _Response(True, warnings=_fitted([message])).fields())


def verdict(decision: Decision, prefix: FieldPath) -> Reply:
    """Allow or deny, with warnings and audit annotations. `prefix` leads to the template."""
    reply: Reply | None = decision.renderings.get(prefix)
    if reply is None:
        reply = decision.renderings[prefix] = _verdict(decision, prefix)
    return reply


def _verdict(decision: Decision, prefix: FieldPath) -> Reply:
    warnings = _fitted(decision.warnings)
    if not (decision.violations or decision.held_back):
        return Reply("allowed", _Response(True, warnings=warnings).fields())
    rules = tuple(dict.fromkeys([(v.rule, v.effect) for v in decision.violations]))
    if not decision.allowed:
        message = decision.message(prefix)
        response = _Response(False, _forbidden(message), warnings=warnings)
        return Reply("denied", response.fields(), rules, message[:_LONGEST_NOTE])

    summary = "\n".join(map(str, decision.violations))[:_LONGEST_NOTE]
    notes = {"violations": summary, "would-patch": describe_changes(decision.held_back)}
    notes = {key: note[:_LONGEST_NOTE] for key, note in notes.items() if note}
    response = _Response(True, warnings=warnings, audit_annotations=notes)
    return Reply("warned" if warnings else "audited", response.fields(), rules, summary)


def patch(decision: Decision, pod: Pod) -> Reply:
    """Apply the decision's changes, and record them in an annotation."""
    annotations = pod.metadata and pod.metadata.annotations
    used = sum([len(f"{k}{v}".encode()) for k, v in annotations.items()]) if annotations else 0
    if used + len(PATCHED) + 4 * _LONGEST_NOTE > _MOST_ANNOTATION_BYTES:
        return _patch(decision, None)  # The record must not be what makes the pod invalid.
    if annotations and (earlier := annotations.get(PATCHED)):
        return _patch(decision, 2, earlier)
    depth = 0 if pod.metadata is None else 1 if annotations is None else 2
    reply: Reply | None = decision.renderings.get(depth)
    if reply is None:
        reply = decision.renderings[depth] = _patch(decision, depth)
    return reply


def _patch(decision: Decision, depth: int | None, earlier: str = "") -> Reply:
    """`depth` counts the annotation's parents that exist. `earlier` is from our first call."""
    edits = decision.edits
    if depth is not None:
        note = describe_changes(decision.changes)
        if earlier:
            note = earlier if note in earlier else f"{earlier}; {note}"
        path = ("metadata", "annotations", PATCHED)
        value: Any = note if len(note) <= _LONGEST_NOTE else f"{note[: _LONGEST_NOTE - 3]}..."
        for key in reversed(path[depth + 1 :]):
            value = {key: value}
        edits.append(Edit(path[: depth + 1], value))
    operations, warnings = _encode(json_patch(edits)), _fitted(decision.patch_warnings)
    return Reply("patched", _Response(True, None, operations, "JSONPatch", warnings).fields())


def _fitted(warnings: Sequence[str]) -> list[str] | None:
    """As many as the API server passes on whole, then a count of the rest."""
    fitted: list[str] = []
    room = _WARNING_BUDGET
    for warning in warnings:
        if len(warning) > _LONGEST_WARNING:
            # The end names the rule.
            warning = f"{warning[: _LONGEST_WARNING - 29]}...{warning[-26:]}"
        room -= len(warning)
        if room < 0:
            fitted.append(f"and {len(warnings) - len(fitted):,} more; `plimsoll check` lists all")
            break
        fitted.append(warning)
    return fitted or None
