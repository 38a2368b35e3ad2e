"""Refusing an invalid policy before it is stored in its ConfigMap."""

import re

from webhook import __version__
from webhook.admission.response import ALLOWED, AdmissionResponse, allow_with_warning, deny
from webhook.admission.review import AdmissionRequest
from webhook.errors import InputError
from webhook.kube.config_map import ConfigMap
from webhook.kube.decoding import decode_object
from webhook.policy.load import CONFIG_MAP_KEY, parse_policy

_VERSION_LABEL = "app.kubernetes.io/version"


def review_policy_config_map(request: AdmissionRequest) -> AdmissionResponse:
    try:
        new = decode_object(request.object, ConfigMap, "ConfigMap")
        is_update = request.operation == "UPDATE"
        old = decode_object(request.old_object, ConfigMap, "ConfigMap") if is_update else None
    except InputError as error:
        return deny(str(error), "unreadable policy")
    text = new.get(CONFIG_MAP_KEY)
    # Relabelling it or removing a finalizer must work even after an invalid one has been stored.
    if old is not None and old.get(CONFIG_MAP_KEY) == text:
        return ALLOWED
    if text is None:
        return deny(f"the policy belongs under data, as {CONFIG_MAP_KEY}", "missing policy")
    try:
        parse_policy(text.encode(), CONFIG_MAP_KEY)
    except InputError as error:
        if _numbers(new.labels.get(_VERSION_LABEL) or "") > _numbers(__version__):
            return allow_with_warning(
                f"Plimsoll {__version__} cannot check a policy for a later version"
            )
        return deny(f"the policy is invalid:\n{error}", "invalid policy")
    return ALLOWED


def _numbers(version: str) -> list[int]:
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    return [int(number) for number in found.groups()] if found else []
