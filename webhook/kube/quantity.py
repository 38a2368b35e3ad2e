"""Quantities, read and printed as the API server does, in exact thousandths."""

import re
from typing import Literal, Self

from webhook.text import quoted

MAX_LENGTH = 128
MAX_EXPONENT = 1000

Notation = Literal["decimal", "binary", "exponent"]

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_DECIMAL_SUFFIX = {power: suffix for suffix, power in _DECIMAL.items()}
_BINARY_SUFFIX = ("", *_BINARY)
_BINARY_CAP = (2**63 - 1) * 1000
_SYNTAX = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?([KMGTPE]i|[numkMGTPE]?|[eE][+-]?[0-9]+)")
_UNIT_TYPO = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*([kmgtp])(i?)b?", re.IGNORECASE)


class QuantityError(ValueError):
    """A value that the API server would not take as a quantity."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}; {self.remedy}"


class QuantityRangeError(QuantityError):
    """A value past our own limits, though the API server might take it."""


class Quantity(int):
    """An amount in thousandths of its unit: 100m is 100, and 1Ki is 1,024,000.

    It compares as that integer. `str` gives the spelling that the API server would store, so that
    a message reads the same for a file and for a live pod; `text` is how it was written.
    """

    notation: Notation
    _written = _stored = ""

    @classmethod
    def of(cls, milli: int, notation: Notation = "decimal") -> Self:
        """A computed amount."""
        quantity = cls(milli)
        quantity.notation = notation
        return quantity

    @property
    def text(self) -> str:
        return self._written or str(self)

    @staticmethod
    def parse(value: object) -> "Quantity":
        """Read a JSON value, rounding up to a thousandth. Null is 0."""
        if type(value) is str:
            return _parse(value)
        if value is None:
            return _parse("0")
        if type(value) is float and value.is_integer() and abs(value) < 1e21:
            return _parse(str(int(value)))  # As kubectl sends an unquoted 2e9.
        if type(value) in (int, float):
            return _parse(repr(value))
        kind = {bool: "true or false", list: "a list"}.get(type(value), "a mapping")
        raise QuantityError(f"is {kind}, not a quantity", "write an amount such as 250m or 1Gi")

    def divided_by(self, ratio: int) -> "Quantity":
        """Rounded up to a round amount. `ratio` is in thousandths."""
        step = self._step()
        return Quantity.of(-(-self * 1000 // (ratio * step)) * step, self.notation)

    def times(self, ratio: int) -> "Quantity":
        """Rounded down to a round amount. `ratio` is in thousandths."""
        step = self._step()
        return Quantity.of(self * ratio // (1000 * step) * step, self.notation)

    def _step(self) -> int:
        """Results keep to whole Ki or whole bytes where this amount does."""
        if self.notation == "binary" and not self % 1_024_000:
            return 1_024_000
        return 1000 if self >= 1_000_000 and not self % 1000 else 1

    def __str__(self) -> str:
        if not self._stored:
            self._stored = self._canonical()
        return self._stored

    def _canonical(self) -> str:
        if not self:
            return "0"
        if self.notation == "binary" and not self % 1000 and abs(self) >= 1_024_000:
            whole = self // 1000
            steps = min(((whole & -whole).bit_length() - 1) // 10, len(_BINARY))
            return f"{whole >> 10 * steps}{_BINARY_SUFFIX[steps]}"
        digits, power = int(self), -3
        while not digits % 1000 and (power < 18 or self.notation == "exponent"):
            digits, power = digits // 1000, power + 3
        if self.notation == "exponent" and power:
            return f"{digits}e{power}"
        return f"{digits}{_DECIMAL_SUFFIX[power]}"

    __repr__ = __str__


def _parse(written: str) -> Quantity:
    if len(written) > MAX_LENGTH:
        raise QuantityRangeError(f"is longer than {MAX_LENGTH} characters", "shorten it")
    text = written.strip(" ")
    found = _SYNTAX.fullmatch(text)
    if not found or not text:
        raise _syntax_error(written)
    sign, whole, fraction, suffix = found.groups("")
    if not whole and not fraction and suffix in ("Pi", "Ei"):
        raise _syntax_error(written)

    digits, power = int(whole + fraction or 0), 3 - len(fraction)
    notation: Notation
    if suffix in _BINARY:
        digits, notation = digits << _BINARY[suffix], "binary"
    elif suffix in _DECIMAL:
        power, notation = power + _DECIMAL[suffix], "decimal"
    elif abs(int(suffix[1:])) <= MAX_EXPONENT:
        power, notation = power + int(suffix[1:]), "exponent"
    else:
        raise QuantityRangeError(f"has an exponent beyond {MAX_EXPONENT}", "write a real amount")

    milli = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    if notation == "binary" and milli > _BINARY_CAP:
        milli = _BINARY_CAP
    quantity = Quantity(-milli if sign == "-" else milli)
    quantity.notation = notation
    quantity._written = text
    return quantity


def _syntax_error(written: str) -> QuantityError:
    remedy = "write a number with a unit such as m, M, Mi, G or Gi"
    if near := _UNIT_TYPO.fullmatch(written.strip()):
        number, unit = near[1], near[2].upper()
        remedy = f"write {number}{unit}i"
        if not near[3]:
            remedy += f" or {number}{unit.replace('K', 'k')}"
    return QuantityError(f"is {quoted(written)}, which is not a quantity", remedy)


def format_ratio(thousandths: int) -> str:
    """`2.5`, which as a quantity would print as 2500m."""
    return f"{thousandths // 1000}.{thousandths % 1000:03}".rstrip("0").rstrip(".")


ZERO = Quantity.of(0)
