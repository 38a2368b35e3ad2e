"""The engine's answer for one pod."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from webhook.engine import wording
from webhook.engine.draft import Draft
from webhook.engine.edits import edits_for
from webhook.engine.findings import Change, Violation
from webhook.kube.edit import Edit
from webhook.kube.qos import Qos, qos_class
from webhook.kube.sizes import SizedPod
from webhook.policy.document import Mode
from webhook.policy.settings import MODES
from webhook.text import FieldPath


class Decision(Struct, frozen=True, eq=False):
    """Replicas of a workload share one, so only `renderings` may be changed."""

    draft: Draft
    violations: Sequence[Violation]
    """Every broken rule, whatever its `effect`."""
    advice: Sequence[Violation]
    """What breaks no rule but is worth a warning."""
    changes: Sequence[Change]
    """What our patch does."""
    held_back: Sequence[Change]
    """What it would also do if every mode were `enforce`."""
    baseline: str | None
    """The namespace's name, if only the baseline keeps it from being enforced."""
    renderings: dict[object, Any] = {}
    """Where a caller may keep what it has made of this decision, for as long as it is shared."""

    @property
    def denials(self) -> list[Violation]:
        return [violation for violation in self.violations if violation.effect == "deny"]

    @property
    def allowed(self) -> bool:
        return not self.denials

    @property
    def mode(self) -> Mode:
        """The strictest mode that governs any part of the pod."""
        return max((settings.mode for settings in self.draft.settings), key=MODES.index)

    @property
    def pod(self) -> SizedPod:
        """The resources that the pod would run with."""
        return self.draft.pod

    @property
    def qos(self) -> Qos:
        return qos_class(self.pod)

    @property
    def edits(self) -> list[Edit]:
        return edits_for(self.pod, self.changes)

    @property
    def patch_warnings(self) -> list[str]:
        """The warnings that come of the patch. For a live pod, the mutating webhook gives them."""
        return [
            *wording.change_warnings(self.changes, applied=True),
            *map(str, wording.patch_advice(self.draft) if self.pod.scratch else ()),
        ]

    @property
    def warnings(self) -> list[str]:
        """All that `kubectl` shows as warnings."""
        lines = [
            wording.violation_warning(violation)
            for violation in (*self.violations, *self.advice)
            if violation.effect == "warn"
        ]
        if self.held_back:
            described = [change for change in self.held_back if change.mode == "warn"]
            lines += wording.change_warnings(described, applied=False)
        if self.baseline is not None and lines:
            lines.insert(0, wording.baseline_warning(self.baseline))
        if len(self.draft.limit_ranges) > 1 and self.mode in ("enforce", "warn"):
            lines += wording.rival_limit_ranges(self.draft)
        return lines + self.patch_warnings if self.changes else lines

    def message(self, prefix: FieldPath = ()) -> str:
        """The denial. `prefix` leads from the object to its template."""
        return wording.denial(self.denials, prefix)
