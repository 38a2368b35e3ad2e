"""An AdmissionReview among the input, judged by the webhooks' own table of operations."""

import msgspec

from webhook.admission.operations import Question, route
from webhook.admission.reply import SKIPPED
from webhook.admission.review import read_review
from webhook.check.objects import Object, Place
from webhook.engine.clock import today
from webhook.engine.stage import Stage
from webhook.kube.namespace import Namespace
from webhook.policy.policy import Policy


def question_of(review: Object, policy: Policy) -> Question | None:
    """What the two webhooks together would decide on. None if they would not look at a pod."""
    request = read_review(msgspec.json.encode(review.value))
    question = route(request, "validate", policy)
    if not isinstance(question, Question):
        return None
    if request.operation == "CREATE":
        question.stage = Stage.written(question.workload)
    return None if question.answer(Namespace.named(""), today()) is SKIPPED else question


def reviewed(review: Object, question: Question) -> Object:
    """The object in a review."""
    place = Place(review.place.document, (*review.place.path, "request", "object"))
    value, workload = review.value["request"]["object"], question.workload
    return Object(place, workload.group, workload.kind, value if isinstance(value, dict) else {})
