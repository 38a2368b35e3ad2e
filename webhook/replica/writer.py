"""All of a replica's writes. If two replicas race, one fails with ApiError 409."""

import secrets
from collections.abc import Mapping
from functools import cached_property

from webhook.cluster.client import APPLY, Client
from webhook.cluster.health import Fault
from webhook.cluster.objects import NAME, Json, collection
from webhook.kube.meta import KubeObject

_MERGE = "application/merge-patch+json"
_TIMEOUT = 15.0


class ObjectWriter:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._account = f"{collection(namespace, 'serviceaccounts')}/{NAME}"

    @cached_property
    def owner(self) -> str:
        """The UID of the service account, which tells this installation from any other."""
        return self._current_owner()

    def owns(self, stored: KubeObject) -> bool:
        return all(each.uid == self.owner for each in stored.meta.owner_references or ())

    def put(
        self, path: str, data: Mapping[str, str | bytes], existing: KubeObject | None, **fields: str
    ) -> None:
        """Write `data` if the object is unchanged since `existing` was read, or still absent.

        `fields` are those that it is created with, such as its kind.
        """
        metadata: Json = {
            "name": path.rpartition("/")[2],
            "labels": {"app.kubernetes.io/name": NAME},
            # The chart owns the account, so uninstalling deletes this too.
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "ServiceAccount", "name": NAME, "uid": self.owner}
            ],
        }
        if existing is None:
            # RBAC can limit an apply to one name, but not a POST. With a new field manager, the
            # apply conflicts with whatever another replica wrote first.
            body = {"apiVersion": "v1", **fields, "metadata": metadata, "data": data}
            self._write(path, body, APPLY, f"{NAME}-{secrets.token_hex(4)}")
        else:
            metadata["resourceVersion"] = existing.meta.resource_version
            self.patch(path, {"metadata": metadata, "data": data})

    def patch(self, path: str, body: Json) -> None:
        """Merge `body` into an object, if that is still at the version that `body` names."""
        self._write(path, body, _MERGE, NAME)

    def _write(self, path: str, body: Json, content_type: str, manager: str) -> None:
        # An API server honours a deleted account's token for some seconds. After a quick
        # reinstall, a departing replica could otherwise hand its baseline to the new ones.
        if self.owner != self._current_owner():
            raise Fault("uninstalled", "the service account has been recreated")
        self._client.request(
            "PATCH", path, body, content_type=content_type, timeout=_TIMEOUT, fieldManager=manager
        )

    def _current_owner(self) -> str:
        return self._client.get(self._account, KubeObject, timeout=_TIMEOUT).uid
