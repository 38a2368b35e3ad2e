"""An AdmissionReview among the input, judged by the webhooks' own table of operations."""

import msgspec

from webhook.admission.operations import PodReview, route
from webhook.admission.review import read_review
from webhook.errors import InputError
from webhook.manifests.objects import Object, SourceLocation
from webhook.policy.policy import Policy


def question_of(review: Object, policy: Policy) -> PodReview | None:
    """What the two webhooks together would decide on. None if they would not look at a pod."""
    request = read_review(msgspec.json.encode(review.value))
    question = route(request, "validate", policy)
    if not isinstance(question, PodReview):
        return None
    if request.operation == "CREATE":
        question.webhook = None
    return question if _holds_a_pod(question) else None


def _holds_a_pod(question: PodReview) -> bool:
    try:
        return question.read_pod() is not None
    except InputError:
        return True  # It is reported with its line when the object is read.


def reviewed(review: Object, question: PodReview) -> Object:
    """The object in a review."""
    place = SourceLocation(review.place.document, (*review.place.path, "request", "object"))
    value, workload = review.value["request"]["object"], question.kind
    return Object(place, workload.group, workload.kind, value if isinstance(value, dict) else {})
