"""Whether the API server reaches us. `helm test` runs this module, with our namespace."""

import sys
import time

from webhook.cluster.client import APPLY, ApiError, Client
from webhook.cluster.health import Fault
from webhook.cluster.objects import MUTATING, NAME, VALIDATING, collection
from webhook.errors import ClusterError, PlimsollError
from webhook.policy.load import CONFIG_MAP_KEY, LAST_GOOD_CONFIG_MAP
from webhook.replica import routing
from webhook.replica.registration import intercepts

_MAX_WEBHOOK_SECONDS = 30
_TIMEOUT_SECONDS = 60


def send_canary(client: Client, namespace: str) -> None:
    """Send a dry run that only a replica would deny, and raise unless one does."""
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


def main(namespace: str) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        try:
            client = Client()
            send_canary(client, namespace)
            if not intercepts(client.find(MUTATING, dict), client.find(VALIDATING, dict)):
                raise ClusterError("the webhook configurations have no rules for pods")
        except PlimsollError as error:
            if time.monotonic() > deadline:
                sys.exit(f"error: {error}")
            time.sleep(1)
        else:
            print("The API server reaches Plimsoll, and sends it pods.")
            return


if __name__ == "__main__":
    main(sys.argv[1])
