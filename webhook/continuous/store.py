"""Writes the store of learned sizes, and each team's copy of its own part."""

import logging

from msgspec.json import decode

from webhook.cluster.client import ApiError, Client
from webhook.cluster.objects import NAME, Json, collection
from webhook.cluster.sizes import COPY, LABEL, PREFIX, VERSION, NamespaceStore
from webhook.continuous.writes import MANAGED_BY, apply, delete, owner_reference

log = logging.getLogger("plimsoll.audit")


def write_store(client: Client, home: str, store: NamespaceStore) -> bool:
    """Updates its version. Returns False if someone else has written it since it was read."""
    # The replicas' binding owns it, so that it goes with them and not with the audit pod.
    owner = owner_reference(client, "ClusterRoleBinding", NAME)
    name, path = PREFIX + store.namespace, collection(home, "configmaps")
    body = _config_map(name, store, owner)
    body["metadata"]["resourceVersion"] = store.resource_version
    method, path = ("PUT", f"{path}/{name}") if store.resource_version else ("POST", path)
    try:
        stored = decode(client.request(method, path, body))
    except ApiError as error:
        if error.status == 409 or (error.status == 404 and store.resource_version):
            return False
        raise
    store.resource_version, store.damaged = stored["metadata"]["resourceVersion"], []
    path = f"{collection(store.namespace, 'configmaps')}/{COPY}"
    if refusal := apply(client, path, _config_map(COPY, store, owner)):
        message = f"its team cannot read its sizes: {refusal}"
        log.warning(message, extra={"namespace": store.namespace})
    return True


def delete_store(client: Client, home: str, namespace: str) -> None:
    delete(client, f"{collection(home, 'configmaps')}/{PREFIX}{namespace}")


def _config_map(name: str, store: NamespaceStore, owner: Json) -> Json:
    metadata = {
        "name": name,
        "labels": {LABEL: VERSION, MANAGED_BY: NAME},
        "ownerReferences": [owner],
    }
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": store.data}
