"""Keeps the stored PolicyReports equal to the latest pass's, in whichever API is served."""

from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import NamedTuple

import msgspec

from webhook.cluster.client import ApiError, Client
from webhook.cluster.objects import NAME, Json
from webhook.continuous.writes import AUDIT, MANAGED_BY, apply, delete, owner_reference

_PAGE_SIZE = 20
"""A report may be nearly 1 MiB."""


class ReportApi(NamedTuple):
    version: str
    kind: str
    resource: str

    def path(self, namespace: str, name: str) -> str:
        return f"/apis/{self.version}/namespaces/{namespace}/{self.resource}/{name}"


# The preferred group comes first, and within it the preferred version.
_GROUPS = (
    [ReportApi("openreports.io/v1alpha1", "Report", "reports")],
    [
        ReportApi("wgpolicyk8s.io/v1alpha2", "PolicyReport", "policyreports"),
        ReportApi("wgpolicyk8s.io/v1beta1", "PolicyReport", "policyreports"),
    ],
)

_Digests = dict[tuple[str, str], bytes]
"""By namespace and name."""


def sync_reports(client: Client, render: Callable[[str, str], Iterable[Json]]) -> None:
    """`render` gives the reports with this apiVersion and kind.

    If both groups are served, only the first keeps reports, since tools that read both would show
    every result twice. A report that is refused does not hold up the others.
    """
    served = [found for versions in _GROUPS if (found := _first_served(client, versions))]
    if not served:
        return
    (api, stale), owner = served[0], owner_reference(client, "ClusterRole", AUDIT)
    refusal = None
    for report in render(api.version, api.kind):
        metadata = report["metadata"]
        metadata["ownerReferences"] = [owner]
        key = metadata["namespace"], metadata["name"]
        if stale.pop(key, None) != _digest(report):
            refusal = apply(client, api.path(*key), report) or refusal
    for api, stale in served:
        for key in stale:
            refusal = delete(client, api.path(*key)) or refusal
    if refusal:
        raise refusal


def _first_served(client: Client, versions: list[ReportApi]) -> tuple[ReportApi, _Digests] | None:
    """The first of these versions that the cluster serves, and our reports that it holds."""
    for api in versions:
        path, selector = f"/apis/{api.version}/{api.resource}", f"{MANAGED_BY}={NAME}"
        try:
            return api, {
                (each["metadata"]["namespace"], each["metadata"]["name"]): _digest(each)
                for page in client.pages(path, dict, limit=_PAGE_SIZE, labelSelector=selector)
                for each in page.items or ()
            }
        except ApiError as error:
            if error.status != 404:
                raise
    return None


def _digest(report: Json) -> bytes:
    """A hash of the report's content, without its timestamps."""
    results = [each | {"timestamp": None} for each in report.get("results") or ()]
    content = results, report.get("summary"), report["metadata"].get("ownerReferences")
    return sha256(msgspec.json.encode(content, order="sorted")).digest()
