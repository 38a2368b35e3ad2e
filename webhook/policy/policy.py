"""A valid policy, ready to say what it asks of each container of a pod."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property, lru_cache

import msgspec
from msgspec.structs import replace

from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.pod import Container, Role
from webhook.kube.workloads import BUILT_IN, Workload
from webhook.policy.document import API_VERSION, KIND, Mode, Spec, Waiver
from webhook.policy.layers import Fields, layer_of, merge
from webhook.policy.matching import Matcher, bits, positions
from webhook.policy.presets import preset
from webhook.policy.settings import MODES, Settings

_POD_WIDE = ("pod", "qos", "emptyDir")


class Policy:
    """Immutable. Get one from `webhook.policy.load`."""

    def __init__(self, spec: Spec, written: Fields) -> None:
        self.preset = spec.extends or "default"
        self.overrides = tuple(spec.overrides or ())
        self.exceptions = tuple(spec.exceptions or ())
        custom = (
            Workload(w.group, w.kind, w.resource, tuple(w.template.split(".")), built_in=False)
            for w in spec.workloads or ()
        )
        self.workloads: Mapping[tuple[str, str], Workload] = {
            (workload.group, workload.kind): workload for workload in (*BUILT_IN, *custom)
        }
        """Every kind that holds a pod, by group and kind."""

        self.written = written
        """The spec as plain data."""
        self.base = merge(preset(self.preset), layer_of(written))
        self.layers = [layer_of(override) for override in written.get("overrides") or ()]
        self._matcher = Matcher(
            [o.match for o in self.overrides] + [e.match for e in self.exceptions]
        )
        self._settings = lru_cache(maxsize=2048)(self._resolve)
        self._standing = lru_cache(maxsize=16384)(self._standing_of)

    @property
    def document(self) -> Fields:
        """The policy as a document that `read_policy` takes."""
        return {"apiVersion": API_VERSION, "kind": KIND, "spec": self.written}

    @cached_property
    def digest(self) -> str:
        """Tells policies apart in logs and metrics."""
        from hashlib import sha256

        return sha256(msgspec.json.encode(self.written, order="sorted")).hexdigest()[:12]

    def settings(
        self,
        members: Sequence[tuple[Container, Role]],
        labels: Mapping[str, str | None],
        namespace: Namespace,
        today: date,
    ) -> tuple[Settings, ...]:
        """The settings of each container, and last of the pod as a whole."""
        matched, standing = self._standing(namespace, today)
        if matched & self._matcher.by_pod:
            matched &= self._matcher.of_pod(labels)
        if not matched & self._matcher.by_container:
            return (self._settings(matched, 0, standing),) * (len(members) + 1)
        every, some, each = matched, 0, []
        for container, role in members:
            own = matched & self._matcher.of_container(
                container.name or "", container.image or "", role
            )
            every, some = every & own, some | own
            each.append(self._settings(own, 0, standing))
        return (*each, self._settings(every, some & ~every, standing))

    def matching(
        self,
        container: Container,
        role: Role,
        labels: Mapping[str, str | None],
        namespace: Namespace,
    ) -> tuple[list[int], list[int]]:
        """The indexes of the overrides, and of the exceptions (expired or not), that match."""
        matched = (
            self._matcher.of_namespace(namespace)
            & self._matcher.of_pod(labels)
            & self._matcher.of_container(container.name or "", container.image or "", role)
        )
        count = len(self.overrides)
        return positions(matched & ~(-1 << count)), positions(matched >> count)

    def enforces(self, namespace: Namespace) -> bool:
        """Whether any pod in this namespace could be denied or patched."""
        matched, standing = self._standing(namespace, date.max)
        narrow = matched & (self._matcher.by_pod | self._matcher.by_container)
        return any(
            self._settings(matched & ~narrow | bit, 0, standing).mode == "enforce"
            for bit in (0, *(1 << position for position in positions(narrow)))
        )

    @cached_property
    def reads_namespace_labels(self) -> bool:
        """Whether some override or exception selects namespaces by label."""
        matches = [o.match for o in self.overrides] + [e.match for e in self.exceptions]
        return any(match.namespace_selector.keys() for match in matches)

    def _standing_of(self, namespace: Namespace, today: date) -> tuple[int, tuple[Mode, Mode]]:
        """The entries that may apply today, and the least and most strict mode allowed there."""
        expired = bits(has_expired(waiver, today) for waiver in self.exceptions)
        matched = self._matcher.of_namespace(namespace) & ~(expired << len(self.overrides))
        label = namespace.labels.get(MODE_LABEL)
        floor: Mode = "enforce" if label == "enforce" else "warn" if label == "warn" else "audit"
        ceiling: Mode = (
            "disabled" if namespace.excluded else "warn" if namespace.in_baseline else "enforce"
        )
        return matched, (floor, ceiling)

    def _resolve(self, matched: int, partly: int, standing: tuple[Mode, Mode]) -> Settings:
        """`partly` match only some of a pod's containers, so only their pod-wide fields count."""
        floor, ceiling = standing
        narrow = self._matcher.by_pod | self._matcher.by_container
        fields, waivers, labelled = self.base, [], True
        for position in positions(matched | partly):
            whole = matched >> position & 1
            if position >= len(self.layers):
                if whole:
                    waivers.append(self.exceptions[position - len(self.layers)])
                continue
            layer = self.layers[position]
            if not whole:
                layer = {key: layer[key] for key in _POD_WIDE if key in layer}
            if "mode" in layer:
                # The namespace's label does not undo what the policy says of particular pods.
                labelled = not narrow >> position & 1
            fields = merge(fields, layer)

        settings = Settings.of(fields)
        mode = settings.mode
        if labelled and mode != "disabled":
            mode = max(mode, floor, key=MODES.index)
        return replace(
            settings,
            mode=min(mode, ceiling, key=MODES.index),
            waivers=tuple(waivers),
            held_by_baseline=mode == "enforce" and ceiling == "warn",
        )


def has_expired(waiver: Waiver, today: date) -> bool:
    return waiver.expires is not None and waiver.expires < today
