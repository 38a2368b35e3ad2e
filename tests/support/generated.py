"""Random pods, policies and LimitRanges. Amounts come from short lists, so that they collide."""

from tests.support.objects import STORAGE, limit_range, policy
from webhook.errors import InputError

GPU, PAGES = "example.com/gpu", "hugepages-2Mi"
AMOUNTS = {
    "cpu": ["0", "10m", "100m", "0.25", "500m", "1", "1500m", "4"],
    "memory": ["0", "64Mi", "256Mi", "512M", "512Mi", "1024Mi", "1Gi", "3G", "8Gi"],
    STORAGE: ["0", "50Mi", "100Mi", "1G", "1Gi", "2e9", "6Gi"],
    GPU: ["0", "1", "2"],
    PAGES: ["2Mi", "8Mi"],
}
STANDARD = ("cpu", "memory", STORAGE)
NAMES = ("app", "web", "proxy", "setup", "agent")


def some(rng, chance, **makers):
    return {key: make() for key, make in makers.items() if rng.random() < chance}


def positive(rng, resource):
    return rng.choice([amount for amount in AMOUNTS[resource] if amount != "0"])


def random_resources(rng, chances):
    found = {}
    for resource, chance in chances.items():
        if rng.random() < chance:
            choices = AMOUNTS[resource]
            low, high = sorted(rng.choices(choices, k=2), key=choices.index)
            shapes = [(low, None), (None, high), (high, high), (low, high), (high, low)]
            request, limit = rng.choices(shapes, [5, 5, 6, 3, 0.5])[0]
            for side, amount in (("requests", request), ("limits", limit)):
                if amount is not None:
                    found.setdefault(side, {})[resource] = amount
    return found


def random_pod(rng, *, pod_level=True):
    volumes = [
        {"name": f"v{n}"}
        | rng.choice(
            [
                {},
                {"emptyDir": {}},
                {"emptyDir": {"sizeLimit": rng.choice(AMOUNTS[STORAGE])}},
                {"emptyDir": {"medium": "Memory", "sizeLimit": positive(rng, "memory")}},
                {"emptyDir": {"medium": "Memory"}},
                {"configMap": {"name": "settings"}},
            ]
        )
        for n in range(rng.choice([0, 0, 1, 2]))
    ]
    chances = dict.fromkeys(STANDARD, rng.choice([0.1, 0.4, 0.7])) | {GPU: 0.04, PAGES: 0.03}

    def one(name):
        mounts = [
            {"name": v["name"], "mountPath": f"/{v['name']}"} for v in volumes if rng.random() < 0.6
        ]
        resources = random_resources(rng, chances)
        written = {"resources": resources} if resources or rng.random() < 0.3 else {}
        written |= some(rng, 0.1, args=lambda: [rng.choice(["-Xmx128m", "-Xmx1g", "-Xmx4g"])])
        return {"name": name, "image": f"{name}:1", "volumeMounts": mounts, **written}

    names = rng.sample(NAMES, rng.choice([1, 1, 2, 3, 4]))
    apps = rng.randint(1, len(names))
    spec = {"containers": [one(name) for name in names[:apps]], "volumes": volumes}
    spec["initContainers"] = [
        one(name) | some(rng, 0.5, restartPolicy=lambda: "Always") for name in names[apps:]
    ]
    if rng.random() < 0.2 and pod_level:
        spec["resources"] = random_resources(rng, {"cpu": 0.5, "memory": 0.6})
    metadata = {"name": "app", "labels": {"tier": rng.choice(["web", "batch"])}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def random_bounds(rng, resource, chance):
    def amount():
        return positive(rng, resource)

    def presence():
        return rng.choice(["required", "required", "optional", "forbidden"])

    return some(rng, chance, presence=presence, default=amount, min=amount, max=amount)


def random_layer(rng, modes):
    def fields(resource):
        sides = {side: random_bounds(rng, resource, 0.2) for side in ("request", "limit")}
        return sides | some(
            rng,
            0.2,
            maxRatio=lambda: rng.choice([1, 1.5, 4]),
            requestEqualsLimit=lambda: rng.random() < 0.5,
            allowUnequalUpTo=lambda: positive(rng, resource),
        )

    def total():
        resource = rng.choice(STANDARD)
        side, end = rng.choice(["request", "limit"]), rng.choice(["min", "max", "max"])
        return {resource: {side: {end: positive(rng, resource)}}}

    chances = dict.fromkeys(STANDARD, 0.4) | {GPU: 0.05, PAGES: 0.05}
    return (
        {"containers": {r: fields(r) for r, chance in chances.items() if rng.random() < chance}}
        | some(rng, 0.4, patch=lambda: rng.choice(["controllers", "defaults", "fix", "none"]))
        | some(rng, 0.15, mode=lambda: rng.choice(modes), pod=total)
        | some(rng, 0.15, emptyDir=lambda: {"sizeLimit": random_bounds(rng, STORAGE, 0.5)})
        | some(rng, 0.05, qos=lambda: random_qos(rng))
    )


def random_qos(rng):
    return rng.sample(["Guaranteed", "Burstable", "BestEffort"], rng.choice([1, 2]))


def random_pod_wide_override(rng):
    """One container brings a rule on the whole pod. Independent draws almost never meet so."""
    resource = rng.choice(["cpu", "cpu", "memory", STORAGE])
    rules = [
        {"qos": ["Guaranteed"]},
        {"qos": random_qos(rng)},
        {"pod": {resource: {"limit": {"max": AMOUNTS[resource][-1]}}}},
        {"emptyDir": {"sizeLimit": random_bounds(rng, STORAGE, 0.5)}},
    ]
    return rng.choice(rules) | {"match": {"containers": [rng.choice(NAMES)]}}


def random_match(rng):
    return some(
        rng,
        0.3,
        containers=lambda: rng.sample(NAMES, 2),
        images=lambda: [f"{rng.choice(NAMES)}:*"],
        roles=lambda: [rng.choice(["app", "init", "sidecar"])],
        namespaces=lambda: [rng.choice(["s*", "test-*", "*", "shop"])],
        podSelector=lambda: {"matchLabels": {"tier": "batch"}},
    )


def random_spec(rng, modes=("enforce", "warn", "audit", "disabled")):
    """Well formed, though it may be one that no pod could satisfy."""
    rules = ["required", "request-equals-limit", "maximum", "minimum", "forbidden", "ratio"]
    spec = {"extends": rng.choice(["default", "default", "guaranteed", "none"])}
    spec |= random_layer(rng, modes)
    spec["overrides"] = [
        random_layer(rng, modes) | {"match": random_match(rng)}
        for _ in range(rng.choice([0, 0, 1, 2]))
    ]
    if rng.random() < 0.3:
        spec["overrides"].append(random_pod_wide_override(rng))
    if rng.random() < 0.2:
        exception = {
            "match": random_match(rng),
            "expires": rng.choice(["2027-01-14", "2999-01-01"]),
        }
        spec["exceptions"] = [exception | some(rng, 0.7, rules=lambda: rng.sample(rules, 2))]
    return spec


def random_policy(rng, **options):
    while True:
        try:
            return policy(random_spec(rng, **options))
        except InputError:
            continue


LIMIT_RANGES = [
    limit_range("{default: {cpu: 500m}, defaultRequest: {cpu: 100m}}"),
    limit_range("{default: {memory: 512Mi}, defaultRequest: {memory: 256Mi}}"),
    limit_range("{max: {memory: 1Gi, ephemeral-storage: 2Gi}}"),
    limit_range("{min: {cpu: 50m, memory: 100Mi}}"),
    limit_range("{maxLimitRequestRatio: {memory: 2}}"),
    limit_range("{defaultRequest: {ephemeral-storage: 1G}}", "{type: Pod, max: {memory: 2Gi}}"),
    limit_range("{type: Pod, min: {cpu: 200m}}"),
]
