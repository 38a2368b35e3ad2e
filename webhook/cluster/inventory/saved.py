"""A cluster as it was saved with `kubectl get`. What was left out is said, not taken for absent."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Raw

from webhook.cluster.inventory.base import Inventory, Kind, Progress, T
from webhook.cluster.inventory.dump import Saved, read_dump
from webhook.cluster.objects import NAME, Meta
from webhook.errors import ClusterError, InputError
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.workloads import POD, WorkloadKind
from webhook.manifests.reader import display_name
from webhook.text import printable, quoted

if TYPE_CHECKING:
    from webhook.cluster.installation import Installation

_WEBHOOKS = ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration")
_BY_RESOURCE = {"validatingwebhookconfigurations": _WEBHOOKS, "configmaps": ("", "ConfigMap")}
_CLUSTER_WIDE = ("Node", "Namespace", "RuntimeClass", _WEBHOOKS[1])


class SavedInventory(Inventory):
    def __init__(self, paths: Sequence[str], progress: Progress) -> None:
        super().__init__(progress)
        self._kinds: defaultdict[tuple[str, str], dict[tuple[str, str], Saved]] = defaultdict(dict)
        for path in paths:
            is_empty = True
            with progress(f"Reading {printable(display_name(path))}") as bar:
                for each in read_dump(path, bar.advance):
                    home = "" if each.kind in _CLUSTER_WIDE else each.namespace or "default"
                    # An object that was saved twice is still one object.
                    self._kinds[each.group, each.kind][home, each.name] = each
                    is_empty = False
            if is_empty and len(paths) == 1:
                raise InputError("it holds no Kubernetes objects", display_name(path))

    @property
    def notes(self) -> list[str]:
        homes = {home for home, _ in self._kinds[POD.group, POD.kind]}
        if len(homes) > 1:
            return []
        held = f"only the pods of namespace {quoted(min(homes))}" if homes else "no pods"
        return [f"the input holds {held}; for whole totals, save pods with --all-namespaces"]

    def find(self, path: str, into: type[T]) -> T | None:
        """The object that an API server would have at this path."""
        *_, scope, home, resource, name = path.split("/")
        objects = self._kinds[_BY_RESOURCE[resource]]
        saved = objects.get((home if scope == "namespaces" else "", name))
        return _read(saved, msgspec.json.Decoder(into).decode) if saved else None

    def _read_installation(self) -> "Installation | None":
        if ("", NAME) not in self._kinds[_WEBHOOKS]:
            return None
        from webhook.cluster.installation import read_installation

        try:
            return read_installation(self)
        except ClusterError as error:
            raise InputError(f"save Plimsoll's ConfigMaps with its webhooks: {error}") from error
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"the {_WEBHOOKS[1]} {NAME} is not as the chart makes it") from error

    def _list(
        self,
        kind: Kind | WorkloadKind,
        read: Callable[[Raw], T],
        namespace: str | None = None,
        node: str | None = None,
    ) -> Iterator[T]:
        objects = self._kinds[kind.group, kind.kind]
        with self._progress(f"Reading {kind.resource}") as bar:
            bar.total = len(objects)
            for each in objects.values():
                yield _read(each, read)
                bar.advance()

    def _namespace_metas(self, *, labels_matter: bool) -> list[Meta]:
        metas = super()._namespace_metas(labels_matter=labels_matter)
        # An object of some other kind that names no namespace may well belong to none.
        named = {
            each.namespace or home
            for (_, kind), objects in self._kinds.items()
            for (home, _), each in objects.items()
            if kind != "ConfigMap" and (each.namespace or kind in (POD.kind, "LimitRange"))
        }
        missing = sorted(named - {"", *(meta.name for meta in metas)})
        if missing and labels_matter:
            raise InputError(
                f"the input holds no Namespace {quoted(missing[0])}, and the answer depends on its "
                "labels; save namespaces too"
            )
        return metas + [Meta(name) for name in missing]


def _read(saved: Saved, read: Callable[[Raw], T]) -> T:
    try:
        return read(saved.raw)
    except (*DECODE_ERRORS, InputError) as error:
        name = quoted(f"{saved.namespace or ''}/{saved.name}".lstrip("/"))
        raise InputError(f"{saved.kind} {name} cannot be read: {error}", saved.file) from error
