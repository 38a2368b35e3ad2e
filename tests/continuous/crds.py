"""CRDs for reports. They are our own, with the published ones' types for what we send."""


def report_crd(group, version, kind, plural):
    def record(required=(), **fields):
        return {"type": "object", "required": list(required), "properties": fields}

    text, number = {"type": "string"}, {"type": "integer"}
    statuses = ["pass", "fail", "warn", "error", "skip"]
    resource = record(**dict.fromkeys(["apiVersion", "kind", "namespace", "name", "uid"], text))
    result = record(
        ["policy"],
        **dict.fromkeys(["source", "policy", "category", "rule", "message"], text),
        properties={"type": "object", "additionalProperties": text},
        result=text | {"enum": statuses},
        resources={"type": "array", "items": resource},
        timestamp=record(["seconds", "nanos"], seconds=number, nanos=number),
    )
    schema = record(
        summary=record(**dict.fromkeys(statuses, number)),
        results={"type": "array", "items": result},
    )
    served = {"name": version, "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


POLICY_REPORTS = report_crd("wgpolicyk8s.io", "v1alpha2", "PolicyReport", "policyreports")
OPEN_REPORTS = report_crd("openreports.io", "v1alpha1", "Report", "reports")
