"""The kubelet's formula for what a node offers to pods, from options in its own syntax."""

import re
from collections.abc import Collection, Iterator
from fractions import Fraction

from webhook.capacity.allocation import sorted_resources
from webhook.capacity.pod_allocation import PODS, Totals
from webhook.errors import InputError
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import (
    MEMORY,
    SMALLEST_USABLE,
    STANDARD,
    STORAGE,
    check_name,
    is_huge_pages,
    read_amount,
)
from webhook.text import did_you_mean, listed, quoted

_RESERVABLE = (*STANDARD, "pid")
_SIGNAL_RESOURCES = {"memory.available": MEMORY, "nodefs.available": STORAGE}
"""The only signals whose thresholds come off allocatable."""
_SIGNALS = (
    *_SIGNAL_RESOURCES,
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "allocatableMemory.available",
    "pid.available",
)
_PERCENTAGE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,9})?)%")


def allocatable_steps(
    capacity: str, kube_reserved: str, system_reserved: str, eviction: str
) -> dict[str, Totals]:
    """The capacity, what is taken off it for each purpose, and last what is allocatable."""
    total = _capacity(capacity)
    deductions = {
        "kube-reserved": _reserved("--kube-reserved", kube_reserved),
        "system-reserved": _reserved("--system-reserved", system_reserved),
        "eviction-hard": _thresholds(eviction, total),
    }
    remaining = {r: total[r] - sum(each.get(r, 0) for each in deductions.values()) for r in total}
    for resource in remaining:
        if remaining[resource] < 0:
            raise InputError(
                f"more {resource} is set aside than the capacity of {total[resource]}; "
                "the kubelet would refuse to start"
            )
    huge_pages = sum(amount for resource, amount in total.items() if is_huge_pages(resource))
    if huge_pages and MEMORY in remaining:
        deductions["huge pages"] = {MEMORY: huge_pages}
        remaining[MEMORY] = max(0, remaining[MEMORY] - huge_pages)
    return {"capacity": total, **deductions, "allocatable": remaining}


def _capacity(text: str) -> Totals:
    amounts: Totals = {}
    for resource, value in _pairs("--capacity", text, "="):
        try:
            if resource != PODS:
                check_name(resource)
        except QuantityError as error:
            raise InputError(f"--capacity: {quoted(resource)} {error}") from error
        amounts[resource] = _amount("--capacity", resource, value)
    if not amounts:
        raise InputError("--capacity is empty; write a list such as cpu=16,memory=32Gi")
    return {resource: amounts[resource] for resource in sorted_resources(amounts)}


def _reserved(flag: str, text: str) -> Totals:
    return {r: _amount(flag, r, value) for r, value in _pairs(flag, text, "=", _RESERVABLE)}


def _thresholds(text: str, capacity: Totals) -> Totals:
    flag, amounts = "--eviction-hard", {}
    for signal, value in _pairs(flag, text, "<", _SIGNALS):
        resource = _SIGNAL_RESOURCES.get(signal, "")
        if not value.endswith("%"):
            amounts[resource] = int(_amount(flag, signal, value))
        elif not (found := _PERCENTAGE.fullmatch(value)) or Fraction(found[1]) > 100:
            raise InputError(f"{flag}: {signal} is {quoted(value)}; write from 0% to 100%")
        elif value != "100%":  # To the kubelet this means no threshold.
            thousandths = capacity.get(resource, 0) * Fraction(found[1]) / 100
            amounts[resource] = thousandths // 1000 * 1000  # Down to whole bytes.
    return amounts


def _pairs(
    flag: str, text: str, sign: str, known: Collection[str] = ()
) -> Iterator[tuple[str, str]]:
    for entry in filter(str.strip, text.split(",")):
        name, _, value = map(str.strip, entry.partition(sign))
        if not value:
            raise InputError(f"{flag}: {quoted(entry)} is not of the form NAME{sign}AMOUNT")
        if known and name not in known:
            hint = did_you_mean(name, known) or f"; use {listed(list(known), 'or')}"
            raise InputError(f"{flag}: {quoted(name)} is unknown{hint}")
        yield name, value


def _amount(flag: str, name: str, value: str) -> Quantity:
    try:
        amount = read_amount(MEMORY, value)
    except QuantityError as error:
        raise InputError(f"{flag}: {name} {error}") from error
    if _SIGNAL_RESOURCES.get(name, name) in SMALLEST_USABLE and value.endswith("m"):
        raise InputError(f"{flag}: {name} is {value}, in thousandths of a byte; write Mi or M")
    return amount
