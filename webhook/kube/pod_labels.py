"""The labels that Kubernetes adds to a workload's pods, which a `podSelector` can match."""

from typing import Any

from msgspec import Struct

from webhook.kube.decoding import decode_object
from webhook.kube.meta import KubeObject

_GENERATED = "<generated>"
"""Stands for a value that cannot be known beforehand. No selector's value equals it."""

_JOB_NAMES = ("job-name", "batch.kubernetes.io/job-name")
_JOB_UIDS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_BY_CONTROLLER = {
    ("apps", "Deployment"): ("pod-template-hash",),
    ("apps", "DaemonSet"): ("controller-revision-hash", "pod-template-generation"),
    ("apps", "StatefulSet"): (
        "controller-revision-hash",
        "statefulset.kubernetes.io/pod-name",
        "apps.kubernetes.io/pod-index",
    ),
    ("batch", "CronJob"): (*_JOB_NAMES, *_JOB_UIDS),
}


class _JobSpec(Struct, rename="camel"):
    manual_selector: bool | None = None


class _Job(KubeObject):
    spec: _JobSpec | None = None


def added_labels(group: str, kind: str, source: Any) -> dict[str, str]:
    """`source` is the workload, as plain data or `Raw`."""
    if (group, kind) != ("batch", "Job"):
        return dict.fromkeys(_BY_CONTROLLER.get((group, kind), ()), _GENERATED)
    job = decode_object(source, _Job, kind)
    if job.spec and job.spec.manual_selector:
        return {}
    names = dict.fromkeys(_JOB_NAMES, job.meta.name or _GENERATED)
    return names | dict.fromkeys(_JOB_UIDS, _GENERATED)
