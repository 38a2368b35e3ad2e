"""Lists every place where plain data does not fit a msgspec type.

msgspec decides whether it fits, but stops at the first error and cannot name a mapping's key.
"""

from collections.abc import Iterator
from datetime import date
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from webhook.kube.quantity import Quantity, QuantityError
from webhook.text import FieldError, FieldPath, did_you_mean, listed, quoted

_EXPECTED = {str: "text, in quotes", bool: "true or false", date: "a date such as 2027-06-30"}


def schema_errors(value: Any, wanted: Any, path: FieldPath = ()) -> Iterator[FieldError]:
    origin, arguments = get_origin(wanted), get_args(wanted)
    if wanted is Any:
        return
    if origin in (Union, UnionType):
        if value is not None:
            yield from schema_errors(value, next(a for a in arguments if a is not NoneType), path)
    elif value is None:
        yield path, "is empty; give it a value or remove it"
    elif origin is Annotated:
        yield from [*schema_errors(value, arguments[0], path)] or _constraint(value, wanted, path)
    elif origin in (list, tuple):
        if not isinstance(value, list):
            yield path, "must be a list, such as [a, b]"
            return
        for index, item in enumerate(value):
            yield from schema_errors(item, arguments[0], (*path, index))
    elif origin is dict or (origin is None and issubclass(wanted, msgspec.Struct)):
        if not isinstance(value, dict):
            yield path, "must be a mapping of names to values"
        elif origin is dict:
            for key, item in value.items():
                yield from schema_errors(item, arguments[1], (*path, key))
        else:
            yield from _fields(value, wanted, path)
    elif cause := _scalar(value, wanted):
        yield path, cause


def _fields(value: dict[str, Any], wanted: Any, path: FieldPath) -> Iterator[FieldError]:
    fields = {field.encode_name: field for field in msgspec.structs.fields(wanted)}
    for key, item in value.items():
        if key in fields:
            yield from schema_errors(item, fields[key].type, (*path, key))
        elif wanted.__struct_config__.forbid_unknown_fields:
            hint = did_you_mean(str(key), fields) or f"; use {listed(list(fields), 'or')}"
            yield (*path, key), f"unknown field{hint}"
    for key, field in fields.items():
        if field.required and key not in value:
            yield (*path, key), "is missing"


def _scalar(value: Any, wanted: Any) -> str | None:
    try:
        Quantity.parse(value) if wanted is Quantity else msgspec.convert(value, wanted)
    except QuantityError as error:
        return str(error)
    except msgspec.ValidationError:
        if get_origin(wanted) is not Literal:
            return f"is {quoted(str(value))}, but must be {_EXPECTED[wanted]}"
        choices = get_args(wanted)
        hint = did_you_mean(str(value), choices) if len(choices) > 1 else ""
        return f"is {quoted(str(value))}, but must be {listed(choices, 'or')}{hint}"
    return None


def _constraint(value: Any, wanted: Any, path: FieldPath) -> Iterator[FieldError]:
    meta = get_args(wanted)[1]
    if not value and meta.min_length:
        yield path, "is empty; give it a value or remove it"
    elif meta.max_length and len(value) > meta.max_length:
        yield path, f"has a length of {len(value):,}, but the maximum is {meta.max_length:,}"
    elif meta.pattern:
        try:
            msgspec.convert(value, wanted)
        except msgspec.ValidationError:
            yield path, f"is {quoted(value)}, but must match {meta.pattern}"
