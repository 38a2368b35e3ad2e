"""A request's body, which is either the manifest itself or a form that also has a policy."""

from email.parser import BytesFeedParser
from typing import cast

from msgspec import Struct

from webhook.errors import InputError
from webhook.text import did_you_mean, quoted

_PARTS = ("manifest", "policy")
_CHUNK_BYTES = 64 << 10


class Body(Struct):
    manifest: bytes
    policy: bytes = b""


def read_body(body: bytes, content_type: str) -> Body:
    is_form = content_type.lower().startswith("multipart/form-data") and "boundary" in content_type
    if not is_form:
        return Body(body)
    parts = _read_parts(body, content_type)
    if "manifest" not in parts:
        raise InputError('the form has no part named "manifest"')
    return Body(**parts)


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
