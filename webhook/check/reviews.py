"""Reads an AdmissionReview in the input, using the webhooks' own table of operations."""

from contextlib import suppress

import msgspec

from webhook.admission.operations import PodReview, route
from webhook.admission.review import read_review
from webhook.errors import InputError
from webhook.manifests.objects import Object, SourceLocation
from webhook.policy.policy import Policy


def read_pod_review(found: Object, policy: Policy) -> PodReview | None:
    """What the two webhooks together would decide on. None if they would not look at a pod."""
    request = read_review(msgspec.json.encode(found.value))
    review = route(request, "validate", policy)
    if not isinstance(review, PodReview):
        return None
    if request.operation == "CREATE":
        review.webhook = None
    with suppress(InputError):  # It is reported later, with its line, when the object is read.
        if review.read_pod() is None:
            return None
    return review


def reviewed_object(found: Object, review: PodReview) -> Object:
    source = SourceLocation(found.place.document, (*found.place.path, "request", "object"))
    value, kind = found.value["request"]["object"], review.kind
    return Object(source, kind.group, kind.kind, value if isinstance(value, dict) else {})
