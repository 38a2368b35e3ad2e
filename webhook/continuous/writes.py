"""Writes into other people's namespaces, where a quota or a webhook may refuse any one of them.

Such a refusal is returned, so that the caller can go on to the next. Other failures are raised.
"""

from typing import Any

from webhook.cluster.client import APPLY, ApiError, Client
from webhook.cluster.objects import Json

AUDIT = "plimsoll-audit"
"""The name of the audit's ClusterRole, and the author of what it writes."""
MANAGED_BY = "app.kubernetes.io/managed-by"

_TIMEOUT = 15.0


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
