"""Reading an AdmissionReview. Its objects stay raw bytes until the kind says what to look for."""

from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from webhook.errors import InputError, TooLargeError
from webhook.kube.pod import Metadata, Pod
from webhook.kube.workloads import Workload

T = TypeVar("T")

MAX_PIECES = 200_000

_CHUNK = 1 << 18
_NULL = Raw(b"null")
_GROUPS = msgspec.json.Decoder(list[str] | None)
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Kind(Struct, gc=False):
    group: str = ""
    kind: str = ""


class User(Struct, gc=False):
    username: str = ""
    groups: Raw = _NULL

    @property
    def is_node(self) -> bool:
        return self.username.startswith("system:node:") and "system:nodes" in (
            read_part(self.groups, _GROUPS, "list of groups") or ()
        )


class Request(Struct, rename="camel", gc=False):
    uid: Annotated[str, Meta(max_length=256)]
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


def read_part(raw: Raw, decoder: "msgspec.json.Decoder[T]", what: str) -> T:
    """Decode a part of a review, unless it is made of too many pieces to hold in memory."""
    if len(raw) > MAX_PIECES:
        view = memoryview(raw)
        chunks = (bytes(view[start : start + _CHUNK]) for start in range(0, len(raw), _CHUNK))
        if sum(chunk.count(mark) for chunk in chunks for mark in b",[{") > MAX_PIECES:
            raise TooLargeError(f"this {what} has more than {MAX_PIECES:,} commas and brackets")
    try:
        return decoder.decode(raw)
    except UNREADABLE as error:
        raise InputError(f"this {what} cannot be read: {error}") from error


def read_pod(raw: Raw, workload: Workload) -> Pod | None:
    """The pod or template in an object, without decoding anything around it."""
    found = read_part(raw, _decoder(workload.template), workload.kind)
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
