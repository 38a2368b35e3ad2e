"""Proof that the API server reaches us: a dry run that only a replica would refuse."""

from webhook.cluster.client import ApiError, Client
from webhook.cluster.objects import NAME, collection
from webhook.cluster.replica import routing
from webhook.cluster.replica.faults import Fault
from webhook.cluster.replica.store import APPLY
from webhook.policy.load import CONFIG_MAP_KEY, LAST_GOOD_CONFIG_MAP

_LONGEST_WEBHOOK_TIMEOUT = 30


def send_canary(client: Client, namespace: str) -> None:
    """Raise unless it was refused by us."""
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
            timeout=_LONGEST_WEBHOOK_TIMEOUT + 5,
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
