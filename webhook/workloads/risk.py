"""A risk: a way in which a workload can be harmed although admission allows it."""

from typing import Literal, get_args

from msgspec import Struct

from webhook.kube.quantity import Quantity

RiskType = Literal["killed", "limit-below-use", "quota", "running-unenforced", "unmeasured"]
RISK_TYPES: tuple[RiskType, ...] = get_args(RiskType)
"""The worst comes first."""


class Risk(Struct, gc=False):
    type: RiskType
    container: str | None
    """None if it concerns the whole pod, a volume or a quota."""
    resource: str | None
    message: str
    limit: Quantity | None = None
    """For a quota, what it allows."""
    peak: Quantity | None = None
    need: Quantity | None = None
    """For a quota, what it would have to allow."""
    is_new: bool = False
    """A candidate policy brings it, and the live one does not."""

    @property
    def fails(self) -> bool:
        """Whether it makes the audit exit with 1."""
        return self.type != "unmeasured"

    @property
    def order(self) -> tuple[int, int]:
        """Sorts the worst first: by type, then by how far the need is above the limit."""
        percent = self.need * 100 // self.limit if self.need and self.limit else 0
        return RISK_TYPES.index(self.type), -percent
