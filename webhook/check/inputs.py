"""Sorts what the files hold: workloads to judge, and the namespaces that they are judged in."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from webhook.admission.operations import PodReview
from webhook.check import keys
from webhook.check.reviews import question_of, reviewed
from webhook.errors import InputError
from webhook.kube.limit_range import LimitRange, read_limit_range
from webhook.kube.meta import ObjectMeta
from webhook.kube.namespace import Namespace
from webhook.kube.pod import Pod
from webhook.kube.workloads import WorkloadKind, group_of
from webhook.manifests.objects import Object, SourceLocation, objects_in, type_typos
from webhook.manifests.reader import Document, scan
from webhook.policy.document import API_VERSION, KIND
from webhook.policy.policy import Policy
from webhook.policy.schema_errors import schema_errors
from webhook.text import FieldError

_MOST_PROBLEMS = 20
"""Of one object."""
_MOST_ERRORS = 100
"""Of one file."""
_NO_POD = "is missing, so there is nothing to check; is it indented wrongly, or is this a patch?"


class Entry(Struct, gc=False):
    """An object that holds a pod."""

    place: SourceLocation
    workload: WorkloadKind
    namespace: str
    name: str
    pod: Pod
    question: PodReview | None = None
    """Of the AdmissionReview that the object came in."""


class Inputs:
    def __init__(self, policy: Policy, namespace: str) -> None:
        self.policy = policy
        self.entries: list[Entry] = []
        self.policies: list[Object] = []
        self.errors: list[InputError] = []
        self.notes: list[str] = []
        self.files = 0
        self.objects = 0
        self._namespace = namespace
        self._labels: dict[str, dict[str, str]] = {}
        self._limit_ranges: dict[str, dict[str, LimitRange]] = {}

    def add(self, data: bytes, name: str, progress: Callable[[], None]) -> None:
        """Take in one file. What is wrong with it goes to `errors`."""
        self.files += 1
        most = len(self.errors) + _MOST_ERRORS
        for document in scan(data, name):
            if isinstance(document, InputError):
                self.errors.append(document)
            else:
                self._add_document(document)
            progress()
            if len(self.errors) > most:
                self.errors[most:] = [InputError("too many errors; the rest was not read", name)]
                break

    def namespaces(self, live: Mapping[str, Namespace] = {}) -> dict[str, Namespace]:
        """Each workload's namespace, as it will be once the input is applied over `live`."""
        merged = {}
        for name in {entry.namespace for entry in self.entries}:
            base = live.get(name) or Namespace.named(name)
            ranges = {each.name: each for each in base.limit_ranges}
            merged[name] = Namespace.named(
                name,
                {**base.labels, **self._labels.get(name, {})},
                (ranges | self._limit_ranges.get(name, {})).values(),
                baseline=base.baseline,
                excluded=base.excluded,
            )
        return merged

    def _add_document(self, document: Document) -> None:
        # The value is most of the memory, and what is needed of it is taken now.
        value, document.value = document.value, None
        for found in objects_in(SourceLocation(document), value):
            if isinstance(found, InputError):
                self.errors.append(found)
                continue
            self.objects += 1
            question = None
            if (found.group, found.kind) == ("admission.k8s.io", "AdmissionReview"):
                if (question := self._question(found)) is None:
                    continue
                found = reviewed(found, question)
            problems = islice(self._add_object(found, question), _MOST_PROBLEMS)
            self.errors += [found.place.error(path, cause) for path, cause in problems]

    def _question(self, review: Object) -> PodReview | None:
        try:
            question = question_of(review, self.policy)
        except InputError as error:
            self.errors.append(review.place.error((), error.cause))
            return None
        if question is None:
            self.notes.append(str(review.place.error((), "no pod is judged in such a request")))
        return question

    def _add_object(self, found: Object, question: PodReview | None) -> Iterable[FieldError]:
        sort = found.group, found.kind
        workload = self.policy.workloads.get(sort)
        if sort == (group_of(API_VERSION), KIND):
            self.policies.append(found)
        if not workload and sort not in (("", "Namespace"), ("", "LimitRange")):
            return type_typos(found)
        try:
            metadata = msgspec.convert(found.value.get("metadata") or {}, ObjectMeta)
        except msgspec.ValidationError as error:
            return _misshapen(found.value["metadata"], ObjectMeta, ("metadata",), error)
        name = metadata.name or metadata.generate_name or ""
        namespace = metadata.namespace or self._namespace
        if workload:
            namespace = (question and question.request.namespace) or namespace
            pod, problems = _pod_in(found.value, workload)
            if pod and not problems:
                self.entries.append(Entry(found.place, workload, namespace, name, pod, question))
            return problems
        if found.kind == "Namespace":
            labels = {key: value or "" for key, value in (metadata.labels or {}).items()}
            self._labels.setdefault(name, {}).update(labels)
            return ()
        try:
            self._limit_ranges.setdefault(namespace, {})[name] = read_limit_range(found.value)
        except InputError as error:
            return [((), error.cause)]
        return keys.limit_range_problems(found.value)


def _pod_in(value: dict[str, Any], workload: WorkloadKind) -> tuple[Pod | None, list[FieldError]]:
    path = workload.template_path
    template: Any = value
    for key in path:
        template = template.get(key) if isinstance(template, dict) else None
    try:
        pod = workload.pod_in(value)
    except InputError as error:
        return None, _misshapen(template, Pod, path, error)

    problems = list(keys.wrapper_problems(value, path)) if workload.built_in else []
    if pod and pod.spec:
        problems += islice(keys.pod_problems(template["spec"], (*path, "spec")), _MOST_PROBLEMS)
    if workload.built_in and not (problems or (pod and pod.spec and pod.spec.containers)):
        problems.append(((*path, "spec", "containers"), _NO_POD))
    return pod, problems


def _misshapen(
    value: Any, wanted: type, path: tuple[str, ...], error: Exception
) -> list[FieldError]:
    found = islice(schema_errors(value, wanted, path), _MOST_PROBLEMS)
    return list(found) or [(path, str(error))]
