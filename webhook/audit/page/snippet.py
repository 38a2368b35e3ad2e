"""A recommendation as the part of a pod spec that it changes, in YAML."""

import re

import yaml

from webhook.kube.pod_resources import ResourceRequirements
from webhook.recommend.recommendation import Recommendation
from webhook.reports.amounts import Json


class _Dumper(yaml.CSafeDumper):
    """Also quotes names such as `n` and `1e3`, which kubectl would read as a bool or a number."""


_Dumper.add_implicit_resolver("!other", re.compile(r"([yYnN]|[0-9][0-9eo-]*)$"), None)


def snippet(recommendation: Recommendation) -> str:
    """Empty if it changes nothing."""
    spec: Json = {}
    changed = {change.path for change in recommendation.changes}
    for current in recommendation.written.all_requirements():
        if current.path in changed:
            resources = {"resources": _resources(recommendation.recommended(current))}
            if current.role == "pod":
                spec |= resources
            else:
                field = "containers" if current.role == "app" else "initContainers"
                spec.setdefault(field, []).append({"name": current.name, **resources})
    size_limits = {c.path: str(c.value) for c in recommendation.changes if not c.resource}
    for volume in recommendation.written.empty_dirs:
        if volume.path in size_limits:
            medium = {"medium": volume.written.medium} if volume.written.medium else {}
            empty_dir = {**medium, "sizeLimit": size_limits[volume.path]}
            spec.setdefault("volumes", []).append(
                {"name": volume.written.name, "emptyDir": empty_dir}
            )
    return yaml.dump(spec, Dumper=_Dumper, sort_keys=False) if spec else ""


def _resources(requirements: ResourceRequirements) -> Json:
    sides = {"requests": requirements.requests, "limits": requirements.limits}
    return {
        side: {resource: str(amount) for resource, amount in amounts.items()}
        for side, amounts in sides.items()
        if amounts
    }
