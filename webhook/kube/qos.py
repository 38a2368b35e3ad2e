"""Quality-of-service classes."""

from typing import Literal

from webhook.kube.pod_resources import PodResources
from webhook.kube.resources import COMPUTE

Qos = Literal["Guaranteed", "Burstable", "BestEffort"]


def qos_class(pod: PodResources) -> Qos:
    """The class of a defaulted pod. Pod-level resources, even empty, alone decide it."""
    sets_any, guaranteed = False, True
    for requirements in (pod.pod_level,) if pod.pod_level else pod.containers:
        for resource in COMPUTE:
            request, limit = requirements.requests.get(resource), requirements.limits.get(resource)
            if request or limit:
                sets_any = True
            if not limit or request != limit:
                guaranteed = False
            if sets_any and not guaranteed:
                return "Burstable"
    return "Guaranteed" if sets_any else "BestEffort"
