"""The fields of a pod that bear on its resources, as they are written. The rest is not decoded.

Mutators and files bring pods that nothing has validated, so every field may be absent or null.
"""

from typing import Any, Literal

from msgspec import Struct

Role = Literal["app", "init", "sidecar"]

MIRROR = "kubernetes.io/config.mirror"
"""Marks the API server's copy of a static pod, though anyone can write it."""


class Resources(Struct, gc=False):
    requests: dict[str, Any] | None = None
    limits: dict[str, Any] | None = None


class Mount(Struct, gc=False):
    name: str | None = None


class Container(Struct, rename="camel", gc=False):
    name: str | None = None
    image: str | None = None
    restart_policy: str | None = None
    resources: Resources | None = None
    volume_mounts: list[Mount] | None = None


class PodSpec(Struct, rename="camel", gc=False):
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    resources: Resources | None = None
    overhead: dict[str, Any] | None = None
    # Left untyped, since a volume that names no source at all is an emptyDir.
    volumes: list[dict[str, Any]] | None = None

    def members(self) -> list[tuple[Container, Role]]:
        """App containers, then init containers in the order in which they start.

        Ephemeral containers are left out: the API forbids resources on them.
        """
        members: list[tuple[Container, Role]] = [(c, "app") for c in self.containers or ()]
        for container in self.init_containers or ():
            members.append(
                (container, "sidecar" if container.restart_policy == "Always" else "init")
            )
        return members


class Metadata(Struct, rename="camel", gc=False):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    labels: dict[str, str | None] | None = None
    annotations: dict[str, str | None] | None = None


class Pod(Struct, gc=False):
    """A pod, or a template of one."""

    metadata: Metadata | None = None
    spec: PodSpec | None = None

    @property
    def labels(self) -> dict[str, str | None]:
        return (self.metadata and self.metadata.labels) or {}

    @property
    def annotations(self) -> dict[str, str | None]:
        return (self.metadata and self.metadata.annotations) or {}
