"""The policy's JSON Schema, for editors and for the chart's values."""

from typing import Any

import msgspec

from webhook.policy.document import ResourcePolicy, Spec


def policy_schema() -> dict[str, Any]:
    """The schema of a whole policy document."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_schema(ResourcePolicy)}


def spec_schema() -> dict[str, Any]:
    """The schema of a policy's `spec`. Its references point into its own `$defs`."""
    return _schema(Spec)


def _schema(root: type) -> dict[str, Any]:
    return msgspec.json.schema(root, schema_hook=lambda _: {"type": ["string", "number"]})
