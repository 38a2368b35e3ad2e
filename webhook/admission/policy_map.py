"""Refusing an invalid policy before it is stored in its ConfigMap."""

import re

import msgspec
from msgspec import Struct

from webhook import __version__
from webhook.admission.reply import ALLOWED, Reply, caution, refusal
from webhook.admission.review import Request, read_part
from webhook.errors import InputError
from webhook.kube.pod import Metadata
from webhook.policy.load import CONFIG_MAP_KEY, parse_policy

_VERSION_LABEL = "app.kubernetes.io/version"


class _ConfigMap(Struct):
    metadata: Metadata | None = None
    data: dict[str, str] | None = None

    @property
    def text(self) -> str | None:
        return (self.data or {}).get(CONFIG_MAP_KEY)

    @property
    def version(self) -> str:
        return ((self.metadata and self.metadata.labels) or {}).get(_VERSION_LABEL) or ""


_DECODER = msgspec.json.Decoder(_ConfigMap | None)


def review_policy_map(request: Request) -> Reply:
    try:
        new = read_part(request.object, _DECODER, "ConfigMap") or _ConfigMap()
        old = read_part(request.old_object, _DECODER, "ConfigMap")
    except InputError as error:
        return refusal(str(error), "unreadable policy")
    # Relabelling it or removing a finalizer must work even after an invalid one has slipped in.
    if old is not None and old.text == new.text:
        return ALLOWED
    if new.text is None:
        return refusal(f"the policy belongs under data, as {CONFIG_MAP_KEY}", "missing policy")
    try:
        parse_policy(new.text.encode(), CONFIG_MAP_KEY)
    except InputError as error:
        if _numbers(new.version) > _numbers(__version__):
            return caution(f"Plimsoll {__version__} cannot check a policy for a later version")
        return refusal(f"the policy is invalid:\n{error}", "invalid policy")
    return ALLOWED


def _numbers(version: str) -> list[int]:
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    return [int(number) for number in found.groups()] if found else []
