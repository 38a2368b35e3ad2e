"""Writes into other people's namespaces, where a quota or a webhook may refuse any one of them.

Such a refusal is returned, so that the caller can go on to the next. Other failures are raised.
"""

from typing import Any

from webhook.cluster.client import APPLY, ApiError, Client
from webhook.cluster.health import Fault
from webhook.cluster.objects import Json
from webhook.kube.meta import KubeObject

AUDIT = "plimsoll-audit"
"""The name of the audit's ClusterRole, and the author of what it writes."""
MANAGED_BY = "app.kubernetes.io/managed-by"

_RBAC = "rbac.authorization.k8s.io/v1"
_TIMEOUT = 15.0


def owner_reference(client: Client, kind: str, name: str) -> Json:
    """To an object of the chart's RBAC, so that uninstalling deletes what we wrote anywhere."""
    owner = client.find(f"/apis/{_RBAC}/{kind.lower()}s/{name}", KubeObject)
    if owner is None:
        raise Fault("uninstalled", f"nothing is written without the {kind} {name}")
    return {"apiVersion": _RBAC, "kind": kind, "name": name, "uid": owner.uid}


def apply(client: Client, path: str, body: Json) -> ApiError | None:
    options = {"content_type": APPLY, "fieldManager": AUDIT, "force": "true"}
    return _send(client, "PATCH", path, body, **options)


def delete(client: Client, path: str) -> ApiError | None:
    return _send(client, "DELETE", path, None)


def _send(
    client: Client, method: str, path: str, body: Json | None, **options: Any
) -> ApiError | None:
    try:
        client.request(method, path, body, timeout=_TIMEOUT, **options)
    except ApiError as error:
        if error.status in (0, 401, 429) or error.status > 500:
            raise
        # A namespace may be deleted at any time, and then needs nothing more from us.
        is_gone = error.status == 404 or "because it is being terminated" in str(error)
        return None if is_gone else error
    return None
