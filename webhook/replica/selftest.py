"""What `helm test` runs, in a pod: `python -m webhook.replica.selftest NAMESPACE`."""

import sys
import time

from webhook.cluster.client import Client
from webhook.cluster.objects import LAST_MUTATING, MUTATING, VALIDATING
from webhook.errors import ClusterError, PlimsollError
from webhook.replica.canary import send_canary
from webhook.replica.registration import intercepts

_TIMEOUT_SECONDS = 60


def main(namespace: str) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        try:
            client = Client()
            send_canary(client, namespace)
            paths = (MUTATING, LAST_MUTATING, VALIDATING)
            if not intercepts(*(client.find(path, dict) for path in paths)):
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
