"""Short ways to write pods, policies and reviews, and to ask the engine about them."""

import json
from base64 import b64decode
from datetime import date

import jsonpatch
import yaml

from webhook.engine.context import Context
from webhook.engine.decide import decide
from webhook.engine.simulate import plan_fixes
from webhook.kube.edit import json_patch
from webhook.kube.limit_range import read_limit_range
from webhook.kube.namespace import Namespace
from webhook.kube.quota import read_quota
from webhook.kube.workloads import BUILT_IN, POD
from webhook.policy.load import read_policy

TODAY = date(2027, 1, 15)
SHOP = Namespace.named("shop")
(DEPLOYMENT,) = [each for each in BUILT_IN if each.kind == "Deployment"]
STORAGE = "ephemeral-storage"


def loaded(value):
    return yaml.safe_load(value) if isinstance(value, str) else value


def policy_document(spec=None):
    """`spec` is YAML or plain data."""
    plain = json.loads(json.dumps(loaded(spec) or {}, default=str))
    return {"apiVersion": "plimsoll.dev/v1alpha1", "kind": "ResourcePolicy", "spec": plain}


def policy(spec=None):
    return read_policy(policy_document(spec), "policy.yaml")


def container(name="app", *, cpu=None, memory=None, storage=None, **fields):
    """Each amount is `request/limit`, and either side may be left empty."""
    resources = {}
    for resource, pair in (("cpu", cpu), ("memory", memory), (STORAGE, storage)):
        for side, amount in zip(("requests", "limits"), (pair or "/").split("/"), strict=True):
            if amount:
                resources.setdefault(side, {})[resource] = amount
    return {
        "name": name,
        "image": "app:1",
        **({"resources": resources} if resources else {}),
        **fields,
    }


def pod(*containers, name="app", labels=None, **spec):
    metadata = {"name": name, **({"labels": labels} if labels else {})}
    spec = {"containers": list(containers) or [container()], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def deployment(of):
    labels = {"app": of["metadata"]["name"], **of["metadata"].get("labels", {})}
    template = {"metadata": {"labels": labels}, "spec": of["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": of["metadata"]["name"]},
        "spec": {"selector": {"matchLabels": {"app": labels["app"]}}, "template": template},
    }


def owned(written, controller=True):
    owner = {"apiVersion": "example.com/v1", "kind": "Operator", "name": "a", "uid": "1"}
    owners = {"ownerReferences": [owner | {"controller": controller}]}
    return written | {"metadata": written["metadata"] | owners}


def with_repair(written, value="true"):
    annotations = {"annotations": {"plimsoll.dev/repair": value}}
    return written | {"metadata": written["metadata"] | annotations}


def limit_range(*items, name="bounds"):
    spec = {"limits": [{"type": "Container", **loaded(item)} for item in items]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": name}, "spec": spec}


def quota(hard, name="team", **spec):
    spec = {"hard": loaded(hard), **spec}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": spec}


def namespace_with(*objects, name="shop"):
    """With these LimitRanges and ResourceQuotas."""
    return Namespace.named(
        name,
        limit_ranges=[read_limit_range(each) for each in objects if each["kind"] == "LimitRange"],
        quotas=[read_quota(each) for each in objects if each["kind"] == "ResourceQuota"],
    )


def in_context(written, spec=None, *, namespace=SHOP, kind=POD, webhook=None, today=TODAY):
    """The engine's two arguments. `spec` is a policy's spec, or a policy."""
    governing = spec if hasattr(spec, "digest") else policy(spec)
    read = POD.pod_in(written)
    return read, Context.of(read, kind, governing, namespace, today, webhook)


def decision(written, spec=None, **options):
    return decide(*in_context(written, spec, **options))


def fixed(written, spec=None, **options):
    """The pod as `check --fix --strict` would write it."""
    edits = plan_fixes(*in_context(written, spec, **options)).edits
    return jsonpatch.apply_patch(written, json_patch(edits))


def amounts(decided, name="app"):
    """A container's resources as `container` takes them."""
    (sizes,) = [each for each in decided.pod.all_requirements() if each.name == name]
    return {
        resource.replace(STORAGE, "storage"): "/".join(
            str(side.get(resource, "")) for side in (sizes.requests, sizes.limits)
        )
        for resource in sizes.requests | sizes.limits
    }


def broken(decided):
    return [violation.rule for violation in decided.violations]


def review(new, old=None, *, user="developer", groups=(), sub_resource=None, **fields):
    """An AdmissionReview of a CREATE or, given `old`, of an UPDATE."""
    group, _, version = new["apiVersion"].rpartition("/")
    request = {
        "uid": "a-uid",
        "kind": {"group": group, "version": version, "kind": new["kind"]},
        "name": (new.get("metadata") or {}).get("name"),
        "namespace": "shop",
        "operation": "CREATE" if old is None else "UPDATE",
        "subResource": sub_resource,
        "userInfo": {"username": user, "groups": list(groups)},
        "object": new,
        "oldObject": old,
    }
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": request | fields,
    }


def patched(written, response):
    """The object once a response's patch has been applied, by a library that is not ours."""
    operations = json.loads(b64decode(response["patch"])) if "patch" in response else []
    return jsonpatch.apply_patch(written, operations)


def warnings_of(decided):
    return [str(warning) for warning in decided.warnings]
