"""Our Events: which ones the workloads of a pass should have, and how they are stored.

Each has a fixed name, so that it is one series.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import sha256

from msgspec import Struct

from webhook.cluster.client import ApiError, Client
from webhook.cluster.objects import NAME, collection
from webhook.cluster.sizes import LearnedLimit
from webhook.continuous.writes import AUDIT, MANAGED_BY, apply
from webhook.kube.meta import KubeObject, OwnerReference, seconds_of
from webhook.kube.quantity import Quantity
from webhook.learning.healing import Action
from webhook.text import quoted, truncated
from webhook.usage.sizes import subject_of
from webhook.workloads.report import AuditReport, ExceptionResult
from webhook.workloads.workload import RiskType, Workload

KILLED = "KilledAtPlimsollLimit"
REFUSED = "WouldBeRefused"
UNENFORCED = "RunningUnenforced"
EXPIRING = "ExceptionExpiring"
RAISED = "SizeRaised"
RESIZED = "PodResized"
EVICTED = "PodEvicted"
NOT_HEALED = "HealingRefused"
WITHHELD = "RaiseWithheld"
OCCURRENCES = (KILLED, RAISED, RESIZED, EVICTED, NOT_HEALED)
"""These count what has happened. The others say what still holds."""
REASONS = (*OCCURRENCES, WITHHELD, REFUSED, UNENFORCED, EXPIRING)
"""The most urgent comes first."""

EXPIRING_DAYS = 14
MAX_MESSAGE_LENGTH = 1000
_PIN = "to pin a size, write the limit, as `plimsoll recommend --fix` does"
_WRITTEN = "plimsoll.dev/written"
_KILLS = "plimsoll.dev/kills"


class Event(Struct, gc=False):
    """Times are in seconds since 1970."""

    namespace: str
    workload: OwnerReference
    reason: str
    message: str
    count: int = 0
    first_seen: int = 0
    last_seen: int = 0
    written: int = 0
    """A write that changed nothing would not extend the Event's life, so each one changes this."""
    kills: dict[str, int] = {}
    """The recent kills that `count` includes: an identifier of each, and its time."""

    @property
    def name(self) -> str:
        identity = f"{self.namespace}/{self.workload.uid or self.workload.name}/{self.reason}"
        return f"{NAME}-{sha256(identity.encode()).hexdigest()[:20]}"


class _StoredEvent(KubeObject, gc=False):
    involved_object: OwnerReference
    reason: str = ""
    message: str = ""
    count: int = 0
    first_timestamp: str | None = None
    last_timestamp: str | None = None


def read_events(client: Client) -> Iterator[Event]:
    """The Events of an earlier process. Anyone can copy the label, so names are checked too."""
    for page in client.pages("/api/v1/events", _StoredEvent, labelSelector=f"{MANAGED_BY}={NAME}"):
        for stored in page.items or ():
            pairs = (each.partition("@") for each in (stored.annotations.get(_KILLS) or "").split())
            event = Event(
                stored.namespace,
                stored.involved_object,
                stored.reason,
                stored.message,
                stored.count,
                seconds_of(stored.first_timestamp),
                seconds_of(stored.last_timestamp),
                seconds_of(stored.annotations.get(_WRITTEN)),
                {identifier: seconds_of(time) for identifier, _, time in pairs},
            )
            if event.name == stored.name:
                yield event


def write_event(client: Client, event: Event) -> ApiError | None:
    """Creates it again if it has expired. Returns the error if it is refused."""
    annotations = {_WRITTEN: _timestamp(event.written)}
    if event.kills:
        annotations[_KILLS] = " ".join(f"{key}@{_timestamp(at)}" for key, at in event.kills.items())
    workload = event.workload
    body = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": event.name, "labels": {MANAGED_BY: NAME}, "annotations": annotations},
        # `kubectl describe` finds an object's Events by all of these.
        "involvedObject": {
            "apiVersion": workload.api_version,
            "kind": workload.kind,
            "namespace": event.namespace,
            "name": workload.name,
            "uid": workload.uid,
        },
        "type": "Normal" if event.reason in (RAISED, RESIZED, EVICTED) else "Warning",
        "reason": event.reason,
        "message": event.message,
        "source": {"component": AUDIT},
        "count": max(event.count, 1),
        "firstTimestamp": _timestamp(event.first_seen),
        "lastTimestamp": _timestamp(event.last_seen),
    }
    return apply(client, f"{collection(event.namespace, 'events')}/{event.name}", body)


def _timestamp(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def events_for(report: AuditReport) -> Iterator[Event]:
    today = report.options.today
    expiring = [
        each
        for each in report.exceptions
        if each.exception.expires and 0 <= (each.exception.expires - today).days <= EXPIRING_DAYS
    ]
    for group in report.namespaces:
        refuses = group.is_enforced and not report.switched_off
        # An Event needs a UID. A workload created during this pass has none until the next.
        for workload in (each for each in group.workloads if each.owner.uid):
            messages = {
                KILLED: _risks(workload, "killed"),
                WITHHELD: _withheld(workload),
                REFUSED: _refusals(workload) if refuses else (),
                UNENFORCED: _risks(workload, "running-unenforced"),
                EXPIRING: _expiries(workload, expiring),
            }
            for reason, parts in messages.items():
                if message := truncated(". ".join(parts), MAX_MESSAGE_LENGTH):
                    yield Event(workload.ref.namespace, workload.owner, reason, message)


def raised(limit: LearnedLimit) -> str:
    size = Quantity.of(limit.size * 1000, "binary")
    return (
        f"{subject_of(limit.key)}: new pods get a learned {limit.resource} limit of {size} "
        f"({limit.reason}); {_PIN}"
    )


def healed(action: Action) -> str:
    why = "it was not Ready after an OOM kill" if action.verb == "evict" else "its size has risen"
    return f"{subject_of(action.size.key)}: {action.done}, since {why}; {_PIN}"


def not_healed(action: Action, error: ApiError) -> str:
    return truncated(
        f"{subject_of(action.size.key)}: could not {action.verb} pod {action.seen.pod.name}, so it "
        f"gets its memory limit of {action.size.limit} only once it is replaced: {error}",
        MAX_MESSAGE_LENGTH,
    )


def _withheld(workload: Workload) -> Iterator[str]:
    for limit in workload.withheld:
        yield (
            f"{subject_of(limit.key)}: its {limit.resource} limit is not raised to its need, since "
            f"{limit.withheld}; see to that, or write a limit"
        )


def exception_name(each: ExceptionResult) -> str:
    return each.exception.name or f"exceptions[{each.index}]"


def _risks(workload: Workload, kind: RiskType) -> Iterator[str]:
    return (risk.message for risk in workload.risks if risk.type == kind)


def _refusals(workload: Workload) -> Iterator[str]:
    for found in workload.violations:
        if found.violation.effect == "deny":
            yield f"a replacement pod would be refused: {found.violation}"
    yield from _risks(workload, "quota")


def _expiries(workload: Workload, expiring: list[ExceptionResult]) -> Iterator[str]:
    """An exception may match a whole namespace. Only the workloads that need it are told."""
    for each in (each for each in expiring if each.index in workload.exceptions):
        violations = (found.violation for found in workload.violations)
        excepted = [str(v) for v in violations if v.exception == each.exception]
        if excepted or workload.unenforced_changes:
            consequence = excepted[0] if excepted else "new pods get the policy's defaults"
            yield (
                f"the exception {quoted(exception_name(each))} ends after {each.exception.expires} "
                f"(UTC), unless it is extended; from then on, {consequence}"
            )
