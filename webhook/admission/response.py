"""The one place that builds an AdmissionReview's response."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct

from webhook.engine.annotation import PATCHED, TRUNCATED, annotation_text, format_changes
from webhook.engine.decision import Decision
from webhook.engine.findings import PodWarning
from webhook.engine.messages import lost_patch
from webhook.kube.edit import Edit, json_patch
from webhook.kube.pod import Pod

ReviewOutcome = Literal["allowed", "patched", "warned", "audited", "denied", "skipped", "error"]

_MAX_WARNING_LENGTH = 255
# The API server cuts warnings past 4,096 characters in all, and each webhook has a share.
_MAX_WARNINGS_LENGTH = 3000
_MAX_SUMMARY_LENGTH = 2048
# The API server takes 256 KiB of annotations in all. Some is left for later mutators.
_MAX_ANNOTATIONS_BYTES = (256 - 8) << 10
_OPENING = b'{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":'
_encode = msgspec.json.Encoder().encode


class AdmissionResponse(Struct, frozen=True, gc=False):
    """A response that fits any request with the same decision, and what to record of it."""

    outcome: ReviewOutcome
    encoded_fields: bytes
    """All but the `uid`, as JSON."""
    rules: tuple[tuple[str, str], ...] = ()
    """Each broken rule, with its effect."""
    summary: str = ""
    """For the log. It holds only names and amounts, never the rest of the object."""

    def body(self, uid: str) -> bytes:
        return b"%b%b,%b}" % (_OPENING, _encode(uid), self.encoded_fields)


class _Fields(Struct, rename="camel", omit_defaults=True, gc=False):
    allowed: bool
    status: dict[str, Any] | None = None
    patch: bytes | None = None
    patch_type: str | None = None
    warnings: list[str] | None = None
    audit_annotations: dict[str, str] | None = None

    def encode(self) -> bytes:
        return _encode(self)[1:]


class ExistingAnnotations(Struct, frozen=True, gc=False):
    """What a patch must know of a pod's annotations, to add ours to them."""

    parents: int
    """How many of `metadata` and `metadata.annotations` exist."""
    room: int
    ours: str
    """From our first call, when the API server calls us again."""

    @classmethod
    def of(cls, pod: Pod) -> Self:
        parents = 0 if pod.metadata is None else 1 if pod.metadata.annotations is None else 2
        existing = pod.annotations
        room = _MAX_ANNOTATIONS_BYTES
        for key, value in existing.items():
            if key != PATCHED:
                # One by one: a text with an emoji takes four bytes for each of its characters.
                room -= len(key.encode()) + len((value or "").encode())
        return cls(parents, room, existing.get(PATCHED) or "")


ALLOWED = AdmissionResponse("allowed", _Fields(True).encode())
SKIPPED = AdmissionResponse("skipped", ALLOWED.encoded_fields)


def deny(message: str, summary: str, outcome: ReviewOutcome = "denied") -> AdmissionResponse:
    return AdmissionResponse(outcome, _Fields(False, _forbidden(message)).encode(), (), summary)


def allow_with_warning(message: str, outcome: ReviewOutcome = "warned") -> AdmissionResponse:
    return AdmissionResponse(outcome, _Fields(True, warnings=_fit_warnings([message])).encode())


def validating_response(decision: Decision) -> AdmissionResponse:
    """Allow or deny, with warnings and audit annotations."""
    warnings = _fit_warnings(decision.warnings)
    if not (decision.violations or decision.unenforced_changes):
        return AdmissionResponse("allowed", _Fields(True, warnings=warnings).encode())
    rules = tuple(dict.fromkeys([(v.rule, v.effect) for v in decision.violations]))
    if not decision.allowed:
        message = decision.denial_message
        fields = _Fields(False, _forbidden(message), warnings=warnings)
        return AdmissionResponse("denied", fields.encode(), rules, message[:_MAX_SUMMARY_LENGTH])

    summary = "\n".join(map(str, decision.violations))[:_MAX_SUMMARY_LENGTH]
    notes = {"violations": summary, "would-patch": format_changes(decision.unenforced_changes)}
    notes = {key: note[:_MAX_SUMMARY_LENGTH] for key, note in notes.items() if note}
    fields = _Fields(True, warnings=warnings, audit_annotations=notes)
    return AdmissionResponse("warned" if warnings else "audited", fields.encode(), rules, summary)


def new_pod_response(decision: Decision) -> AdmissionResponse:
    """The mutating webhook fails open, so the validating one refuses a pod that it missed."""
    if not decision.lost_changes:
        return validating_response(decision)
    cause = lost_patch(decision.lost_changes)
    message = cause if decision.allowed else f"{cause}. As it is: {decision.denial_message}"
    rules = tuple(dict.fromkeys([(v.rule, v.effect) for v in decision.denials]))
    fields = _Fields(False, _forbidden(message))
    return AdmissionResponse("denied", fields.encode(), rules, message[:_MAX_SUMMARY_LENGTH])


def mutating_response(decision: Decision, annotations: ExistingAnnotations) -> AdmissionResponse:
    """Apply the decision's changes, and record them in an annotation."""
    if not decision.allowed:
        return validating_response(decision)
    advice = [PodWarning.of(each) for each in decision.advice if each.effect == "warn"]
    if not decision.changes:
        fields = _Fields(True, warnings=_fit_warnings(advice))
        return AdmissionResponse("allowed", fields.encode())
    edits = decision.edits
    summary = format_changes(decision.changes)
    # The record must not be what makes the pod invalid.
    if annotations.room > len(TRUNCATED):
        path = ("metadata", "annotations", PATCHED)
        value: Any = annotation_text(summary, annotations.ours, annotations.room)
        for key in reversed(path[annotations.parents + 1 :]):
            value = {key: value}
        edits.append(Edit(path[: annotations.parents + 1], value))
    warnings = _fit_warnings(advice + decision.patch_warnings)
    fields = _Fields(True, None, _encode(json_patch(edits)), "JSONPatch", warnings)
    return AdmissionResponse("patched", fields.encode(), (), summary[:_MAX_SUMMARY_LENGTH])


def _forbidden(message: str) -> dict[str, Any]:
    return {"code": 403, "reason": "Forbidden", "message": message}


def _fit_warnings(warnings: Sequence[object]) -> list[str] | None:
    """As many as the API server passes on whole, then a count of the rest."""
    fitted: list[str] = []
    room = _MAX_WARNINGS_LENGTH
    for warning in map(str, warnings):
        if len(warning) > _MAX_WARNING_LENGTH:
            # The end names the rule.
            warning = f"{warning[: _MAX_WARNING_LENGTH - 29]}...{warning[-26:]}"
        room -= len(warning)
        if room < 0:
            fitted.append(f"and {len(warnings) - len(fitted):,} more; `plimsoll check` lists all")
            break
        fitted.append(warning)
    return fitted or None
