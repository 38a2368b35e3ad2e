"""Nodes, and pods with the nodes that take them. A real scheduler is held to the same table."""

from tests.capacity.clusters import node


def _taint(key, effect, value=""):
    return [{"key": key, "effect": effect, "value": value}]


def _affinity(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


def _term(*expressions, on="matchExpressions"):
    return {on: [{"key": k, "operator": op, "values": values} for k, op, *values in expressions]}


NODES = [
    node("plain", labels={"zone": "a", "generation": "3"}),
    node("shy", labels={"zone": "b", "generation": "10"}, taints=_taint("a", "PreferNoSchedule")),
    node("cordoned", unschedulable=True),
    node("gpu", labels={"zone": "a"}, taints=_taint("gpu", "NoSchedule", "yes")),
    node("draining", taints=_taint("drain", "NoExecute")),
]

PLACEMENTS = {
    "nothing-message": ({}, "plain shy"),
    "selector": ({"nodeSelector": {"zone": "a"}}, "plain"),
    "equal": ({"tolerations": [{"key": "gpu", "value": "yes"}]}, "plain shy gpu"),
    "other-value": ({"tolerations": [{"key": "gpu", "value": "no"}]}, "plain shy"),
    "other-effect": (
        {"tolerations": [{"key": "drain", "operator": "Exists", "effect": "NoSchedule"}]},
        "plain shy",
    ),
    "any-taint": ({"tolerations": [{"operator": "Exists"}]}, "plain shy cordoned gpu draining"),
    "not-in": (_affinity(_term(("zone", "NotIn", "a"))), "shy"),
    "greater": (_affinity(_term(("generation", "Gt", "3"))), "shy"),
    "all-of-a-term": (_affinity(_term(("zone", "Exists"), ("generation", "Lt", "4"))), "plain"),
    "any-term": (_affinity(_term(("zone", "In", "b")), _term(("zone", "In", "a"))), "plain shy"),
    "empty-term": (_affinity({}), ""),
    "by-name": (_affinity(_term(("metadata.name", "In", "shy"), on="matchFields")), "shy"),
}
