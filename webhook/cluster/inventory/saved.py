"""A cluster as it was saved with `kubectl get`. Notes say what seems to be missing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from webhook.cluster.installation import (
    Installation,
    read_installation,
    read_switched_off_installation,
)
from webhook.cluster.inventory.base import Decode, Inventory, Listable, T
from webhook.cluster.inventory.dump import Saved, read_dump
from webhook.cluster.objects import NAME
from webhook.cluster.sizes import PREFIX
from webhook.errors import ClusterError, InputError
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.meta import KubeObject, ObjectMeta
from webhook.kube.workloads import POD
from webhook.manifests.reader import display_name
from webhook.reports.progress import Progress
from webhook.text import printable, quoted

_WEBHOOKS = ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration")
_BINDING = ("rbac.authorization.k8s.io", "ClusterRoleBinding")
_BY_RESOURCE = {
    "validatingwebhookconfigurations": _WEBHOOKS,
    "clusterrolebindings": _BINDING,
    "configmaps": ("", "ConfigMap"),
    "deployments": ("apps", "Deployment"),
}
_CLUSTER_WIDE = ("Node", "Namespace", "RuntimeClass", "DeviceClass", _WEBHOOKS[1], _BINDING[1])


class SavedInventory(Inventory):
    from_files = True

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__()
        self.name = f"the cluster saved in {', '.join(map(display_name, paths))}"
        self._kinds: defaultdict[tuple[str, str], dict[tuple[str, str], Saved]] = defaultdict(dict)
        for path in paths:
            with Progress(f"Reading {printable(display_name(path))}") as bar:
                for each in read_dump(path, bar.advance):
                    namespace = "" if each.kind in _CLUSTER_WIDE else each.namespace or "default"
                    # An object that was saved twice is still one object.
                    self._kinds[each.group, each.kind][namespace, each.name] = each
        if not self._kinds and len(paths) == 1:
            raise InputError("it holds no Kubernetes objects", display_name(paths[0]))
        # An empty list does not show that nothing was learned: kubectl writes one when refused.
        has_store = any(name.startswith(PREFIX) for _, name in self._kinds["", "ConfigMap"])
        self.lacks_sizes = not has_store

    @property
    def notes(self) -> list[str]:
        namespaces = {namespace for namespace, _ in self._kinds[POD.group, POD.kind]}
        if len(namespaces) > 1:
            return super().notes
        contents = (
            f"only the pods of namespace {quoted(min(namespaces))}" if namespaces else "no pods"
        )
        note = f"the input holds {contents}; for whole totals, save pods with --all-namespaces"
        return [*super().notes, note]

    def find(self, path: str, into: type[T]) -> T | None:
        """The object that an API server would have at this path."""
        *_, scope, namespace, resource, name = path.split("/")
        objects = self._kinds[_BY_RESOURCE[resource]]
        saved = objects.get((namespace if scope == "namespaces" else "", name))
        return _decode(saved, msgspec.json.Decoder(into).decode) if saved else None

    def installation(self, *, is_optional: bool = False) -> Installation | None:
        try:
            return read_installation(self) or read_switched_off_installation(self)
        except ClusterError as error:
            raise InputError(f"save Plimsoll's ConfigMaps with its webhooks: {error}") from error
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"the {_WEBHOOKS[1]} {NAME} differs from the chart's") from error

    def list_objects(
        self, kind: Listable, decode: Decode[T], namespace: str = "", node: str = ""
    ) -> Iterator[T]:
        objects = self._kinds[kind.group, kind.kind]
        with Progress(f"Reading {kind.resource}", len(objects)) as bar:
            for each in objects.values():
                try:
                    yield _decode(each, decode)
                except InputError as error:
                    if error.file:
                        raise  # No API server would have stored it, so the file is damaged.
                    self._leave_out(kind, each.raw, error)
                bar.advance()

    def namespace_objects(
        self, only: Sequence[str] = (), *, needs_labels: bool = False
    ) -> list[KubeObject]:
        saved = super().namespace_objects()
        # An object of some other kind that names no namespace may well belong to none.
        named = {
            each.namespace or namespace
            for (_, kind), objects in self._kinds.items()
            for (namespace, _), each in objects.items()
            if kind != "ConfigMap" and (each.namespace or kind in (POD.kind, "LimitRange"))
        }
        missing = sorted(named - {"", *(each.name for each in saved)})
        if missing and needs_labels:
            raise InputError(
                f"the input holds no Namespace {quoted(missing[0])}, and the result depends on its "
                "labels; save namespaces too"
            )
        return saved + [KubeObject(metadata=ObjectMeta(name)) for name in missing]


def _decode(saved: Saved, decode: Decode[T]) -> T:
    try:
        return decode(saved.raw)
    except DECODE_ERRORS as error:
        name = quoted(f"{saved.namespace or ''}/{saved.name}".lstrip("/"))
        raise InputError(f"{saved.kind} {name} cannot be read: {error}", saved.file) from error
