"""Turning JSON, or data that was read from YAML, into our API types."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from operator import getitem
from types import GenericAlias
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw

from webhook.errors import InputError, TooLargeError

T = TypeVar("T")

DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
MAX_JSON_VALUES = 200_000
"""Each value takes many times its size in JSON once it is decoded."""

_MARGIN, _MAX_DEPTH = 64, 200
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]')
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


def decode_stored(json: bytes, into: type[T]) -> T:
    """What an API server sent, without any value that is nested too deeply for Python.

    A tenant can store 10,000 levels in `managedFields`, and must not make a whole list unreadable.
    """
    try:
        # With this margin, whatever is decoded here can be decoded again further down the stack.
        nested = b"".join((b"[" * _MARGIN, json, b"]" * _MARGIN))
        found = _decoder(_nested(into)).decode(nested)  # type: ignore[arg-type]
    except (RecursionError, msgspec.DecodeError):
        return msgspec.json.decode(b"".join(_shallow_parts(json)), type=into)
    return cast(T, reduce(getitem, [0] * _MARGIN, found))


@lru_cache(maxsize=64)
def _nested(into: Any) -> Any:
    return reduce(lambda inner, _: GenericAlias(tuple, inner), range(_MARGIN), into)


def _shallow_parts(json: bytes) -> Iterator[bytes]:
    depth = start = 0
    for token in _STRING_OR_BRACKET.finditer(json):
        if token[0] in (b"[", b"{") and (depth := depth + 1) == _MAX_DEPTH:
            yield json[start : token.start()] + b"null"
        elif token[0] in (b"]", b"}") and (depth := depth - 1) == _MAX_DEPTH - 1:
            start = token.end()
    yield json[start:]


def _count_values(json: Raw) -> int:
    view = memoryview(json)
    chunks = (bytes(view[at : at + _CHUNK_BYTES]) for at in range(0, len(view), _CHUNK_BYTES))
    return sum(chunk.count(mark) for chunk in chunks for mark in b",[{")


def value_at(value: Any, path: Iterable[str | int]) -> Any:
    """What these keys and indexes lead to, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value
