"""Every write of a replica. Of two that race, one fails with ApiError 409."""

import secrets
from collections.abc import Mapping
from functools import cached_property

from webhook.cluster.client import Client
from webhook.cluster.objects import NAME, Json, Object, collection
from webhook.cluster.replica.faults import Fault

APPLY = "application/apply-patch+yaml"
_MERGE = "application/merge-patch+json"
_TIMEOUT = 15.0


class Store:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._account = f"{collection(namespace, 'serviceaccounts')}/{NAME}"

    @cached_property
    def owner(self) -> str:
        """The UID of the service account, which tells this installation from any other."""
        return self._current_owner()

    def put(
        self, path: str, data: Mapping[str, str | bytes], over: Object | None, **fields: str
    ) -> None:
        """Write `data` if the object is still `over`, or still absent.

        `fields` are those that it is created with, such as its kind.
        """
        metadata: Json = {
            "name": path.rpartition("/")[2],
            "labels": {"app.kubernetes.io/name": NAME},
            # The chart owns the account, so uninstalling collects this too.
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "ServiceAccount", "name": NAME, "uid": self.owner}
            ],
        }
        if over is None:
            # RBAC can hold an apply to a name, unlike a POST. Under a manager's name that nobody
            # has used, it conflicts with whatever another replica wrote first.
            body = {"apiVersion": "v1", **fields, "metadata": metadata, "data": data}
            self._write("PATCH", path, body, APPLY, f"{NAME}-{secrets.token_hex(4)}")
        else:
            metadata["resourceVersion"] = over.metadata.resource_version
            self._write("PATCH", path, {"metadata": metadata, "data": data}, _MERGE, NAME)

    def replace(self, path: str, body: Json) -> None:
        """Write a whole object, if it is still at the version that `body` names."""
        self._write("PUT", path, body, "application/json", NAME)

    def _write(self, method: str, path: str, body: Json, content_type: str, manager: str) -> None:
        # An API server honours a deleted account's token for some seconds. After a quick
        # reinstall, a departing replica could otherwise hand its baseline to the new ones.
        if self.owner != self._current_owner():
            raise Fault("uninstalled", "the service account was made anew since this replica began")
        self._client.request(
            method, path, body, content_type=content_type, timeout=_TIMEOUT, fieldManager=manager
        )

    def _current_owner(self) -> str:
        return self._client.get(self._account, Object, timeout=_TIMEOUT).metadata.uid
