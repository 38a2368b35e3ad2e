"""Saves parsing the same YAML twice."""

from typing import Any

from webhook.manifests.outline import Outline
from webhook.manifests.parser import parse


class ParseCache:
    """Keeps what it parses, which takes several times the memory of the text."""

    def __init__(self) -> None:
        self._parsed: dict[bytes, tuple[Any, Outline]] = {}

    def parse(self, source: memoryview) -> tuple[Any, Outline]:
        """Do not change what it returns."""
        key = bytes(source)
        if key not in self._parsed:
            self._parsed[key] = parse(source)
        return self._parsed[key]

    def forget(self, source: memoryview) -> None:
        self._parsed.pop(bytes(source), None)
