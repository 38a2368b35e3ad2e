"""The baseline: the namespaces that existed before Plimsoll, and how they are stored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import msgspec

from webhook.kube.meta import KubeObject

STAMP = "plimsoll.dev/baseline-stamp"
"""An annotation on the validating configuration, from which a lost ConfigMap is rebuilt."""


class _Stamp(msgspec.Struct):
    until: str
    default: bool


@dataclass(frozen=True)
class Baseline:
    names: frozenset[str] = frozenset()
    until: str = ""
    """When the newest of them was created, by the API server's clock."""

    def contains(self, namespace: KubeObject) -> bool:
        """A namespace that was deleted and recreated is not in the baseline."""
        return namespace.name in self.names and namespace.created <= self.until

    @classmethod
    def of(cls, namespaces: Iterable[KubeObject], *, default: bool) -> Self:
        """All of these, except `default` unless it is asked for."""
        created = {each.name: each.created for each in namespaces}
        names = frozenset(name for name in created if default or name != "default")
        return cls(names, max(created.values(), default=""))

    @property
    def data(self) -> dict[str, str]:
        """The data of its ConfigMap."""
        names = "".join(f"{name}\n" for name in sorted(self.names))
        # Without the checksum, a truncated list would look like a valid shorter one.
        checksum = sha256(f"{self.until}\n{names}".encode()).hexdigest()
        return {"namespaces": names, "until": self.until, "sha256": checksum}

    @classmethod
    def from_data(cls, data: Mapping[str, str]) -> Self | None:
        """None if it is corrupted."""
        baseline = cls(frozenset(data.get("namespaces", "").split()), data.get("until", ""))
        return baseline if baseline.data["sha256"] == data.get("sha256") else None

    @property
    def stamp(self) -> str:
        return msgspec.json.encode(_Stamp(self.until, "default" in self.names)).decode()

    @classmethod
    def from_stamp(cls, text: str, namespaces: Iterable[KubeObject]) -> Self | None:
        """Rebuild it from the namespaces that remain. None if the stamp is another cluster's."""
        try:
            stamp = msgspec.json.decode(text, type=_Stamp)
        except msgspec.DecodeError:
            return None
        older = [each for each in namespaces if each.created <= stamp.until]
        return cls.of(older, default=stamp.default) if older else None
