"""What Kubernetes makes of each resource's name and amount."""

import re
from functools import lru_cache
from typing import Literal

from webhook.kube.quantity import Quantity, QuantityError
from webhook.text import did_you_mean

CPU = "cpu"
MEMORY = "memory"
STORAGE = "ephemeral-storage"
STANDARD = (CPU, MEMORY, STORAGE)
COMPUTE = (CPU, MEMORY)
"""Only these decide QoS and can be set at the pod level. For them, a limit of 0 is no limit."""

Side = Literal["request", "limit"]
SIDES: tuple[Side, Side] = ("request", "limit")

SMALLEST_USABLE = {MEMORY: Quantity.parse("1Mi"), STORAGE: Quantity.parse("16Ki")}
"""No container starts under a smaller limit: the runtime itself needs more."""

_HUGE_PAGES = "hugepages-"
_QUALIFIED = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/[^\W_]([-\w.]{0,61}[^\W_])?", re.A)


def is_huge_pages(resource: str) -> bool:
    return resource.startswith(_HUGE_PAGES)


def can_overcommit(resource: str) -> bool:
    """False for extended resources and huge pages, whose request must equal their limit."""
    return resource in STANDARD or "kubernetes.io/" in resource


def check_name(resource: str) -> None:
    """Raise unless a container may ask for this resource."""
    if not (resource in STANDARD or is_huge_pages(resource) or _QUALIFIED.fullmatch(resource)):
        hint = did_you_mean(resource, STANDARD) or (
            "; use cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME"
        )
        raise QuantityError("names no resource that Kubernetes knows", hint.removeprefix("; "))


def read_amount(resource: str, value: object) -> Quantity:
    """The amount, if the API server takes it for this resource."""
    # The cache stays small, since a name or a value that is very long raises.
    if type(value) is str:
        return _read_amount_cached(resource, value)
    return _read_amount(resource, value)


def _read_amount(resource: str, value: object) -> Quantity:
    amount = Quantity.parse(value)
    if amount < 0:
        raise QuantityError(f"is {amount}, which is negative", "write 0 or more")
    if resource in STANDARD:
        return amount
    check_name(resource)
    if is_huge_pages(resource):
        page = Quantity.parse(resource.removeprefix(_HUGE_PAGES))
        if page <= 0 or amount % page:
            raise QuantityError(f"is {amount}, not whole pages", f"write a multiple of {page}")
    elif amount % 1000 and not can_overcommit(resource):
        raise QuantityError(f"is {amount}, which is a fraction", "write a whole number")
    return amount


_read_amount_cached = lru_cache(maxsize=2048)(_read_amount)
