"""Sorts the objects in manifests into workloads, what describes their namespaces, and policies."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from webhook.builds.fields import has_variable, is_amount, leaves, text_at
from webhook.check import settings, typos
from webhook.check.fragments import RESOURCES, fragments_in
from webhook.check.other_kinds import DEPLOYING_KINDS, unchecked_cause
from webhook.check.settings import Setting
from webhook.check.typos import MAX_ERRORS_PER_OBJECT
from webhook.errors import InputError
from webhook.kube.autoscaler_objects import HORIZONTAL, SCALED_OBJECT, read_autoscaler
from webhook.kube.autoscalers import Aimed
from webhook.kube.decoding import value_at
from webhook.kube.meta import ObjectMeta
from webhook.kube.namespace import INVALID_NAME, is_namespace_name
from webhook.kube.owners import WorkloadRef, template_holder
from webhook.kube.pod import Pod
from webhook.kube.quota_fit import Replicas
from webhook.kube.workloads import WorkloadKind
from webhook.manifests.objects import (
    Locator,
    Object,
    Position,
    SourceLocation,
    locate_in_place,
    type_typos,
)
from webhook.policy.load import resembles_policy
from webhook.policy.policy import Policy
from webhook.policy.schema_errors import schema_errors
from webhook.text import FieldError, FieldPath, quoted

if TYPE_CHECKING:
    from webhook.admission.operations import PodReview
    from webhook.check.inputs import Inputs

_UNKNOWN_AMOUNT = "an amount is a variable whose value is not known"
_TARGET_NAMESPACES = (
    ("spec", "targetNamespace"),
    ("spec", "destination", "namespace"),
    ("spec", "template", "spec", "destination", "namespace"),
)


class WorkloadManifest(Struct, gc=False):
    """An object that holds a pod."""

    kind: WorkloadKind
    namespace: str
    name: str
    pod: Pod
    """What is evaluated."""
    source: SourceLocation
    """The object that was evaluated: in a file, or in what a build printed. Edits start here."""
    review: "PodReview | None" = None
    """The request, if the object came in an AdmissionReview."""
    replicas: Replicas = Replicas()
    build: str | None = None
    """The overlay or chart that it was rendered from."""
    locate: Locator = locate_in_place
    fragment: FieldPath | None = None
    """The path of its `resources`, if that is all that is known of the pod."""

    @property
    def ref(self) -> WorkloadRef:
        return WorkloadRef(self.namespace, self.kind.kind, self.name, self.kind.group)

    @property
    def file(self) -> str:
        return self.source.document.name

    def position(self, pod_field: FieldPath | None = None) -> Position:
        """Where the user wrote a field of the pod, or else the object."""
        return self.locate(self.source, () if pod_field is None else self.path_of(pod_field))

    def path_of(self, pod_field: FieldPath) -> FieldPath:
        if self.fragment:
            return *self.fragment, *pod_field[len(RESOURCES) :]
        return *self.kind.template_path, *pod_field


class MistakeError(InputError):
    """One in a field, which every build that is made from its file would have."""


class Contents(Struct, gc=False):
    """Of one document, or of one build. `Inputs` explains the fields, and adds them up."""

    object_count: int = 0
    workloads: list[WorkloadManifest] = []
    settings: list[Setting] = []
    policies: list[Object] = []
    autoscalers: list[Aimed] = []
    scaled_with: list[tuple[WorkloadRef, WorkloadRef]] = []
    errors: list[InputError] = []
    unchecked: list[InputError] = []
    notes: list[str] = []


class Sorter:
    def __init__(
        self, inputs: "Inputs", locate: Locator, namespace: str, *, is_rendered: bool = False
    ) -> None:
        """`namespace` is for the objects that name none."""
        self._inputs = inputs
        self._locate = locate
        self._namespace = namespace
        self._is_rendered = is_rendered
        self._contents = Contents()

    def sort(self, objects: Iterable[Object | InputError]) -> Contents:
        for found in objects:
            if isinstance(found, InputError):
                self._contents.errors.append(found)
                continue
            self._contents.object_count += 1
            if (found.group, found.kind) == ("admission.k8s.io", "AdmissionReview"):
                self._add_review(found)
            else:
                self._add_errors(found, self._add_object(found))
        return self._contents

    def _error(
        self, found: Object, cause: str, path: FieldPath = (), kind: type[InputError] = InputError
    ) -> InputError:
        position = self._locate(found.place, path)
        return kind(cause, position.file, position.line)

    def _add_review(self, found: Object) -> None:
        try:
            review = _read_pod_review(found, self._inputs.policy)
        except InputError as error:
            self._contents.errors.append(found.place.error((), error.cause))
            return
        if review:
            inner = _reviewed_object(found, review)
            self._add_errors(inner, self._add_object(inner, review))
        else:
            self._contents.notes.append(
                str(found.place.error((), "no pod is evaluated for this request"))
            )

    def _add_errors(self, found: Object, errors: Iterable[FieldError]) -> None:
        for path, cause in islice(errors, MAX_ERRORS_PER_OBJECT):
            cause_at_field = found.place.error(path, cause).cause
            self._contents.errors.append(self._error(found, cause_at_field, path, MistakeError))

    def _add_object(self, found: Object, review: "PodReview | None" = None) -> Iterable[FieldError]:
        group_kind = found.group, found.kind
        kind = self._inputs.policy.workloads.get(group_kind)
        if resembles_policy(*group_kind):
            self._contents.policies.append(found)
            return ()
        if not review and (mistakes := list(type_typos(found))):
            return mistakes
        if group_kind in (HORIZONTAL, SCALED_OBJECT):
            self._add_autoscaler(found)
            return ()
        if not kind and group_kind not in settings.KINDS:
            self._add_other_kind(found)
            return ()
        if self._is_rendered and b"${" in bytes(found.place.document.source):
            for path, value in leaves(found.value):
                if has_variable(value) and is_amount(path):
                    self._contents.unchecked.append(self._error(found, _UNKNOWN_AMOUNT, path))
                    return ()
        try:
            metadata = msgspec.convert(found.value.get("metadata") or {}, ObjectMeta)
        except msgspec.ValidationError as error:
            return _type_errors(found, ("metadata",), ObjectMeta, error)
        is_namespaced = group_kind not in settings.CLUSTER_SCOPED_KINDS
        if is_namespaced and metadata.namespace and not is_namespace_name(metadata.namespace):
            # Not an error, since it is often a placeholder that is replaced at deploy time.
            self._contents.notes.append(f"namespace {quoted(metadata.namespace)} {INVALID_NAME}")
        name = metadata.name or metadata.generate_name or ""
        namespace = metadata.namespace or self._namespace
        if kind:
            try:
                pod = kind.pod_in(found.value)
                self._relate(WorkloadRef(namespace, kind.kind, name, kind.group), metadata, found)
            except InputError as error:
                return _type_errors(found, kind.template_path, Pod, error)
            errors = typos.in_workload(found.value, kind, pod)
            if pod and not errors:
                namespace = (review and review.request.namespace) or namespace
                # The pods of an owned object are counted with its owner.
                is_owned = any(owner.controller for owner in metadata.owner_references or ())
                replicas = Replicas(0) if is_owned else Replicas.of(found.value, kind)
                self._contents.workloads.append(
                    WorkloadManifest(kind, namespace, name, pod, found.place, review, replicas)
                )
            return errors
        try:
            self._contents.settings.append(settings.read(found, metadata, name, namespace))
        except InputError as error:
            return [((), error.cause)]
        return typos.in_limit_range(found.value) if found.kind == "LimitRange" else ()

    def _add_autoscaler(self, found: Object) -> None:
        try:
            aimed = read_autoscaler(found.kind, found.value, self._namespace)
        except InputError as error:
            self._contents.notes.append(str(self._error(found, error.cause)))
        else:
            self._contents.autoscalers += aimed

    def _relate(self, ref: WorkloadRef, metadata: ObjectMeta, found: Object) -> None:
        for owner in metadata.owner_references or ():
            self._contents.scaled_with.append((ref, WorkloadRef.of(ref.namespace, owner)))
        if holder := template_holder(ref, found.value):
            self._contents.scaled_with.append((holder, ref))

    def _add_other_kind(self, found: Object) -> None:
        deploys = (found.group, found.kind) in DEPLOYING_KINDS
        if deploys and self._inputs.discovery and self._inputs.discovery.is_followed(found):
            return
        blocks = list(fragments_in(found)) if self._inputs.with_fragments else []
        fragments = [(path, pod) for path, pod in blocks if pod]
        if cause := unchecked_cause(found, has_fragments=bool(fragments)):
            self._contents.unchecked.append(self._error(found, cause))
        elif unknown := [path for path, pod in blocks if not pod]:
            self._contents.unchecked.append(self._error(found, _UNKNOWN_AMOUNT, unknown[0]))
        for _, pod in fragments if not deploys else ():
            pod.template_origin = "owned-workload"  # Such is what an operator makes.
        # It most likely becomes a built-in workload, which the API server validates as written.
        kind = WorkloadKind(found.group, found.kind, "", ("spec",))
        places = (*(_TARGET_NAMESPACES if deploys else ()), ("metadata", "namespace"))
        namespace = next(
            filter(None, (text_at(found.value, *at) for at in places)), self._namespace
        )
        name = text_at(found.value, "metadata", "name")
        self._contents.workloads += [
            WorkloadManifest(
                kind, namespace, name, pod, found.place, None, Replicas(0), fragment=path
            )
            for path, pod in fragments
        ]


def _type_errors(found: Object, path: FieldPath, type_: type, cause: Exception) -> list[FieldError]:
    """Every reason why a field could not be decoded. The decoder's `cause` has only the first."""
    errors = schema_errors(value_at(found.value, path), type_, path)
    return list(islice(errors, MAX_ERRORS_PER_OBJECT)) or [(path, str(cause))]


def _read_pod_review(found: Object, policy: Policy) -> "PodReview | None":
    """What the two webhooks together would decide on. None if they would not look at a pod."""
    from webhook.admission.operations import PodReview, route
    from webhook.admission.review import read_review

    request = read_review(msgspec.json.encode(found.value))
    review = route(request, "validate", policy)
    if not isinstance(review, PodReview):
        return None
    if request.operation == "CREATE":
        review.webhook = None
    with suppress(InputError):  # It is reported later, with its line, when the object is read.
        if review.read_pod() is None:
            return None
    return review


def _reviewed_object(found: Object, review: "PodReview") -> Object:
    source = SourceLocation(found.place.document, (*found.place.path, "request", "object"))
    value, kind = found.value["request"]["object"], review.kind
    return Object(source, kind.group, kind.kind, value if isinstance(value, dict) else {})
