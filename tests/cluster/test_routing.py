"""Which namespaces fail closed, up to and past the longest expression."""

import pytest

from webhook.replica.routing import MAX_LIST_LENGTH, enforced_expression

MANY = [f"{number:027}" for number in range(MAX_LIST_LENGTH // 30 + 1)]


@pytest.mark.parametrize(
    ("enforced", "others", "expected"),
    [
        pytest.param({"b": False, "a": True}, True, '!(request.namespace in ["b"])', id="usual"),
        pytest.param({"b": False, "a": True}, False, 'request.namespace in ["a"]', id="opt-in"),
        pytest.param(
            dict.fromkeys(MANY, True), True, "!(request.namespace in [])", id="many-enforced"
        ),
        pytest.param(
            dict.fromkeys(MANY, False) | {"a": True},
            True,
            'request.namespace in ["a"]',
            id="too-many-unenforced",
        ),
    ],
)
def test_the_expression(enforced, others, expected):
    assert enforced_expression(enforced, others=others) == (expected, True)


def test_with_too_many_of_both_the_rest_fail_open():
    enforced = dict.fromkeys(MANY, True) | {f"x{name}": False for name in MANY}

    expression, complete = enforced_expression(enforced, others=True)

    assert expression.startswith("request.namespace in")
    assert (MANY[-2] in expression, MANY[-1] in expression, complete) == (True, False, False)
