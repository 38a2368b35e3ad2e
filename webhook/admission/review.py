"""Reading an AdmissionReview. Its objects stay raw bytes until the kind says what to look for."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from webhook.errors import InputError
from webhook.kube.decoding import DECODE_ERRORS, decode_object

_NULL = Raw(b"null")


class GroupKind(Struct, gc=False):
    group: str = ""
    kind: str = ""


class UserInfo(Struct, gc=False):
    username: str = ""
    groups: Raw = Raw(b"[]")
    """A user may be in thousands of groups, so they are decoded only when asked for."""

    @property
    def is_node(self) -> bool:
        if not self.username.startswith("system:node:"):
            return False
        return "system:nodes" in decode_object(self.groups, list[str], "list of groups")


class AdmissionRequest(Struct, rename="camel", gc=False):
    uid: Annotated[str, Meta(max_length=256)]
    kind: GroupKind
    operation: str
    sub_resource: str | None = None
    name: str | None = None
    namespace: str | None = None
    user_info: UserInfo | None = None
    object: Raw = _NULL
    old_object: Raw = _NULL
    dry_run: bool | None = None

    @property
    def username(self) -> str:
        return self.user_info.username if self.user_info else ""


class _Review(Struct, rename="camel", gc=False):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: AdmissionRequest


_decode_review = msgspec.json.Decoder(_Review).decode


def read_review(body: bytes | bytearray) -> AdmissionRequest:
    try:
        return _decode_review(body).request
    except DECODE_ERRORS as error:
        raise InputError(
            f"the body is not an admission.k8s.io/v1 AdmissionReview: {error}"
        ) from error
