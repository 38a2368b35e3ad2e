"""How many pods a workload runs at once, and how many more during a rollout."""

import re

from webhook.kube.decoding import value_at
from webhook.kube.workloads import WorkloadKind

_PERCENTAGE = re.compile(r"([0-9]{1,9})%")
_SURGE: dict[str, tuple[tuple[str, ...], int | str]] = {
    "Deployment": (("strategy", "rollingUpdate"), "25%"),
    "DaemonSet": (("updateStrategy", "rollingUpdate"), 0),
    "CloneSet": (("updateStrategy",), 0),
    "DeploymentConfig": (("strategy", "rollingParams"), "25%"),
    "Rollout": (("strategy", "canary"), "25%"),
}
"""Where under `spec` each kind keeps its `maxSurge`, and the default."""


def desired_pods(workload: object, kind: WorkloadKind) -> int | None:
    """For a CronJob, the pods of one run. None if the object does not say."""
    if kind.kind == "PodTemplate" or value_at(workload, ("spec", "suspend")) is True:
        return 0
    spec = value_at(workload, kind.template_path[:-1])
    counts = (
        value_at(spec, ["replicas"]),
        value_at(spec, ["parallelism"]),
        value_at(workload, ("status", "desiredNumberScheduled")),
    )
    at_once = next((each for each in map(_count, counts) if each is not None), None)
    completions = _count(value_at(spec, ["completions"]))
    return at_once if at_once is None or completions is None else min(at_once, completions)


def surge_pods(workload: object, kind: WorkloadKind, replicas: int) -> int:
    """The pods that a rollout starts before it has stopped any."""
    if kind.kind not in _SURGE:
        return 0
    path, default = _SURGE[kind.kind]
    strategy = value_at(workload, ("spec", path[0]))
    if value_at(strategy, ["type"]) in ("Recreate", "OnDelete"):
        return 0
    if value_at(strategy, ["blueGreen"]) or value_at(strategy, ("canary", "trafficRouting")):
        return replicas  # Argo keeps all the old pods until all the new ones run.
    written = value_at(strategy, (*path[1:], "maxSurge"))
    surge = default if written is None else written
    if found := _PERCENTAGE.fullmatch(str(surge)):
        surge = -(-replicas * int(found[1]) // 100)
    return min(_count(surge) or 0, replicas)


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
