"""What an installation's objects mean, to its replicas and to whoever reads them from outside."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from webhook.cluster import objects
from webhook.cluster.baseline import Baseline
from webhook.cluster.objects import NAME, ConfigMap, Meta, annotations_of, collection
from webhook.errors import ClusterError, InputError
from webhook.kube.limit_range import LimitRange
from webhook.kube.meta import KubeObject
from webhook.kube.namespace import NAME_LABEL, Namespace
from webhook.policy.load import CONFIG_MAP, CONFIG_MAP_KEY, LAST_GOOD_CONFIG_MAP, parse_policy
from webhook.policy.policy import Policy

T = TypeVar("T")

_BASELINE_SWITCH = "plimsoll.dev/baseline"


class Finder(Protocol):
    """A cluster, or a saved copy of one."""

    def find(self, path: str, into: type[T]) -> T | None: ...


def namespace_of(
    meta: Meta, limit_ranges: Iterable[LimitRange], baseline: Baseline, excluded: Collection[str]
) -> Namespace:
    return Namespace.named(
        meta.name,
        meta.labels,
        limit_ranges,
        baseline=baseline.holds(meta),
        excluded=meta.name in excluded,
    )


def policy_in(config_map: ConfigMap | None, name: str) -> Policy:
    if config_map is None:
        raise InputError(f"the ConfigMap {name} does not exist")
    text = config_map.data.get(CONFIG_MAP_KEY, "")
    return parse_policy(text.encode(), f"{name}/{CONFIG_MAP_KEY}")


@dataclass(frozen=True)
class Installation:
    policy: Policy
    """The one in force."""
    baseline: Baseline
    excluded: frozenset[str]

    def namespace(self, meta: KubeObject | Meta, limit_ranges: Iterable[LimitRange]) -> Namespace:
        """The namespace as the replicas see it."""
        if isinstance(meta, KubeObject):
            labels = {key: value or "" for key, value in meta.labels.items()}
            meta = Meta(meta.name, creation_timestamp=meta.created, labels=labels)
        return namespace_of(meta, limit_ranges, self.baseline, self.excluded)


def read_installation(client: Finder) -> Installation | None:
    """None if Plimsoll is not installed.

    The search starts at the webhook configuration, since any tenant can make a ConfigMap.
    """
    configuration = client.find(f"{objects.VALIDATING}/{NAME}", dict)
    if not (configuration and configuration.get("webhooks")):
        return None
    entry = configuration["webhooks"][0]
    config_maps = collection(entry["clientConfig"]["service"]["namespace"], "configmaps")
    has_baseline = annotations_of(configuration).get(_BASELINE_SWITCH) != "disabled"
    excluded = frozenset(
        name
        for requirement in entry["namespaceSelector"].get("matchExpressions", [])
        if (requirement["key"], requirement["operator"]) == (NAME_LABEL, "NotIn")
        for name in requirement["values"]
    )
    baseline = _baseline(client, config_maps) if has_baseline else Baseline()
    return Installation(_policy(client, config_maps), baseline, excluded)


def _policy(client: Finder, config_maps: str) -> Policy:
    faults = []
    for name in (CONFIG_MAP, LAST_GOOD_CONFIG_MAP):
        try:
            return policy_in(client.find(f"{config_maps}/{name}", ConfigMap), name)
        except InputError as error:
            faults.append(error)
    raise ClusterError(f"Plimsoll has no policy in force: {faults[0]}")


def _baseline(client: Finder, config_maps: str) -> Baseline:
    record = client.find(f"{config_maps}/{objects.BASELINE}", ConfigMap)
    baseline = Baseline.from_data(record.data) if record else None
    if baseline is None:
        raise ClusterError(
            f"the ConfigMap {objects.BASELINE} is missing or damaged; is a replica running?"
        )
    return baseline
