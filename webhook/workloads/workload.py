"""The record of one workload: the decisions on its template and pods, its use and its risks."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import msgspec
from msgspec import Struct, field

from webhook.cluster.sizes import LearnedLimit, LearnedWorkload
from webhook.engine.findings import Change, Violation
from webhook.engine.outage import Outage
from webhook.kube.autoscalers import Autoscalers
from webhook.kube.meta import OwnerReference
from webhook.kube.owners import WorkloadRef
from webhook.kube.pod import Pod
from webhook.kube.quantity import Quantity
from webhook.kube.quota_fit import Replicas
from webhook.kube.resources import CPU, MEMORY, STORAGE
from webhook.kube.workloads import POD, WorkloadKind
from webhook.policy.effective import EffectivePolicy
from webhook.usage.model import WorkloadUsage
from webhook.usage.need import Need, need_of
from webhook.usage.sizes import POD_STORAGE, Size, SizeKey, Sizes, key_of
from webhook.workloads.decisions import DecisionSummary, PodDecisions, compacted

RiskType = Literal[
    "killed",
    "limit-below-use",
    "quota",
    "autoscaler",
    "running-unenforced",
    "killed-at-own-limit",
    "unmeasured",
]
RISK_TYPES: tuple[RiskType, ...] = get_args(RiskType)
"""The worst comes first."""


class Risk(Struct, rename={"wait": "waitSeconds", "is_new": "new"}, gc=False):
    """It is printed as JSON just as it is."""

    type: RiskType
    container: str | None
    """None if it concerns the whole pod, a volume or a quota."""
    resource: str | None
    message: str
    limit: Quantity | None = None
    """For a quota, what it allows."""
    peak: Quantity | None = None
    need: Quantity | None = None
    """For a quota, what it would have to allow."""
    wait: int | None = None
    """The seconds after which it will have been measured for long enough."""
    is_new: bool = False
    """A candidate policy brings it, and the live one does not."""

    @property
    def fails(self) -> bool:
        """Whether it makes the audit exit with 1."""
        return self.type not in ("killed-at-own-limit", "unmeasured")

    @property
    def order(self) -> tuple[int, int]:
        """Sorts the worst first: by type, then by how far the need is above the limit."""
        percent = self.need * 100 // self.limit if self.need and self.limit else 0
        return RISK_TYPES.index(self.type), -percent


AuditOutcome = Literal["denied", "unjudged", "warned", "patched", "clean"]
OUTCOMES: tuple[AuditOutcome, ...] = get_args(AuditOutcome)
PolicyDifference = Literal[
    "newly denied", "no longer denied", "newly patched", "patched differently", "no longer patched"
]

_SCOPES = ("container", "volume", "pod")


class WorkloadViolation(Struct, gc=False):
    violation: Violation
    in_template: bool = False
    pods: int = 0
    """How many of the running pods have it."""


class Workload(Struct, gc=False):
    ref: WorkloadRef
    owner: OwnerReference
    """The object itself, as an Event or a report refers to it."""
    template: PodDecisions | None = None
    running: list[tuple[PodDecisions, int]] = []
    """With the number of consecutive pods that got these decisions."""
    exceptions: frozenset[int] = frozenset()
    """The indexes of the policy's exceptions that match it, expired or not."""
    error: str | None = None
    """Why some of it could not be checked."""
    usage: WorkloadUsage = field(default_factory=WorkloadUsage)
    finished_with: Sizes = ()
    """The sizes of its newest finished pod."""
    finished_created: str = ""
    """When that pod was created."""
    replicas: Replicas = Replicas()
    """It is read only where there is a quota."""
    scheduled_pods: int = 0
    autoscalers: Autoscalers = Autoscalers()
    template_holder: WorkloadRef | None = None
    """The other object that its template is written in."""
    packed_pod: bytes = b""
    """Its template or else one of its pods, from `pack`, in a tenth of the memory."""
    pod_kind: WorkloadKind = POD
    """Of the object that the pod came in. These two are set only by a pass `for_sizing`."""
    learned: LearnedWorkload | None = None
    first_pod: int = 1 << 40
    """When its oldest pod was created."""
    scheduled_at: int = 0
    """When a CronJob last started a run, whose pods may come and go between two passes."""
    children: frozenset[tuple[str, str]] = frozenset()
    only_container: str = ""
    """These two are as in `LearnedWorkload`."""
    failing_pod: str = ""
    """The name of one that has a container which does not stay up."""
    in_enforced_namespace: bool = False
    is_enforced: bool = False
    """Its next pod gets our patch, even if its namespace is left as it is."""
    asks_for_repair: bool = False
    """It has the annotation `plimsoll.dev/repair`."""
    risks: Sequence[Risk] = ()
    """The worst comes first."""

    def set_template(self, decisions: PodDecisions) -> None:
        self.template = compacted(decisions, None)

    def add_pod(self, decisions: PodDecisions) -> None:
        earlier, count = self.running[-1] if self.running else (self.template, 0)
        if earlier and count and earlier == decisions:
            self.running[-1] = earlier, count + 1
        else:
            self.running.append((compacted(decisions, earlier), 1))

    @property
    def pod(self) -> Pod:
        return msgspec.json.decode(zlib.decompress(self.packed_pod), type=Pod)

    @staticmethod
    def pack(pod: Pod) -> bytes:
        return zlib.compress(msgspec.json.encode(pod), 1)

    @property
    def learned_keys(self) -> list[SizeKey]:
        """The memory and storage limits that we supply, and the volumes that they must hold."""
        sizes = self.next_sizes(live=True).values()
        keys = [size.key for size in sizes if size.is_ours and size.resource != CPU]
        volumes = (
            v for c, v in sorted(self.usage.memory_volumes) if ("container", c, MEMORY) in keys
        )
        return [*keys, *(("volume", each, STORAGE) for each in volumes)]

    @property
    def defaulted_by(self) -> dict[SizeKey, EffectivePolicy]:
        """The policy of each limit that may be learned, and is no copy of an author's request."""
        found: dict[SizeKey, EffectivePolicy | None] = {}
        for summary in (each.under(live=True) for each in reversed(self.decisions)):
            requested = {
                key_of(c) for c in summary.changes if c.side == "request" and c.was is None
            }
            copied = {s.key for s in summary.sizes if s.request == s.limit} - requested
            for change in (c for c in summary.changes if c.name and c.side == "limit"):
                is_default = change.was is None and key_of(change) not in copied
                found[key_of(change)] = summary.policies[change.index] if is_default else None
        return {key: each for key, each in found.items() if each and each.largest_learned(key[2])}

    @property
    def needs_more(self) -> bool:
        return any(risk.type in ("killed", "limit-below-use") for risk in self.risks)

    @property
    def withheld(self) -> list[LearnedLimit]:
        """Its supplied limits that a bound holds below their need."""
        limits = [each for each in self.learned.limits if each.withheld] if self.learned else []
        return [each for each in limits if each.key in self.learned_keys]

    def learned_limit(self, key: SizeKey) -> LearnedLimit:
        """For the whole pod's storage, that of the container whose size makes room for it."""
        limits = self.learned.limits if self.learned else ()
        own = (e for e in limits if e.key == key or (key == POD_STORAGE and e.resource == STORAGE))
        return max(own, key=lambda each: (each.withheld, each.size), default=LearnedLimit(*key))

    @property
    def written_sizes(self) -> Sizes:
        """Those of its template's limits that its pods have with or without Plimsoll."""
        return tuple(s for each in self.decisions[:1] for s in each.audited.sizes if not s.is_ours)

    @property
    def running_sizes(self) -> list[Size]:
        return [size for decisions, _ in self.running for size in decisions.current]

    @property
    def pods(self) -> int:
        return sum(count for _, count in self.running)

    @property
    def outcome(self) -> AuditOutcome:
        outcome = _outcome(self._audited())
        return "unjudged" if self.error and outcome != "denied" else outcome

    @property
    def outage(self) -> Outage:
        """Whether its pods could start while every replica is down."""
        obstacles = [each.outage for each in self._audited() if each.outage != "starts"]
        if obstacles:
            return obstacles[0]
        return "denied" if self.error else "starts"

    @property
    def live_outcome(self) -> AuditOutcome | None:
        return _outcome(live) if (live := self._live()) else None

    @property
    def difference(self) -> PolicyDifference | None:
        """What a candidate policy changes for this workload."""
        if not (live := self._live()):
            return None
        is_denied, was_denied = self.outcome == "denied", self.live_outcome == "denied"
        if is_denied != was_denied:
            return "newly denied" if is_denied else "no longer denied"
        if is_denied or not any(self.patch_differences):
            return None
        if not self.changes:
            return "no longer patched"
        return "patched differently" if any(each.changes for each in live) else "newly patched"

    @property
    def patch_differences(self) -> tuple[list[Change], list[Change]]:
        """The changes that only the candidate makes, and those that only the live policy makes."""
        new = _distinct(each.changes for each in self._audited())
        old = _distinct(each.changes for each in self._live())
        return [new[k] for k in new if k not in old], [old[k] for k in old if k not in new]

    @property
    def is_blocking(self) -> bool:
        """Whether it is known to keep its namespace from being ready."""
        return bool(self.error) or self.is_denied_if_labelled or self.is_at_risk

    @property
    def is_denied_if_labelled(self) -> bool:
        """The label that ends the baseline also overrides the modes `warn` and `audit`."""
        return not all(each.allowed_if_labelled for each in self._audited())

    @property
    def is_at_risk(self) -> bool:
        return any(risk.fails for risk in self.risks)

    @property
    def is_unmeasured(self) -> bool:
        return any(risk.type == "unmeasured" for risk in self.risks)

    @property
    def order(self) -> tuple[object, ...]:
        """Sorts the worst first: what is denied or unjudged, then by risk, then by outcome."""
        outcome = OUTCOMES.index(self.outcome)
        risk = self.risks[0].order if self.is_at_risk else (len(RISK_TYPES), 0)
        return (min(outcome, OUTCOMES.index("warned")), risk, outcome, self.ref.kind, self.ref.name)

    @property
    def violations(self) -> list[WorkloadViolation]:
        found: dict[str, WorkloadViolation] = {}
        for violation in self.template.audited.violations if self.template else ():
            found[str(violation)] = WorkloadViolation(violation, in_template=True)
        for decisions, pods in self.running:
            for violation in decisions.audited.violations:
                found.setdefault(str(violation), WorkloadViolation(violation)).pods += pods
        return list(found.values())

    @property
    def changes(self) -> list[Change]:
        return list(_distinct(each.changes for each in self._audited()).values())

    @property
    def unenforced_changes(self) -> list[Change]:
        return list(_distinct(each.unenforced_changes for each in self._audited()).values())

    @property
    def sizes_and_needs(self) -> list[tuple[Size, Need]]:
        """Containers come first, and the whole pod last."""
        sizes = sorted(self.next_sizes(live=False).values(), key=lambda s: _SCOPES.index(s.scope))
        return [(size, need_of(self.usage, size.key)) for size in sizes]

    def next_sizes(self, *, live: bool) -> dict[SizeKey, Size]:
        """Where its template and pods differ, the lowest limit that is ours, or the template's."""
        sizes = _tightest(each.under(live=live) for each in self.decisions)
        # A template lacks the injected containers, whose limits add to the pod's total.
        of_pods = _tightest(each.under(live=live) for each, _ in self.running)
        if (total := of_pods.get(POD_STORAGE)) and total.is_ours:
            sizes[POD_STORAGE] = total
        return sizes

    @property
    def decisions(self) -> list[PodDecisions]:
        """On the template first, then on the pods."""
        running = [decisions for decisions, _ in self.running]
        return [self.template, *running] if self.template else running

    def _audited(self) -> list[DecisionSummary]:
        return [each.audited for each in self.decisions]

    def _live(self) -> list[DecisionSummary]:
        return [each.live for each in self.decisions if each.live]


def _tightest(summaries: Iterable[DecisionSummary]) -> dict[SizeKey, Size]:
    sizes: dict[SizeKey, Size] = {}
    for summary in summaries:
        for size in summary.sizes:
            known = sizes.setdefault(size.key, size)
            if size.is_ours and (not known.is_ours or (size.limit or 0) < (known.limit or 0)):
                sizes[size.key] = size
    return sizes


def _outcome(decisions: list[DecisionSummary]) -> AuditOutcome:
    if not all(each.allowed for each in decisions):
        return "denied"
    if any(each.violations or each.unenforced_changes for each in decisions):
        return "warned"
    return "patched" if any(each.changes for each in decisions) else "clean"


def _distinct(lists: Iterable[Iterable[Change]]) -> dict[object, Change]:
    return {(c.name, c.resource, c.side, c.value): c for changes in lists for c in changes}
