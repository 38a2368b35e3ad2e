"""Writing the ConfigMaps and the Secret that replicas share, so that of two writers one loses."""

import secrets
from collections.abc import Mapping

from webhook.cluster.client import Client
from webhook.cluster.objects import NAME, Json, Object, collection

APPLY = "application/apply-patch+yaml"
TIMEOUT = 15.0


class Store:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._namespace = namespace

    def put(
        self, path: str, data: Mapping[str, str | bytes], over: Object | None, **fields: str
    ) -> None:
        """Write `data` if the object is still `over`, or still absent. If not: ApiError 409.

        `fields` are those that it is created with, such as its kind.
        """
        if over is None:
            self._create(path, {"apiVersion": "v1", **fields, "data": data})
            return
        patch = {"metadata": {"resourceVersion": over.metadata.resource_version}, "data": data}
        self._patch(path, patch, "application/merge-patch+json", NAME)

    def _create(self, path: str, body: Json) -> None:
        account = f"{collection(self._namespace, 'serviceaccounts')}/{NAME}"
        uid = self._client.get(account, Object, timeout=TIMEOUT).metadata.uid
        body["metadata"] = {
            "name": path.rpartition("/")[2],
            "labels": {"app.kubernetes.io/name": NAME},
            # The chart owns the account, so uninstalling collects this too.
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "ServiceAccount", "name": NAME, "uid": uid}
            ],
        }
        # RBAC can hold an apply to a name, unlike a POST. Under a manager's name that nobody
        # has used, it conflicts with whatever another replica wrote first.
        self._patch(path, body, APPLY, f"{NAME}-{secrets.token_hex(4)}")

    def _patch(self, path: str, body: Json, content_type: str, manager: str) -> None:
        self._client.request(
            "PATCH", path, body, content_type=content_type, timeout=TIMEOUT, fieldManager=manager
        )
