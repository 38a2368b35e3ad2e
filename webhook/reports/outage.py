"""Which workloads could start pods while every replica is down, for `check` and `audit` alike."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from webhook.engine.outage import REMEDIES, Outage
from webhook.text import counted, printable, some_of

_MAX_NAMED = 3


class JsonOutage(Struct, gc=False):
    """Whether its pods could start while Plimsoll is down, and if not, how to make them."""

    starts: bool
    remedy: str | None

    @classmethod
    def of(cls, outage: Outage) -> "JsonOutage":
        return cls(outage == "starts", REMEDIES.get(outage))


def outage_lines(workloads: Iterable[tuple[str, Outage]]) -> Iterator[str]:
    """From each workload's name and outage. The denied are left out, since they never start."""
    names: dict[Outage, list[str]] = {}
    for name, outage in workloads:
        names.setdefault(outage, []).append(name)
    names.pop("denied", None)
    if total := sum(map(len, names.values())):
        starting = len(names.pop("starts", ()))
        allowed = counted(total, "allowed workload")
        yield f"While Plimsoll is down, {starting:,} of {allowed} could start pods."
    for outage, own in names.items():
        yield printable(f"For {some_of(own, _MAX_NAMED)} to start, {REMEDIES[outage]}.")
