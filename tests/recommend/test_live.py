"""Against a real API server, as a team with rights in one namespace."""

import json

from tests.capacity.clusters import plimsoll, written
from tests.support.apiserver import ApiServer, eventually
from tests.support.objects import container
from tests.usage.measured import by_name, oom_killed, sizes, workload

RESOURCES = "pods,deployments,replicasets,limitranges,resourcequotas,horizontalpodautoscalers"


def test_a_team_fixes_a_killed_workload_and_the_api_server_takes_the_result(tmp_path):
    deployment, pod = workload("api", container(cpu="10m/", memory="512Mi/512Mi"))
    file = written(tmp_path, deployment)
    with ApiServer(tmp_path) as api:
        api.make_namespace("shop")
        for each in (deployment, pod):
            api.kubectl("create", "-f-", input=json.dumps(each))
        status = json.dumps({"status": oom_killed() | {"phase": "Running"}})
        for command in (
            ["patch", "pod/api-0", "--subresource=status", "--patch", status],
            ["autoscale", "deployment/api", "--max=3"],
            ["create", "role", "team", "--verb=get,list", f"--resource={RESOURCES}"],
            ["create", "rolebinding", "team", "--role=team", "--user=developer"],
        ):
            api.kubectl("-n", "shop", *command)
        team = "--kubeconfig", api.kubeconfig, "--context=developer", "-n", "shop"
        eventually(lambda: plimsoll("recommend", *team).exit_code == 0)

        result = by_name(plimsoll("recommend", *team, "--format=json", "--fix", file))["api"]

        assert sizes(result) == {"cpu": "10m/", "memory": "1Gi/1Gi"}
        assert 'HorizontalPodAutoscaler "api"' in result["notes"][0]
        assert "1Gi" in api.kubectl("replace", "-f", file, "-o=json").stdout
