"""Past pods of no present workload, such as CI jobs. Their like would only ever get the default."""

from collections.abc import Iterable
from functools import cache

from webhook.kube.meta import ObjectMeta
from webhook.kube.pod import Container, Pod, PodSpec
from webhook.kube.resources import MEMORY
from webhook.kube.workloads import POD
from webhook.text import counted, quoted
from webhook.usage.history import PastContainer
from webhook.usage.need import LONG_HISTORY_PERCENT, whole_mebibytes
from webhook.usage.sizes import limit_in_bytes
from webhook.workloads.decisions import AuditedNamespace, Decider


def too_large_for_default(
    past: Iterable[PastContainer], namespace: AuditedNamespace, decider: Decider
) -> str:
    """What to check before the namespace is enforced. Empty if the default would do for all."""

    @cache
    def default(name: str) -> int:
        pod = Pod(metadata=ObjectMeta(), spec=PodSpec(containers=[Container(name=name)]))
        sizes = decider.decide(pod, POD, namespace, None).audited.sizes
        ours = (s for s in sizes if s.is_ours and s.key == ("container", name, MEMORY))
        return limit_in_bytes(next(ours, None))

    large = [c for c in past if 0 < default(c.name) < c.peak * LONG_HISTORY_PERCENT // 100]
    if not large:
        return ""
    worst, pods = max(large), counted(len({each.pod for each in large}), "past pod")
    return (
        f"that whatever made {pods} of no present workload writes a memory limit, or that a policy "
        f"override raises the default: {quoted(worst.pod)} used {whole_mebibytes(worst.peak)}, "
        f"and such pods would only ever get the default of {whole_mebibytes(default(worst.name))}"
    )
