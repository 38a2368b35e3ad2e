"""A valid policy, ready to say what it asks of each container of a pod."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from webhook.kube.meta import Labels
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.pod import Container, Pod, Role
from webhook.kube.workloads import BUILT_IN, COMMON_CUSTOM, WorkloadKind
from webhook.policy.document import API_VERSION, KIND, Mode, Override, Spec, decode_quantity
from webhook.policy.effective import MODES, EffectivePolicy
from webhook.policy.layers import Fields, layer_of, merge
from webhook.policy.matching import Matcher
from webhook.policy.presets import preset, preset_overrides

Entries = tuple[int, ...]
"""Indexes in `Policy.layers` followed by the exceptions, in order."""

_POD_LEVEL_FIELDS = ("pod", "qos", "emptyDir")
_MAX_CACHED_LENGTH = 1024


class _ModeRange(Struct, frozen=True, cache_hash=True):
    """A namespace's label sets the minimum. The baseline or an exclusion sets the maximum."""

    minimum: Mode
    maximum: Mode


class _NamespaceScope(Struct, frozen=True):
    """What applies in one namespace today, before any pod is looked at."""

    entries: Entries
    modes: _ModeRange
    selects_pods: bool
    selects_containers: bool


class Policy:
    """Immutable. Get one from `webhook.policy.load`."""

    def __init__(self, spec: Spec, written: Fields) -> None:
        self.preset = spec.extends or "default"
        self.overrides = tuple(spec.overrides or ())
        self.exceptions = tuple(spec.exceptions or ())
        custom = (
            WorkloadKind(w.group, w.kind, w.resource, tuple(w.template.split(".")), built_in=False)
            for w in spec.workloads or ()
        )
        self.workloads: Mapping[tuple[str, str], WorkloadKind] = {
            (workload.group, workload.kind): workload
            for workload in (*BUILT_IN, *COMMON_CUSTOM, *custom)
        }
        """Every kind that holds a pod, by group and kind."""

        self.written = written
        """The spec as plain data."""
        self.base = merge(preset(self.preset), layer_of(written))
        self.preset_overrides = tuple(
            msgspec.convert(each, Override, dec_hook=decode_quantity)
            for each in preset_overrides(self.preset)
        )
        self.written_overrides = [*preset_overrides(self.preset), *(written.get("overrides") or ())]
        self.layers = [layer_of(override) for override in self.written_overrides]
        """What each override sets: first the preset's, then the policy's own."""
        self.all_overrides = (*self.preset_overrides, *self.overrides)
        matches = [each.match for each in self.all_overrides]
        matches += [each.match for each in self.exceptions]
        self.reads_namespace_labels = any(not each.namespace_selector.is_empty for each in matches)
        self._matchers = [Matcher(match) for match in matches]
        self._scopes = WeakKeyDictionary[Namespace, dict[date, _NamespaceScope]]()
        """Weak, or each earlier state of a namespace would stay, with all its learned sizes."""
        self._container_entries = lru_cache(maxsize=2048)(self._find_container_entries)
        self._effective = lru_cache(maxsize=2048)(self._merge)

    @property
    def document(self) -> Fields:
        """The policy as a document that `read_policy` takes."""
        return {"apiVersion": API_VERSION, "kind": KIND, "spec": self.written}

    @cached_property
    def digest(self) -> str:
        """Tells policies apart in logs and metrics."""
        from hashlib import sha256

        return sha256(msgspec.json.encode(self.written, order="sorted")).hexdigest()[:12]

    def resolve(self, pod: Pod, namespace: Namespace, today: date) -> tuple[EffectivePolicy, ...]:
        """The effective policy of each container, and last of the pod as a whole."""
        scope, containers = self._scope(namespace, today), pod.all_containers()
        entries = scope.entries
        if scope.selects_pods:
            labels = pod.labels
            entries = tuple([i for i in entries if self._matchers[i].matches_pod(labels)])
        if not scope.selects_containers:
            return (self._effective(entries, (), scope.modes),) * (len(containers) + 1)
        matched = [self._matching_container(entries, each, role) for each, role in containers]
        if matched and matched.count(matched[0]) == len(matched):
            return (self._effective(matched[0], (), scope.modes),) * (len(containers) + 1)
        by_all = set(entries).intersection(*matched)
        by_some = set[int]().union(*matched) - by_all
        return (
            *[self._effective(own, (), scope.modes) for own in matched],
            self._effective(tuple(sorted(by_all)), tuple(sorted(by_some)), scope.modes),
        )

    def matching(
        self, container: Container, role: Role, labels: Labels, namespace: Namespace
    ) -> tuple[list[int], list[int]]:
        """The indexes of the `layers`, and of the exceptions (expired or not), that match."""
        entries = self._matching_container(
            self._scope(namespace, date.min).entries, container, role
        )
        matched = [i for i in entries if self._matchers[i].matches_pod(labels)]
        count = len(self.layers)
        return [i for i in matched if i < count], [i - count for i in matched if i >= count]

    def enforces(self, namespace: Namespace) -> bool:
        """Whether any pod in this namespace could be denied or patched."""
        scope = self._scope(namespace, date.max)
        narrow = [i for i in scope.entries if self._matchers[i].selects_within_namespace]
        general = tuple(i for i in scope.entries if i not in narrow)
        candidates = [general, *((*general, i) for i in narrow)]
        return any(self._effective(each, (), scope.modes).mode == "enforce" for each in candidates)

    def _matching_container(self, entries: Entries, container: Container, role: Role) -> Entries:
        name, image = container.name or "", container.image or ""
        is_small = len(name) + len(image) <= _MAX_CACHED_LENGTH
        find = self._container_entries if is_small else self._find_container_entries
        matching = find(name, image, role)
        return tuple(filter(matching.__contains__, entries)) if matching else ()

    def _find_container_entries(self, name: str, image: str, role: Role) -> set[int]:
        return {i for i, m in enumerate(self._matchers) if m.matches_container(name, image, role)}

    def _scope(self, namespace: Namespace, today: date) -> _NamespaceScope:
        try:
            return self._scopes[namespace][today]
        except KeyError:
            scope = self._find_scope(namespace, today)
            self._scopes.setdefault(namespace, {})[today] = scope
            return scope

    def _find_scope(self, namespace: Namespace, today: date) -> _NamespaceScope:
        exceptions = enumerate(self.exceptions, len(self.layers))
        expired = {i for i, exception in exceptions if exception.has_expired(today)}
        matchers = {
            i: matcher
            for i, matcher in enumerate(self._matchers)
            if i not in expired and matcher.matches_namespace(namespace)
        }
        return _NamespaceScope(
            tuple(matchers),
            _mode_range(namespace),
            any(matcher.selects_pods for matcher in matchers.values()),
            any(matcher.selects_containers for matcher in matchers.values()),
        )

    def _merge(self, entries: Entries, partial: Entries, modes: _ModeRange) -> EffectivePolicy:
        """`partial` match only some of a pod's containers, so only their pod-level fields count."""
        fields, count, follows_label = self.base, len(self.layers), True
        for index in sorted(i for i in (*entries, *partial) if i < count):
            layer = self.layers[index]
            if index in partial:
                layer = {key: layer[key] for key in _POD_LEVEL_FIELDS if key in layer}
            if "mode" in layer:
                # The namespace's label does not undo what the policy says of particular pods.
                follows_label = not self._matchers[index].selects_within_namespace
            fields = merge(fields, layer)

        effective = EffectivePolicy.of(fields)
        mode = effective.mode
        if follows_label and mode != "disabled":
            mode = max(mode, modes.minimum, key=MODES.index)
        return replace(
            effective,
            mode=min(mode, modes.maximum, key=MODES.index),
            exceptions=tuple(self.exceptions[i - count] for i in entries if i >= count),
            relaxed_by_baseline=mode == "enforce" and modes.maximum == "warn",
        )


def _mode_range(namespace: Namespace) -> _ModeRange:
    label = namespace.labels.get(MODE_LABEL)
    minimum: Mode = "enforce" if label == "enforce" else "warn" if label == "warn" else "audit"
    if namespace.excluded:
        return _ModeRange(minimum, "disabled")
    return _ModeRange(minimum, "warn" if namespace.in_baseline else "enforce")
