"""Totals of a resource, formatted for people and for scripts."""

from collections.abc import Mapping
from typing import Any

from msgspec.json import Encoder

from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, MEMORY, STORAGE, is_huge_pages
from webhook.text import printable

Json = dict[str, Any]
encode = Encoder(enc_hook=Quantity.__str__).encode
"""As JSON, in which a Quantity is a string."""

_UNITS = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def percent(part: int, whole: int) -> int | None:
    """Rounded down, as in `kubectl describe node`."""
    return part * 100 // whole if whole else None


def with_percent(resource: str, part: int, whole: int) -> str:
    share = percent(part, whole)
    return f"{amount(resource, part)} {'-' if share is None else f'{_short(share)}%':>4}"


def label(resource: str) -> str:
    return "storage" if resource == STORAGE else printable(resource)


def amount(resource: str, milli: int) -> str:
    """Rounded to be read at a glance: `960m`, `14.5`, `28.5Gi`."""
    if milli < 0:
        return f"-{amount(resource, -milli)}"
    if not _is_bytes(resource):
        if resource == CPU and 0 < milli < 1000:
            return f"{milli}m"
        return _decimal(milli, 1000, 2 if milli < 100_000 else 0)
    power = min(max((milli // 1000).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    unit = 1000 << 10 * power
    return _decimal(milli, unit, 1 if milli < 100 * unit else 0).replace(",", "") + _UNITS[power]


def exact(resource: str, milli: int) -> str:
    """A quantity that Kubernetes takes, in the shorter of its notations."""
    decimal = str(Quantity.of(milli))
    if _is_bytes(resource):
        return min(str(Quantity.of(milli, "binary")), decimal, key=len)
    return decimal if milli % 1000 else str(milli // 1000)


def quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    return {resource: exact(resource, milli) for resource, milli in amounts.items()}


def _is_bytes(resource: str) -> bool:
    return resource in (MEMORY, STORAGE) or is_huge_pages(resource)


def _decimal(milli: int, unit: int, places: int) -> str:
    whole, fraction = divmod((2 * milli * 10**places + unit) // (2 * unit), 10**places)
    return f"{_short(whole)}.{fraction:0{places}}".rstrip("0").removesuffix(".")


def _short(number: int) -> str:
    """A limit of 1e100 is legal, and must not make the whole table that wide."""
    digits = str(number)
    return f"{number:,}" if len(digits) < 10 else f"{digits[0]}e{len(digits) - 1}"
