"""The policy in force: the ConfigMap's or, while that is broken or gone, the last good one."""

from contextlib import suppress

from webhook.cluster.installation import policy_in
from webhook.cluster.objects import ConfigMap
from webhook.cluster.replica.faults import Fault, Part, log
from webhook.cluster.replica.store import Store
from webhook.cluster.replica.watch import Watched
from webhook.errors import InputError
from webhook.policy.load import CONFIG_MAP_KEY
from webhook.policy.policy import Policy


class LivePolicy:
    def __init__(self, source: Watched[ConfigMap], copy: Watched[ConfigMap]) -> None:
        self.part = Part("policy")
        self.policy: Policy | None = None
        self.text = ""
        self.fault: Fault | None = None
        """Why the policy in force is not the ConfigMap's."""
        self._source = source
        self._copy = copy
        self._read: tuple[ConfigMap | None, ...] = ()

    def tend(self) -> None:
        if not (self._source.synced and self._copy.synced):
            return
        source, copy = self._source.value, self._copy.value
        if (source, copy) != self._read:
            self._read = source, copy
            self._load(source, copy)
        if self.fault is not None:
            kept = "keeping the last good policy" if self.policy else "there is no policy yet"
            raise Fault(self.fault.cause, f"{self.fault}; {kept}")

    def _load(self, source: ConfigMap | None, copy: ConfigMap | None) -> None:
        try:
            self._adopt(source, self._source.name)
            self.fault = None
        except Exception as error:  # Even if it is our own defect, the last good policy stands.
            cause = "invalid" if isinstance(error, InputError) else "internal"
            self.fault = Fault("deleted" if source is None else cause, str(error))
            if self.policy is None:
                with suppress(InputError):
                    self._adopt(copy, self._copy.name)

    def _adopt(self, config_map: ConfigMap | None, name: str) -> None:
        text = config_map.data.get(CONFIG_MAP_KEY, "") if config_map else ""
        if not text or text != self.text:
            self.policy, self.text = policy_in(config_map, name), text
            log.info("policy loaded", extra={"digest": self.policy.digest, "source": name})


class LastGoodCopy:
    """Lets a replica start while the policy is broken. Apart, so no write delays a new policy."""

    def __init__(self, store: Store, live: LivePolicy, copy: Watched[ConfigMap]) -> None:
        self.part = Part("last-good-policy")
        self._store = store
        self._live = live
        self._copy = copy

    def tend(self) -> None:
        copy, data = self._copy.value, {CONFIG_MAP_KEY: self._live.text}
        if not self._live.text or (copy and data.items() <= copy.data.items()):
            return
        # A replica that is too old to read the policy must not undo a newer one's copy.
        if copy is None or self._live.fault is None:
            self._store.put(self._copy.path, data, copy, kind="ConfigMap")
