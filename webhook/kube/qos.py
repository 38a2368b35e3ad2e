"""Quality-of-service classes."""

from typing import Literal

from webhook.kube.resources import COMPUTE
from webhook.kube.sizes import SizedPod

Qos = Literal["Guaranteed", "Burstable", "BestEffort"]


def qos_class(pod: SizedPod) -> Qos:
    """The class of a defaulted pod. Pod-level resources, even empty, alone decide it."""
    sets_any, guaranteed = False, True
    for sizes in (pod.budget,) if pod.budget else pod.containers:
        for resource in COMPUTE:
            request, limit = sizes.requests.get(resource), sizes.limits.get(resource)
            if request or limit:
                sets_any = True
            if not limit or request != limit:
                guaranteed = False
            if sets_any and not guaranteed:
                return "Burstable"
    return "Guaranteed" if sets_any else "BestEffort"
