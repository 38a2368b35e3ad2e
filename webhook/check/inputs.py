"""Sorts the objects in manifests into workloads, what describes their namespaces, and policies."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from webhook.admission.operations import PodReview, route
from webhook.admission.review import read_review
from webhook.builds.fields import has_variable, is_amount, leaves, text_at
from webhook.check import settings, typos
from webhook.check.fragments import RESOURCES, fragments_in
from webhook.check.other_kinds import DEPLOYING_KINDS, unchecked_cause
from webhook.check.settings import NamespaceSettings
from webhook.check.typos import MAX_ERRORS_PER_OBJECT
from webhook.errors import InputError
from webhook.kube.autoscaler_objects import HORIZONTAL, SCALED_OBJECT, read_autoscaler
from webhook.kube.autoscalers import Aimed
from webhook.kube.decoding import value_at
from webhook.kube.meta import ObjectMeta
from webhook.kube.namespace import INVALID_NAME, Namespace, is_namespace_name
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
    objects_in,
    type_typos,
)
from webhook.manifests.parser import ParseCache
from webhook.manifests.reader import scan
from webhook.policy.load import resembles_policy
from webhook.policy.policy import Policy
from webhook.policy.schema_errors import schema_errors
from webhook.text import FieldError, FieldPath, listed, printable, quoted

if TYPE_CHECKING:
    from webhook.builds.build import Rendering
    from webhook.builds.discovery import Discovery

_MAX_ERRORS_PER_FILE = 100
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
    review: PodReview | None = None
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


class _Origin(NamedTuple):
    build: str | None
    locate: Locator
    namespace: str

    def error(self, found: Object, cause: str, path: FieldPath = ()) -> InputError:
        position = self.locate(found.place, path)
        return InputError(cause, position.file, position.line)


class Inputs:
    def __init__(
        self, policy: Policy, default_namespace: str, *, with_fragments: bool = False
    ) -> None:
        self.with_fragments = with_fragments
        self.discovery: Discovery | None = None
        self.policy = policy
        self.default_namespace = default_namespace
        self.workloads: list[WorkloadManifest] = []
        self.policies: list[Object] = []
        self.autoscalers: dict[str | None, list[Aimed]] = {}
        """By the name of the build."""
        self.scaled_with: dict[WorkloadRef, list[WorkloadRef]] = {}
        """A workload's owners, and the Rollouts that take its template."""
        self.errors: list[InputError] = []
        self.unchecked: list[InputError] = []
        """What may make pods, and was not checked."""
        self.notes: list[str] = []
        self.file_count = 0
        self.object_count = 0
        self.renderings: dict[str, Rendering] = {}
        """By the name of the build."""
        self._settings: dict[str | None, NamespaceSettings] = {None: NamespaceSettings()}
        self._shared_errors: dict[str, tuple[int, list[str]]] = {}
        self._shared_settings = [self._settings[None]]

    def add_file(
        self,
        name: str,
        data: bytes,
        progress: Callable[[], None],
        locate: Locator = locate_in_place,
        *,
        split_lists: bool = False,
        cache: ParseCache | None = None,
    ) -> None:
        """What is wrong with the file is added to `errors`, not raised."""
        self.file_count += 1
        limit = len(self.errors) + _MAX_ERRORS_PER_FILE
        for document in scan(data, name, split_lists=split_lists, cache=cache):
            if isinstance(document, InputError):
                self.errors.append(document)
            else:
                # The parsed value takes most of the memory, and is not needed after this.
                value, document.value = document.value, None
                self._add_objects(
                    objects_in(SourceLocation(document), value),
                    _Origin(None, locate, self.default_namespace),
                )
            progress()
            if len(self.errors) > limit:
                self.errors[limit:] = [InputError("too many errors; the rest was not read", name)]
                break

    def add_rendering(self, rendering: "Rendering") -> None:
        name, workload_count = rendering.build.name, len(self.workloads)
        self.renderings[name] = rendering
        self._settings[name] = NamespaceSettings()
        objects = [
            each
            for each in rendering.contents
            if not (isinstance(each, Object) and self.discovery)
            or (each.group, each.kind) in (*settings.KINDS, HORIZONTAL, SCALED_OBJECT)
            or self.discovery.is_asked_for(rendering, each)
        ]
        namespace = rendering.build.namespace or self.default_namespace
        self._add_objects(objects, _Origin(name, rendering.locate, namespace))
        # Builds with workloads may be alternatives, as dev and prod are, so each keeps its own.
        if all(each.fragment for each in self.workloads[workload_count:]):
            self._shared_settings.insert(0, self._settings[name])

    def with_only(self, rendering: "Rendering") -> "Inputs":
        """Another build's workloads, in the namespaces that these inputs describe."""
        other = Inputs(self.policy, self.default_namespace, with_fragments=self.with_fragments)
        other._shared_settings = list(self._shared_settings)
        other.add_rendering(rendering)
        return other

    def namespaces(self, live: Mapping[str, Namespace]) -> list[Namespace]:
        """For each workload, its namespace as it will be once the input is applied over `live`."""

        @cache
        def merged(name: str, build: str | None) -> Namespace:
            namespace = live.get(name) or Namespace.named(name)
            for each in (*self._shared_settings, *([self._settings[build]] if build else ())):
                namespace = each.applied_over(name, namespace)
            return namespace

        return [merged(each.namespace, each.build) for each in self.workloads]

    def _add_objects(self, objects: Iterable[Object | InputError], origin: _Origin) -> None:
        for found in objects:
            if isinstance(found, InputError):
                self.errors.append(found)
                continue
            self.object_count += 1
            if (found.group, found.kind) == ("admission.k8s.io", "AdmissionReview"):
                self._add_review(found, origin)
            else:
                self._add_errors(found, origin, self._add_object(found, origin))

    def _add_review(self, found: Object, origin: _Origin) -> None:
        try:
            review = _read_pod_review(found, self.policy)
        except InputError as error:
            self.errors.append(found.place.error((), error.cause))
            return
        if review:
            inner = _reviewed_object(found, review)
            self._add_errors(inner, origin, self._add_object(inner, origin, review))
        else:
            self.notes.append(str(found.place.error((), "no pod is evaluated for this request")))

    def _add_errors(self, found: Object, origin: _Origin, errors: Iterable[FieldError]) -> None:
        for path, cause in islice(errors, MAX_ERRORS_PER_OBJECT):
            error = origin.error(found, found.place.error(path, cause).cause, path)
            if origin.build is None:
                self.errors.append(error)
                continue
            # A mistake in a base is reported once, with the builds that share it.
            index, builds = self._shared_errors.setdefault(str(error), (len(self.errors), []))
            builds.append(origin.build)
            cause = f"{error.cause} (in {listed(list(dict.fromkeys(builds)))})"
            self.errors[index : index + 1] = [InputError(cause, error.file, error.line)]

    def _add_object(
        self, found: Object, origin: _Origin, review: PodReview | None = None
    ) -> Iterable[FieldError]:
        group_kind = found.group, found.kind
        kind = self.policy.workloads.get(group_kind)
        if resembles_policy(*group_kind):
            self.policies.append(found)
            return ()
        if not review and (mistakes := list(type_typos(found))):
            return mistakes
        if group_kind in (HORIZONTAL, SCALED_OBJECT):
            self._add_autoscaler(found, origin)
            return ()
        if not kind and group_kind not in settings.KINDS:
            self._add_other_kind(found, origin)
            return ()
        if origin.build and b"${" in bytes(found.place.document.source):
            for path, value in leaves(found.value):
                if has_variable(value) and is_amount(path):
                    self.unchecked.append(origin.error(found, _UNKNOWN_AMOUNT, path))
                    return ()
        try:
            metadata = msgspec.convert(found.value.get("metadata") or {}, ObjectMeta)
        except msgspec.ValidationError as error:
            return _type_errors(found, ("metadata",), ObjectMeta, error)
        is_namespaced = group_kind not in settings.CLUSTER_SCOPED_KINDS
        if is_namespaced and metadata.namespace and not is_namespace_name(metadata.namespace):
            # Not an error, since it is often a placeholder that is replaced at deploy time.
            self.notes.append(f"namespace {quoted(metadata.namespace)} {INVALID_NAME}")
        name = metadata.name or metadata.generate_name or ""
        namespace = metadata.namespace or origin.namespace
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
                workload = WorkloadManifest(
                    kind, namespace, name, pod, found.place, review, replicas, *origin[:2]
                )
                self.workloads.append(workload)
            return errors
        try:
            return self._settings[origin.build].add(found, metadata, name, namespace)
        except InputError as error:
            return [((), error.cause)]

    def _add_autoscaler(self, found: Object, origin: _Origin) -> None:
        try:
            aimed = read_autoscaler(found.kind, found.value, origin.namespace)
        except InputError as error:
            self.notes.append(str(origin.error(found, error.cause)))
        else:
            self.autoscalers.setdefault(origin.build, []).extend(aimed)

    def _relate(self, ref: WorkloadRef, metadata: ObjectMeta, found: Object) -> None:
        for owner in metadata.owner_references or ():
            self.scaled_with.setdefault(ref, []).append(WorkloadRef.of(ref.namespace, owner))
        if holder := template_holder(ref, found.value):
            self.scaled_with.setdefault(holder, []).append(ref)

    def _add_other_kind(self, found: Object, origin: _Origin) -> None:
        deploys = (found.group, found.kind) in DEPLOYING_KINDS
        if deploys and self.discovery and self.discovery.is_followed(found):
            return
        blocks = list(fragments_in(found)) if self.with_fragments else []
        fragments = [(path, pod) for path, pod in blocks if pod]
        if cause := unchecked_cause(found, has_fragments=bool(fragments)):
            self.unchecked.append(origin.error(found, cause))
        elif unknown := [path for path, pod in blocks if not pod]:
            self.unchecked.append(origin.error(found, _UNKNOWN_AMOUNT, unknown[0]))
        for _, pod in fragments if not deploys else ():
            pod.template_origin = "owned-workload"  # Such is what an operator makes.
        # It most likely becomes a built-in workload, which the API server validates as written.
        kind = WorkloadKind(found.group, found.kind, "", ("spec",))
        places = (*(_TARGET_NAMESPACES if deploys else ()), ("metadata", "namespace"))
        namespace = next(
            filter(None, (text_at(found.value, *at) for at in places)), origin.namespace
        )
        name = text_at(found.value, "metadata", "name")
        self.workloads += [
            WorkloadManifest(
                kind, namespace, name, pod, found.place, None, Replicas(0), *origin[:2], path
            )
            for path, pod in fragments
        ]


def some_of(places: list[str]) -> str:
    more = [f"{len(places) - 3:,} more"] if len(places) > 3 else []
    return printable(listed([*places[:3], *more]))


def unchecked_notes(unchecked: list[InputError]) -> list[str]:
    """One for each cause."""
    places: dict[str, list[str]] = {}
    for each in unchecked:
        places.setdefault(each.cause, []).append(str(each).removesuffix(f": {each.cause}"))
    return [f"{some_of(own)}: not checked: {cause}" for cause, own in places.items()]


def _type_errors(found: Object, path: FieldPath, type_: type, cause: Exception) -> list[FieldError]:
    """Every reason why a field could not be decoded. The decoder's `cause` has only the first."""
    errors = schema_errors(value_at(found.value, path), type_, path)
    return list(islice(errors, MAX_ERRORS_PER_OBJECT)) or [(path, str(cause))]


def _read_pod_review(found: Object, policy: Policy) -> PodReview | None:
    """What the two webhooks together would decide on. None if they would not look at a pod."""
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


def _reviewed_object(found: Object, review: PodReview) -> Object:
    source = SourceLocation(found.place.document, (*found.place.path, "request", "object"))
    value, kind = found.value["request"]["object"], review.kind
    return Object(source, kind.group, kind.kind, value if isinstance(value, dict) else {})
