"""Evaluating a match condition without an API server, with the C++ implementation of CEL.

The functions that Kubernetes adds to CEL are supplied here, as far as conditions use them. The
API server's limit on cost is not: only tests/apiserver holds a condition to that.
"""

import operator

from cel_expr_python import cel
from cel_expr_python.ext import ext_optional, ext_strings

from webhook.kube.quantity import Quantity

_TYPE = cel.Type
# A quantity is held as the digits of its thousandths. As bytes, it cannot pass for a string or a
# number, and `==` compares amounts.
_QUANTITY = _TYPE.BYTES


def _function(name, parameters, result, implementation, is_member=True):
    overload = cel.Overload(name, result, parameters, is_member, implementation)
    return cel.FunctionDecl(name, [overload])


def _comparison(name, compare):
    return _function(name, [_QUANTITY] * 2, _TYPE.BOOL, lambda a, b: compare(int(a), int(b)))


def _quantity(text):
    return b"%d" % Quantity.parse(text)


_ENVIRONMENT = cel.NewEnv(
    variables={"object": _TYPE.DYN, "request": _TYPE.DYN},
    extensions=[ext_optional.ExtOptional(), ext_strings.ExtStrings()],
    functions=[
        _function("quantity", [_TYPE.STRING], _QUANTITY, _quantity, is_member=False),
        _comparison("isLessThan", operator.lt),
        _comparison("isGreaterThan", operator.gt),
        _function("asApproximateFloat", [_QUANTITY], _TYPE.DOUBLE, lambda q: int(q) / 1000),
        _function("sum", [_TYPE.LIST], _TYPE.DOUBLE, lambda items: float(sum(items))),
    ],
)


def compile_condition(expression):
    """A function of an object and its namespace's name. An error in the expression fails it."""
    compiled = _ENVIRONMENT.compile(expression)

    def holds(incoming, namespace):
        result = compiled.eval(data={"object": incoming, "request": {"namespace": namespace}})
        assert result.type() == _TYPE.BOOL, result.value()
        return result.value()

    return holds
