from collections.abc import Iterator

from webhook.engine.findings import Severity, Violation
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput, zero_limit
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, MEMORY, SIDES, SMALLEST_USABLE, STORAGE, Side

_LIKELY = {
    resource: (Quantity.parse(minimum), Quantity.parse(maximum))
    for resource, minimum, maximum in (
        (CPU, "1m", "100"),
        (MEMORY, "6Mi", "16Ti"),
        (STORAGE, "1Mi", "1Pi"),
    )
}
"""runc needs about 6Mi to start a container, though other runtimes manage with less."""


def check(pod: RuleInput) -> Iterator[Violation]:
    for values in pod.values:
        if likely := _LIKELY.get(values.resource):
            minimum, maximum = likely
            request, limit = values.request, values.limit
            if (request is not None and not minimum <= request < maximum) or (
                limit is not None and not minimum <= limit < maximum
            ):
                yield from _unlikely(values, minimum, maximum)


def _unlikely(values: ResourceValues, minimum: int, maximum: int) -> Iterator[Violation]:
    both = values.request == values.limit
    for side in SIDES:
        amount = values.on(side)
        if amount == 0:
            yield from _zero(values, side)
        elif (
            amount is not None
            and not minimum <= amount < maximum
            and not (both and side == "request")
        ):
            what = f"request and limit {amount} are" if both else f"{side} {amount} is"
            is_unusable = amount < SMALLEST_USABLE.get(values.resource, 0)
            if side == "request" and not is_unusable and amount < minimum:
                continue  # A token request harms nothing until it is a limit too.
            severity: Severity = "policy" if is_unusable and side == "limit" else "advice"
            size, remedy = _too_little(amount) if amount < minimum else _too_much(values, amount)
            yield values.violation(
                "suspicious-quantity", side, f"{what} {size}", remedy, 0, severity
            )


def _too_little(amount: Quantity) -> tuple[str, str]:
    whole, fraction = divmod(amount, 1000)
    if fraction and whole < 100:
        return "in thousandths of a byte", f"did you mean {int(amount)}Mi?"
    if whole < 65536:
        return f"only {whole:,} bytes", f"did you mean {whole}{'Gi' if whole < 16 else 'Mi'}?"
    return "too little for most containers to start in", "set the limit that it needs"


def _too_much(values: ResourceValues, amount: Quantity) -> tuple[str, str]:
    if values.resource != CPU:
        return "more than nodes have", "check the unit"
    if amount < 100_000_000:
        return f"{amount // 1000:,} whole cores", f"did you mean {amount // 1000}m?"
    return "more cores than nodes have", "write m, in lower case, for thousandths of a core"


def _zero(values: ResourceValues, side: Side) -> Iterator[Violation]:
    written = (values.owner and values.owner.as_written(side)) or {}
    if written.get(values.resource, "") is None:
        problem = f"{side} is empty, which `kubectl create` stores as 0 and `kubectl apply` drops"
        remedy = "give it a value or remove it"
        yield values.violation("suspicious-quantity", side, problem, remedy, 0, "advice")
    elif values.resource == STORAGE and side == "limit" and not values.constraints.needs_limit:
        problem, remedy = zero_limit(STORAGE), "remove it, or set a real limit"
        yield values.violation("suspicious-quantity", side, problem, remedy, 0, "advice")


RULE = Rule(
    "suspicious-quantity",
    check,
    broken_when="The unit looks like a typo. A memory limit under 1Mi or a storage limit under "
    "16Ki is denied. A request that small, a memory limit under 6Mi, 100 or more CPUs, and an "
    "empty value only earn a warning.",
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
