"""The baseline: the namespaces that were there before Plimsoll, and its stored form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import msgspec

from webhook.cluster.objects import Meta

STAMP = "plimsoll.dev/baseline-stamp"
"""The annotation of the validating configuration from which a lost record is rebuilt."""


class _Stamp(msgspec.Struct):
    until: str
    default: bool


@dataclass(frozen=True)
class Baseline:
    names: frozenset[str] = frozenset()
    until: str = ""
    """When the newest of them was created, by the API server's clock."""

    def holds(self, namespace: Meta) -> bool:
        """One that was deleted and made again under the same name is new."""
        return namespace.name in self.names and namespace.creation_timestamp <= self.until

    @classmethod
    def of(cls, namespaces: Iterable[Meta], *, default: bool) -> Self:
        """All of these, except `default` unless it is asked for."""
        created = {each.name: each.creation_timestamp for each in namespaces}
        names = frozenset(name for name in created if default or name != "default")
        return cls(names, max(created.values(), default=""))

    @property
    def data(self) -> dict[str, str]:
        """The data of its ConfigMap."""
        names = "".join(f"{name}\n" for name in sorted(self.names))
        # Without the sum, a list that was cut short would pass for one with fewer namespaces.
        checksum = sha256(f"{self.until}\n{names}".encode()).hexdigest()
        return {"namespaces": names, "until": self.until, "sha256": checksum}

    @classmethod
    def from_data(cls, data: Mapping[str, str]) -> Self | None:
        """None if it is damaged."""
        baseline = cls(frozenset(data.get("namespaces", "").split()), data.get("until", ""))
        return baseline if baseline.data["sha256"] == data.get("sha256") else None

    @property
    def stamp(self) -> str:
        return msgspec.json.encode(_Stamp(self.until, "default" in self.names)).decode()

    @classmethod
    def from_stamp(cls, text: str, namespaces: Iterable[Meta]) -> Self | None:
        """The baseline as far as it still exists. None if the stamp is not of this cluster."""
        try:
            stamp = msgspec.json.decode(text, type=_Stamp)
        except msgspec.DecodeError:
            return None
        older = [each for each in namespaces if each.creation_timestamp <= stamp.until]
        return cls.of(older, default=stamp.default) if older else None
