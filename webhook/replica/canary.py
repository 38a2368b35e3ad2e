"""Checks that the API server can reach us, with a dry run that only a replica would deny."""

from webhook.cluster.client import APPLY, ApiError, Client
from webhook.cluster.health import Fault
from webhook.cluster.objects import NAME, collection
from webhook.policy.load import CONFIG_MAP_KEY, LAST_GOOD_CONFIG_MAP
from webhook.replica import routing

_MAX_WEBHOOK_SECONDS = 30


def send_canary(client: Client, namespace: str) -> None:
    """Raise unless a replica denies it."""
    invalid = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": LAST_GOOD_CONFIG_MAP},
        "data": {CONFIG_MAP_KEY: "a canary, which is meant to be refused"},
    }
    try:
        client.request(
            "PATCH",
            f"{collection(namespace, 'configmaps')}/{LAST_GOOD_CONFIG_MAP}",
            invalid,
            content_type=APPLY,
            timeout=_MAX_WEBHOOK_SECONDS + 5,
            dryRun="All",
            force="true",
            fieldManager=NAME,
        )
    except ApiError as error:
        if f'"{routing.CANARY}" denied' in str(error):
            return
        if routing.CANARY in str(error):
            raise Fault("not-reached", f"the API server cannot reach us: {error}") from error
        raise
    raise Fault("not-reached", "the API server does not call us yet")
