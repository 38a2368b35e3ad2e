"""A pod cut down to what its resources depend on. The replicas of a workload share one outline."""

from typing import Any

from msgspec import Struct

from webhook.kube.pod import Container, Pod, PodSpec, Resources, Role

LIMIT_RANGER = "kubernetes.io/limit-ranger"


class EmptyDir(Struct, array_like=True, gc=False):
    index: int
    name: str
    declared: bool
    """False for a volume that names no source, which the API server makes an emptyDir."""
    medium: object
    size_limit: object
    mounted_by: list[int]
    """Positions in `Outline.containers`."""


class Outline(Struct, array_like=True, gc=False):
    containers: list[tuple[str, Role, Resources | None]]
    resources: Resources | None
    overhead: dict[str, Any] | None
    empty_dirs: list[EmptyDir]
    limit_ranger_note: str | None


def outline(pod: Pod, members: list[tuple[Container, Role]] | None = None) -> Outline:
    """`members` saves a second call of `PodSpec.members` to a caller that has made one."""
    spec = pod.spec or PodSpec()
    members = members or spec.members()
    return Outline(
        [(container.name or "", role, container.resources) for container, role in members],
        spec.resources,
        spec.overhead,
        _empty_dirs(spec.volumes, members) if spec.volumes else [],
        pod.annotations.get(LIMIT_RANGER),
    )


def _empty_dirs(
    volumes: list[dict[str, Any]], members: list[tuple[Container, Role]]
) -> list[EmptyDir]:
    found: dict[str | None, EmptyDir] = {}
    for index, volume in enumerate(volumes):
        source = volume.get("emptyDir")
        if type(source) is dict:
            medium, size = source.get("medium"), source.get("sizeLimit")
        else:
            medium = size = None
            if _names_a_source(volume):
                continue
        name = str(volume.get("name"))
        found[name] = EmptyDir(index, name, source is not None, medium, size, [])
    if found:
        for position, (container, _) in enumerate(members):
            for mount in container.volume_mounts or ():
                if mount.name in found:
                    found[mount.name].mounted_by.append(position)
    return list(found.values())


def _names_a_source(volume: dict[str, Any]) -> bool:
    for key, value in volume.items():  # noqa: SIM110 - `any` costs four times as much here
        if value is not None and key != "name":
            return True
    return False
