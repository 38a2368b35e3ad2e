"""A dry run's parameters, its limits, which docs/dry-run.md lists, and what its body holds."""

from email.parser import BytesFeedParser
from typing import cast

from msgspec import Struct

from webhook.errors import InputError, TooLargeError
from webhook.kube.decoding import value_at
from webhook.manifests.objects import Object
from webhook.manifests.reader import STDIN, Document, read_documents
from webhook.policy.document import API_VERSION, KIND
from webhook.policy.load import (
    CONFIG_MAP_KEY,
    MAX_POLICY_BYTES,
    has_type_meta,
    parse_policy,
    read_policy,
)
from webhook.policy.policy import Policy
from webhook.text import FieldPath, did_you_mean, quoted

MAX_BODY_BYTES = 8 << 20
MAX_WORKLOADS = 15_000
MAX_NAMESPACES = 1000
MAX_WAITING = 32
MAX_SECONDS = 120
"""The largest job needs about 15 s of CPU, and runs at the lowest priority."""
MAX_SEND_SECONDS = 30
MAX_MEMORY_BYTES = 288 << 20
OVER_LIMIT = "this is too much for one dry run; send it in parts, or use `plimsoll check`"

NAME = "policy"
"""The `file` of each error in a policy that was sent as such."""
_PARTS = ("manifest", "policy")
_CHUNK_BYTES = 64 << 10


class Job(Struct):
    as_text: bool
    namespace: str = "default"
    strict: bool = False
    fix: bool = False
    content_type: str = ""
    """Of the request."""

    @property
    def media_type(self) -> str:
        return "text/plain" if self.as_text else "application/json"


def read_body(body: bytes, content_type: str) -> tuple[bytes, Policy | None]:
    """The manifest and, if the body is a form, any policy to try in place of the live one."""
    is_form = content_type.lower().startswith("multipart/form-data") and "boundary" in content_type
    if not is_form:
        return body, None
    parts = _read_parts(body, content_type)
    if "manifest" not in parts:
        raise InputError('the form has no part named "manifest"')
    return parts["manifest"], _read_sent_policy(parts.get("policy", b""))


def _read_parts(body: bytes, content_type: str) -> dict[str, bytes]:
    parser = BytesFeedParser()
    parser.feed(f"content-type: {content_type}\r\n\r\n".encode())
    for start in range(0, len(body), _CHUNK_BYTES):
        parser.feed(body[start : start + _CHUNK_BYTES])
    form = parser.close()
    if form.defects:
        raise InputError("the body is not valid multipart/form-data, as its content type says")
    parts = {}
    for part in list(form.walk())[1:]:
        name = str(part.get_param("name", "", "content-disposition"))
        if name not in _PARTS:
            hint = did_you_mean(name, _PARTS) or "; it takes manifest and policy"
            raise InputError(f"the form has an unknown part {quoted(name)}{hint}")
        if name in parts:
            raise InputError(f"the form has two parts named {quoted(name)}; send one")
        parts[name] = cast(bytes, part.get_payload(decode=True) or b"")
    return parts


def _read_sent_policy(data: bytes) -> Policy | None:
    """From a ResourcePolicy, its spec, its ConfigMap or the chart's values. None if empty."""
    if len(data) > MAX_POLICY_BYTES:
        raise TooLargeError("a policy may be at most 1 MiB", NAME)
    documents = read_documents(data, NAME, unique_keys=True)
    if not documents:
        return None
    document, value = documents[0], documents[0].value
    if len(documents) > 1 or not isinstance(value, dict):
        return parse_policy(data, NAME)  # Raises the error that `policy validate` gives.
    if value.get("kind") == "ConfigMap":
        return _read_embedded(document, ("data", CONFIG_MAP_KEY))
    if has_type_meta(value):
        return read_policy(value, NAME, document.line)
    if value.get("policyFile"):
        if value.get("policy"):
            raise InputError("set policy or policyFile, not both", NAME, document.line(("policy",)))
        return _read_embedded(document, ("policyFile",))
    if "policy" in value:  # The chart's values. Their other keys do not affect the policy.
        return _read_spec(document, ("policy",))
    return _read_spec(document, ("spec",) if list(value) == ["spec"] else ())


def read_policy_among_documents(found: Object) -> Policy:
    document = found.place.document
    if found.place.path:
        return read_policy(found.value, STDIN, found.place.line)
    # Parsed like a policy file, which may not repeat a key.
    return _parse_at_line(document.text, document.first_line, STDIN)


def _read_spec(document: Document, path: FieldPath) -> Policy:
    policy = {"apiVersion": API_VERSION, "kind": KIND, "spec": value_at(document.value, path)}
    return read_policy(policy, NAME, lambda field: document.line((*path, *field[1:])))


def _read_embedded(document: Document, path: FieldPath) -> Policy:
    """A policy in a string. Errors have their own lines only if that is a `|` block."""
    text, line = value_at(document.value, path), document.line(path)
    if not isinstance(text, str):
        raise InputError(f"{path[-1]} must hold a {KIND}, as text", NAME, line)
    if document.text.startswith("|", document.outline.nearest(path).start):
        return _parse_at_line(text, line + 1, NAME)
    try:
        return parse_policy(text.encode(), NAME)
    except InputError as error:
        raise InputError(error.cause, NAME, line) from error


def _parse_at_line(text: str, first_line: int, name: str) -> Policy:
    """Pads the text with blank lines, so that errors have the line numbers of the request."""
    return parse_policy(("\n" * (first_line - 1) + text).encode(), name)
