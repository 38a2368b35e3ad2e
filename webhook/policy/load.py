"""From bytes or plain data to a `Policy`, or to a list of what is wrong with it."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice

import msgspec

from webhook.errors import InputError, TooLargeError
from webhook.manifests.reader import read_documents, read_file
from webhook.policy.document import GROUP, KIND, ResourcePolicy, Spec, decode_quantity
from webhook.policy.policy import Policy
from webhook.policy.schema_errors import schema_errors
from webhook.policy.validation import validation_errors
from webhook.text import FieldError, FieldPath, dotted, printable, typo_hint

CONFIG_MAP = "plimsoll-policy"
LAST_GOOD_CONFIG_MAP = "plimsoll-last-good-policy"
CONFIG_MAP_KEY = "policy.yaml"
MAX_POLICY_BYTES = 1 << 20
"""As much as a ConfigMap holds."""
_MAX_ERRORS = 20


class PolicyError(InputError):
    """A policy that was refused. It prints a line for each problem."""

    def __init__(self, *problems: InputError) -> None:
        super().__init__(problems[0].cause, problems[0].file, problems[0].line)
        self.args = self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


@cache
def default_policy() -> Policy:
    return Policy(Spec(), {})


def resembles_policy(group: str, kind: str) -> bool:
    """Whether an object is meant as a policy, even if its group or its kind is misspelt."""
    if group == GROUP:
        return True
    # Other products have a ResourcePolicy too, each in a group of its own.
    is_other_group = "." in group and "plimsol" not in group and not typo_hint(group, (GROUP,))
    return kind[:1] in ("R", "r") and not is_other_group and bool(typo_hint(kind, (KIND,)))


def has_type_meta(keys: Iterable[object]) -> bool:
    """Whether `apiVersion` or `kind` is among the keys, even misspelt."""
    names = ("apiVersion", "kind")
    return any(key in names or typo_hint(str(key), names) for key in keys)


def load_policy(path: str | None) -> Policy:
    """The policy in a file, or the `default` preset if none is named."""
    return default_policy() if path is None else parse_policy(read_file(path), path)


def parse_policy(data: bytes, name: str) -> Policy:
    """The policy in YAML or JSON. `name` stands for it in messages."""
    if len(data) > MAX_POLICY_BYTES:
        raise TooLargeError("a policy may be at most 1 MiB", name)
    documents = read_documents(data, name, unique_keys=True)
    if len(documents) != 1:
        raise InputError(f"holds {len(documents)} documents, but must hold one {KIND}", name)
    return read_policy(documents[0].value, name, documents[0].line)


def read_policy(
    value: object, name: str, line_of: Callable[[FieldPath], int | None] = lambda _: None
) -> Policy:
    """The policy in a decoded document."""

    def located(problems: Iterable[FieldError]) -> list[InputError]:
        return [
            InputError(
                f"{printable(dotted(path))[:200] or 'the policy'}: {cause}", name, line_of(path)
            )
            for path, cause in islice(problems, _MAX_ERRORS)
        ]

    if not isinstance(value, dict) or not has_type_meta(value):
        cause = f"is not a {KIND}: it needs apiVersion, kind and, under spec, its settings"
        raise InputError(cause, name, line_of(()))
    try:
        spec = msgspec.convert(value, ResourcePolicy, dec_hook=decode_quantity).spec or Spec()
    except msgspec.ValidationError as error:
        problems = located(schema_errors(value, ResourcePolicy)) or located([((), str(error))])
        raise PolicyError(*problems) from error
    policy = Policy(spec, value.get("spec") or {})
    if problems := located(validation_errors(spec, policy)):
        raise PolicyError(*problems)
    return policy
