"""Reading an AdmissionReview. Its objects stay raw bytes until the kind says what to look for."""

from functools import lru_cache
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from webhook.errors import InputError
from webhook.kube.pod import Metadata, Pod
from webhook.kube.workloads import Workload

_NULL = Raw(b"null")
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Kind(Struct, gc=False):
    group: str = ""
    kind: str = ""


class User(Struct, gc=False):
    username: str = ""
    groups: list[str] | None = None


class Request(Struct, rename="camel", gc=False):
    uid: str
    kind: Kind
    operation: str
    sub_resource: str | None = None
    name: str | None = None
    namespace: str | None = None
    user_info: User | None = None
    object: Raw = _NULL
    old_object: Raw = _NULL
    dry_run: bool | None = None

    @property
    def username(self) -> str:
        return self.user_info.username if self.user_info else ""


class _Review(Struct, rename="camel", gc=False):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: Request


_decode_review = msgspec.json.Decoder(_Review).decode


def read_review(body: bytes | bytearray) -> Request:
    try:
        return _decode_review(body).request
    except UNREADABLE as error:
        raise InputError(
            f"the body is not an admission.k8s.io/v1 AdmissionReview: {error}"
        ) from error


def read_pod(raw: Raw, workload: Workload) -> Pod | None:
    """The pod or template in an object, without decoding anything around it."""
    try:
        found = _decoder(workload.template).decode(raw)
    except UNREADABLE as error:
        raise InputError(f"this {workload.kind} cannot be read: {error}") from error
    for _ in workload.template:
        found = found and found.inner
    return workload.if_template(found)


@lru_cache(maxsize=64)
def _decoder(path: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    holder: Any = Pod
    for key in reversed(path):
        holder = msgspec.defstruct(
            "Holder", [("inner", holder | None, None)], rename={"inner": key}
        )
    return msgspec.json.Decoder(holder | None)


def display_name(request: Request, metadata: Metadata | None) -> str:
    """A controller's pod has only a prefix of a name when it reaches the mutators."""
    return request.name or (metadata and (metadata.name or metadata.generate_name)) or ""
