"""Reading an installation's policy and baseline, both for its replicas and for `audit`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from webhook.cluster import objects
from webhook.cluster.baseline import Baseline
from webhook.cluster.objects import annotations_of, collection
from webhook.errors import ClusterError, InputError
from webhook.kube.config_map import ConfigMap
from webhook.kube.limit_range import LimitRange
from webhook.kube.meta import KubeObject
from webhook.kube.namespace import NAME_LABEL, FailOpen, Namespace
from webhook.kube.workloads import BUILT_IN
from webhook.policy.load import CONFIG_MAP, CONFIG_MAP_KEY, LAST_GOOD_CONFIG_MAP, parse_policy
from webhook.policy.policy import Policy

T = TypeVar("T")

SWITCHED_OFF = (
    "the emergency switch is on: Plimsoll's webhook configurations are deleted, so pods are "
    "admitted unchecked. This report shows what its policy will do once `helm upgrade` or "
    "`kubectl apply` restores them"
)

_BASELINE_ANNOTATION = "plimsoll.dev/baseline"
_FAIL_OPEN_ANNOTATION = "plimsoll.dev/fail-open"
_BINDING = f"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{objects.NAME}"
(_DEPLOYMENT,) = (each for each in BUILT_IN if each.kind == "Deployment")
_EXCLUDE_FLAG = "--exclude-namespace="


class _Subject(Struct):
    namespace: str | None = None


class _ClusterRoleBinding(Struct):
    subjects: list[_Subject] | None = None


class ObjectReader(Protocol):
    """A cluster, or a saved copy of one."""

    def find(self, path: str, into: type[T]) -> T | None: ...


def namespace_of(
    stored: KubeObject, ranges: Iterable[LimitRange], baseline: Baseline, excluded: Collection[str]
) -> Namespace:
    name, in_baseline = stored.name, baseline.contains(stored)
    return Namespace.named(
        name, stored.labels, ranges, baseline=in_baseline, excluded=name in excluded
    )


def policy_in(config_map: ConfigMap | None, name: str) -> Policy:
    if config_map is None:
        raise InputError(f"the ConfigMap {name} does not exist")
    text = config_map.get(CONFIG_MAP_KEY) or ""
    return parse_policy(text.encode(), f"{name}/{CONFIG_MAP_KEY}")


@dataclass(frozen=True)
class Installation:
    policy: Policy
    baseline: Baseline
    excluded: frozenset[str]
    fail_open: FailOpen = "controllers"
    home: str = ""
    """Its own namespace."""
    switched_off: bool = False
    """The emergency switch is on, so the API server calls neither webhook."""

    def namespace(self, stored: KubeObject, limit_ranges: Iterable[LimitRange]) -> Namespace:
        """The namespace as the replicas see it."""
        namespace = namespace_of(stored, limit_ranges, self.baseline, self.excluded)
        return replace(namespace, fail_open=self.fail_open)


def read_installation(client: ObjectReader) -> Installation | None:
    """None if Plimsoll is not installed, or is switched off.

    The search starts at the webhook configuration, since any tenant can make a ConfigMap.
    """
    configuration = client.find(objects.VALIDATING, dict)
    if not (configuration and configuration.get("webhooks")):
        return None
    webhook = configuration["webhooks"][0]
    home = webhook["clientConfig"]["service"]["namespace"]
    config_maps = collection(home, "configmaps")
    has_baseline = annotations_of(configuration).get(_BASELINE_ANNOTATION) != "disabled"
    excluded = frozenset(
        name
        for requirement in webhook["namespaceSelector"].get("matchExpressions", [])
        if (requirement["key"], requirement["operator"]) == (NAME_LABEL, "NotIn")
        for name in requirement["values"]
    )
    baseline = _baseline(client, config_maps) if has_baseline else Baseline()
    fail_open = _fail_open([annotations_of(configuration).get(_FAIL_OPEN_ANNOTATION, "")])
    return Installation(_policy(client, config_maps), baseline, excluded, fail_open, home)


def read_switched_off_installation(client: ObjectReader) -> Installation | None:
    """An installation whose webhook configurations are gone. None if there is none.

    Its ClusterRoleBinding, which no tenant can make either, names its namespace. The replicas'
    arguments hold the settings that the configurations held.
    """
    binding = client.find(_BINDING, _ClusterRoleBinding)
    namespace = next((s.namespace for s in binding.subjects or ()), None) if binding else None
    if not namespace:
        return None
    stored = client.find(f"{collection(namespace, 'deployments', 'apps')}/{objects.NAME}", dict)
    template = stored and _DEPLOYMENT.pod_in(stored)
    if not template:
        return None
    flags = [str(flag) for each, _ in template.all_containers() for flag in each.args or ()]
    excluded = [f.removeprefix(_EXCLUDE_FLAG) for f in flags if f.startswith(_EXCLUDE_FLAG)]
    config_maps = collection(namespace, "configmaps")
    baseline = Baseline() if "--no-baseline" in flags else _baseline(client, config_maps)
    policy = _policy(client, config_maps)
    fail_open = _fail_open([flag.removeprefix("--fail-open=") for flag in flags])
    return Installation(
        policy, baseline, frozenset(excluded), fail_open, namespace, switched_off=True
    )


def _fail_open(words: Collection[str]) -> FailOpen:
    """An installation that does not say is taken to admit the least."""
    return next((each for each in get_args(FailOpen) if each in words), "daemon-sets")


def _policy(client: ObjectReader, config_maps: str) -> Policy:
    errors = []
    for name in (CONFIG_MAP, LAST_GOOD_CONFIG_MAP):
        try:
            return policy_in(client.find(f"{config_maps}/{name}", ConfigMap), name)
        except InputError as error:
            errors.append(error)
    raise ClusterError(f"Plimsoll has no policy in force: {errors[0]}")


def _baseline(client: ObjectReader, config_maps: str) -> Baseline:
    stored = client.find(f"{config_maps}/{objects.BASELINE}", ConfigMap)
    baseline = Baseline.from_data(stored.data or {}) if stored else None
    if baseline is None:
        raise ClusterError(
            f"the ConfigMap {objects.BASELINE} is missing or damaged; is a replica running?"
        )
    return baseline
