"""The fields of a pod that bear on its resources, as they are written. The rest is not decoded.

Mutators and files bring pods that nothing has validated, so every field may be absent or null.
"""

from typing import Any, Literal

from msgspec import Struct, field

from webhook.kube.meta import KubeObject

Role = Literal["app", "init", "sidecar"]

Origin = Literal["author", "controller", "owned-workload", "annotated-workload"]
"""Who wrote a pod: a person, or a controller. A template's workload may have a controller owner,
or the annotation that asks for repairs."""

MIRROR = "kubernetes.io/config.mirror"
"""Marks the API server's copy of a static pod, though anyone can write it."""


class Resources(Struct, gc=False):
    requests: dict[str, Any] | None = None
    limits: dict[str, Any] | None = None


class VolumeMount(Struct, gc=False):
    name: str | None = None


class EnvVar(Struct, rename="camel", gc=False):
    name: Any = None
    value: Any = None
    value_from: Any = None


class Container(Struct, rename="camel", gc=False):
    name: str | None = None
    image: str | None = None
    restart_policy: str | None = None
    resources: Resources | None = None
    volume_mounts: list[VolumeMount] | None = None
    command: list[Any] | None = None
    args: list[Any] | None = None
    env: list[EnvVar] | None = None


class EmptyDir(Struct, array_like=True, gc=False):
    index: int
    """In the pod's volumes."""
    name: str
    declared: bool
    """False for a volume that names no source, which the API server makes an emptyDir."""
    medium: object
    size_limit: object
    mounted_by: list[int]
    """Indexes in `Pod.all_containers()`."""


class PodSpec(Struct, rename="camel", gc=False):
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    resources: Resources | None = None
    overhead: dict[str, Any] | None = None
    # Left untyped, since a volume that names no source at all is an emptyDir.
    volumes: list[dict[str, Any]] | None = None
    host_network: bool | None = None
    runtime_class_name: str | None = None
    priority_class_name: str | None = None
    active_deadline_seconds: int | None = None
    os: Any = None
    node_selector: Any = None


class Pod(KubeObject, kw_only=True, gc=False):
    """A pod, or a template of one."""

    spec: PodSpec | None = None
    template_origin: Origin = field(default="author", name="plimsoll.dev/origin")
    """Not a field of the API: `WorkloadKind.pod_in` sets it, from what is around a template."""

    def all_containers(self) -> list[tuple[Container, Role]]:
        """App containers, then init containers in the order in which they start.

        Ephemeral containers are left out: the API forbids resources on them.
        """
        if self.spec is None:
            return []
        found: list[tuple[Container, Role]] = [(c, "app") for c in self.spec.containers or ()]
        for container in self.spec.init_containers or ():
            found.append((container, "sidecar" if container.restart_policy == "Always" else "init"))
        return found

    def empty_dirs(self) -> list[EmptyDir]:
        spec = self.spec
        if spec is None or not spec.volumes:
            return []
        found: dict[str | None, EmptyDir] = {}
        for index, volume in enumerate(spec.volumes):
            source = volume.get("emptyDir")
            if type(source) is dict:
                medium, size = source.get("medium"), source.get("sizeLimit")
            elif _names_a_source(volume):
                continue
            else:
                medium = size = None
            name = str(volume.get("name"))
            found[name] = EmptyDir(index, name, source is not None, medium, size, [])
        containers = (*(spec.containers or ()), *(spec.init_containers or ())) if found else ()
        for index, container in enumerate(containers):
            for mount in container.volume_mounts or ():
                if mount.name in found:
                    found[mount.name].mounted_by.append(index)
        return list(found.values())


def _names_a_source(volume: dict[str, Any]) -> bool:
    for key, value in volume.items():  # noqa: SIM110 - `any` costs four times as much here
        if value is not None and key != "name":
            return True
    return False
