"""Sorts the objects in manifests into workloads, what describes their namespaces, and policies."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from webhook.admission.operations import PodReview
from webhook.check import typos
from webhook.check.other_kinds import unchecked_note
from webhook.check.replicas import replicas_of
from webhook.check.reviews import read_pod_review, reviewed_object
from webhook.check.typos import MAX_ERRORS_PER_OBJECT
from webhook.errors import InputError
from webhook.kube.decoding import decode_object
from webhook.kube.limit_range import LimitRange, read_amounts_of, read_limit_range
from webhook.kube.meta import ObjectMeta
from webhook.kube.namespace import Namespace
from webhook.kube.node import RuntimeClass
from webhook.kube.pod import Pod
from webhook.kube.quota import ResourceQuota, read_quota
from webhook.kube.workloads import WorkloadKind, group_of
from webhook.manifests.objects import Object, SourceLocation, objects_in, type_typos
from webhook.manifests.reader import Document, scan
from webhook.policy.document import API_VERSION, KIND
from webhook.policy.policy import Policy
from webhook.policy.schema_errors import schema_errors
from webhook.text import FieldError, FieldPath

_MAX_ERRORS_PER_FILE = 100
_NAMESPACE_SETTINGS = (
    ("", "Namespace"),
    ("", "LimitRange"),
    ("", "ResourceQuota"),
    ("node.k8s.io", "RuntimeClass"),
)


class Workload(Struct, gc=False):
    """An object that holds a pod."""

    kind: WorkloadKind
    namespace: str
    name: str
    pod: Pod
    """What is evaluated."""
    source: SourceLocation
    """Where reports point and edits go. Nothing that is evaluated is read from here."""
    review: PodReview | None = None
    """The request, if the object came in an AdmissionReview."""
    replicas: int = 1

    @property
    def file(self) -> str:
        return self.source.document.name

    def line_of(self, pod_field: FieldPath) -> int:
        return self.source.line((*self.kind.template_path, *pod_field))


class Inputs:
    def __init__(self, policy: Policy, default_namespace: str) -> None:
        self.policy = policy
        self.default_namespace = default_namespace
        self.workloads: list[Workload] = []
        self.policies: list[Object] = []
        self.errors: list[InputError] = []
        self.notes: list[str] = []
        self.file_count = 0
        self.object_count = 0
        self._labels: dict[str, dict[str, str]] = {}
        self._limit_ranges: dict[str, dict[str, LimitRange]] = {}
        self._quotas: dict[str, dict[str, ResourceQuota]] = {}
        self._overheads: dict[str, Mapping[str, str]] = {}

    def add_file(self, name: str, data: bytes, progress: Callable[[], None]) -> None:
        """What is wrong with the file is added to `errors`, not raised."""
        self.file_count += 1
        limit = len(self.errors) + _MAX_ERRORS_PER_FILE
        for document in scan(data, name):
            if isinstance(document, InputError):
                self.errors.append(document)
            else:
                self._add_document(document)
            progress()
            if len(self.errors) > limit:
                self.errors[limit:] = [InputError("too many errors; the rest was not read", name)]
                break

    def namespaces(self, live: Mapping[str, Namespace] = {}) -> dict[str, Namespace]:
        """Each workload's namespace, as it will be once the input is applied over `live`."""
        merged = {}
        for name in {workload.namespace for workload in self.workloads}:
            base = live.get(name) or Namespace.named(name)
            limit_ranges = {each.name: each for each in base.limit_ranges}
            quotas = {each.name: each for each in base.quotas}
            for key, quota in self._quotas.get(name, {}).items():
                # A file's own status may already count the workloads beside it.
                quotas[key] = replace(quota, used=quotas[key].used if key in quotas else {})
            merged[name] = Namespace.named(
                name,
                {**base.labels, **self._labels.get(name, {})},
                (limit_ranges | self._limit_ranges.get(name, {})).values(),
                baseline=base.baseline,
                excluded=base.excluded,
                quotas=quotas.values(),
                runtime_overheads={**base.runtime_overheads, **self._overheads},
            )
        return merged

    def _add_document(self, document: Document) -> None:
        # The parsed value takes most of the memory, and is not needed after this.
        value, document.value = document.value, None
        for found in objects_in(SourceLocation(document), value):
            if isinstance(found, InputError):
                self.errors.append(found)
                continue
            self.object_count += 1
            if (found.group, found.kind) == ("admission.k8s.io", "AdmissionReview"):
                self._add_review(found)
            else:
                self._add_errors(found, self._add_object(found))

    def _add_review(self, found: Object) -> None:
        try:
            review = read_pod_review(found, self.policy)
        except InputError as error:
            self.errors.append(found.place.error((), error.cause))
            return
        if review:
            inner = reviewed_object(found, review)
            self._add_errors(inner, self._add_object(inner, review))
        else:
            self.notes.append(str(found.place.error((), "no pod is evaluated for this request")))

    def _add_errors(self, found: Object, errors: Iterable[FieldError]) -> None:
        self.errors += [found.place.error(*each) for each in islice(errors, MAX_ERRORS_PER_OBJECT)]

    def _add_object(self, found: Object, review: PodReview | None = None) -> Iterable[FieldError]:
        group_kind = found.group, found.kind
        kind = self.policy.workloads.get(group_kind)
        if group_kind == (group_of(API_VERSION), KIND):
            self.policies.append(found)
        if not review and (mistakes := list(type_typos(found))):
            return mistakes
        if not kind and group_kind not in _NAMESPACE_SETTINGS:
            if group_kind != (group_of(API_VERSION), KIND) and (note := unchecked_note(found)):
                self.notes.append(note)
            return ()
        try:
            metadata = msgspec.convert(found.value.get("metadata") or {}, ObjectMeta)
        except msgspec.ValidationError as error:
            return _type_errors(found, ("metadata",), ObjectMeta, error)
        name = metadata.name or metadata.generate_name or ""
        namespace = metadata.namespace or self.default_namespace
        if kind:
            try:
                pod = kind.pod_in(found.value)
            except InputError as error:
                return _type_errors(found, kind.template_path, Pod, error)
            errors = typos.in_workload(found.value, kind, pod)
            if pod and not errors:
                namespace = (review and review.request.namespace) or namespace
                replicas = replicas_of(found.value, kind, metadata)
                workload = Workload(kind, namespace, name, pod, found.place, review, replicas)
                self.workloads.append(workload)
            return errors
        try:
            return self._add_setting(found, metadata, name, namespace)
        except InputError as error:
            return [((), error.cause)]

    def _add_setting(
        self, found: Object, metadata: ObjectMeta, name: str, namespace: str
    ) -> Iterable[FieldError]:
        if found.kind == "Namespace":
            labels = {key: value or "" for key, value in (metadata.labels or {}).items()}
            self._labels.setdefault(name, {}).update(labels)
        elif found.kind == "RuntimeClass":
            self._overheads[name] = overhead_of(
                decode_object(found.value, RuntimeClass, found.kind)
            )
        elif found.kind == "ResourceQuota":
            self._quotas.setdefault(namespace, {})[name] = read_quota(found.value)
        else:
            self._limit_ranges.setdefault(namespace, {})[name] = read_limit_range(found.value)
            return typos.in_limit_range(found.value)
        return ()


def overhead_of(runtime_class: RuntimeClass) -> dict[str, str]:
    written = runtime_class.overhead.pod_fixed if runtime_class.overhead else None
    return {name: str(amount) for name, amount in read_amounts_of("RuntimeClass", written).items()}


def _type_errors(found: Object, path: FieldPath, type_: type, cause: Exception) -> list[FieldError]:
    """Every reason why a field could not be decoded. The decoder's `cause` has only the first."""
    errors = schema_errors(typos.value_at(found.value, path), type_, path)
    return list(islice(errors, MAX_ERRORS_PER_OBJECT)) or [(path, str(cause))]
