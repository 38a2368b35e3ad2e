"""Which workload a pod belongs to: the Deployment, not its ReplicaSet; the CronJob, not its Job."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw, Struct

from webhook.audit.rows import Row
from webhook.capacity.objects import Condition, Owner, StoredMeta, StoredPod
from webhook.kube.workloads import WorkloadKind, group_of

_Key = tuple[str, str, str, str]
"""Namespace, group, kind and name."""

_GO_BETWEENS = {("apps", "ReplicaSet"), ("batch", "Job"), ("", "ReplicationController")}
_HASH = "pod-template-hash"


class _Spec(Struct, frozen=True, gc=False):
    replicas: int | None = None


class _Status(Struct, frozen=True, gc=False):
    conditions: list[Condition] | None = None


class _Head(Struct, rename="camel", gc=False):
    metadata: StoredMeta
    api_version: str | None = None


class _GoBetween(_Head, gc=False):
    spec: _Spec = _Spec()
    status: _Status = _Status()


_read_head = msgspec.json.Decoder(_Head).decode
_read_go_between = msgspec.json.Decoder(_GoBetween).decode


class Controller(Struct, gc=False):
    """A stored object that holds a pod template. Most templates never need decoding."""

    workload: WorkloadKind
    head: _Head
    raw: Raw

    @classmethod
    def read(cls, workload: WorkloadKind, raw: Raw) -> "Controller":
        return cls(workload, (_read_go_between if goes_between(workload) else _read_head)(raw), raw)


def goes_between(workload: WorkloadKind) -> bool:
    """Whether objects of this kind are usually made by another workload, to make its pods."""
    return (workload.group, workload.kind) in _GO_BETWEENS


class Owners:
    def __init__(self) -> None:
        self.rows: dict[_Key, Row] = {}
        self._parents: dict[_Key, Row] = {}

    def templates(self, controllers: Iterable[Controller]) -> Iterator[tuple[Row, Controller]]:
        """Each workload with what holds its next pod. The kinds that go between must come last.

        Where the owner is of a kind that we cannot read, its latest child speaks for it.
        """
        stand_ins: dict[int, tuple[tuple[bool, str], Row, Controller]] = {}
        for controller in controllers:
            head, workload = controller.head, controller.workload
            meta, version = head.metadata, head.api_version or f"{workload.group}/v1".lstrip("/")
            itself = Owner(version, workload.kind, meta.name, meta.uid or "")
            if isinstance(head, _GoBetween) and _is_finished(head):
                continue
            if not isinstance(head, _GoBetween) or (owner := meta.controller) is None:
                yield self._row(meta.home, itself), controller
                continue
            row = self._parents[_key(meta.home, itself)] = self._row(meta.home, owner)
            rank = head.spec.replicas != 0, meta.creation_timestamp or ""
            if not row.template and (id(row) not in stand_ins or rank > stand_ins[id(row)][0]):
                # The copy lets go of the page that it came in.
                stand_ins[id(row)] = rank, row, Controller(workload, head, controller.raw.copy())
        yield from ((row, controller) for _, row, controller in stand_ins.values())

    def row_of(self, pod: StoredPod) -> Row:
        meta = pod.metadata
        owner = meta.controller or Owner("v1", "Pod", meta.name, meta.uid or "")
        key = _key(meta.home, owner)
        if row := self._parents.get(key) or self.rows.get(key):
            return row
        # The ReplicaSet is newer than our list, or was not saved; but its name tells.
        suffix = f"-{pod.labels.get(_HASH)}"
        if key[1:3] == ("apps", "ReplicaSet") and owner.name.endswith(suffix):
            owner = Owner("apps/v1", "Deployment", owner.name.removesuffix(suffix))
        return self._row(meta.home, owner)

    def _row(self, namespace: str, owner: Owner) -> Row:
        key = _key(namespace, owner)
        if key not in self.rows:
            self.rows[key] = Row(namespace, owner.api_version, owner.kind, owner.name, owner.uid)
        return self.rows[key]


def _key(namespace: str, owner: Owner) -> _Key:
    return namespace, group_of(owner.api_version), owner.kind, owner.name


def _is_finished(head: _GoBetween) -> bool:
    conditions = head.status.conditions or ()
    return any(c.type in ("Complete", "Failed") and c.status == "True" for c in conditions)
