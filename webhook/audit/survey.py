"""One pass over a cluster's workloads and pods. Nothing of a pod is kept but its verdict."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date

from webhook.audit.impact import Impact
from webhook.audit.owners import Controller, Owners
from webhook.audit.report import Report, Section
from webhook.audit.rows import OUTCOMES, Row
from webhook.audit.verdicts import Judge, Verdicts
from webhook.audit.waivers import Waivers
from webhook.capacity.ledger import Ledger
from webhook.capacity.objects import StoredPod
from webhook.engine.annotation import undo_patch
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.kube.pod import Pod
from webhook.kube.workloads import POD, WorkloadKind
from webhook.policy.policy import Policy


class Survey:
    """`live` is the policy to compare with. With `only`, the other namespaces are not judged, but
    their pods still count on the nodes.
    """

    def __init__(
        self,
        policy: Policy,
        live: Policy | None,
        namespaces: Mapping[str, Namespace],
        ledger: Ledger,
        only: str | None,
        today: date,
    ) -> None:
        self._policy = policy
        self._live = live
        self._ledger = ledger
        self._only = only
        self._today = today
        self._judges = {name: Judge(each, policy, live, today) for name, each in namespaces.items()}
        self._owners = Owners()
        self._waivers = Waivers(policy)
        self._impact = Impact(ledger)
        self._live_impact = Impact(ledger)
        self._skipped: Counter[str] = Counter()
        self.has_seen_any = False
        """Whether there was a workload or a pod, judged or not."""

    def add_controllers(self, controllers: Iterable[Controller]) -> None:
        """All of them at once, before any pod."""
        judged = (each for each in controllers if self._is_judged(each.head.metadata.home))
        for row, controller in self._owners.templates(judged):
            try:
                template = controller.workload.pod_in(controller.raw)
            except InputError as error:
                row.error = error.cause
            else:
                kind = controller.workload
                row.template = self._judge(row, template, kind) if template else None

    def add_pod(self, pod: StoredPod) -> None:
        taken = self._ledger.charge(pod)
        if not self._is_judged(pod.metadata.home):
            return
        if why := _never_returns(pod):
            self._skipped[why] += 1
            return
        row = self._owners.row_of(pod)
        undo_patch(pod)
        if (verdicts := self._judge(row, pod, POD)) is None:
            return
        row.running[verdicts] = row.running.get(verdicts, 0) + 1
        if taken and (node := pod.spec.node_name):
            self._impact.add(node, taken.specified, verdicts.now.requests)
            if verdicts.was:
                self._live_impact.add(node, taken.specified, verdicts.was.requests)

    def report(self) -> Report:
        names = sorted(name for name in self._judges if self._only in (None, name))
        sections = {name: Section(self._judges[name].namespace, []) for name in names}
        rows = (
            row for row in self._owners.rows.values() if row.template or row.running or row.error
        )
        for row in sorted(rows, key=lambda r: (OUTCOMES.index(r.outcome), r.kind, r.name)):
            sections[row.namespace].rows.append(row)
        return Report(
            sections=[each for each in sections.values() if not each.namespace.excluded],
            excluded=[name for name, each in sections.items() if each.namespace.excluded],
            only=self._only,
            skipped=dict(self._skipped),
            # One namespace cannot tell that an exception matches nothing.
            waivers=[u for u in self._waivers.uses(self._today) if u.workloads or not self._only],
            reserved=self._impact.cluster(),
            reserved_live=self._live_impact.cluster() if self._live else None,
            nodes=len(self._ledger.accounts),
            overfull=self._impact.overfull(),
            notes=self._ledger.notes,
        )

    def _is_judged(self, name: str) -> bool:
        self.has_seen_any = True
        if name not in self._judges:  # It was made while we read.
            self._judges[name] = Judge(Namespace.named(name), self._policy, self._live, self._today)
        return self._only in (None, name) and not self._judges[name].namespace.excluded

    def _judge(self, row: Row, pod: Pod, kind: WorkloadKind) -> Verdicts | None:
        judge = self._judges[row.namespace]
        self._waivers.note(row, pod, judge.namespace)
        try:
            return judge(pod, kind)
        except InputError as error:
            row.error = error.cause
            return None


def _never_returns(pod: StoredPod) -> str | None:
    """Why no pod like this one will come to admission."""
    if pod.is_finished:
        return "finished"
    if pod.metadata.deletion_timestamp:
        return "terminating"
    return "mirror" if pod.is_mirror else None
