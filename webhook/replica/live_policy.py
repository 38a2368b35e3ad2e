"""The current policy: the ConfigMap's or, while that is invalid or missing, the last good one."""

from contextlib import suppress

from webhook.cluster.health import ComponentHealth, Fault, log
from webhook.cluster.installation import policy_in
from webhook.cluster.watch import ObjectWatch
from webhook.errors import InputError
from webhook.kube.config_map import ConfigMap
from webhook.policy.load import CONFIG_MAP_KEY
from webhook.policy.policy import Policy
from webhook.replica.writer import ObjectWriter


class PolicyReconciler:
    def __init__(self, source: ObjectWatch[ConfigMap], copy: ObjectWatch[ConfigMap]) -> None:
        self.health = ComponentHealth("policy")
        self.policy: Policy | None = None
        self.text = ""
        self.fault: Fault | None = None
        """Why the current policy is not the ConfigMap's."""
        self._source = source
        self._copy = copy
        self._last_seen: tuple[ConfigMap | None, ...] = ()

    def reconcile(self) -> None:
        if not (self._source.synced and self._copy.synced):
            return
        source, copy = self._source.value, self._copy.value
        if (source, copy) != self._last_seen:
            self._last_seen = source, copy
            self._load(source, copy)
        if self.fault is not None:
            kept = "keeping the last good policy" if self.policy else "there is no policy yet"
            raise Fault(self.fault.cause, f"{self.fault}; {kept}")

    def _load(self, source: ConfigMap | None, copy: ConfigMap | None) -> None:
        try:
            self._use(source, self._source.name)
            self.fault = None
        except Exception as error:  # Even after a bug of ours, the last good policy stays.
            cause = "invalid" if isinstance(error, InputError) else "internal"
            self.fault = Fault("deleted" if source is None else cause, str(error))
            if self.policy is None:
                with suppress(InputError):
                    self._use(copy, self._copy.name)

    def _use(self, config_map: ConfigMap | None, name: str) -> None:
        text = (config_map and config_map.get(CONFIG_MAP_KEY)) or ""
        if not text or text != self.text:
            self.policy, self.text = policy_in(config_map, name), text
            log.info("policy loaded", extra={"digest": self.policy.digest, "source": name})


class LastGoodPolicyReconciler:
    """Keeps a copy for replicas that start while the policy is invalid, on a thread of its own."""

    def __init__(
        self, writer: ObjectWriter, live: PolicyReconciler, copy: ObjectWatch[ConfigMap]
    ) -> None:
        self.health = ComponentHealth("last-good-policy")
        self._writer = writer
        self._live = live
        self._copy = copy

    def reconcile(self) -> None:
        copy, text = self._copy.value, self._live.text
        if not text or (copy and copy.get(CONFIG_MAP_KEY) == text):
            return
        # A replica that is too old to read the policy must not undo a newer one's copy.
        if copy is None or self._live.fault is None:
            self._writer.put(self._copy.path, {CONFIG_MAP_KEY: text}, copy, kind="ConfigMap")
