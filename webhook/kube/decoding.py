"""Turning JSON, or data that was read from YAML, into our API types."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from webhook.errors import InputError, TooLargeError

T = TypeVar("T")

DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
MAX_JSON_VALUES = 200_000
"""Each value takes many times its size in JSON once it is decoded."""

_CHUNK_BYTES = 1 << 18
_decoder = lru_cache(maxsize=256)(msgspec.json.Decoder)


def decode_object(source: Any, into: type[T], kind: str) -> T:
    """`source` is plain data, or JSON as `Raw`. `kind` names the object in an error."""
    try:
        if not isinstance(source, Raw):
            return msgspec.convert(source, into)
        if len(source) > MAX_JSON_VALUES and _count_values(source) > MAX_JSON_VALUES:
            raise TooLargeError(
                f"this {kind} has more than {MAX_JSON_VALUES:,} commas and brackets"
            )
        decoded: T = _decoder(into).decode(source)  # type: ignore[arg-type]
    except DECODE_ERRORS as error:
        raise InputError(f"this {kind} cannot be read: {error}") from error
    return decoded


def _count_values(json: Raw) -> int:
    view = memoryview(json)
    chunks = (bytes(view[at : at + _CHUNK_BYTES]) for at in range(0, len(view), _CHUNK_BYTES))
    return sum(chunk.count(mark) for chunk in chunks for mark in b",[{")


def value_at(value: Any, path: Iterable[str | int]) -> Any:
    """What these keys lead to in nested mappings, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
