"""The checks that a skip condition is made of. Each is written in CEL, beside the same in Python.

The API server evaluates the CEL. `check` and `audit` use the Python to say which pods it skips.
CEL cannot catch an error, so no expression here may raise one: each reads only fields that it has
tested for, and does a bounded amount of work.
"""

import json
import re
from abc import abstractmethod

from msgspec import Struct

from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.quantity import Quantity
from webhook.kube.resources import COMPUTE, CPU, SIDES, STANDARD, Side

# Everyday amounts, as the API server spells them. They rule out typos such as 512m of memory, and
# keep the arithmetic below exact.
_CORES = "[1-9]([0-9]?|[0-9]{0,4}m)"
_BYTES = "[1-9]([0-9]{0,2}(Gi?|e9)|[0-9]{1,5}Mi?|[0-9]{4,8}(Ki|k)|[0-9]{7,11})"
_EXTENDED = (
    "hugepages-2Mi=[0-9]{0,5}[02468]Mi|hugepages-(2Mi|1Gi)=[0-9]{1,3}Gi"
    "|[a-z0-9]+([.-][a-z0-9]+)*/[a-z0-9]+([._-][a-z0-9]+)*=[0-9]{1,9}"
)
_MAX_EXACT = 10**15
"""In thousandths. Up to here, floats tell neighbouring amounts apart."""
_LEAST = Quantity.parse("1m")
_MAX_RESOURCES = 8
_MAX_LENGTH = 16
MAX_NAME_LENGTH = 63


ALL_CONTAINERS = "(object.spec.containers + object.spec.?initContainers.orValue([]))"


def for_each_container(test: str) -> str:
    """In `test`, the container is `c`, and its values are `requests` and `limits`."""
    # CEL has no variables, so each is the only item of a list.
    for side in SIDES:
        test = f"[c.?resources.?{side}s.orValue({{}})].all({side}s, {test})"
    return f"{ALL_CONTAINERS}.all(c, {test})"


def _has(resource: str, side: Side) -> str:
    return f"({json.dumps(resource)} in {side}s)"


def _optional(resource: str, side: Side) -> str:
    return f"{side}s[?{json.dumps(resource)}]"


def _amount(resource: str, side: Side) -> str:
    return f"quantity({_optional(resource, side)}.orValue('0'))"


class ContainerCheck(Struct, frozen=True):
    """Its CEL goes inside `for_each_container`."""

    @abstractmethod
    def cel(self) -> str: ...

    @abstractmethod
    def holds(self, container: ResourceRequirements) -> bool: ...


class KnownResources(ContainerCheck, frozen=True):
    """Values are few and short, and any other resource than the standard ones is valid."""

    def cel(self) -> str:
        # The API server has copied each limit to its request, so the requests name them all.
        request, limit = "requests[n]", "limits[?n].orValue('')"
        is_short = f"size({request}) <= {_MAX_LENGTH} && size({limit}) <= {_MAX_LENGTH}"
        is_extended = (
            f"size(requests) <= {_MAX_RESOURCES} && size(n) <= {MAX_NAME_LENGTH}"
            f" && {request} == {limit} && (n + '=' + {request}).matches('^({_EXTENDED})$')"
            f" && {json.dumps(COMPUTE)}.exists(other, other in requests)"
        )
        return f"requests.all(n, {is_short} && (n in {json.dumps(STANDARD)} || {is_extended}))"

    def holds(self, container: ResourceRequirements) -> bool:
        requests = container.requests
        return not container.invalid and all(
            len(requests) <= _MAX_RESOURCES
            and len(name) <= MAX_NAME_LENGTH
            and container.limits.get(name) == amount
            and re.fullmatch(_EXTENDED, f"{name}={amount}")
            and any(other in requests for other in COMPUTE)
            for name, amount in requests.items()
            if name not in STANDARD
        )


class Ordinary(ContainerCheck, frozen=True):
    """A standard resource has an everyday amount."""

    resource: str
    side: Side
    may_be_absent: bool
    may_be_zero: bool

    @property
    def _pattern(self) -> str:
        amounts = _CORES if self.resource == CPU else _BYTES
        zero = "0|" if self.may_be_zero else ""
        return f"^({zero}{amounts}){'?' if self.may_be_absent else ''}$"

    def cel(self) -> str:
        return f"{_optional(self.resource, self.side)}.orValue('').matches('{self._pattern}')"

    def holds(self, container: ResourceRequirements) -> bool:
        return bool(re.match(self._pattern, str(container.on(self.side).get(self.resource, ""))))


class Presence(ContainerCheck, frozen=True):
    resource: str
    side: Side
    is_set: bool

    def cel(self) -> str:
        return f"{'' if self.is_set else '!'}{_has(self.resource, self.side)}"

    def holds(self, container: ResourceRequirements) -> bool:
        return (self.resource in container.on(self.side)) == self.is_set


class Within(ContainerCheck, frozen=True):
    """If the value is set, it is above 0 and within these bounds."""

    resource: str
    side: Side
    minimum: Quantity | None
    maximum: Quantity | None

    def cel(self) -> str:
        written = f"{self.side}s[{json.dumps(self.resource)}]"
        # Reading a quantity is slow, and an everyday amount has one way to spell 0.
        minimum = self.minimum or (None if self.resource in STANDARD else _LEAST)
        within = " && ".join([f"{written} != '0'", *_within(written, minimum, self.maximum)])
        return f"(!{_has(self.resource, self.side)} || {within})"

    def holds(self, container: ResourceRequirements) -> bool:
        amount = container.on(self.side).get(self.resource)
        return amount is None or _is_within(amount, self.minimum, self.maximum)


class Compared(ContainerCheck, frozen=True):
    """If the limit is set, the request is at most the limit, or is equal to it."""

    resource: str
    equal: bool

    def cel(self) -> str:
        request, limit = (_amount(self.resource, side) for side in SIDES)
        test = f"{request} == {limit}" if self.equal else f"!{request}.isGreaterThan({limit})"
        is_same = " == ".join(_optional(self.resource, side) for side in SIDES)
        return f"(!{_has(self.resource, 'limit')} || {is_same} || {test})"

    def holds(self, container: ResourceRequirements) -> bool:
        request, limit = container.requests.get(self.resource), container.limits.get(self.resource)
        return limit is None or (request == limit if self.equal else (request or 0) <= limit)


class Ratio(ContainerCheck, frozen=True):
    resource: str
    thousandths: int

    def cel(self) -> str:
        request, limit = (f"{_amount(self.resource, side)}.asApproximateFloat()" for side in SIDES)
        # The margin absorbs rounding, and is less than any real excess.
        test = f"{limit} * 1000.0 <= {request} * {self.thousandths}.0 + 0.0001"
        return f"(!{_has(self.resource, 'limit')} || {test})"

    def holds(self, container: ResourceRequirements) -> bool:
        request, limit = container.requests.get(self.resource), container.limits.get(self.resource)
        return (limit or 0) * 1000 <= (request or 0) * self.thousandths


class PodCheck(Struct, frozen=True):
    """Stands for whatever cannot be expressed, and so holds for no pod."""

    def cel(self) -> str:
        return "false"

    def holds(self, pod: PodResources) -> bool:
        return False


class TotalBelow(PodCheck, frozen=True):
    """The plain sum of all containers, which is never less than the pod's effective total."""

    resource: str
    side: Side
    maximum: Quantity

    def cel(self) -> str:
        written = f"c.?resources.?{_optional(self.resource, self.side)}.orValue('0')"
        total = f"{ALL_CONTAINERS}.map(c, quantity({written}).asApproximateFloat()).sum()"
        maximum = min(self.maximum, _MAX_EXACT) / 1000
        return f"!has(object.spec.overhead) && {total} < {maximum + 0.0005:f}"

    def holds(self, pod: PodResources) -> bool:
        total = sum(each.on(self.side).get(self.resource, 0) for each in pod.containers)
        return not pod.overhead and total <= min(self.maximum, _MAX_EXACT)


class SizeLimits(PodCheck, frozen=True):
    """Each emptyDir's size limit is an everyday amount within these bounds."""

    may_be_absent: bool
    minimum: Quantity | None = None
    maximum: Quantity | None = None

    def cel(self) -> str:
        size = "v.emptyDir.sizeLimit"
        is_everyday = f"size({size}) <= {_MAX_LENGTH} && {size}.matches('^{_BYTES}$')"
        valid = " && ".join([is_everyday, *_within(size, self.minimum, self.maximum)])
        test = f"has({size}) ? {valid} : {json.dumps(self.may_be_absent)}"
        return f"object.spec.?volumes.orValue([]).all(v, !has(v.emptyDir) || ({test}))"

    def holds(self, pod: PodResources) -> bool:
        return all(
            self.may_be_absent and not volume.invalid
            if (size := volume.size_limit) is None
            else re.fullmatch(_BYTES, str(size)) and _is_within(size, self.minimum, self.maximum)
            for volume in pod.empty_dirs
        )


def _within(written: str, minimum: Quantity | None, maximum: Quantity | None) -> list[str]:
    return [
        f"!quantity({written}).{is_past}(quantity('{bound}'))"
        for is_past, bound in (("isLessThan", minimum), ("isGreaterThan", maximum))
        if bound is not None
    ]


def _is_within(amount: Quantity, minimum: Quantity | None, maximum: Quantity | None) -> bool:
    return amount >= (minimum or 1) and (maximum is None or amount <= maximum)
