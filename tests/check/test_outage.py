import pytest

from tests.check.running import BARE, GOOD, UNEQUAL, check, json_report
from webhook.engine.outage import REMEDIES

POD_LEVEL = GOOD + "      resources: {limits: {cpu: 1, memory: 1Gi}}\n"


@pytest.mark.parametrize(
    ("text", "outage"),
    [
        pytest.param(GOOD, "starts", id="complete"),
        pytest.param(BARE, "needs-patch", id="bare"),
        pytest.param(UNEQUAL, "denied", id="denied"),
        pytest.param(POD_LEVEL, "not-skipped", id="pod-level"),
        pytest.param(BARE.replace("Deployment", "DaemonSet"), "starts", id="daemon-set"),
        pytest.param(UNEQUAL.replace("Deployment", "DaemonSet"), "denied", id="denied-daemon-set"),
        pytest.param(BARE + "      hostNetwork: true\n", "starts", id="host-network"),
    ],
)
def test_each_result_says_whether_it_starts(text, outage):
    [result] = json_report(text)["results"]

    assert result["duringOutage"] == {"starts": outage == "starts", "remedy": REMEDIES.get(outage)}


def test_anything_starts_where_nothing_is_enforced(write):
    policy = write(
        "policy.yaml", "apiVersion: plimsoll.dev/v1alpha1\nkind: ResourcePolicy\nspec: {mode: warn}"
    )

    for options in (("--namespace", "kube-system"), ("--policy", policy)):
        [result] = json_report(UNEQUAL, *options)["results"]
        assert result["duringOutage"]["starts"]


def test_the_summary_names_those_that_would_not_start_and_its_advice_works():
    text = "---\n".join([GOOD, BARE.replace("name: api", "name: web"), UNEQUAL])

    assert (
        "While Plimsoll is down, 1 of 2 allowed workloads could start pods.\n"
        f"For default/web to start, {REMEDIES['needs-patch']}.\n"
        "Checked 3 workloads"
    ) in check("-", input=text).stdout
    fixed = check("-", "--fix", "--strict", input=text).stdout
    assert "3 of 3 allowed workloads could start" in check("-", input=fixed).stdout
