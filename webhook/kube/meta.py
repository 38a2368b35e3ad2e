"""The metadata that every API object has. Files and mutators bring objects that nothing has
validated, so every field may be absent or null.
"""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

Labels = Mapping[str, str | None]
"""Labels or annotations. The API server reads a null value as an empty string."""


class OwnerReference(Struct, rename="camel", gc=False):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None


class ObjectMeta(Struct, rename="camel", frozen=True, gc=False):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    resource_version: str | None = None
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str | None] | None = None
    annotations: dict[str, str | None] | None = None
    owner_references: list[OwnerReference] | None = None


_EMPTY = ObjectMeta()


class KubeObject(Struct, rename="camel", kw_only=True, gc=False):
    """The base of every API type here. Only the fields that a type declares are decoded."""

    metadata: ObjectMeta | None = None

    @property
    def meta(self) -> ObjectMeta:
        return self.metadata or _EMPTY

    @property
    def name(self) -> str:
        """A controller's pod has only the prefix of a name when it reaches the mutators."""
        return self.meta.name or self.meta.generate_name or ""

    @property
    def namespace(self) -> str:
        return self.meta.namespace or "default"

    @property
    def uid(self) -> str:
        return self.meta.uid or ""

    @property
    def created(self) -> str:
        """Always in UTC and whole seconds, so the order of the text is the order in time."""
        return self.meta.creation_timestamp or ""

    @property
    def labels(self) -> Labels:
        return (self.metadata and self.metadata.labels) or {}

    @property
    def annotations(self) -> Labels:
        return (self.metadata and self.metadata.annotations) or {}

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.meta.owner_references or ():
            if owner.controller:
                return owner
        return None


def seconds_of(timestamp: str | None) -> int:
    """Since 1970. It is 0 if the timestamp is absent, or is not a time."""
    try:
        return int(datetime.fromisoformat(timestamp or "").timestamp())
    except (ValueError, OverflowError):
        return 0
