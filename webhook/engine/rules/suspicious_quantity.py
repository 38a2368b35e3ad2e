from collections.abc import Iterator

from webhook.engine.findings import Violation, Weight
from webhook.engine.rules.rule import Case, Rule, Slot, zero_limit
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, MEMORY, SIDES, SMALLEST_USABLE, STORAGE, Side

_LIKELY = {
    resource: (Quantity.parse(least), Quantity.parse(most))
    for resource, least, most in (
        (CPU, "1m", "100"),
        (MEMORY, "6Mi", "16Ti"),
        (STORAGE, "1Mi", "1Pi"),
    )
}
"""runc needs about 6Mi to start a container, though other runtimes manage with less."""


def check(case: Case) -> Iterator[Violation]:
    for slot in case.slots:
        if likely := _LIKELY.get(slot.resource):
            least, most = likely
            request, limit = slot.request, slot.limit
            if (request is not None and not least <= request < most) or (
                limit is not None and not least <= limit < most
            ):
                yield from _unlikely(slot, least, most)


def _unlikely(slot: Slot, least: int, most: int) -> Iterator[Violation]:
    both = slot.request == slot.limit
    for side in SIDES:
        amount = slot.on(side)
        if amount == 0:
            yield from _zero(slot, side)
        elif amount is not None and not least <= amount < most and not (both and side == "request"):
            what = f"request and limit {amount} are" if both else f"{side} {amount} is"
            is_unusable = amount < SMALLEST_USABLE.get(slot.resource, 0)
            if side == "request" and not is_unusable and amount < least:
                continue  # A token request harms nothing until it is a limit too.
            weight: Weight = "policy" if is_unusable and side == "limit" else "advice"
            size, remedy = _too_little(amount) if amount < least else _too_much(slot, amount)
            yield slot.breaks("suspicious-quantity", side, f"{what} {size}", remedy, 0, weight)


def _too_little(amount: Quantity) -> tuple[str, str]:
    whole, fraction = divmod(amount, 1000)
    if fraction and whole < 100:
        return "in thousandths of a byte", f"did you mean {int(amount)}Mi?"
    if whole < 65536:
        return f"only {whole:,} bytes", f"did you mean {whole}{'Gi' if whole < 16 else 'Mi'}?"
    return "too little for most containers to start in", "set the limit that it needs"


def _too_much(slot: Slot, amount: Quantity) -> tuple[str, str]:
    if slot.resource != CPU:
        return "more than nodes have", "check the unit"
    if amount < 100_000_000:
        return f"{amount // 1000:,} whole cores", f"did you mean {amount // 1000}m?"
    return "more cores than nodes have", "write m, in lower case, for thousandths of a core"


def _zero(slot: Slot, side: Side) -> Iterator[Violation]:
    written = (slot.sizes and slot.sizes.as_written(side)) or {}
    if written.get(slot.resource, "") is None:
        problem = f"{side} is empty, which `kubectl create` stores as 0 and `kubectl apply` drops"
        remedy = "give it a value or remove it"
        yield slot.breaks("suspicious-quantity", side, problem, remedy, 0, "advice")
    elif slot.resource == STORAGE and side == "limit" and not slot.wants.needs_limit:
        problem, remedy = zero_limit(STORAGE), "remove it, or set a real limit"
        yield slot.breaks("suspicious-quantity", side, problem, remedy, 0, "advice")


RULE = Rule(
    "suspicious-quantity",
    check,
    broken_when="A unit has slipped. A memory limit under 1Mi or a storage limit under 16Ki is "
    "denied. A request that small, a memory limit under 6Mi, 100 or more CPUs, and an empty "
    "value only earn a warning.",
    why="`512m` of memory is half a byte and `512` is 512 bytes. Kubernetes accepts both, and the "
    "container then fails to start with an error that does not mention memory.",
    broken="""\
containers:
  - name: app
    resources:
      limits: {memory: 512m}
""",
    corrected="""\
containers:
  - name: app
    resources:
      limits: {memory: 512Mi}
""",
)
