"""What the engine decides of one pod."""

from collections.abc import Sequence

from msgspec import Struct

from webhook.engine import messages
from webhook.engine.context import Context
from webhook.engine.edits import edits_for
from webhook.engine.findings import Change, PodWarning, Violation
from webhook.kube.edit import Edit
from webhook.kube.pod_resources import PodResources
from webhook.kube.qos import Qos, qos_class
from webhook.policy.document import Mode
from webhook.policy.effective import MODES


class Decision(Struct, frozen=True):
    context: Context
    pod: PodResources
    """The resources that the pod would run with."""
    violations: list[Violation]
    """Every broken rule, whatever its `effect`."""
    advice: list[Violation]
    """What breaks no rule but is worth a warning."""
    changes: list[Change]
    """What our patch does."""
    unenforced_changes: list[Change]
    """What it would also do if every mode were `enforce`."""
    lost_changes: Sequence[Change] = ()
    """What it should already have done to a pod that has reached the validating webhook."""
    way_out: str = ""
    """What would get a denied update admitted as it is."""

    @property
    def denials(self) -> list[Violation]:
        return [violation for violation in self.violations if violation.effect == "deny"]

    @property
    def allowed(self) -> bool:
        return not self.denials

    @property
    def mode(self) -> Mode:
        """The strictest mode that governs any part of the pod."""
        return max((policy.mode for policy in self.context.policies), key=MODES.index)

    @property
    def qos(self) -> Qos:
        return qos_class(self.pod)

    @property
    def edits(self) -> list[Edit]:
        return edits_for(self.pod, self.changes)

    @property
    def patch_warnings(self) -> list[PodWarning]:
        """The warnings that come of the patch. For a live pod, the mutating webhook gives them."""
        return [
            *messages.change_warnings(self.changes, applied=True),
            *messages.unsized_empty_dir_warnings(self.pod, self.changes),
        ]

    @property
    def warnings(self) -> list[PodWarning]:
        """All that kubectl shows as warnings."""
        context = self.context
        found = [PodWarning.of(v) for v in (*self.violations, *self.advice) if v.effect == "warn"]
        if self.unenforced_changes:
            warned = [
                c for c in self.unenforced_changes if context.policies[c.index].mode == "warn"
            ]
            found += messages.change_warnings(warned, applied=False)
        if context.baseline is not None and found:
            found.insert(0, messages.baseline_warning(context.baseline))
        if len(context.pending_limit_ranges) > 1 and self.mode in ("enforce", "warn"):
            found += messages.limit_range_conflicts(self.pod, context.limit_ranges)
        return found + self.patch_warnings if self.changes else found

    @property
    def denial_message(self) -> str:
        message = messages.denial(self.denials, self.context.kind.template_path)
        return f"{message}\n{self.way_out}" if self.way_out else message
